package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Next is the advice, and what some common settings would gain whether they are safe or not.
type Next struct {
	WithPreset        int          `json:"distinct_with_preset"`
	WithoutTracking   int          `json:"distinct_without_tracking"`
	WithBoth          int          `json:"distinct_with_both"`
	WithAdvice        int          `json:"distinct_with_advice"`
	WorkingWithAdvice int          `json:"working_with_advice"`
	Settings          []Suggestion `json:"settings"`
	OtherFixes        []OtherFix   `json:"other_fixes"`
	Timestamps        []Timestamp  `json:"timestamps"`
	Params            []Split      `json:"params"`
	ParamsAreShort    bool         `json:"params_incomplete"`
	Caddyfile         string       `json:"caddyfile"`

	LeavesHazard bool `json:"leaves_hazard"` // its line needs a matcher, or would loosen the config
}

func (a *Audit) reportNext(current *view) Next {
	addTracking := func(policy.Policy) config.Line { return fixTracking }
	clear(a.commonViews)
	withPreset := a.everywhere(current, addCache)
	var next Next
	// This takes the most memory, so it comes before the other views.
	next.Params, next.Timestamps, next.ParamsAreShort = a.rankParams(withPreset)
	withTracking := a.everywhere(current, addTracking)
	next.WithPreset, next.WithoutTracking = withPreset.keyCount(), withTracking.keyCount()
	next.WithBoth = a.everywhere(withPreset, addTracking).keyCount()

	sites := slices.Clone(a.used)
	current, undo := a.splitBySection(current, withPreset, withTracking)
	defer undo()
	copies := a.used[len(sites):] // the directives that sections have got
	var advised *view
	advised, next.Settings, next.OtherFixes = a.advise(current)
	for _, directive := range copies {
		advised = a.withSitesTracking(advised, directive, sites)
	}
	next.WithAdvice, next.WorkingWithAdvice = advised.keyCount(), a.pageCount(advised)
	next.LeavesHazard = len(a.harmedBy(advised, everyHazard)) > 0
	for _, site := range sites {
		var text string
		for _, directive := range copies {
			isAlike := advised.deciders[directive].Settings.Directive() == advised.deciders[site].Settings.Directive()
			if a.directives[directive].Number == a.directives[site].Number && !isAlike {
				text = a.directiveFor(directive, advised.deciders[directive].Settings, nil)
			}
		}
		if text != "" || advised.deciders[site] != current.deciders[site] || len(sites) == 1 {
			comments := append(a.placeNotes(site, len(a.directives)-len(copies)), a.applicationNotes(current, site)...)
			next.Caddyfile += text + a.directiveFor(site, advised.deciders[site].Settings, comments)
		}
	}
	return next
}

// everywhere returns a view in which each directive has one more line.
func (a *Audit) everywhere(v *view, line func(policy.Policy) config.Line) *view {
	for _, directive := range a.used {
		v = cmp.Or(a.try(v, directive, line(v.deciders[directive].Settings.Policy)), v)
	}
	a.commonViews[v.id()] = v
	return v
}

func (a *Audit) placeNotes(directive, handlers int) (notes []string) {
	if handlers > 1 {
		where := strings.ReplaceAll(a.directives[directive].Where, "{$", "{ $") // which even a comment expands
		notes = append(notes, fmt.Sprintf("This replaces handler %d: %s", a.directives[directive].Number, where))
	}
	if a.directives[directive].HasMatcher {
		notes = append(notes, "Keep the matcher that this directive has now.")
	}
	return notes
}
