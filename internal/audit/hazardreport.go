package audit

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Hazard counts the requests that one kind of hazard threatens.
type Hazard struct {
	Kind     HazardKind `json:"kind"`
	Requests int        `json:"requests"`
	Examples []Example  `json:"examples"`
	Hint     string     `json:"hint"` // one Caddyfile line, or several

	meaning string
}

func (a *Audit) reportHazards(v *view) []Hazard {
	hazards := []Hazard{}
	fates, conflicts := a.allFates(v), a.conflicts(v)
	for _, row := range hazardTable {
		var entries []int32
		h := Hazard{Kind: row.kind, meaning: row.meaning}
		for i := range int32(len(fates)) {
			if fates[i]&row.fate != 0 {
				entries, h.Requests = append(entries, i), h.Requests+int(a.entries[i].requests)
			}
		}
		if len(entries) > 0 {
			h.Examples, h.Hint = a.hazardExamples(entries, row.fate, conflicts), a.hazardHint(fates, row.fate)
			hazards = append(hazards, h)
		}
	}
	return hazards
}

// hazardExamples returns the shortest, in which the cause is easiest to see.
func (a *Audit) hazardExamples(entries []int32, hazard fate, conflicts []conflict) (examples []Example) {
	others := map[int32]int32{}
	for _, c := range conflicts {
		if c.hazard == hazard {
			others[c.failed] = c.succeeds
		}
	}
	slices.SortStableFunc(entries, func(i, j int32) int { return len(a.request(i).Target) - len(a.request(j).Target) })
	for _, i := range entries {
		d := a.deciderOf(i)
		if d == nil || len(examples) == examplesKept {
			continue
		}
		r, decision := a.decide(d, i)
		var e Example
		e.Raw, e.Canonical = a.redactor.Pair(r.Target, decision.Canonical, d.Engine)
		location, _ := a.loopOf(d, i)
		if other, isInConflict := others[i]; isInConflict {
			e.Other = a.redactor.URL(a.request(other).Target)
		} else if hazard == originRedirect && location != "" {
			e.Other = a.redactor.URL(location)
		} else if hazard == originRedirect || hazard == differentAnswers {
			continue // it is shown as the other of its pair
		}
		if !slices.Contains(examples, e) {
			examples = append(examples, e)
		}
	}
	return append([]Example{}, examples...)
}

func (a *Audit) hazardHint(fates []fate, hazard fate) string {
	var hints []string
	for _, instance := range a.usedInstances() {
		lines, needsPass := a.linesToAvoid(instance, fates, hazard)
		if len(lines) > 0 {
			hints = append(hints, strings.Split(config.Hint(lines), "\n")...)
		}
		if needsPass {
			hints = append(hints, config.Hint([]config.Line{config.UseAction(policy.ActionPass)}))
		}
	}
	return strings.Join(slices.Compact(hints), "\n")
}
