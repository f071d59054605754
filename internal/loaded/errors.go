package loaded

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// ErrorRoutesMayForward reports whether the error routes of a request's site can reach an upstream.
func ErrorRoutesMayForward(server *caddyhttp.Server, r *http.Request) bool {
	mayForward := func(h caddyhttp.MiddlewareHandler) bool {
		role := roleOf(h)
		return role == forwards || role == checksInput
	}
	// After a subroute's own error routes, the request goes on through the rest of the site.
	catchesErrors := func(h caddyhttp.MiddlewareHandler) bool {
		subroute, ok := h.(*caddyhttp.Subroute)
		return ok && subroute.Errors != nil
	}
	if server.Errors != nil && contains(server, routesForHost(server.Errors.Routes, r), mayForward) {
		return true
	}
	return contains(server, routesForHost(server.Routes, r), catchesErrors)
}

// routesForHost leaves out the routes of other sites. r must have the host as it was sent.
func routesForHost(routes caddyhttp.RouteList, r *http.Request) (own caddyhttp.RouteList) {
	for i := range routes {
		route := &routes[i]
		if !isForWholeHosts(route) {
			own = append(own, *route)
		} else if isMatch, _ := route.MatcherSets.AnyMatchWithError(r); isMatch { // a host matcher has no errors
			if own = append(own, *route); route.Terminal {
				break
			}
		}
	}
	return own
}
