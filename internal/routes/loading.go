package routes

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/intercept"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// FromLoading returns the model of a server that Caddy is provisioning. Caddy
// discards a route's JSON once it has loaded the route's modules, so for the
// routes before the one that is being loaded, the modules are read instead.
func FromLoading(server *caddyhttp.Server) *Server {
	s := &Server{Listen: server.Listen, Routes: fromList(server.Routes), Named: map[string]*Route{}}
	if server.Errors != nil {
		s.Errors.Routes = fromList(server.Errors.Routes)
	}
	for name, route := range server.NamedRoutes {
		if route != nil {
			s.Named[name] = fromRoute(route)
		}
	}
	return s
}

func fromList(list caddyhttp.RouteList) (routes []*Route) {
	for i := range list {
		routes = append(routes, fromRoute(&list[i]))
	}
	return routes
}

func fromRoute(source *caddyhttp.Route) *Route {
	route := &Route{Group: source.Group, Terminal: source.Terminal}
	route.Match = append(fromMatchers(source.MatcherSets), source.MatcherSetsRaw...)
	for _, text := range source.HandlersRaw {
		if h := new(Handler); h.UnmarshalJSON(text) == nil { // Caddy reports the others
			route.Handle = append(route.Handle, h)
		}
	}
	for _, module := range source.Handlers {
		route.Handle = append(route.Handle, fromModule(module))
	}
	return route
}

// fromModule reads the settings of those of Caddy's handlers that the model
// looks into. Another module may not be safe to read once it runs.
func fromModule(module caddyhttp.MiddlewareHandler) *Handler {
	h := &Handler{Name: caddy.GetModuleName(module)}
	var responses []caddyhttp.ResponseHandler
	switch module := module.(type) {
	case *caddyhttp.Subroute:
		if h.routes = fromList(module.Routes); module.Errors != nil {
			h.branches = []branch{{routes: fromList(module.Errors.Routes), isForErrors: true}}
		}
	case *reverseproxy.Handler:
		responses = module.HandleResponse
	case *intercept.Intercept:
		responses = module.HandleResponse
	}
	for _, response := range responses {
		h.branches = append(h.branches, branch{routes: fromList(response.Routes), isForResponses: true})
	}
	switch h.Name {
	case "error", "file_server", "headers", "invoke", "log_append", "reverse_proxy", "rewrite", "static_response", "vars":
		if text, err := json.Marshal(module); err == nil {
			_ = json.Unmarshal(text, &h.members) // it is an object
		}
	}
	return h
}

// fromMatchers writes loaded matchers as JSON. All but host, path, file and not equal only themselves.
func fromMatchers(sets []caddyhttp.MatcherSet) (written []caddy.ModuleMap) {
	for _, set := range sets {
		matchers := caddy.ModuleMap{}
		for _, matcher := range set {
			name := caddy.GetModuleName(matcher)
			if not, ok := matcher.(*caddyhttp.MatchNot); ok {
				matcher = fromMatchers(not.MatcherSets)
			} else if !slices.Contains([]string{"host", "path", "file"}, name) {
				matcher = fmt.Sprintf("%p", matcher)
			}
			matchers[name], _ = json.Marshal(matcher) // it holds only strings
		}
		written = append(written, matchers)
	}
	return written
}
