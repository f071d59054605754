package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Suggestion is a line that the advice adds to the config.
type Suggestion struct {
	Setting   string `json:"setting"`
	KeysSaved int    `json:"keys_saved"` // beside the other lines; 0 for one that avoids a hazard
}

// A candidate is an opt-in setting, and the entries that it may change.
type candidate struct {
	line      config.Line
	mayAffect func(i int32) bool
}

// advise returns the view with better settings for one instance. First it avoids
// the hazards. Then it adds each opt-in setting that brings no hazard or refusal.
// Last it takes out those that save no key: some, such as sorting and removing
// tracking parameters, save one only together.
//
// It never proposes a drop, because a name with many values may be a page's id.
func (a *Audit) advise(current *view, instance int) (advised *view, suggestions []Suggestion) {
	base := current
	remedies, _ := a.linesToAvoid(instance, a.allFates(current), harms&^isRefused)
	if d, err := current.deciders[instance].With(remedies...); err == nil && len(remedies) > 0 {
		base = a.try(current, instance, d, everyEntry)
		for _, line := range remedies {
			suggestions = append(suggestions, Suggestion{Setting: line.String()})
		}
	}

	advised = base
	baseFates := a.allFates(base)
	var chosen []candidate
	for _, c := range a.candidates(instance, base.deciders[instance]) {
		d, err := advised.deciders[instance].With(c.line)
		if err != nil || d.PolicyID == advised.deciders[instance].PolicyID {
			continue
		}
		affected := func(i int32) bool { return c.mayAffect(i) || advised.keys[i] != base.keys[i] }
		if v := a.try(advised, instance, d, affected); !a.harmsMoreThan(v, baseFates) {
			advised, chosen = v, append(chosen, c)
		}
	}

	keys := a.pageCount(advised)
	var gains []Suggestion
	for i, c := range slices.Backward(slices.Clone(chosen)) {
		others := slices.Delete(slices.Clone(chosen), i, i+1)
		without := a.tryAll(base, instance, others)
		saved := a.pageCount(without) - keys
		// A path in small letters may be a 404, so most must be known to work in another case too.
		isUnproven := slices.Contains(c.line.Args, policy.PathCase.String()) && 2*saved < a.pagesMoved(without, advised)
		if (saved > 0 && !isUnproven) || a.harmsMoreThan(without, baseFates) {
			gains = slices.Insert(gains, 0, Suggestion{c.line.String(), max(saved, 0)})
		} else {
			advised, chosen, keys = without, others, keys+saved
		}
	}
	return advised, append(suggestions, gains...)
}

// pageCount counts the keys of requests that succeeded, or that have no status. That
// /A and /a both got 404 is no sign that the origin ignores case.
func (a *Audit) pageCount(v *view) int {
	var keys []uint64
	for i, key := range v.keys {
		if key != 0 && a.entries[i].isPage() {
			keys = append(keys, key)
		}
	}
	return len(distinct(keys))
}

// pagesMoved counts the keys of such requests in before that are others in after.
func (a *Audit) pagesMoved(before, after *view) int {
	var keys []uint64
	for i, key := range before.keys {
		if key != after.keys[i] && a.entries[i].isPage() {
			keys = append(keys, key)
		}
	}
	return len(distinct(keys))
}

func (e *entry) isPage() bool { return e.statuses == 0 || e.statuses&gotSuccess != 0 }

func (a *Audit) tryAll(base *view, instance int, candidates []candidate) *view {
	var lines []config.Line
	for _, c := range candidates {
		lines = append(lines, c.line)
	}
	d, err := base.deciders[instance].With(lines...)
	if err != nil || len(lines) == 0 {
		return base
	}
	return a.try(base, instance, d, func(i int32) bool {
		return slices.ContainsFunc(candidates, func(c candidate) bool { return c.mayAffect(i) })
	})
}

// candidates returns preset cache unless there is a preset, and the fix of each
// finding that occurs in the traffic and is kept.
func (a *Audit) candidates(instance int, d *decide.Decider) (all []candidate) {
	if d.Action == policy.ActionPass {
		return nil
	}
	if !hasPreset(d.Settings.Policy) {
		all = append(all, candidate{config.AddPreset(d.Settings.Policy, policy.Cache), everyEntry})
	}
	kept := a.keptFindings(instance, d)
	for _, f := range policy.Findings() {
		occurs := slices.ContainsFunc(kept, func(set uint64) bool { return set&(1<<f) != 0 })
		if !occurs || !slices.Contains(f.Treatments(), policy.Fix) {
			continue
		}
		mayAffect := func(i int32) bool { return kept[i]&(1<<f) != 0 }
		for _, c := range []policy.Component{policy.Path, policy.Query, policy.Host} {
			if d.Engine.Rules().Treatment(c, f) == policy.Keep {
				all = append(all, candidate{config.Treat(c, f, policy.Fix), mayAffect})
			}
		}
	}
	return all
}

// keptFindings returns, by entry, one bit for each finding that d notices and keeps.
func (a *Audit) keptFindings(instance int, d *decide.Decider) []uint64 {
	keptIn := func(input string) (set uint64) {
		for _, mark := range d.Engine.Explain(input) {
			if mark.Treatment == policy.Keep {
				set |= 1 << mark.Finding
			}
		}
		return set
	}
	byHead := make([]uint64, len(a.heads))
	for i, h := range a.heads {
		byHead[i] = keptIn("http://" + h.host + "/")
	}
	kept := make([]uint64, len(a.entries))
	a.inParallel(func(i int32) {
		if int(a.entries[i].instance) == instance {
			kept[i] = byHead[a.entries[i].head] | keptIn(a.request(i).Target)
		}
	})
	return kept
}

func hasPreset(p policy.Policy) bool {
	return p.Preset != "" || len(p.Presets) > 0 || (p.Base != nil && hasPreset(*p.Base))
}

// applicationNotes names an application's preset under which the origin's own
// spellings are all canonical. The log cannot tell which application it is from.
func (a *Audit) applicationNotes(current *view, instance int) (notes []string) {
	const fromOrigin = originRedirect | missedPurge
	hasHazard := func(v *view) bool {
		for i, f := range a.allFates(v) {
			if f&fromOrigin != 0 && int(a.entries[i].instance) == instance {
				return true
			}
		}
		return false
	}
	if !hasHazard(current) {
		return nil
	}
	d := current.deciders[instance]
	for _, application := range []string{"WordPress", "MediaWiki"} {
		preset := policy.Preset(strings.ToLower(application))
		trial, err := d.With(config.AddPreset(d.Settings.Policy, preset))
		if err == nil && !hasHazard(a.try(current, instance, trial, everyEntry)) {
			notes = append(notes, fmt.Sprintf("If the origin is %s, use preset %s instead.", application, preset))
		}
	}
	return notes
}
