package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const everyHazard = ^(isChanged | isRejected)

// linesToAvoid returns the settings that spare a directive's entries the given
// hazards, and whether some entry can be spared only by action pass.
func (a *Audit) linesToAvoid(v *view, directive int, hazards effect) (lines []config.Line, needsPass bool) {
	var harmed []int32
	for i := range int32(len(a.entries)) {
		// The form that works loses nothing by an inferred redirect, but it is the one to spare.
		f := v.effects[i] & hazards
		if (a.harmIn(i, f) != 0 || f&inferredRedirect != 0) && a.headAt(i).directive == directive {
			harmed = append(harmed, i)
		}
	}
	lines = v.deciders[directive].LinesToAvoid(func(d *decide.Decider) (all []config.Change) {
		seen := map[config.Change]bool{}
		for _, i := range harmed {
			changes := a.harmfulChanges(d, i, v.effects[i]&hazards)
			if config.NeedsPass(config.LinesToSpare(d.Engine.Rules(), changes)) {
				needsPass = true
				continue
			}
			for _, c := range changes {
				if !seen[c] {
					seen[c], all = true, append(all, c)
				}
			}
		}
		return all
	})

	// A signature covers every byte, so no line for one finding would spare the next signed URL.
	signed, trials := map[string]bool{}, map[string]*decide.Decider{}
	for _, i := range harmed {
		if v.effects[i]&hazards&brokenSignature == 0 {
			continue
		}
		if name, ok := a.nameToSign(v.deciders[directive], i, trials); ok {
			signed[name] = true
		} else {
			needsPass = true
		}
	}
	if len(signed) > 0 {
		lines = append(lines, signedLine(slices.Sorted(maps.Keys(signed))...))
	}
	return lines, needsPass
}

// harmfulChanges returns the changes by which d brings hazards on an entry.
func (a *Audit) harmfulChanges(d *decide.Decider, i int32, hazards effect) (harmful []config.Change) {
	if hazards&upstreamRedirect != 0 {
		_, harmful = a.loopOf(d, i)
	}
	r, decision := a.decide(d, i)
	for _, c := range d.Changes(r.Target) {
		isHarmful := hazards&(missedPurge|conflicts|differsInReplay) != 0 ||
			(hazards&growth != 0 && len(decision.Forward) > longestSafeTarget && lengthens(c.Found)) ||
			(hazards&cutPath != 0 && c.Finding == policy.PathParam)
		if isHarmful {
			harmful = append(harmful, c)
		}
	}
	for f := range decision.HostFindings.All() {
		if hazards&conflicts != 0 && decide.IsChange(f) {
			harmful = append(harmful, config.Change{Found: f})
		}
	}
	return harmful
}

func lengthens(f normalize.Found) bool {
	lengthening := []policy.Finding{policy.Unescaped, policy.PlusSpace, policy.BadEscape, policy.BadUTF8}
	return slices.Contains(lengthening, f.Finding)
}

func (a *Audit) hazardHint(v *view, hazards effect) string {
	var hints []string
	for _, directive := range a.used {
		lines, needsPass := a.linesToAvoid(v, directive, hazards)
		if len(lines) > 0 {
			hints = append(hints, strings.Split(config.Hint(lines), "\n")...)
		}
		if needsPass {
			hints = append(hints, config.Hint([]config.Line{config.UseAction(policy.ActionPass)}))
		}
	}
	return strings.Join(slices.Compact(hints), "\n")
}

// loosensAccess reports a line that keeps a form of paths which preset guard would
// not let pass, in a config that backs access rules. No rule sees the case of hex digits.
// It also reports one that lets a parameter repeat.
func loosensAccess(d *decide.Decider, line config.Line) bool {
	if line.RemovesRepeats() {
		return true
	}
	if line.Block != config.PathBlock || line.Name != policy.Keep.String() || !backsAccessRules(d) {
		return false
	}
	return slices.ContainsFunc(policy.Findings(), func(f policy.Finding) bool {
		isGuarded := f != policy.HexCase && config.GuardRules().Treatment(policy.Path, f) != policy.Keep
		return isGuarded && slices.Contains(line.Args, f.String())
	})
}

func backsAccessRules(d *decide.Decider) bool {
	return hasGuard(d) || len(d.Engine.Rules().Protected()) > 0
}

func hasGuard(d *decide.Decider) bool {
	return slices.Contains(presetsOf(d.Settings.Policy), policy.Guard)
}

// presetsOf returns those of every layer.
func presetsOf(p policy.Policy) []policy.Preset {
	presets := slices.Clone(p.Presets)
	if p.Preset != "" {
		presets = append(presets, p.Preset)
	}
	if p.Base != nil {
		presets = append(presets, presetsOf(*p.Base)...)
	}
	return presets
}
