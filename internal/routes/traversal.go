package routes

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A traversal follows one input through the routes. At a matcher that it cannot
// answer, it goes both ways.
type traversal struct {
	*Router
	input    Input
	hostname string        // the input's host without its port, in lowercase
	request  *http.Request // is set to a position before each use
	repl     *caddy.Replacer
	server   *server
	visited  map[visit]bool

	arrivals      []Arrival
	lacks         []string
	hasReadTarget bool // or anything else but the host
}

// A position is what the routes so far have made of the request.
type position struct {
	method, target string
	groups         string  // that have run, each between two spaces
	invoked        string  // the invoke handlers that it is inside, likewise
	dryRun         Arrival // at the last dry run, if any
}

// Remembering each visit keeps many unknown matchers from taking exponential time.
type visit struct {
	route *Route
	at    position
}

func newTraversal(r *Router, in Input) *traversal {
	t := &traversal{Router: r, input: in, repl: caddy.NewReplacer()}
	t.hostname = strings.ToLower((&url.URL{Host: in.Host}).Hostname())
	request := &http.Request{Method: in.Method, Host: in.Host, URL: parseTarget(in.Target), Header: http.Header{}}
	if in.Scheme == "https" {
		request.TLS = new(tls.ConnectionState)
	}
	t.request = caddyhttp.PrepareRequest(request, t.repl, nil, nil)
	return t
}

// parseTarget also takes what Go's servers reject, which another server's log may hold.
func parseTarget(target string) *url.URL {
	if u, err := url.ParseRequestURI(target); err == nil {
		return u
	}
	path, query, _ := strings.Cut(target, "?")
	return &url.URL{Path: rawurl.Decode(path), RawQuery: query}
}

func (t *traversal) tryServers(servers []*server) {
	for _, t.server = range servers {
		t.visited = map[visit]bool{}
		routes := t.server.Routes
		if t.input.Host != "" && !t.server.index.isInexact {
			routes = t.server.index.routesFor(t.hostname)
		}
		t.throughRoutes(routes, position{method: t.input.Method, target: t.input.Target}, t.endAtDryRun)
	}
}

func (t *traversal) moveTo(at position) {
	t.request.Method, t.request.URL, t.request.RequestURI = at.method, parseTarget(at.target), at.target
}

func (t *traversal) throughRoutes(routes []*Route, at position, next func(position)) {
	if len(routes) == 0 {
		next(at)
		return
	}
	route, rest := routes[0], func(at position) { t.throughRoutes(routes[1:], at, next) }
	if t.visited[visit{route, at}] {
		return
	}
	t.visited[visit{route, at}] = true
	if route == nil || (route.Group != "" && strings.Contains(at.groups, " "+route.Group+" ")) {
		rest(at)
		return
	}
	result := yes
	if len(t.matchers[route]) > 0 {
		var lacks []need
		t.moveTo(at)
		result, lacks = t.matches(t.matchers[route])
		if matters(route) {
			t.lack(lacks)
		}
	}
	if result != no {
		inside, after := at, rest
		if route.Group != "" {
			inside.groups += " " + route.Group + " "
		}
		if route.Terminal {
			after = t.endAtDryRun
		}
		t.throughHandlers(route.Handle, inside, after)
	}
	if result != yes {
		rest(at)
	}
}

// matters is false for a route that cannot change where a request ends up, such as a header.
func matters(route *Route) bool {
	return route.Group != "" || route.Terminal || slices.ContainsFunc(route.Handle, func(h *Handler) bool {
		return h != nil && slices.Contains([]string{"canonicalize", "subroute", "invoke", "rewrite"}, h.Name)
	})
}

func (t *traversal) lack(needs []need) {
	for _, n := range needs {
		if !slices.Contains(t.lacks, string(n)) {
			t.lacks = append(t.lacks, string(n))
		}
	}
}

func (t *traversal) throughHandlers(handlers []*Handler, at position, next func(position)) {
	if len(handlers) == 0 {
		next(at)
		return
	}
	h, rest := handlers[0], func(at position) { t.throughHandlers(handlers[1:], at, next) }
	switch {
	case h == nil:
		rest(at)
	case h.IsDirective() && !h.IsLive():
		at.dryRun = t.arrivalAt(h, at)
		rest(at)
	case h.IsDirective():
		t.arrive(t.arrivalAt(h, at))
	case h.Name == "subroute":
		t.throughRoutes(h.routes, at, rest)
	case h.Name == "invoke":
		t.invoke(h, at, rest)
	case h.Name == "rewrite":
		t.rewrite(h, at, rest)
	case !h.Ends():
		for _, b := range h.branches { // whether it runs them is the handler's own affair
			if !b.isForErrors {
				t.throughRoutes(b.routes, at, rest)
			}
		}
		rest(at)
	case h.Serves() && at.dryRun.Directive == nil:
		t.arrive(t.arrivalAt(nil, at))
	default:
		t.endAtDryRun(at)
	}
}

func (t *traversal) invoke(h *Handler, at position, next func(position)) {
	outside, call := at.invoked, fmt.Sprintf(" %p ", h)
	if strings.Contains(outside, call) { // it would never end
		return
	}
	at.invoked += call
	t.throughRoutes([]*Route{t.server.Named[Member[string](h, "name")]}, at, func(at position) {
		at.invoked = outside
		next(at)
	})
}

func (t *traversal) rewrite(h *Handler, at position, next func(position)) {
	t.hasReadTarget = true
	if lacks := t.unmet(placeholderNeeds(h.JSON())); len(lacks) > 0 {
		t.lack(lacks)
		next(at) // a second way, so that the result counts as unknown where the target matters
	}
	t.moveTo(at)
	if t.rewrites[h].Rewrite(t.request, t.repl) {
		at.method, at.target = t.request.Method, rawurl.TargetOf(t.request.URL)
	}
	next(at)
}

func (t *traversal) arrivalAt(directive *Handler, at position) Arrival {
	return Arrival{directive, at.target, at.target != t.input.Target || at.method != t.input.Method}
}

// endAtDryRun ends a way that has reached no enforcing directive. It counts only if a dry run has seen the request.
func (t *traversal) endAtDryRun(at position) {
	if at.dryRun.Directive != nil {
		t.arrive(at.dryRun)
	}
}

func (t *traversal) arrive(a Arrival) {
	if !slices.Contains(t.arrivals, a) {
		t.arrivals = append(t.arrivals, a)
	}
}
