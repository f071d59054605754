package loaded

import (
	"net/http"
	"net/http/httptest"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A Place is where an instance stands in a server's routes.
type Place struct {
	Server   *caddyhttp.Server
	Instance caddyhttp.MiddlewareHandler
}

// IsFirst reports an instance that every request for its site reaches, before any access
// rule. Whatever it makes of a URL is then what the rules judge, and there is nothing to ask.
func (p Place) IsFirst() bool {
	isFirst, isFound := p.search(p.Server.Routes)
	return isFirst && isFound
}

func (p Place) search(routes caddyhttp.RouteList) (isFirst, isFound bool) {
	isRule := func(h caddyhttp.MiddlewareHandler) bool { return roleOf(h).isRule() }
	isFirst = true
	for i := range routes {
		route, isClear := &routes[i], true
		for _, h := range route.Handlers {
			isFirstInside, isInside := true, h == p.Instance
			if subroute, ok := h.(*caddyhttp.Subroute); ok {
				isFirstInside, isInside = p.search(subroute.Routes)
			} else if roleOf(h) == nests {
				isFirstInside = !contains(p.Server, routesIn(p.Server, h), isRule)
			}
			if isInside {
				return isFirst && isClear && isFirstInside && isForWholeHosts(route), true
			}
			isClear = isClear && isFirstInside && !isRule(h)
		}
		isAnotherSite := route.Terminal && isForWholeHosts(route)
		isFirst = isFirst && (isClear || isAnotherSite)
	}
	return isFirst, false
}

// Skipped says which access rules a request gets round, if the instance gives it another URL.
type Skipped struct {
	// A rule would meet a client who sent that URL, and does not meet this request.
	ByMatcher bool

	// The verdict of a rule may depend on the URL, and is for the one that was sent. An
	// example is forward_auth before the instance.
	ByVerdict bool

	// A client who sent that URL would not reach the instance.
	Instance bool
}

// Skips compares two requests. The client has sent the first, and the instance changes it
// with respell. The second is for the other URL. Both must be prepared copies, which are used up.
func (p Place) Skips(sent *http.Request, respell func(*http.Request), other *http.Request) Skipped {
	actual, direct := &trial{Place: p, r: sent, respell: respell}, &trial{Place: p, r: other}
	actual.run()
	direct.run()
	if !actual.hasReached { // it stands inside a handler that is unknown here
		return Skipped{ByVerdict: true}
	}
	isSkipped := func(rule caddyhttp.MiddlewareHandler) bool { return !slices.Contains(actual.met, rule) }
	return Skipped{
		ByMatcher: slices.ContainsFunc(direct.met, isSkipped),
		ByVerdict: actual.wasRead,
		Instance:  !direct.hasReached,
	}
}

// A trial takes a request through the routes. It runs only matchers, and the handlers
// that prepare for them, so it sends nothing and checks no password.
type trial struct {
	Place
	r       *http.Request
	respell func(*http.Request)

	groups     []string
	met        []caddyhttp.MiddlewareHandler // the access rules
	hasReached bool
	wasRead    bool // by a rule before the instance
}

func (t *trial) run() { t.throughRoutes(t.Server.Routes, 0) }

func (t *trial) throughRoutes(routes caddyhttp.RouteList, depth int) (goesOn bool) {
	for i := range routes {
		route := &routes[i]
		if slices.Contains(t.groups, route.Group) {
			continue
		}
		isMatch, err := route.MatcherSets.AnyMatchWithError(t.r)
		if err != nil || depth > deepest {
			return false
		}
		if !isMatch {
			continue
		}
		if route.Group != "" {
			t.groups = append(t.groups, route.Group)
		}
		for _, h := range route.Handlers {
			if !t.throughHandler(h, depth) {
				return false
			}
		}
		if route.Terminal {
			return false
		}
	}
	return true
}

func (t *trial) throughHandler(h caddyhttp.MiddlewareHandler, depth int) (goesOn bool) {
	role := roleOf(h)
	switch {
	case h == t.Instance && !t.hasReached:
		if t.hasReached = true; t.respell != nil {
			t.respell(t.r)
		}
	case role == nests:
		return t.throughRoutes(routesIn(t.Server, h), depth+1)
	case role == prepares:
		nothing := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
		return h.ServeHTTP(httptest.NewRecorder(), t.r, nothing) == nil
	case role.isRule():
		t.met = append(t.met, h)
		t.wasRead = t.wasRead || (role == checksInput && !t.hasReached)
	}
	return !role.endsRequest()
}
