package check

import (
	"fmt"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// checkNoRedirect finds action redirect behind a rewrite. The directive cannot tell the
// client's URL from the one that it gets, so it rewrites instead.
func checkNoRedirect(s *site) {
	for _, in := range s.live {
		if s.neverRedirects(in, s.changes) {
			s.report(noRedirect(in, ", where it reads:", s.atTopLevel(in)))
		}
	}
}

func (s *site) neverRedirects(in *instance, changes []*change) bool {
	altersAll := func(c *change) bool {
		return c.reaches(in.Position) && s.AlwaysPrecedes(c.Position, in.Position) &&
			(c.isFixed || c.adds+c.ending != "" || (c.strips != "" && s.stripsAll(c)))
	}
	return in.Action == policy.ActionRedirect && slices.ContainsFunc(changes, altersAll)
}

func noRedirect(in *instance, ending, hint string) Problem {
	return Problem{
		Kind: NoRedirect, Hint: hint,
		Detail: fmt.Sprintf("The instance for %s has action redirect, but runs after a rewrite, so it never "+
			"redirects and only rewrites. Move it to the top level of the site%s", where(in.Position), ending),
	}
}
