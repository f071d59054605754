package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Suggestion is a line that the advice adds to the config.
type Suggestion struct {
	Setting   string `json:"setting"`
	KeysSaved int    `json:"keys_saved"` // in addition to the lines before it; 0 for one that avoids a hazard
}

// A step is some lines that the advice adds, and the view with them, audited in full.
type step struct {
	view  *view
	lines []Suggestion
}

// advise takes steps until there is none. An audit of its result would look for a
// step in the same way, and so advise nothing new. It ends because no step adds a
// hazard, and each avoids one or saves a key.
//
// It never proposes a drop, because a name with many values may be a page's id.
func (a *Audit) advise(current *view) (advised *view, taken []Suggestion, leftOut []OtherFix) {
	advised, taken = current, []Suggestion{}
	for {
		next, leftOut := a.nextStep(advised)
		if next == nil {
			return advised, taken, leftOut
		}
		advised, taken = next.view, append(taken, next.lines...)
	}
}

func (a *Audit) nextStep(v *view) (next *step, leftOut []OtherFix) {
	leftOut = []OtherFix{}
	for _, directive := range a.used {
		if next = a.remedyStep(v, directive); next != nil {
			return next, nil
		}
		if next = a.unmoveStep(v, directive); next != nil {
			return next, nil
		}
		if v.deciders[directive].Action == policy.ActionPass {
			continue
		}
		next, common := a.commonStep(v, directive)
		if next != nil {
			return next, nil
		}
		next, others := a.fixStep(v, directive)
		if next != nil {
			return next, nil
		}
		leftOut = slices.Concat(leftOut, common, others)
	}
	slices.SortStableFunc(leftOut, func(x, y OtherFix) int { return y.KeysSaved - x.KeysSaved })
	return nil, leftOut
}

// remedyStep avoids hazards: with all the lines for that, or else with one of them.
func (a *Audit) remedyStep(v *view, directive int) *step {
	all, _ := a.linesToAvoid(v, directive, everyHazard)
	all = slices.DeleteFunc(all, func(line config.Line) bool { return loosensAccess(v.deciders[directive], line) })
	choices := [][]config.Line{all}
	if len(all) > 1 {
		choices = slices.AppendSeq(choices, slices.Chunk(all, 1))
	}
	for _, lines := range choices {
		trial := a.try(v, directive, lines...)
		if trial != nil && a.objectionTo(trial, v) == "" && a.avoidsHazard(trial, v) {
			return remedyOf(trial, lines)
		}
	}
	return nil
}

func remedyOf(trial *view, lines []config.Line) *step {
	next := &step{view: trial}
	for _, line := range lines {
		next.lines = append(next.lines, Suggestion{Setting: line.String()})
	}
	return next
}

var fixTracking = config.Treat(policy.Query, policy.TrackingParam, policy.Fix)

// commonStep adds fix tracking_param, and preset cache unless there is a preset. It tries them
// together too, since ?b&a&gclid=1 merges with ?a&b only under both. Without a step, it says why.
func (a *Audit) commonStep(v *view, directive int) (next *step, leftOut []OtherFix) {
	p, before := v.deciders[directive].Settings.Policy, a.pageCount(v)
	var lines []config.Line
	if isKeptByDefault(p, policy.Query, policy.TrackingParam) {
		lines = append(lines, fixTracking)
	}
	if len(presetsOf(p)) == 0 {
		lines = append(lines, addCache(p))
	}
	keysWith := make([]int, len(lines))
	for i, line := range lines {
		trial := a.try(v, directive, line)
		if keysWith[i] = before; trial == nil {
			continue
		}
		keysWith[i] = a.pageCount(trial)
		fix := OtherFix{Setting: line.String(), KeysSaved: before - keysWith[i], Reason: a.objectionToFix(trial, v, directive)}
		if line.Name == "preset" && !isWorthTheRisk(fix.KeysSaved, v.keyCount()) {
			fix.Reason = cmp.Or(fix.Reason, savesTooFew)
		}
		if fix.KeysSaved == 0 {
			continue
		}
		if fix.Reason == "" {
			return &step{trial, []Suggestion{{fix.Setting, fix.KeysSaved}}}, nil
		}
		for i, key := range trial.keys {
			if key != v.keys[i] {
				fix.RequestsChanged += int(a.entries[i].requests)
			}
		}
		leftOut = append(leftOut, fix)
	}
	if trial := a.try(v, directive, lines...); len(lines) == 2 && trial != nil {
		keys := a.pageCount(trial)
		if isWorthTheRisk(keysWith[0]-keys, v.keyCount()) && a.objectionToFix(trial, v, directive) == "" {
			return &step{trial, []Suggestion{{lines[0].String(), keysWith[1] - keys}, {lines[1].String(), keysWith[0] - keys}}}, nil
		}
	}
	return nil, leftOut
}

// isKeptByDefault is false if the config or its preset chooses a treatment, even keep.
// The operator may know of a reason that the log does not show.
func isKeptByDefault(p policy.Policy, c policy.Component, f policy.Finding) bool {
	treatment := func(p policy.Policy) policy.Treatment {
		rules, _ := p.Resolve() // a valid policy stays so on another base
		return rules.Treatment(c, f)
	}
	fixes := policy.Policy{Findings: map[policy.Finding]policy.Treatment{f: policy.Fix}}
	return treatment(p) == policy.Keep && treatment(onBase(p, fixes)) == policy.Fix
}

// onBase returns p with one more layer below its lowest.
func onBase(p, base policy.Policy) policy.Policy {
	if p.Base != nil {
		base = onBase(*p.Base, base)
	}
	p.Base = &base
	return p
}

// applicationNotes names an application's preset under which the upstream's own
// forms are all canonical. The log cannot tell which application it is from.
func (a *Audit) applicationNotes(current *view, directive int) (notes []string) {
	const fromUpstream = upstreamRedirect | inferredRedirect | missedPurge
	hasHazard := func(v *view) bool {
		for i := range int32(len(a.entries)) {
			if a.harmIn(i, v.effects[i]&fromUpstream) != 0 && a.headAt(i).directive == directive {
				return true
			}
		}
		return false
	}
	d := current.deciders[directive]
	if !hasHazard(current) || backsAccessRules(d) {
		return nil
	}
	for _, application := range []string{"WordPress", "MediaWiki"} {
		preset := policy.Preset(strings.ToLower(application))
		trial := a.try(current, directive, config.AddPreset(d.Settings.Policy, preset))
		if trial != nil && !hasHazard(trial) {
			notes = append(notes, fmt.Sprintf("If the upstream is %s, use preset %s instead.", application, preset))
		}
	}
	return notes
}
