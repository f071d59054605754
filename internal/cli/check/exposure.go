package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// An origin is a proxy or a file server that gets the path which the client chose.
type origin struct {
	*routes.Step
	sources []string // its upstreams, or its root

	instances []*instance // the live ones that a request can meet on its way here
	isCovered bool        // every request meets one
}

var sameMachine = strings.NewReplacer("127.0.0.1:", ":", "localhost:", ":", "[::1]:", ":")

func (s *site) findOrigins() {
	for _, step := range s.Steps {
		isFixed := func(c *change) bool {
			return c.isFixed && (c.Step == step || s.AlwaysPrecedes(c.Position, step.Position))
		}
		if !step.Serves() || slices.ContainsFunc(s.changes, isFixed) {
			continue
		}
		o := &origin{Step: step}
		for _, upstream := range routes.Member[[]struct{ Dial string }](step.Handler, "upstreams") {
			o.sources = append(o.sources, sameMachine.Replace(upstream.Dial))
		}
		if step.Name != "reverse_proxy" {
			o.sources = []string{"files in " + s.rootOf(step)}
		}
		for _, in := range s.live {
			if in.MayPrecede(step.Position) {
				o.instances = append(o.instances, in)
				o.isCovered = o.isCovered || s.AlwaysPrecedes(in.Position, step.Position)
			}
		}
		s.origins = append(s.origins, o)
	}
}

func (s *site) rootOf(server *routes.Step) (root string) {
	for _, step := range s.Steps {
		if step.Name == "vars" && s.AlwaysPrecedes(step.Position, server.Position) {
			root = cmp.Or(routes.Member[string](step.Handler, "root"), root)
		}
	}
	return cmp.Or(routes.Member[string](server.Handler, "root"), root)
}

func (o *origin) sharesSource(other *origin) bool {
	return slices.ContainsFunc(o.sources, func(source string) bool { return slices.Contains(other.sources, source) })
}

// readsSpelling is false where Caddy itself decodes the path, for a file or a script.
func (o *origin) readsSpelling() bool {
	return o.Name == "reverse_proxy" &&
		routes.Member[struct{ Protocol string }](o.Handler, "transport").Protocol != "fastcgi"
}

// exposedBy returns the origins that have the pages of a decision's paths: those that
// the paths lead to, and any other route to the same upstream or root.
func (s *site) exposedBy(d *decision) (exposed []*origin) {
	var later, home []*origin
	for _, o := range s.origins {
		if o.IsInErrorRoute() == d.at.IsInErrorRoute() && d.at.MayPrecede(o.Position) {
			later = append(later, o)
		}
	}
	for _, o := range later {
		scope := s.scope(o.Position)
		if scope.overlaps(d.paths) && d.rule.In.MayShareHost(o.Position) {
			if home = append(home, o); scope.containsAll(d.paths) && isOnlyByPath(o, d) {
				break
			}
		}
	}
	if home == nil { // the rule must be meant for one of them
		home = later
	}
	for _, o := range s.origins {
		isSame := o.IsInErrorRoute() == d.at.IsInErrorRoute() && slices.ContainsFunc(home, o.sharesSource)
		if (isSame || slices.Contains(home, o)) && d.rule.In.MayShareHost(o.Position) {
			exposed = append(exposed, o)
		}
	}
	return exposed
}

// isOnlyByPath reports whether, after the decision, each request in the origin's scope ends there.
func isOnlyByPath(o *origin, d *decision) bool {
	for b := range o.Around() {
		if b.Holds(d.at) {
			break
		}
		if c := conditionsOf(b); c.asksOthers || c.unreadable != nil {
			return false
		}
	}
	return o.In.Ends
}

// isLate reports an instance that changes a URL once the decision is made, so that the
// origin gets a path which the matcher has not seen.
func (d *decision) isLate(in *instance) bool {
	if in.MayPrecede(d.at) || d.gated.Holds(in.Position) || d.at.IsInErrorRoute() {
		return false
	}
	if len(d.exposed) == 0 { // a handler that the check does not know may serve the request
		return d.at.MayPrecede(in.Position)
	}
	return slices.ContainsFunc(d.exposed, func(o *origin) bool { return slices.Contains(o.instances, in) })
}

// needs returns the paths that an instance must list, as the client sends them.
func (s *site) needs(in *instance) (needed paths) {
	for _, d := range s.decisions {
		if (in.MayPrecede(d.at) || d.isLate(in)) && !s.isGuarded(in, d) {
			needed = needed.with(d.paths...)
		}
	}
	return needed
}
