package check

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// noteHidden is about the paths of a rule's matcher that an earlier rewrite takes away.
// In a Caddyfile, rewrite runs before basic_auth wherever it is written.
func (s *site) noteHidden(rule *routes.Step, at routes.Position, takes paths) {
	for _, c := range s.changes {
		if !c.reaches(at) {
			continue
		}
		hidden := slices.DeleteFunc(slices.Clone(takes), func(p path) bool { return !s.hides(c, p, at) })
		if len(hidden) > 0 {
			s.note("%s for %s never matches, because the rewrite for %s runs first and changes the path. "+
				"Put the rule before the rewrite in a route block, or write it for the new path.",
				ruleName(rule), hidden, where(c.Position))
			return
		}
	}
}

// hides reports a change that gets every request for a path, and after which nothing leads back to that path.
func (s *site) hides(c *change, p path, at routes.Position) bool {
	for b := range c.Around() {
		cond := conditionsOf(b)
		if !b.Holds(at) && (cond.asksOthers || cond.unreadable != nil || (cond.isLimited && !cond.takes.contains(p))) {
			return false
		}
	}
	return !slices.ContainsFunc(s.changes, func(other *change) bool {
		return other.reaches(at) && !other.MayPrecede(c.Position) && other.mayMake(p)
	})
}

// mayMake is false if no result of the change is a path of p.
func (c *change) mayMake(p path) bool {
	newPath, _, _ := strings.Cut(c.uri, "?")
	switch {
	case c.isOpaque || strings.Contains(c.adds+c.ending, "{"):
		return true
	case c.isFixed:
		return strings.Contains(newPath, "{") || p.contains("/"+path(strings.TrimPrefix(newPath, "/")))
	}
	_, hasPrefix := p.without(c.adds)
	return hasPrefix && (p.isPrefix() || strings.HasSuffix(p.folded(), path(c.ending).folded()))
}
