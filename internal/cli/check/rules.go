package check

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A decision is a path matcher that decides whether a request meets an access rule.
// A rule may have several: its own matcher, and that of a handle beside it.
type decision struct {
	rule  *routes.Step
	at    routes.Position // where the matcher is asked
	gated *routes.Block   // a request in it is past the decision, on the side of the rule
	paths paths           // as the client sends them
	skips bool            // the paths skip the rule, and all others meet it

	exposed []*origin // that have the pages of the paths
	open    []*origin // those of them that are outside gated
}

func (d *decision) String() string {
	if d.skips {
		return fmt.Sprintf("%s, which %s skips", ruleName(d.rule), d.paths)
	}
	return fmt.Sprintf("%s for %s", ruleName(d.rule), d.paths)
}

// ruleName returns "" for a handler that is no access rule.
func ruleName(step *routes.Step) string {
	switch status := step.Status(); {
	case step.Name == "authentication" && step.Mentions("http_basic"):
		return "basic_auth"
	case step.Name == "authentication":
		return "authentication"
	case step.IsForwardAuth():
		return "forward_auth"
	case step.Name == "static_response" && routes.Member[bool](step.Handler, "abort"):
		return "abort"
	case status != http.StatusUnauthorized && status != http.StatusForbidden && status != http.StatusNotFound:
		return ""
	case step.Name == "error":
		return fmt.Sprintf("error %d", status)
	default:
		return fmt.Sprintf("respond %d", status)
	}
}

func (s *site) findDecisions() {
	for _, step := range s.Steps {
		if ruleName(step) == "" || !s.keepsFromSomething(step) {
			continue
		}
		r := &ruleReader{site: s, rule: step, covered: s.scope(step.Position)}
		r.readMatchersAround()
		r.readRoutesBeside()
		if r.unreadable != nil {
			s.note("Whether a request meets %s for %s depends on what protect cannot express: %s. "+
				"List its paths or patterns in protect yourself.",
				ruleName(step), where(step.Position), strings.Join(r.unreadable, ", "))
		}
	}
}

// ruledPaths returns the paths that meet some rule because it names them.
func (s *site) ruledPaths() (ruled paths) {
	for _, d := range s.decisions {
		if !d.skips {
			ruled = append(ruled, d.paths...)
		}
	}
	return ruled
}

// keepsFromSomething is false for the 404 of an error page. In error routes and in
// handle_response, it is a rule only if what the client named can be served there too.
func (s *site) keepsFromSomething(rule *routes.Step) bool {
	for b := range rule.Around() {
		if b.IsBranch {
			return slices.ContainsFunc(s.origins, func(o *origin) bool { return b.Holds(o.Position) })
		}
	}
	return true
}

// A ruleReader finds the decisions of one rule.
type ruleReader struct {
	*site
	rule       *routes.Step
	covered    paths // that the rule is known to be for
	unreadable []string
}

func (r *ruleReader) add(at, gated *routes.Block, seen paths, skips bool) {
	d := &decision{rule: r.rule, at: at.Start, gated: gated, skips: skips}
	d.paths = slices.DeleteFunc(r.covered.intersect(r.asSent(seen, at.Start)), everyPath.equals)
	if d.paths = d.paths.intersect(r.scope(at.Start)); len(d.paths) == 0 {
		return
	}
	d.exposed = r.exposedBy(d)
	d.open = slices.DeleteFunc(slices.Clone(d.exposed), func(o *origin) bool { return gated.Holds(o.Position) })
	r.decisions = append(r.decisions, d)
}

func (r *ruleReader) cannotRead(matchers []string) {
	for _, matcher := range matchers {
		if !slices.Contains(r.unreadable, matcher) {
			r.unreadable = append(r.unreadable, matcher)
		}
	}
}

// readMatchersAround takes the innermost path matcher for the rule's. One further out, as in
// handle /app/* { basic_auth /app/admin/* }, only says which part of the site this is.
func (r *ruleReader) readMatchersAround() {
	isFound := false
	for b := range r.rule.Around() {
		if b.IsBranch {
			return
		}
		c := conditionsOf(b)
		r.cannotRead(c.unreadable)
		if !isFound && !c.takes.contains(everyPath) {
			r.add(b, b, c.takes, false)
			r.noteHidden(r.rule, b.Start, c.takes)
			isFound = len(c.takes)+len(c.unreadable) > 0
		}
		r.add(b, b, c.skips, true)
		if c.unreadable != nil {
			r.covered = r.covered.intersect(r.asSent(c.takes, b.Start))
		}
	}
}

// readRoutesBeside finds the earlier routes that take requests away from a rule by their path,
// as the first does in: handle /public/* { reverse_proxy … }, handle { basic_auth … }.
func (r *ruleReader) readRoutesBeside() {
	for _, b := range r.Blocks {
		if !b.Start.IsBefore(r.rule.Position) {
			return
		}
		if !isInsteadOf(b, r.rule) || !r.scope(b.Inside()).overlaps(r.covered) || !r.leadsToOrigin(b) {
			continue
		}
		c := conditionsOf(b)
		if r.takesAll(b, c) {
			if !r.covered.contains(everyPath) {
				r.note("No request meets %s for %s, because the route for %s runs first. "+
					"Move the rule into that route.", ruleName(r.rule), where(r.rule.Position), where(b.Inside()))
			}
			return
		}
		if !r.servesAllOfItsOrigin(b) {
			gated := outermostWithout(r.rule, b)
			r.add(b, gated, c.takes, true)
			r.add(b, gated, c.skips, false)
			r.cannotRead(c.unreadable)
		}
	}
}

// isInsteadOf reports a block that a request can enter on its way to a rule, and then not meet the rule.
func isInsteadOf(b *routes.Block, rule *routes.Step) bool {
	return !b.IsBranch && b.Start.IsInErrorRoute() == rule.IsInErrorRoute() && !b.Holds(rule.Position) &&
		b.Start.MayPrecede(rule.Position) && !b.Inside().MayPrecede(rule.Position) && b.MayShareHost(rule.Position)
}

func (s *site) leadsToOrigin(b *routes.Block) bool {
	return slices.ContainsFunc(s.origins, func(o *origin) bool {
		return b.Holds(o.Position) || (!o.IsInErrorRoute() && b.Inside().MayPrecede(o.Position))
	})
}

// takesAll reports a block that leaves no request for the rule.
func (r *ruleReader) takesAll(b *routes.Block, c conditions) bool {
	isBeside := b.Start.In == nil || b.Start.In.Holds(r.rule.Position)
	return isBeside && !c.asksOthers && c.unreadable == nil && r.scope(b.Inside()).containsAll(r.covered)
}

// servesAllOfItsOrigin reports a plain handle_path. It can ask its origin for any path, so no spelling gains anything.
func (s *site) servesAllOfItsOrigin(b *routes.Block) bool {
	strips := false
	for _, c := range s.changes {
		if b.Holds(c.Position) {
			if c.adds != "" || c.restores || c.isOpaque {
				return false
			}
			strips = strips || c.strips != ""
		}
	}
	return strips
}

// outermostWithout returns the largest block that holds the rule and not the other block.
func outermostWithout(rule *routes.Step, other *routes.Block) (outermost *routes.Block) {
	for b := range rule.Around() {
		if !b.Holds(other.Inside()) {
			outermost = b
		}
	}
	if outermost == nil { // one list of handlers holds both
		return rule.In
	}
	return outermost
}
