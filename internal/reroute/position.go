package reroute

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A Position is where one directive stands.
type Position struct {
	routes.Place
	LacksGate bool // it is late, and some requests reach it through no gate

	layout            *Layout
	address           routes.Address
	site              *caddyhttp.Subroute     // the outermost handler around it, if that is a subroute
	blocks            []caddyhttp.MatcherSets // of the routes around it
	hasOwnErrorRoutes bool                    // a subroute around it has, as only JSON can
}

// isSite reports a route that takes all the requests for its hosts.
func isSite(route *caddyhttp.Route) bool {
	isOther := func(matcher any) bool {
		_, isHost := matcher.(*caddyhttp.MatchHost)
		return !isHost
	}
	hasOther := func(set caddyhttp.MatcherSet) bool { return slices.ContainsFunc(set, isOther) }
	return route.Terminal && !slices.ContainsFunc(route.MatcherSets, hasOther)
}

// siteOf returns the index of the site that takes a request, or -1.
func siteOf(list caddyhttp.RouteList, r *http.Request) int {
	for i := range list {
		if isSite(&list[i]) && matches(list[i].MatcherSets, r) {
			return i
		}
	}
	return -1
}

func matches(sets caddyhttp.MatcherSets, r *http.Request) bool {
	isMatch, err := sets.AnyMatchWithError(r)
	return isMatch && err == nil
}

// StaysInSite reports whether a request may get another host. It must not move to another
// site, whose rules have not run, or get around the check that its host is its TLS server name.
func (p *Position) StaysInSite(r *http.Request, host string) bool {
	if isStrict := p.layout.server.StrictSNIHost; isStrict != nil && *isStrict && r.TLS != nil {
		return false
	}
	if pass := PassOf(r); pass != nil && pass.host != r.Host { // the site has set it, and would again
		return false
	}
	moved := r.WithContext(r.Context())
	moved.Host = host
	from, to := siteOf(p.layout.routes, r), siteOf(p.layout.routes, moved)
	return from < 0 || to < 0 || from == to
}

// StaysInBlocks reports whether each block around the directive would also take one of these targets.
// It asks without variables or a body, so a matcher that needs those says no.
func (p *Position) StaysInBlocks(r *http.Request, targets ...string) bool {
	var trials []*http.Request
	for _, target := range targets {
		trial := r.WithContext(r.Context())
		trial.URL, trial.Body = new(*r.URL), http.NoBody
		SetTarget(trial, "", target)
		trials = append(trials, caddyhttp.PrepareRequest(trial, caddy.NewReplacer(), nil, p.layout.server))
	}
	return !slices.ContainsFunc(p.blocks, func(sets caddyhttp.MatcherSets) bool {
		return !slices.ContainsFunc(trials, func(trial *http.Request) bool { return matches(sets, trial) })
	})
}

// HasHarmlessErrorRoutes reports whether handle_errors can only choose a page for a request.
func (p *Position) HasHarmlessErrorRoutes(r *http.Request) bool {
	for i, isHarmless := range p.layout.isHarmless {
		switch route := &p.layout.server.Errors.Routes[i]; {
		case !isSite(route) && !isHarmless:
			return false
		case isSite(route) && matches(route.MatcherSets, r):
			return isHarmless && !p.hasOwnErrorRoutes
		}
	}
	return !p.hasOwnErrorRoutes
}

// CanDisarm reports whether Disarm reaches handle_errors. An earlier handler such as tracing may have
// made a copy of the request, while Caddy goes back to its own. Only a gate can then change that one.
func (p *Position) CanDisarm() bool {
	hasGate := len(p.Entries) > 0 && !p.LacksGate && !p.hasOwnErrorRoutes
	return !p.IsInResponse && (!p.IsLate || hasGate)
}
