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

	layout   *Layout
	address  routes.Address
	site     *caddyhttp.Subroute     // the outermost handler around it, if that is a subroute
	blocks   []caddyhttp.MatcherSets // of the routes around it
	isCaught bool                    // by a subroute that has error routes of its own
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

// TellsApart reports whether a block around the directive takes a request for one target, and not for the other.
func (p *Position) TellsApart(r *http.Request, taken, other string) bool {
	requestFor := func(target string) *http.Request {
		trial := r.WithContext(r.Context())
		trial.URL = new(*r.URL)
		SetTarget(trial, "", target)
		return caddyhttp.PrepareRequest(trial, caddy.NewReplacer(), nil, p.layout.server)
	}
	takenRequest, otherRequest := requestFor(taken), requestFor(other)
	return slices.ContainsFunc(p.blocks, func(sets caddyhttp.MatcherSets) bool {
		return matches(sets, takenRequest) && !matches(sets, otherRequest)
	})
}

// HasHarmlessErrorRoutes reports whether handle_errors can only choose a page for a request.
func (p *Position) HasHarmlessErrorRoutes(r *http.Request) bool {
	for i, isHarmless := range p.layout.isHarmless {
		switch route := &p.layout.server.Errors.Routes[i]; {
		case !isSite(route) && !isHarmless:
			return false
		case isSite(route) && matches(route.MatcherSets, r):
			return isHarmless && !p.isCaught
		}
	}
	return !p.isCaught
}

// Disarm makes sure that handle_errors gets a plain GET or HEAD without a body. An earlier handler such as tracing
// may have made a copy of the request, while Caddy goes back to its own. Without a gate, Disarm then reports false.
func (p *Position) Disarm(r *http.Request) bool {
	caddyhttp.SetVar(r.Context(), rejectedVar, true)
	disarmIfRejected(r)
	hasGate := len(p.Entries) > 0 && !p.LacksGate && !p.isCaught
	return !p.IsInResponse && (!p.IsLate || hasGate)
}
