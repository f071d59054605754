package routes

import "slices"

// A Position is a point on the way of a request.
type Position struct {
	In    *Block // nil outside all routes
	order int
}

// A Step is a handler at its position. A named route gives new steps for each invoke.
type Step struct {
	*Handler
	Position
}

// A Block is a route at its position, such as a handle with all that it holds.
type Block struct {
	*Route
	Start Position // where its matchers are asked; Start.In is the block around it
	Steps []*Step  // at any depth

	// Ends is set if no request that enters the block goes on after it.
	Ends bool

	// IsBranch marks a block that is no route of the config, but stands for the
	// choice to run handle_errors routes or a handle_response.
	IsBranch bool

	isForErrors bool     // it, or a block around it, is such a branch
	mayYield    bool     // an earlier route of its group may run instead
	hosts       []string // nil if it may get any host
	last        int      // the order of the last position in it
}

// mostInvoked limits the steps of a site that has invoke. Named routes that each
// invoke the next one twice would otherwise make their number double with each.
const mostInvoked = 2000

// A walker is the one walk through routes. It enters subroutes, every branch,
// and the named routes that it is given.
type walker struct {
	named   map[string]*Route
	entered []*Route // the named routes that it is inside
	invoked int
	isCut   bool

	groups map[string]bool // that it has passed
	order  int
	steps  []*Step
	blocks []*Block
}

// routes reports whether every request ends in the list.
func (w *walker) routes(list []*Route, in *Block) (ends bool) {
	var leaky []string // groups with a route that lets a request go on, past the group's other routes
	for _, route := range list {
		if route == nil { // JSON's null
			continue
		}
		b := w.open(route, in)
		first := len(w.steps)
		for _, h := range route.Handle {
			if h != nil && w.handler(h, b) {
				b.Ends = true
			}
		}
		b.Ends = b.Ends || route.Terminal
		w.close(b, first)
		if route.Group != "" && !b.Ends {
			leaky = append(leaky, route.Group)
		}
		ends = ends || (b.Ends && len(route.Match) == 0 && !slices.Contains(leaky, route.Group))
	}
	return ends
}

func (w *walker) open(route *Route, in *Block) *Block {
	w.order++
	b := &Block{Route: route, Start: Position{in, w.order}, hosts: route.hosts()}
	if in != nil {
		b.isForErrors = in.isForErrors
		if b.hosts == nil {
			b.hosts = in.hosts
		}
	}
	if route.Group != "" {
		if w.groups == nil {
			w.groups = map[string]bool{}
		}
		b.mayYield, w.groups[route.Group] = w.groups[route.Group], true
	}
	w.blocks = append(w.blocks, b)
	return b
}

func (w *walker) close(b *Block, firstStep int) {
	b.Steps, b.last = slices.Clip(w.steps[firstStep:]), w.order
}

func (w *walker) handler(h *Handler, in *Block) (ends bool) {
	w.order++
	w.steps = append(w.steps, &Step{h, Position{in, w.order}})
	if len(w.entered) > 0 {
		w.invoked++
	}
	ends = w.routes(h.routes, in) || h.Ends()
	if h.Name == "invoke" {
		ends = w.invoke(w.named[Member[string](h, "name")], in)
	}
	for _, b := range h.branches {
		w.branch(b, in)
	}
	return ends
}

func (w *walker) invoke(route *Route, in *Block) (ends bool) {
	if w.invoked > mostInvoked {
		w.isCut = true
		return false
	}
	if slices.Contains(w.entered, route) { // it would never end
		return false
	}
	w.entered = append(w.entered, route)
	ends = w.routes([]*Route{route}, in)
	w.entered = w.entered[:len(w.entered)-1]
	return ends
}

func (w *walker) branch(br branch, in *Block) {
	if len(br.routes) == 0 {
		return
	}
	b, first := w.open(new(Route), in), len(w.steps)
	b.IsBranch, b.isForErrors = true, b.isForErrors || br.isForErrors
	b.Ends = w.routes(br.routes, b)
	w.close(b, first)
}
