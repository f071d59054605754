package decide

import (
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Changes returns each fix that the policy makes in a target. It is slow.
func (d *Decider) Changes(target string) (changes []config.Change) {
	for _, mark := range d.Engine.Explain(target) {
		if IsChange(mark.Found) {
			b, _ := rawurl.At(target, mark.Offset)
			changes = append(changes, config.Change{Found: mark.Found, Byte: b, Param: mark.Param})
		}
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
