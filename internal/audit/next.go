package audit

import (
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
	Params          []Split      `json:"params"`
	ParamsAreShort  bool         `json:"params_incomplete"`
	Caddyfile       string       `json:"caddyfile"`
}

func (a *Audit) reportNext(current *view) Next {
	addCache := func(p policy.Policy) config.Line { return config.AddPreset(p, policy.Cache) }
	fixTracking := func(policy.Policy) config.Line {
		return config.Treat(policy.Query, policy.TrackingParam, policy.Fix)
	}
	withPreset, withoutTracking := a.everywhere(current, addCache), a.everywhere(current, fixTracking)
	next := Next{
		WithPreset:      withPreset.keyCount(),
		WithoutTracking: withoutTracking.keyCount(),
		WithBoth:        a.everywhere(withPreset, fixTracking).keyCount(),
		Settings:        []Suggestion{},
	}
	next.Params, next.ParamsAreShort = a.rankParams(withPreset)

	advised, used := current, a.usedInstances()
	var directives []string
	for _, instance := range used {
		var suggestions []Suggestion
		advised, suggestions = a.advise(advised, instance)
		next.Settings = append(next.Settings, suggestions...)
		if len(suggestions) > 0 || len(used) == 1 {
			comments := append(a.placeNotes(instance), a.applicationNotes(current, instance)...)
			directives = append(directives, advised.deciders[instance].Settings.Directive(comments...))
		}
	}
	next.WithAdvice, next.Caddyfile = advised.keyCount(), strings.Join(directives, "")
	return next
}

// everywhere returns a view in which each instance has one more line.
func (a *Audit) everywhere(v *view, line func(policy.Policy) config.Line) *view {
	for _, instance := range a.usedInstances() {
		d := v.deciders[instance]
		trial, err := d.With(line(d.Settings.Policy))
		if err == nil && trial.PolicyID != d.PolicyID {
			v = a.try(v, instance, trial, everyEntry)
		}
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
