package loaded

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// ErrorRoutes says what the error routes of a site could do with a refused request.
type ErrorRoutes struct {
	MayForward bool // they can reach an upstream

	// They build a name out of the folders of the path, as "try_files /{path.0}/index.html" does.
	MayUseFolders bool
}

// ErrorRoutesFor looks at the site of a request, which must have its host as it was sent.
func ErrorRoutesFor(server *caddyhttp.Server, r *http.Request) ErrorRoutes {
	if server == nil {
		return ErrorRoutes{MayForward: true}
	}
	var routes caddyhttp.RouteList
	if server.Errors != nil {
		routes = routesForHost(server.Errors.Routes, r)
	}
	isCaught := anyRoute(server, routesForHost(server.Routes, r), catchesErrors)
	return ErrorRoutes{
		MayForward:    isCaught || anyRoute(server, routes, mayForward),
		MayUseFolders: anyRoute(server, routes, mayUseFolders),
	}
}

func mayForward(route *caddyhttp.Route) bool {
	return slices.ContainsFunc(route.Handlers, func(h caddyhttp.MiddlewareHandler) bool {
		return roleOf(h) == forwards || roleOf(h) == checksInput
	})
}

// catchesErrors finds a subroute with error routes of its own. After those the request goes on through the site.
func catchesErrors(route *caddyhttp.Route) bool {
	return slices.ContainsFunc(route.Handlers, func(h caddyhttp.MiddlewareHandler) bool {
		subroute, ok := h.(*caddyhttp.Subroute)
		return ok && subroute.Errors != nil
	})
}

// partOfPath matches the settings that take a path apart: {path.0}, a capture, "uri path_regexp" and a map. It also
// matches the name of a file that has a .. or a map's placeholder, since that map may stand outside the error routes.
var partOfPath = regexp.MustCompile(`uri\.path\.\d|http\.regexp\.|"path_regexp"|"source":"[^"]*uri|` +
	`"(root|uri|try_files)":[^:]*(\}/?\.\./|\{[\w-]+\})`)

func mayUseFolders(route *caddyhttp.Route) bool {
	naming := slices.DeleteFunc(slices.Clone(route.Handlers), func(h caddyhttp.MiddlewareHandler) bool {
		return roleOf(h) != prepares && roleOf(h) != servesFiles
	})
	handlers, handlersErr := json.Marshal(naming)
	matchers, matchersErr := json.Marshal(route.MatcherSets)
	return handlersErr != nil || matchersErr != nil || partOfPath.Match(handlers) || partOfPath.Match(matchers)
}

// routesForHost leaves out the routes of other sites.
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
