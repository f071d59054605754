package routes

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Site is what the requests for some hosts of a server can reach.
type Site struct {
	Name     string   // its hosts, or else the server's addresses
	Host     string   // the first of its hosts, if it has any
	Steps    []*Step  // in the order in which they run, with the handle_errors routes last
	Blocks   []*Block // in the same order
	Rewrites []*Step  // those of the steps that are rewrite handlers
	IsCut    bool     // it invokes named routes too often to lay them all out
}

// Sites puts hosts with the same routes into one site. The routes that name
// no host are part of every site that gets to them, and are the last site too.
func (s *Server) Sites() (sites []*Site) {
	primary, errors := indexHosts(s.Routes), indexHosts(s.Errors.Routes)
	var groups [][]string
	groupOf := map[string]int{}
	for _, host := range primary.hosts {
		key := fmt.Sprint(primary.positionsFor(host), errors.positionsFor(host))
		if _, isKnown := groupOf[key]; !isKnown {
			groupOf[key], groups = len(groups), append(groups, nil)
		}
		groups[groupOf[key]] = append(groups[groupOf[key]], host)
	}
	if len(primary.forAny) > 0 || (groups == nil && len(errors.forAny) > 0) {
		groups = append(groups, []string{""})
	}
	for _, hosts := range groups {
		w := walker{named: s.Named}
		w.routes(primary.routesFor(hosts[0]), nil)
		w.branch(branch{routes: errors.routesFor(hosts[0]), isForErrors: true}, nil)
		site := &Site{Name: s.nameOf(hosts), Host: hosts[0], Steps: w.steps, Blocks: w.blocks, IsCut: w.isCut}
		for _, step := range w.steps {
			if step.Name == "rewrite" {
				site.Rewrites = append(site.Rewrites, step)
			}
		}
		sites = append(sites, site)
	}
	return sites
}

// nameOf writes a site's address much as a Caddyfile does.
func (s *Server) nameOf(hosts []string) string {
	if hosts[0] == "" {
		return strings.Join(s.Listen, ", ")
	}
	port := ""
	if len(s.Listen) > 0 && !strings.HasSuffix(s.Listen[0], ":443") {
		if colon := strings.LastIndexByte(s.Listen[0], ':'); colon >= 0 {
			port = s.Listen[0][colon:]
		}
	}
	return strings.Join(hosts, port+", ") + port
}

// hosts returns the hosts that a route is limited to, in lowercase, or nil if it may take any.
func (r *Route) hosts() (all []string) {
	for _, set := range r.Match {
		var hosts []string
		if set["host"] == nil || json.Unmarshal(set["host"], &hosts) != nil {
			return nil
		}
		for _, host := range hosts {
			all = append(all, strings.ToLower(host))
		}
	}
	return all
}

// isForWholeHosts reports a route that has no matcher but host.
func (r *Route) isForWholeHosts() bool {
	for _, set := range r.Match {
		if len(set) > 1 || (len(set) == 1 && set["host"] == nil) {
			return false
		}
	}
	return true
}

// IsForWholeSite reports a position that no matcher but host stands around.
func (p Position) IsForWholeSite() bool {
	for b := range p.Around() {
		if !b.isForWholeHosts() {
			return false
		}
	}
	return true
}

// A hostIndex finds a host's routes without a look at those of all other sites.
type hostIndex struct {
	routes []*Route
	hosts  []string // in the order of the config
	byHost map[string][]int
	forAny []int

	// Is set if a host has a placeholder, a * that is not its first label, or letters
	// that Caddy converts. Only Caddy's matcher can then tell which requests it takes.
	isInexact bool
}

func indexHosts(routes []*Route) *hostIndex {
	x := &hostIndex{routes: routes, byHost: map[string][]int{}}
	for i, route := range routes {
		if route == nil {
			continue
		}
		hosts := route.hosts()
		if hosts == nil {
			x.forAny = append(x.forAny, i)
		}
		for _, host := range hosts {
			if x.byHost[host] == nil {
				x.hosts = append(x.hosts, host)
			}
			x.byHost[host] = append(x.byHost[host], i)
			isUnusual := func(r rune) bool { return r == '*' || r == '{' || r > '~' }
			x.isInexact = x.isInexact || strings.ContainsFunc(strings.TrimPrefix(host, "*."), isUnusual)
		}
	}
	return x
}

// naming returns the routes that name a host, as it is or by a wildcard.
func (x *hostIndex) naming(host string) []int {
	_, parent, _ := strings.Cut(host, ".")
	return slices.Concat(x.byHost[host], x.byHost["*."+parent])
}

func (x *hostIndex) positionsFor(host string) []int {
	all := append(x.naming(host), x.forAny...)
	slices.Sort(all)
	all = slices.Compact(all)
	isLast := func(i int) bool { return x.routes[i].Terminal && x.routes[i].isForWholeHosts() }
	if last := slices.IndexFunc(all, isLast); last >= 0 {
		return all[:last+1]
	}
	return all
}

func (x *hostIndex) routesFor(host string) (routes []*Route) {
	for _, i := range x.positionsFor(host) {
		routes = append(routes, x.routes[i])
	}
	return routes
}
