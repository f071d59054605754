// Package loaded asks a running server what happens to a request outside one
// instance: in the access rules before it, and in the error routes. It uses the
// server's own matchers, so it has their answer for the very request.
package loaded

import (
	"net/http"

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
	servesFiles             // it ends the request with a file
	answers                 // it ends the request with a fixed answer, such as a redirect
	forwards                // it ends the request at an upstream
	denies                  // it ends the request with an error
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
		if h.Rewrite != nil && len(h.HandleResponse) > 0 { // as forward_auth is
			return checksInput
		}
		return forwards
	case *fileserver.FileServer:
		if h.PassThru {
			return passes
		}
		return servesFiles
	case *caddyhttp.StaticResponse:
		switch status := h.StatusCode.Int(); {
		case h.Abort || status >= http.StatusBadRequest:
			return denies
		case status == http.StatusEarlyHints:
			return passes
		}
		return answers
	}
	if known, ok := rolesByName[caddy.GetModuleName(handler)]; ok {
		return known
	}
	return checksInput
}

func (r role) isRule() bool { return r == denies || r == checksUser || r == checksInput }

func (r role) mayBeGate() bool { return r.isRule() || r == answers || r == forwards }

func (r role) endsRequest() bool {
	return r == servesFiles || r == answers || r == forwards || r == denies
}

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

// anyRoute reports whether one of the routes, at any depth, passes a test.
func anyRoute(server *caddyhttp.Server, routes caddyhttp.RouteList, test func(*caddyhttp.Route) bool) bool {
	entered := map[caddyhttp.MiddlewareHandler]bool{} // a named route may invoke itself
	for todo := []caddyhttp.RouteList{routes}; len(todo) > 0; todo = todo[1:] {
		for i := range todo[0] {
			if test(&todo[0][i]) {
				return true
			}
			for _, h := range todo[0][i].Handlers {
				if inside := routesIn(server, h); inside != nil && !entered[h] {
					entered[h], todo = true, append(todo, inside)
				}
			}
		}
	}
	return false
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
