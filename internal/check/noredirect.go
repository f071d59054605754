package check

import (
	"fmt"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// checkNoRedirect finds action redirect behind a rewrite. The instance cannot tell the
// client's URL from the one that it gets, so it rewrites instead.
func checkNoRedirect(s *site) {
	for _, in := range s.live {
		altersAll := func(c *change) bool {
			return (c.isFixed || c.adds+c.ending != "" || (c.strips != "" && s.stripsAll(c))) &&
				c.reaches(in.Position) && s.AlwaysPrecedes(c.Position, in.Position)
		}
		if in.Action != policy.ActionRedirect || !slices.ContainsFunc(s.changes, altersAll) {
			continue
		}
		s.report(Problem{
			Kind: NoRedirect, WarnsAtLoad: true,
			Detail: fmt.Sprintf("The instance for %s has action redirect, but runs after a rewrite, so it never "+
				"redirects and only rewrites. Move it to the top level of the site, where it reads:",
				where(in.Position)),
			Hint: s.atTopLevel(in),
		})
	}
}
