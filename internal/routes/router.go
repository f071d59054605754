package routes

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// A Router finds the instance that Caddy would give a request to. It runs
// Caddy's own matchers and rewrites, and no other handler.
type Router struct {
	servers  []*server
	matchers map[*Route]anyOf
	rewrites map[*Handler]*rewrite.Rewrite
}

type server struct {
	Listen      []string          `json:"listen"`
	Routes      []*Route          `json:"routes"`
	NamedRoutes map[string]*Route `json:"named_routes"`
}

// NewRouter reads the HTTP servers of a config.
func NewRouter(config json.RawMessage) (*Router, error) {
	var root struct {
		Apps struct {
			HTTP struct{ Servers map[string]*server }
		}
	}
	if err := json.Unmarshal(caddy.RemoveMetaFields(config), &root); err != nil {
		return nil, err
	}
	ctx, cancel := caddy.NewContext(caddy.Context{Context: context.Background()})
	defer cancel() // the modules that are loaded here have nothing to clean up

	r := &Router{matchers: map[*Route]anyOf{}, rewrites: map[*Handler]*rewrite.Rewrite{}}
	var err error
	for _, name := range slices.Sorted(maps.Keys(root.Apps.HTTP.Servers)) {
		s := cmp.Or(root.Apps.HTTP.Servers[name], new(server))
		r.servers = append(r.servers, s)
		all := slices.AppendSeq(slices.Clone(s.Routes), maps.Values(s.NamedRoutes))
		walk(all, nil, func(h *Handler, around []*Route) {
			err = cmp.Or(err, r.load(ctx, h, around))
		})
	}
	return r, err
}

func (r *Router) load(ctx caddy.Context, h *Handler, around []*Route) (err error) {
	for _, route := range around {
		if _, isLoaded := r.matchers[route]; !isLoaded {
			if r.matchers[route], err = loadMatchers(ctx, route.Match); err != nil {
				return err
			}
		}
	}
	if h.Name != "rewrite" {
		return nil
	}
	module, err := ctx.LoadModuleByID("http.handlers.rewrite", h.JSON())
	if err != nil {
		return fmt.Errorf("loading a rewrite: %w", err)
	}
	r.rewrites[h], _ = module.(*rewrite.Rewrite)
	return nil
}

// An Input is what is known of a request. The scheme and the host may be empty.
type Input struct{ Method, Scheme, Host, Target string }

// An Arrival is one way in which a request may end up.
type Arrival struct {
	Instance  *Handler // nil if the request is served without one
	Target    string   // as it gets there
	IsAltered bool     // by a rewrite on the way
}

// Route returns the ways in which a request may end up. There are several if that
// depends on something which the input lacks, and then lacks names it. There is
// none if no site serves the request.
//
// The instance is the first live one, or else the last dry run.
func (r *Router) Route(in Input) (arrivals []Arrival, lacks []string) {
	t := newTrip(r, in)
	t.tryServers(r.serversOnPort(in))
	if len(t.arrivals) == 0 { // the port may be that of a load balancer in front
		t.tryServers(r.servers)
	}
	return t.arrivals, t.lacks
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
