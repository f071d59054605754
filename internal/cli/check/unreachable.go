package check

import "fmt"

// checkUnreachable finds an instance that stands aside for every request, since an earlier one has decided.
func checkUnreachable(s *site) {
	for _, in := range s.instances {
		earlier := in.takenBy
		if earlier == nil {
			continue
		}
		own, others := s.scope(in.Position), s.scope(earlier.Position)
		protected := s.asSeen(s.asSent(in.listed, in.Position), earlier.Position)
		advice := "Move it beside the other one, above it, and give it a narrower matcher:"
		hint := in.directive(s.asSeen(own, earlier.Position), protected)
		switch {
		case in.DryRun:
			advice = "Put the dry run before the live instance, in the same block:"
		case own.containsAll(others):
			advice = "Remove it, or give it a narrower matcher and put it above the other one. " +
				"To share settings between the two, use base."
			hint = "# keep only one of the two, or start this one with: canonicalize /api/*"
		}
		s.report(unreachable(in, advice, hint))
	}
}

func unreachable(in *instance, advice, hint string) Problem {
	return Problem{
		Kind: Unreachable, Instance: in.Describe(), Earlier: in.takenBy.Describe(), Hint: hint,
		Detail: fmt.Sprintf("The instance for %s never runs, because the one for %s takes all its requests. %s",
			where(in.Position), where(in.takenBy.Position), advice),
	}
}
