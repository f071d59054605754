package loaded

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A Trial is the way that a request would take through the routes. Only matchers are run,
// and the handlers that prepare for them, so a trial sends nothing and checks no password.
type Trial struct {
	HasReached bool // the instance

	// WasRead is set if a rule before the instance may have read the URL, as forward_auth does.
	// Its verdict then says nothing about any other URL.
	WasRead bool

	// Maps holds the map handlers before the instance. They read the URL when their value is asked for.
	Maps []caddyhttp.MiddlewareHandler

	met []caddyhttp.MiddlewareHandler // the access rules, and the handler that ends the request
}

// MeetsReader reports a rule anywhere on the way that may read the URL.
func (t Trial) MeetsReader() bool {
	return slices.ContainsFunc(t.met, func(h caddyhttp.MiddlewareHandler) bool { return roleOf(h) == checksInput })
}

// SkipsRuleOf reports whether other meets an access rule that t does not.
func (t Trial) SkipsRuleOf(other Trial) bool { return t.skips(other, role.isRule) }

// SkipsGateOf is SkipsRuleOf for all that could be a rule: another
// upstream may ask for a password, and a redirect may lead to a login.
func (t Trial) SkipsGateOf(other Trial) bool { return t.skips(other, role.mayBeGate) }

func (t Trial) skips(other Trial, counts func(role) bool) bool {
	return slices.ContainsFunc(other.met, func(h caddyhttp.MiddlewareHandler) bool {
		return counts(roleOf(h)) && !slices.Contains(t.met, h)
	})
}

// Try takes a prepared copy of a request through the routes, and uses it up.
// atInstance stands in for the instance, and may be nil.
func (p Place) Try(r *http.Request, atInstance func(*http.Request)) Trial {
	t := &tryer{Place: p, r: r, atInstance: atInstance}
	t.run()
	return t.Trial
}

type tryer struct {
	Place
	Trial
	r          *http.Request
	atInstance func(*http.Request)
	groups     []string

	isRetracing bool
	asksServers bool
	verdict     Verdict // of the last server that was asked
}

func (t *tryer) run() {
	if t.r == nil { // no client can send it
		return
	}
	routes := t.Server.Routes
	if t.r.Context().Value(caddyhttp.ErrorCtxKey) != nil && t.Server.Errors != nil {
		routes = t.Server.Errors.Routes
	}
	t.throughRoutes(routes, 0)
}

// A named route may invoke itself.
const deepest = 64

func (t *tryer) throughRoutes(routes caddyhttp.RouteList, depth int) (goesOn bool) {
	for i := range routes {
		route := &routes[i]
		if slices.Contains(t.groups, route.Group) {
			continue
		}
		isMatch, err := route.MatcherSets.AnyMatchWithError(t.r)
		if err != nil || depth > deepest {
			return false
		}
		if t.isRetracing && !t.HasReached {
			t.correct(route, isMatch, routes)
		}
		if corrected, ok := t.corrected[route]; ok {
			isMatch = corrected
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

func (t *tryer) throughHandler(h caddyhttp.MiddlewareHandler, depth int) (goesOn bool) {
	role := roleOf(h)
	switch {
	case h == t.Instance && !t.HasReached:
		if t.HasReached = true; t.atInstance != nil {
			t.atInstance(t.r)
		}
	case role == nests:
		return t.throughRoutes(routesIn(t.Server, h), depth+1)
	case role == prepares:
		if !t.HasReached && caddy.GetModuleName(h) == "map" {
			t.Maps = append(t.Maps, h)
		}
		return RunAlone(h, t.r) == Admitted
	case t.asksServers && !t.HasReached && t.canBeAsked(h):
		t.verdict = RunAlone(h, t.r)
		return t.verdict == Admitted
	case role != passes:
		t.met = append(t.met, h)
		t.WasRead = t.WasRead || (role == checksInput && !t.HasReached)
	}
	return !role.endsRequest()
}
