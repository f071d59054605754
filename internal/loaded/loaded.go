// Package loaded asks a running server what happens to a request outside one
// instance: in the access rules before it, and in the error routes. It uses the
// server's own matchers, so it has their answer for the very request.
package loaded

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// A role is what a handler does with a request, as far as that matters here.
type role uint8

const (
	passes      role = iota // it neither stops a request nor changes what matchers see
	prepares                // it changes what matchers see, and has no other effect
	nests                   // it holds routes
	answers                 // it ends the request within Caddy
	forwards                // it ends the request at an upstream
	denies                  // it gives a fixed answer instead, such as 403 or a redirect to a login
	checksUser              // it may stop the request, whatever its URL
	checksInput             // it may stop the request, and may read its URL to decide
)

var rolesByName = map[string]role{
	"canonicalize": passes, "encode": passes, "intercept": passes, "log_append": passes, "push": passes,
	"request_body": passes, "templates": passes, "timeouts": passes, "tracing": passes, "acme_server": passes,
	"headers": prepares, "map": prepares, "rewrite": prepares, "vars": prepares,
	"subroute": nests, "invoke": nests,
	"metrics": answers, "error": denies,
	"authentication": checksUser,
}

// roleOf expects the worst of a handler that Caddy does not ship.
func roleOf(handler caddyhttp.MiddlewareHandler) role {
	switch h := handler.(type) {
	case *reverseproxy.Handler:
		if isForwardAuth := h.Rewrite != nil && len(h.HandleResponse) > 0; isForwardAuth {
			return checksInput
		}
		return forwards
	case *fileserver.FileServer:
		if h.PassThru {
			return passes
		}
		return answers
	case *caddyhttp.StaticResponse:
		if h.StatusCode.Int() == http.StatusEarlyHints {
			return passes
		}
		return denies
	}
	if known, ok := rolesByName[caddy.GetModuleName(handler)]; ok {
		return known
	}
	return checksInput
}

func (r role) isRule() bool { return r == denies || r == checksUser || r == checksInput }

func (r role) endsRequest() bool { return r == answers || r == forwards || r == denies }

// routesIn returns the routes of a subroute or an invoke.
func routesIn(server *caddyhttp.Server, handler caddyhttp.MiddlewareHandler) caddyhttp.RouteList {
	switch h := handler.(type) {
	case *caddyhttp.Subroute:
		return h.Routes
	case *caddyhttp.Invoke:
		if route := server.NamedRoutes[h.Name]; route != nil {
			return caddyhttp.RouteList{*route}
		}
	}
	return nil
}

// A named route may invoke itself, so every descent has a limit.
const deepest = 64

// contains reports whether one of the handlers in routes, at any depth, passes a test.
func contains(server *caddyhttp.Server, routes caddyhttp.RouteList, test func(caddyhttp.MiddlewareHandler) bool) bool {
	entered := map[caddyhttp.MiddlewareHandler]bool{}
	var search func(caddyhttp.RouteList) bool
	inside := func(h caddyhttp.MiddlewareHandler) bool {
		if roleOf(h) != nests || entered[h] {
			return false
		}
		entered[h] = true
		return search(routesIn(server, h))
	}
	search = func(routes caddyhttp.RouteList) bool {
		return slices.ContainsFunc(routes, func(route caddyhttp.Route) bool {
			return slices.ContainsFunc(route.Handlers, test) || slices.ContainsFunc(route.Handlers, inside)
		})
	}
	return search(routes)
}

// isForWholeHosts reports a route that takes all the requests for its hosts, as a site's does.
func isForWholeHosts(route *caddyhttp.Route) bool {
	for _, set := range route.MatcherSets {
		for _, matcher := range set {
			if _, isHost := matcher.(*caddyhttp.MatchHost); !isHost {
				return false
			}
		}
	}
	return true
}
