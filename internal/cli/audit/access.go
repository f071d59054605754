package audit

import (
	"fmt"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// The audit knows of a site's access rules from its config. Of those that it cannot read,
// such as the upstream's, it has two signs: the paths that protect lists, and the requests that were blocked.

// movesOut returns the paths that these settings would take out of protect, or past a rule of the config.
func (d Directive) movesOut(s config.Settings) []check.Move {
	moves := check.MovesOutOfList(s)
	if d.AccessRules != nil {
		moves = append(moves, d.AccessRules.MovesOut(d.Handlers, s)...)
	}
	return moves
}

// objectionToFix is objectionTo for lines that change more. No gain is worth a path that may leave its rule.
func (a *Audit) objectionToFix(trial, base *view, directive int) objection {
	if why := a.objectionTo(trial, base); why != "" {
		return why
	}
	before, after := base.deciders[directive], trial.deciders[directive]
	known := a.directives[directive].movesOut(before.Settings)
	isNew := func(m check.Move) bool { return !slices.Contains(known, m) }
	if slices.ContainsFunc(a.directives[directive].movesOut(after.Settings), isNew) {
		return "it moves a path out of protect or an access rule"
	}
	for i := range int32(len(a.entries)) {
		wasBlocked := a.entries[i].statuses&gotBlock != 0 && a.headAt(i).directive == directive
		if wasBlocked && a.forwardedPath(before, i) != a.forwardedPath(after, i) {
			return "it changes a path that was blocked"
		}
	}
	return ""
}

func (a *Audit) forwardedPath(d *decide.Decider, i int32) string {
	_, decision := a.decide(d, i)
	path, _ := rawurl.CutQuery(decision.Forward)
	return path
}

// unmoveStep keeps the findings for which the config itself moves a path out.
func (a *Audit) unmoveStep(v *view, directive int) *step {
	lines := v.deciders[directive].LinesToAvoid(func(d *decide.Decider) (changes []config.Change) {
		for _, m := range a.directives[directive].movesOut(d.Settings) {
			changes = append(changes, d.Changes(m.From)...)
		}
		return changes
	})
	loosens := func(line config.Line) bool { return loosensAccess(v.deciders[directive], line) }
	if len(lines) == 0 || config.NeedsPass(lines) || slices.ContainsFunc(lines, loosens) {
		return nil
	}
	if trial := a.try(v, directive, lines...); trial != nil && a.objectionTo(trial, v) == "" {
		return remedyOf(trial, lines)
	}
	return nil
}

// movedOut returns a harm for each directive that moves a path out. It needs no request in the log.
func (a *Audit) movedOut() (harms []reason) {
	for _, directive := range a.used {
		d := a.directives[directive]
		if moves := d.movesOut(d.Settings); moves != nil {
			from, to := logtext.Printable(moves[0].From), logtext.Printable(moves[0].To)
			harms = append(harms, reason{
				fmt.Sprintf("the policy turns %s into %s, which protect or an access rule does not cover", from, to),
				fmt.Sprintf("Remove the fix that does so, or add %s to the access rule and to protect.", to),
			})
		}
	}
	return slices.Compact(harms)
}
