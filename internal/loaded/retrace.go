package loaded

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Retrace returns the place for the trials of a request that has really got there.
//
// A trial has the header as it is at the instance, so it can take another way than the request did. After
// "request_header -X-Key" it fails a check for that key. Such routes get a fixed answer for all its trials.
func (p Place) Retrace(asSent func() *http.Request) Place {
	if p.Try(asSent(), nil).HasReached {
		return p
	}
	p.corrected = map[*caddyhttp.Route]bool{}
	t := &tryer{Place: p, r: asSent(), isRetracing: true}
	if t.run(); !t.HasReached { // it stands where no trial goes, as in handle_response
		p.corrected = nil
	}
	return p
}

// correct notes where a route's matchers would lead the real request away from the instance.
func (t *tryer) correct(route *caddyhttp.Route, isMatch bool, list caddyhttp.RouteList) {
	ends := func(h caddyhttp.MiddlewareHandler) bool { return roleOf(h).endsRequest() }
	isRival := func(other caddyhttp.Route) bool {
		return route.Group != "" && other.Group == route.Group && t.leadsToInstance(other)
	}
	switch isOnWay := t.leadsToInstance(*route); {
	case isOnWay == isMatch:
	case isOnWay, route.Terminal, slices.ContainsFunc(route.Handlers, ends), slices.ContainsFunc(list, isRival):
		t.corrected[route] = isOnWay
	}
}

func (p Place) leadsToInstance(route caddyhttp.Route) bool {
	return anyRoute(p.Server, caddyhttp.RouteList{route}, func(route *caddyhttp.Route) bool {
		return slices.Contains(route.Handlers, p.Instance)
	})
}
