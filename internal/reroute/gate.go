package reroute

import (
	"net/http"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A gate stands at the top of a site whose directive is not first, and runs the site's routes in a loop.
type gate struct {
	routes  caddyhttp.RouteList // the old slice, which Caddy may still be provisioning in place
	compile func(next caddyhttp.Handler) caddyhttp.Handler

	// Most requests are canonical for all of the site's directives, and need no loop.
	engines    []*normalize.Normalizer
	isAlwaysOn bool
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	changes := func(engine *normalize.Normalizer) bool {
		target, _ := engine.Target(r.RequestURI) // a rejection gives ""
		host, _ := engine.Host("", r.Host)
		return target.Canonical != r.RequestURI || host.Canonical != r.Host
	}
	if g.isAlwaysOn || slices.ContainsFunc(g.engines, changes) {
		return Serve(w, r, g.compile(next), nil)
	}
	err := g.compile(next).ServeHTTP(w, r)
	if err != nil {
		disarmIfRejected(r)
	}
	return err
}

func (g *gate) addDirective(d *decide.Decider) {
	const mostEngines = 16 // asking more would cost as much as the loop
	if !slices.Contains(g.engines, d.Engine) {
		g.engines = append(g.engines, d.Engine)
	}
	g.isAlwaysOn = g.isAlwaysOn || d.Action == policy.ActionRedirect || len(g.engines) > mostEngines
}

// gateFor returns the gate before one of the server's routes, which leads to a directive. It is nil if none is possible.
func (l *Layout) gateFor(ctx caddy.Context, entry int, p *Position) (*gate, error) {
	route, site, isCompiled := &l.routes[entry], p.site, !p.address.IsIn(routes.InRoutes)
	if isCompiled { // the directive is in a named route, and Caddy provisions those last
		site, _ = route.Handlers[0].(*caddyhttp.Subroute)
	}
	isWholeSite := entry < l.siteCount && site != nil && len(route.HandlersRaw)+len(route.Handlers) == 1
	switch {
	case l.serverGate != nil && entry >= len(l.routes)-len(l.serverGate.routes):
		return l.serverGate, nil
	case isWholeSite && l.siteGates[site] != nil:
		return l.siteGates[site], nil
	case isWholeSite: // a subroute compiles its routes for each request, so it can be changed at any time
		g := &gate{routes: site.Routes, compile: site.Routes.Compile}
		l.siteGates[site], site.Routes = g, caddyhttp.RouteList{{Handlers: []caddyhttp.MiddlewareHandler{g}}}
		return g, site.Routes.ProvisionHandlers(ctx, nil)
	case isCompiled:
		return nil, nil
	}

	// A lone site without a host name has no subroute. Any sites before it stay outside the gate, and pay nothing.
	first := min(entry, l.siteCount)
	g := &gate{routes: l.routes[first:]}
	var once sync.Once
	var compiled caddyhttp.Handler
	g.compile = func(next caddyhttp.Handler) caddyhttp.Handler {
		once.Do(func() { compiled = g.routes.Compile(next) }) // after a server's routes, next is always the same
		return compiled
	}
	l.serverGate, l.server.Routes = g, slices.Concat(l.routes[:first], caddyhttp.RouteList{{Handlers: []caddyhttp.MiddlewareHandler{g}}})
	return g, l.server.Routes[first].ProvisionHandlers(ctx, nil)
}
