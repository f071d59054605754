package check

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

const ourPlaceholders = "{http.canonicalize."

var ourPlaceholder = regexp.MustCompile(`\{http\.canonicalize\.\w*\}`)

// checkNoInstance finds one of our placeholders where it has no value.
func checkNoInstance(s *site) {
	for _, b := range s.Blocks {
		for _, set := range b.Match {
			for _, matcher := range set {
				s.checkPlaceholder(ourPlaceholder.Find(matcher), "A matcher", b.Start, false)
			}
		}
	}
	for _, step := range s.Steps {
		if step.Mentions(ourPlaceholders) {
			placeholder := ourPlaceholder.Find(step.JSON())
			s.checkPlaceholder(placeholder, "The "+step.Name+" handler", step.Position, readsLate(step))
		}
	}
}

// readsLate reports a handler that expands placeholders when the answer comes, or when it is asked.
func readsLate(step *routes.Step) bool {
	return step.Name == "log_append" || step.Name == "map" ||
		(step.Name == "headers" && (step.Mentions(`"deferred"`) || step.Mentions(`"require"`)))
}

func (s *site) checkPlaceholder(placeholder []byte, reader string, at routes.Position, isReadLate bool) {
	setsIt := func(in *instance) bool { return in.MayPrecede(at) || (isReadLate && at.MayPrecede(in.Position)) }
	if placeholder == nil || slices.ContainsFunc(s.instances, setsIt) {
		return
	}
	advice, hint := "Remove the placeholder, or add this at the top level of the site:", s.firstBlock()
	if i := slices.IndexFunc(s.live, func(in *instance) bool { return at.MayPrecede(in.Position) }); i >= 0 {
		advice, hint = "Move the later instance to the top level of the site, where it reads:", s.atTopLevel(s.live[i])
	} else if len(s.live) > 0 {
		advice, hint = "Remove the placeholder, or add this in the same block:", defaults.directive(nil, nil)
	}
	s.report(Problem{
		Kind: NoInstance, Hint: hint,
		Detail: fmt.Sprintf("%s for %s uses %s, but no instance runs before it, so that has no value. %s",
			reader, where(at), placeholder, advice),
	})
}
