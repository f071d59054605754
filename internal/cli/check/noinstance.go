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
			s.checkPathsOf(step, placeholder)
		}
	}
}

// readsLate reports a handler that expands placeholders when the answer comes, or when it is asked.
func readsLate(step *routes.Step) bool {
	return step.Name == "log_append" || step.Name == "map" ||
		(step.Name == "headers" && (step.Mentions(`"deferred"`) || step.Mentions(`"require"`)))
}

// settersFor returns the instances that may have run when a placeholder at a position is read.
func (s *site) settersFor(at routes.Position, isReadLate bool) []*instance {
	return slices.DeleteFunc(slices.Clone(s.instances), func(in *instance) bool {
		return !in.MayPrecede(at) && (!isReadLate || !at.MayPrecede(in.Position))
	})
}

// checkPathsOf finds a handler that gets more paths than the instances before it do.
func (s *site) checkPathsOf(step *routes.Step, placeholder []byte) {
	setters := s.settersFor(step.Position, readsLate(step))
	mindsNoValue := step.Name != "log_append" && step.Name != "map"
	if placeholder == nil || len(setters) == 0 || !mindsNoValue {
		return
	}
	if example, ok := s.pathPast(setters, step); ok {
		s.report(Problem{
			Kind: NoInstance, Hint: s.firstBlock(),
			Detail: fmt.Sprintf("The %s handler for %s uses %s, but no instance takes a path such as %s, "+
				"so that has no value there. Remove the placeholder, or add this at the top level of the site, "+
				"and move any instance inside a block there too, with a matcher:",
				step.Name, where(step.Position), placeholder, example),
		})
	}
}

func (s *site) checkPlaceholder(placeholder []byte, reader string, at routes.Position, isReadLate bool) {
	if placeholder == nil || len(s.settersFor(at, isReadLate)) > 0 {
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
