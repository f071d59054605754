package audit

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Next is the advice, and what some common settings would gain whether they are safe or not.
type Next struct {
	WithPreset      int          `json:"distinct_with_preset"`
	WithoutTracking int          `json:"distinct_without_tracking"`
	WithBoth        int          `json:"distinct_with_both"`
	WithAdvice      int          `json:"distinct_with_advice"`
	Settings        []Suggestion `json:"settings"`
	OtherFixes      []OtherFix   `json:"other_fixes"`
	Timestamps      []Timestamp  `json:"timestamps"`
	Params          []Split      `json:"params"`
	ParamsAreShort  bool         `json:"params_incomplete"`
	Caddyfile       string       `json:"caddyfile"`

	leavesHazard bool
}

func (a *Audit) reportNext(current *view) Next {
	addCache := func(p policy.Policy) config.Line { return config.AddPreset(p, policy.Cache) }
	addTracking := func(policy.Policy) config.Line { return fixTracking }
	withPreset := a.everywhere(current, addCache)
	var next Next
	// This takes the most memory, so it comes before the other views.
	next.Params, next.Timestamps, next.ParamsAreShort = a.rankParams(withPreset)
	next.WithPreset = withPreset.keyCount()
	next.WithoutTracking = a.everywhere(current, addTracking).keyCount()
	next.WithBoth = a.everywhere(withPreset, addTracking).keyCount()

	var advised *view
	advised, next.Settings, next.OtherFixes = a.advise(current)
	next.WithAdvice = advised.keyCount()
	next.leavesHazard = len(a.harmedBy(advised, everyHazard)) > 0
	for _, instance := range a.used {
		if advised.deciders[instance] != current.deciders[instance] || len(a.used) == 1 {
			comments := append(a.placeNotes(instance), a.applicationNotes(current, instance)...)
			next.Caddyfile += advised.deciders[instance].Settings.Directive(comments...)
		}
	}
	return next
}

// everywhere returns a view in which each instance has one more line.
func (a *Audit) everywhere(v *view, line func(policy.Policy) config.Line) *view {
	for _, instance := range a.used {
		v = cmp.Or(a.try(v, instance, line(v.deciders[instance].Settings.Policy)), v)
	}
	a.commonViews[v.id()] = v
	return v
}

func (a *Audit) placeNotes(instance int) (notes []string) {
	if len(a.instances) > 1 {
		where := strings.ReplaceAll(a.instances[instance].Where, "{$", "{ $") // which even a comment expands
		notes = append(notes, fmt.Sprintf("This replaces handler %d: %s", a.instances[instance].Number, where))
	}
	if a.instances[instance].HasMatcher {
		notes = append(notes, "Keep the matcher that this directive has now.")
	}
	return notes
}
