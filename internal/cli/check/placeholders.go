package check

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

var ourPlaceholder = regexp.MustCompile(`\{http\.canonicalize\.\w*\}`)

// checkPlaceholders finds one of our placeholders where it has no value.
func (s *site) checkPlaceholders() {
	for _, b := range s.Blocks {
		for _, m := range slices.Concat(s.condition(b.Match)...) {
			if placeholder := ourPlaceholder.Find(m.settings); placeholder != nil && !s.mayBeSet(b.Start, false) {
				s.reportUnset(Problem{}, "A matcher", b.Start, placeholder)
			}
		}
	}
	for _, step := range s.Steps {
		if !step.Mentions("{http.canonicalize.") {
			continue
		}
		// These expand placeholders when the response comes, or when they are asked.
		isReadLate := step.Name == "log_append" || step.Name == "map" ||
			(step.Name == "headers" && (step.Mentions(`"deferred"`) || step.Mentions(`"require"`)))
		var p Problem
		if s.mayBeSet(step.Position, isReadLate) {
			if p = s.requestWithoutDirective(step); isReadLate || p.Example == "" {
				continue
			}
		}
		s.reportUnset(p, "The "+step.Name+" handler", step.Position, ourPlaceholder.Find(step.JSON()))
	}
}

func (s *site) mayBeSet(at routes.Position, isReadLate bool) bool {
	return slices.ContainsFunc(s.directives, func(d *directive) bool {
		return d.MayPrecede(at) || (isReadLate && at.MayPrecede(d.Position))
	})
}

// requestWithoutDirective returns a request that gets to a step and reaches no directive, if it finds one.
func (s *site) requestWithoutDirective(step *routes.Step) Problem {
	w := walk{site: s, visitor: s.visitorOf(step.Position), until: step, skipsRules: true}
	_, examples := s.nearestExamples(step.Position)
	examples = append(s.plainExamples(w, examples), anyPage)
	for _, d := range s.directives {
		examples = append(examples, s.nodes[d.In].condition.examples(false)...)
	}
	w.skipsRules = false
	for _, e := range examples {
		w.file = e.path
		if got := w.send(e.path); got.stoppedBy == step && got.directive == nil && !got.isUnsure {
			return Problem{Method: w.method, Host: w.host, Example: e.path + w.query}
		}
	}
	return Problem{}
}

func (s *site) reportUnset(p Problem, reader string, at routes.Position, placeholder []byte) {
	cause, advice := "no canonicalize directive runs before it", "add this at the top level of the site"
	p.Kind, p.Hint = NoDirective, s.firstBlock()
	if p.Example != "" {
		cause = "no canonicalize directive gets " + p.Example
	} else if i := slices.IndexFunc(s.directives, func(d *directive) bool { return at.MayPrecede(d.Position) }); i >= 0 {
		advice, p.Hint = "move the later directive to the top level of the site, where it reads", s.atTopLevel(s.directives[i])
	}
	p.Detail = fmt.Sprintf("%s for %s uses %s, which has no value, because %s. Remove the placeholder, or %s:",
		reader, at.DescribeInSite(), placeholder, cause, advice)
	s.report(p)
}
