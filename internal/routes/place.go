package routes

import (
	"strconv"
	"strings"
)

// An Address says where a directive stands: a list of routes, and the index of each route on the way from there.
type Address string

// The lists. Caddy does not tell a handler which named route it is in, so they count as one.
const (
	InRoutes      Address = "routes"
	InErrorRoutes Address = "errors"
	InNamedRoutes Address = "named"
)

// Route returns the address of one of the routes at a.
func (a Address) Route(index int) Address {
	if strings.HasSuffix(string(a), "*") {
		return a
	}
	return a + "/" + Address(strconv.Itoa(index))
}

// Nested returns the one address of all that stands in another handler than a subroute, such as in handle_response.
func (a Address) Nested() Address { return Address(strings.TrimSuffix(string(a), "*")) + "*" }

// IsIn reports whether a is in one of the three lists.
func (a Address) IsIn(list Address) bool { return strings.HasPrefix(string(a), string(list)) }

// A Place says what may have happened to a request before a directive. If several directives have one
// address, or a named route is invoked in several places, it says what may have happened before any.
type Place struct {
	IsLate       bool  // a handler or a matcher has acted on the URL; otherwise the directive is first
	IsInResponse bool  // an upstream has answered already
	IsMixed      bool  // some of them are in handle_response, and some are not
	Count        int   // how often a request can come by a directive at this address
	Entries      []int // the server's top-level routes that lead to it, other than its handle_errors routes
}

// Places returns the place of each directive. It knows nothing of what other handlers do: all count alike.
func (s *Server) Places() map[Address]Place { return s.place().places }

// LateDirectives returns the directives that are not first.
func (s *Server) LateDirectives() map[*Handler]bool { return s.place().isLate }

func (s *Server) place() *placer {
	p := &placer{named: s.Named, places: map[Address]Place{}, isLate: map[*Handler]bool{}, invoked: map[invocation]bool{}}
	for _, list := range []struct {
		routes  []*Route
		address Address
	}{{s.Routes, InRoutes}, {s.Errors.Routes, InErrorRoutes}} {
		isLate := false
		for i, route := range list.routes {
			p.entry = i
			if list.address == InErrorRoutes {
				p.entry = -1
			}
			isLateAfter := p.route(route, list.address.Route(i), isLate, false)
			isSite := route != nil && route.Terminal && route.isForWholeHosts() // its requests go no further
			isLate = isLate || (isLateAfter && !isSite)
		}
	}
	return p
}

type placer struct {
	named   map[string]*Route
	places  map[Address]Place
	isLate  map[*Handler]bool
	entry   int
	invoked map[invocation]bool // with its result, so that named routes which invoke each other take linear time
}

type invocation struct {
	route                *Route
	entry                int
	isLate, isInResponse bool
}

func (p *placer) routes(list []*Route, at Address, isLate, isInResponse bool) (isLateAfter bool) {
	for i, route := range list {
		isLate = p.route(route, at.Route(i), isLate, isInResponse)
	}
	return isLate
}

func (p *placer) route(route *Route, at Address, isLate, isInResponse bool) (isLateAfter bool) {
	if route == nil {
		return isLate
	}
	isBlock := route.Group != "" || !route.isForWholeHosts()
	for _, h := range route.Handle {
		switch {
		case h == nil:
		case h.IsDirective():
			// Its own matcher is no block. But a client that it redirects may no longer match, and come back.
			isConditional := route.Group != "" || (isBlock && Member[string](h, "action") == "redirect")
			p.note(at, isLate || isConditional, isInResponse)
			p.isLate[h] = p.isLate[h] || isLate || isConditional
		case h.Name == "invoke":
			isLate = p.invoke(invocation{p.named[Member[string](h, "name")], p.entry, isLate || isBlock, isInResponse})
		default:
			for _, b := range h.branches {
				p.routes(b.routes, at.Nested(), isLate || isBlock || !b.isForResponses, isInResponse || b.isForResponses)
			}
			isLate = p.routes(h.routes, at, isLate || isBlock, isInResponse) || h.Name != "subroute"
		}
	}
	return isLate
}

func (p *placer) invoke(call invocation) (isLateAfter bool) {
	if _, isKnown := p.invoked[call]; !isKnown {
		p.invoked[call] = true // in case it invokes itself
		p.invoked[call] = p.route(call.route, InNamedRoutes, call.isLate, call.isInResponse)
	}
	return p.invoked[call]
}

func (p *placer) note(at Address, isLate, isInResponse bool) {
	place := p.places[at]
	place.IsMixed = place.IsMixed || (place.Count > 0 && place.IsInResponse != isInResponse)
	place.Count++
	place.IsLate, place.IsInResponse = place.IsLate || isLate, place.IsInResponse || isInResponse
	if p.entry >= 0 {
		place.Entries = append(place.Entries, p.entry)
	}
	p.places[at] = place
}
