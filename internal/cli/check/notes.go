package check

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// noteDoubtfulRules notes the ways past a rule that depend on the origin, and that no instance closes.
func noteDoubtfulRules(s *site) {
	ruled := s.ruledPaths()
	for _, d := range s.decisions {
		s.noteErrorRoutes(d)
		if d.skips {
			continue
		}
		s.noteOtherNames(d, ruled)
		s.noteOtherRoutes(d, ruled)
		for _, in := range s.live {
			if in.MayPrecede(d.at) {
				s.notePolicy(in, d, ruled)
			}
		}
	}
	s.noteEarlierForwardAuth()
}

// noteEarlierForwardAuth is about the rules for paths that the other server may have, as Authelia can.
func (s *site) noteEarlierForwardAuth() {
	for _, in := range s.live {
		isEarlier := func(step *routes.Step) bool { return step.MayPrecede(in.Position) && step.IsForwardAuth() }
		if s.decisionBefore(in) == nil && slices.ContainsFunc(s.Steps, isEarlier) {
			s.note("The instance for %s runs after forward_auth, whose server is asked about the raw URL. "+
				"If that server has rules for paths, move the instance to the top level of the site.",
				where(in.Position))
		}
	}
}

// noteOtherNames is about /admin, /admin/ and /admin/*, which some routers take for one page.
func (s *site) noteOtherNames(d *decision, ruled paths) {
	var folders, roots paths
	for _, p := range d.paths {
		if strings.HasSuffix(string(p), "/*") && !ruled.contains(p.page()) {
			folders, roots = append(folders, p), append(roots, p.page())
		}
	}
	if folders != nil {
		s.note("%s is not under %s, and some routers serve the same page there. "+
			"If yours does, add it to the matcher of %s, and to protect.", roots, folders, ruleName(d.rule))
	}
}

// notePolicy finds a name of a rule's page that an instance itself lets through.
func (s *site) notePolicy(in *instance, d *decision, ruled paths) {
	listed := s.asSent(in.listed, in.Position)
	for _, p := range d.paths {
		for _, other := range listed {
			if other.page().equals(p.page()) && !other.equals(p.page()) && !ruled.contains(other) {
				s.note("protect admits %s, but %s does not cover it. If it is the same page, add it to the rule.",
					other, d)
			}
		}
	}
}

// noteOtherRoutes finds a second prefix for the same origin. With a rule for /admin/*,
// handle_path /old/* serves the same page as /old/admin/.
func (s *site) noteOtherRoutes(d *decision, ruled paths) {
	if len(s.changes) == 0 {
		return
	}
	for _, home := range d.exposed {
		pages := s.asSeen(d.paths.intersect(s.scope(home.Position)), home.Position)
		for _, other := range d.open {
			if len(pages) == 0 || !other.sharesSource(home) {
				continue
			}
			for _, alias := range s.asSent(pages, other.Position).intersect(s.scope(other.Position)) {
				if !ruled.contains(alias) {
					s.note("%s leads to pages that are behind %s, and has no rule. "+
						"If they are the same pages, add it to the rule and to protect.", alias, d)
				}
			}
		}
	}
}

// noteErrorRoutes is about a rule that refuses with an error. Caddy then runs the error routes without the rule.
func (s *site) noteErrorRoutes(d *decision) {
	if d.rule.IsInErrorRoute() || (d.rule.Name != "authentication" && d.rule.Name != "error") {
		return
	}
	if slices.ContainsFunc(s.origins, func(o *origin) bool { return o.IsInErrorRoute() && !choosesErrors(o.Step) }) {
		s.note("A request that %s refuses goes to handle_errors, which can serve the path that the client named. "+
			"Limit that block to other statuses, or rewrite to a fixed page there.", ruleName(d.rule))
	}
}

// choosesErrors reports a step inside a block such as handle_errors 502, which takes no status of a rule.
func choosesErrors(step *routes.Step) bool {
	for b := range step.Around() {
		for _, set := range b.Match {
			for _, matcher := range set {
				if text := string(matcher); strings.Contains(text, "http.error.") && !strings.Contains(text, "40") {
					return true
				}
			}
		}
	}
	return false
}
