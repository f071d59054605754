package decide

import (
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// NamedChanges returns each fix that the policy makes in a target, with the name of each dropped parameter. It is slow.
func (d *Decider) NamedChanges(target string) (changes []config.Change) {
	for _, mark := range d.Engine.Explain(target) {
		if !IsChange(mark.Found) {
			continue
		}
		c := config.Change{Found: mark.Found, Param: mark.Param}
		if c.Byte, _ = rawurl.At(target, mark.Offset); mark.Finding == policy.DroppedParam {
			c.Name = rawurl.PairName(target[mark.Offset:][:mark.Length])
		}
		changes = append(changes, c)
	}
	return changes
}

// Changes leaves the names out, so that no client's text gets into an advised block.
func (d *Decider) Changes(target string) []config.Change {
	changes := d.NamedChanges(target)
	for i := range changes {
		changes[i].Name = ""
	}
	return changes
}

// With returns the Decider for the same settings with more lines.
func (d *Decider) With(lines ...config.Line) (*Decider, error) { return New(d.Settings.With(lines...)) }

// LinesToAvoid returns the lines under which harmful finds no change any more.
// One line can call for another: once %3a is not decoded, hex_case changes it.
func (d *Decider) LinesToAvoid(harmful func(*Decider) []config.Change) (lines []config.Line) {
	const mostRounds = 5
	trial := d
	for range mostRounds {
		more := config.LinesToSpare(trial.Engine.Rules(), harmful(trial))
		for _, line := range more {
			lines = config.AddLine(lines, line)
		}
		var err error
		if trial, err = d.With(lines...); err != nil || len(more) == 0 || config.NeedsPass(more) {
			break
		}
	}
	return lines
}
