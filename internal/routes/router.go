package routes

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// A Router finds the directive that Caddy would give a request to. It runs
// Caddy's own matchers and rewrites, and no other handler.
type Router struct {
	servers  []*server
	matchers map[*Route]anyOf
	rewrites map[*Handler]*rewrite.Rewrite

	sites map[address]*knownSite // a log has few addresses, and many requests for each
}

// An address is the part of an input that chooses the site.
type address struct{ scheme, host string }

type knownSite struct {
	servers []*server // nil if no site serves the address
	first   *Handler  // the directive of every request, once a traversal has shown that the rest of the input does not matter
}

const mostKnownSites = 10_000

type server struct {
	*Server
	index *hostIndex
}

// NewRouter loads the matchers and the rewrites of a config.
func NewRouter(c *Config) (*Router, error) {
	ctx, cancel := caddy.NewContext(caddy.Context{Context: context.Background()})
	defer cancel() // the modules that are loaded here have nothing to clean up

	r := &Router{matchers: map[*Route]anyOf{}, rewrites: map[*Handler]*rewrite.Rewrite{}}
	r.sites = map[address]*knownSite{}
	for _, s := range c.Servers {
		r.servers = append(r.servers, &server{s, indexHosts(s.Routes)})
		for _, step := range s.Steps() {
			if err := r.load(ctx, step); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

func (r *Router) load(ctx caddy.Context, step *Step) (err error) {
	if step.IsInErrorRoute() {
		return nil
	}
	for b := range step.Around() {
		if _, isLoaded := r.matchers[b.Route]; !isLoaded {
			if r.matchers[b.Route], err = loadMatchers(ctx, b.Match); err != nil {
				return err
			}
		}
	}
	if step.Name != "rewrite" {
		return nil
	}
	module, err := ctx.LoadModuleByID("http.handlers.rewrite", step.JSON())
	if err != nil {
		return fmt.Errorf("loading a rewrite: %w", err)
	}
	r.rewrites[step.Handler], _ = module.(*rewrite.Rewrite)
	return nil
}

// An Input is what is known of a request. The scheme and the host may be empty.
type Input struct{ Method, Scheme, Host, Target string }

// An Arrival is one way in which a request may end up.
type Arrival struct {
	Directive *Handler // nil if the request is served without one
	Target    string   // as it gets there
	IsAltered bool     // by a rewrite on the way
}

// Route returns the ways in which a request may end up. There are several if that
// depends on something which the input lacks, and then lacks names it. There is
// none if Caddy answers the request itself, before any directive.
//
// The directive is the first live one, or else the last dry run.
func (r *Router) Route(in Input) (arrivals []Arrival, lacks []string) {
	if !r.ServesHost(in) { // the log may have a name that a proxy in front replaces
		in.Host = ""
	}
	site := r.siteOf(in)
	if site.first != nil {
		return []Arrival{{Directive: site.first, Target: in.Target}}, nil
	}
	t := newTraversal(r, in)
	t.tryServers(site.servers)
	if !t.hasReadTarget && len(t.arrivals) == 1 {
		site.first = t.arrivals[0].Directive
	}
	return t.arrivals, t.lacks
}

// ServesHost reports whether an input has a host, and the config a site for it.
func (r *Router) ServesHost(in Input) bool { return in.Host != "" && r.siteOf(in).servers != nil }

func (r *Router) siteOf(in Input) *knownSite {
	key := address{in.Scheme, in.Host}
	if site := r.sites[key]; site != nil {
		return site
	}
	if len(r.sites) >= mostKnownSites {
		clear(r.sites)
	}
	site := &knownSite{servers: r.serversFor(newTraversal(r, in))}
	r.sites[address{strings.Clone(in.Scheme), strings.Clone(in.Host)}] = site // they may be parts of a long line
	return site
}

// serversFor returns the servers that may get a request, or nil if none has a site for its host.
func (r *Router) serversFor(t *traversal) []*server {
	// If the input's port has no site for it, the port is that of a load balancer in front.
	for _, candidates := range [][]*server{r.serversOnPort(t.input), r.servers} {
		var naming, catchingAll []*server
		for _, s := range candidates {
			switch {
			case t.input.Host == "" || t.isNamedBy(s):
				naming = append(naming, s)
			case len(s.index.forAny) > 0:
				catchingAll = append(catchingAll, s)
			}
		}
		if naming != nil {
			return naming
		}
		if catchingAll != nil {
			return catchingAll
		}
	}
	return nil
}

func (t *traversal) isNamedBy(s *server) bool {
	if !s.index.isInexact {
		return len(s.index.naming(t.hostname)) > 0
	}
	for _, route := range s.Routes {
		for _, m := range slices.Concat(t.matchers[route]...) {
			if result, _ := t.matchesOne(m); m.isHost && result != no {
				return true
			}
		}
	}
	return false
}

func (r *Router) serversOnPort(in Input) (servers []*server) {
	_, port, _ := net.SplitHostPort(in.Host)
	number, err := strconv.ParseUint(cmp.Or(port, map[string]string{"http": "80", "https": "443"}[in.Scheme]), 10, 16)
	if err != nil {
		return nil
	}
	listensOnPort := func(address string) bool {
		parsed, err := caddy.ParseNetworkAddress(address)
		return err == nil && parsed.StartPort <= uint(number) && uint(number) <= parsed.EndPort
	}
	for _, s := range r.servers {
		if slices.ContainsFunc(s.Listen, listensOnPort) {
			servers = append(servers, s)
		}
	}
	return servers
}
