package check

import (
	"fmt"
	"slices"
)

// checkAfterRule finds an instance that runs once a rule's matcher has judged the raw URL.
func checkAfterRule(s *site) {
	for _, in := range s.live {
		d := s.decisionBefore(in)
		if d == nil {
			continue
		}
		s.report(Problem{
			Kind: AfterRule,
			Detail: fmt.Sprintf("The instance for %s runs after the choice to apply %s. A changed URL must "+
				"then go through the site twice. "+
				"Move the instance out of handle, handle_path and route, and remove any order option "+
				"for it. At the top level of the site it reads:",
				where(in.Position), d),
			Hint: s.atTopLevel(in),
		})
	}
}

// decisionBefore returns a decision for which the instance comes too late, or nil.
func (s *site) decisionBefore(in *instance) *decision {
	if i := slices.IndexFunc(s.decisions, func(d *decision) bool { return d.isLate(in) }); i >= 0 {
		return s.decisions[i]
	}
	return nil
}

// atTopLevel writes an instance as it must read at the top level: with its block's
// paths for a matcher, and with the prefix that handle_path had stripped from its list.
func (s *site) atTopLevel(in *instance) string {
	protected := s.asSent(in.listed, in.Position).with(s.listable(in.settings, s.needs(in))...)
	text := in.directive(s.scope(in.Position), protected)
	for b := in.In; b != nil; b = b.Start.In {
		if c := conditionsOf(b); c.asksOthers || len(c.unreadable) > 0 {
			return "# This takes more requests than now, unless you give it all its matchers again.\n" + text
		}
	}
	return text
}
