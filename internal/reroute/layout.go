package reroute

import (
	"errors"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A Layout is what the directives of one server know about its routes.
type Layout struct {
	server     *caddyhttp.Server
	routes     caddyhttp.RouteList // without a gate
	places     map[routes.Address]routes.Place
	isHarmless []bool // for each handle_errors route

	siteCount  int // how many of the first routes are sites
	siteGates  map[*caddyhttp.Subroute]*gate
	serverGate *gate
	located    map[routes.Address][]*Position
}

// NewLayout takes a server that Caddy is provisioning, and its model.
func NewLayout(server *caddyhttp.Server, model *routes.Server) *Layout {
	l := &Layout{
		server: server, routes: server.Routes, places: model.Places(),
		siteGates: map[*caddyhttp.Subroute]*gate{}, located: map[routes.Address][]*Position{},
	}
	for l.siteCount < len(l.routes) && isSite(&l.routes[l.siteCount]) {
		l.siteCount++
	}
	for _, route := range model.Errors.Routes {
		l.isHarmless = append(l.isHarmless, route.IsHarmless())
	}
	return l
}

// Locate returns the position of the directive that ctx is provisioning. If that
// directive is late and no dry run, each site that leads to it gets a gate.
func (l *Layout) Locate(ctx caddy.Context, d *decide.Decider) (*Position, error) {
	p := l.trace(ctx.Modules())
	p.Place = l.places[p.address]

	// More directives than the model has there means that Caddy provisions them in another order
	// than trace expects. They then count as late, which is safe: without a gate they send the client back.
	l.located[p.address] = append(l.located[p.address], p)
	if here := l.located[p.address]; len(here) > p.Count && (p.Count == 0 || !p.address.IsIn(routes.InNamedRoutes)) {
		for _, mistaken := range here {
			mistaken.Place = routes.Place{IsLate: true}
		}
	}
	if p.IsMixed && p.address.IsIn(routes.InNamedRoutes) && !d.Settings.DryRun {
		return nil, errors.New("named routes with canonicalize are invoked both inside handle_response and outside it, " +
			"and the handler cannot tell them apart; write the directive into handle_response itself")
	}
	if !p.IsLate || p.IsInResponse || d.Settings.DryRun {
		return p, nil
	}
	for _, entry := range p.Entries {
		g, err := l.gateFor(ctx, entry, p)
		if err != nil {
			return nil, err
		}
		if g == nil {
			p.LacksGate = true
		} else {
			g.addDirective(d)
		}
	}
	return p, nil
}

// trace follows the modules that are being provisioned, down to the directive. Caddy provisions routes in their
// order, and then discards their JSON. So the way leads through the first route of each list that still has it.
func (l *Layout) trace(modules []caddy.Module) *Position {
	p := &Position{layout: l, address: routes.InNamedRoutes}
	enter := func(list caddyhttp.RouteList, at routes.Address) bool {
		for i := range list {
			if len(list[i].HandlersRaw) > 0 {
				p.address, p.blocks = at.Route(i), append(p.blocks, list[i].MatcherSets)
				return true
			}
		}
		return false
	}
	if !enter(l.routes, routes.InRoutes) && l.server.Errors != nil {
		enter(l.server.Errors.Routes, routes.InErrorRoutes)
	}
	around := slices.DeleteFunc(modules[:max(len(modules)-1, 0)], func(module caddy.Module) bool {
		_, isHandler := module.(caddyhttp.MiddlewareHandler)
		return !isHandler
	})
	for i, handler := range around {
		var list caddyhttp.RouteList
		if subroute, ok := handler.(*caddyhttp.Subroute); ok {
			list, p.hasOwnErrorRoutes = subroute.Routes, p.hasOwnErrorRoutes || subroute.Errors != nil
			if g := l.siteGates[subroute]; g != nil {
				list = g.routes
			}
			if i == 0 {
				p.site = subroute
			}
		}
		if !enter(list, p.address) {
			p.address = p.address.Nested()
		}
	}
	return p
}
