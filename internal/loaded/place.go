package loaded

import (
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A Place is where an instance stands in a server's routes.
type Place struct {
	Server   *caddyhttp.Server
	Instance caddyhttp.MiddlewareHandler

	corrected map[*caddyhttp.Route]bool // whether a route matches, where its matchers cannot tell
}

// Readers says which parts of a URL may have had an effect before it gets to an instance.
// For most instances it is none, and then no request needs a Trial.
type Readers struct{ OfPath, OfQuery bool }

// Readers looks at the routes, which must all be loaded.
func (p Place) Readers() Readers {
	if p.Server == nil {
		return Readers{}
	}
	if isFirst, isFound := p.search(p.Server.Routes); isFirst && isFound {
		return Readers{}
	}
	matchesQuery := func(route *caddyhttp.Route) bool { return mayMatchQuery(route.MatcherSets) }
	return Readers{OfPath: true, OfQuery: anyRoute(p.Server, p.Server.Routes, matchesQuery)}
}

// search reports whether the instance is in routes, and whether every
// request for its site gets there before anything depends on its URL.
func (p Place) search(routes caddyhttp.RouteList) (isFirst, isFound bool) {
	isFirst = true
	for i := range routes {
		route, isClear := &routes[i], true
		for _, h := range route.Handlers {
			isFirstInside, isInside := roleOf(h) == passes, h == p.Instance
			if subroute, ok := h.(*caddyhttp.Subroute); ok {
				isFirstInside, isInside = p.search(subroute.Routes)
			}
			if isInside {
				return isFirst && isClear && isFirstInside && isForWholeHosts(route), true
			}
			isClear = isClear && isFirstInside
		}
		isAnotherSite := route.Terminal && isForWholeHosts(route)
		isFirst = isFirst && (isClear || isAnotherSite)
	}
	return isFirst, false
}

func mayMatchQuery(sets []caddyhttp.MatcherSet) bool {
	blind := []string{"host", "path", "path_regexp", "method", "protocol", "client_ip", "remote_ip", "file"}
	for _, set := range sets {
		for _, matcher := range set {
			if not, ok := matcher.(*caddyhttp.MatchNot); ok && !mayMatchQuery(not.MatcherSets) {
				continue
			}
			if !slices.Contains(blind, caddy.GetModuleName(matcher)) {
				return true
			}
		}
	}
	return false
}
