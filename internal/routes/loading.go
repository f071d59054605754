package routes

import (
	"encoding/json"
	"fmt"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// NotYetLoaded returns a server's routes while Caddy provisions it, one for each
// in list. Caddy discards a route's JSON once all its handlers are loaded, so the
// first instance of a server still sees its own route and all later ones, and
// the earlier ones are empty.
func NotYetLoaded(list caddyhttp.RouteList) []*Route {
	routes := make([]*Route, len(list))
	for i, source := range list {
		route := &Route{Group: source.Group, Match: source.MatcherSetsRaw, Terminal: source.Terminal}
		for _, text := range source.HandlersRaw {
			if h := new(Handler); json.Unmarshal(text, h) == nil { // Caddy reports the others
				route.Handle = append(route.Handle, h)
			}
		}
		for _, set := range source.MatcherSets {
			route.Match = append(route.Match, setAsJSON(set))
		}
		routes[i] = route
	}
	return routes
}

// setAsJSON writes matchers that are loaded already. Those that hold other
// matchers have lost their JSON, so all but host and path equal only themselves.
func setAsJSON(set caddyhttp.MatcherSet) caddy.ModuleMap {
	matchers := caddy.ModuleMap{}
	for _, matcher := range set {
		name := caddy.GetModuleName(matcher)
		if name != "host" && name != "path" {
			matcher = fmt.Sprintf("%p", matcher)
		}
		matchers[name], _ = json.Marshal(matcher) // a list of strings, or a string
	}
	return matchers
}
