package decide

import (
	"iter"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An Outcome is what becomes of a request.
type Outcome uint8

// The outcomes.
const (
	Unchanged Outcome = iota
	Rewritten
	Redirected
	Passed
	Rejected

	OutcomeCount
)

var outcomeNames = [OutcomeCount]string{"unchanged", "rewritten", "redirected", "passed", "rejected"}

func (o Outcome) String() string { return outcomeNames[o] }

// MarshalText returns the outcome's name.
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// A Decision is what one instance makes of a request: of its target, host,
// header fields and form body, taken together.
type Decision struct {
	Outcome Outcome
	Refusal *Refusal

	IsSpared bool // the request is signed, and its target goes on as it was sent

	Canonical string // of the target; empty if the policy rejects it
	Forward   string // the target that the upstream gets in the end; empty if none
	Location  string // of a redirect
	Host      string // that goes on

	TargetFindings, HostFindings normalize.Findings

	// Few requests have these, and a Decision is allocated for each.
	extras *extras
}

type extras struct {
	edits    []HeaderEdit
	findings []normalize.Found // in header fields and the form body
}

func (d *Decision) extra() *extras {
	if d.extras == nil {
		d.extras = new(extras)
	}
	return d.extras
}

// GoesOn reports whether the request reaches the next handler.
func (d *Decision) GoesOn() bool { return d.Outcome != Rejected && d.Outcome != Redirected }

// Findings yields what was found, each once. For a refusal that is only its cause.
func (d *Decision) Findings() iter.Seq[normalize.Found] {
	return func(yield func(normalize.Found) bool) {
		if d.Refusal != nil {
			if d.Refusal.ReadErr == nil {
				yield(d.Refusal.Cause.Found)
			}
			return
		}
		for _, findings := range [...]normalize.Findings{d.TargetFindings, d.HostFindings} {
			for f := range findings.All() {
				if !yield(f) {
					return
				}
			}
		}
		for i := 0; d.extras != nil && i < len(d.extras.findings); i++ {
			if !yield(d.extras.findings[i]) {
				return
			}
		}
	}
}

// RemovesFinalSlash reports whether fix trailing_slash has changed the target.
func (d *Decision) RemovesFinalSlash() bool { return hasFixed(d.TargetFindings, policy.TrailingSlash) }

// FixesEnding reports whether the path has lost a final slash or an index file.
func (d *Decision) FixesEnding() bool {
	return d.RemovesFinalSlash() || hasFixed(d.TargetFindings, policy.IndexFile)
}

// ShortensPath reports whether a dot segment, a path parameter or an index file is gone from the forwarded path.
func (d *Decision) ShortensPath() bool {
	found := d.TargetFindings
	return d.Outcome == Rewritten &&
		(hasFixed(found, policy.DotSegment) || hasFixed(found, policy.PathParam) || hasFixed(found, policy.IndexFile))
}

// FindingNames returns the names of the findings, such as "path.hex_case".
func (d *Decision) FindingNames() []string {
	names := []string{}
	for f := range d.Findings() {
		names = append(names, f.String())
	}
	return names
}

func (d *Decision) refuse(r *Refusal) {
	d.Outcome, d.Refusal, d.Forward, d.Location = Rejected, r, "", ""
}

// noteChange records that some part of the request is not canonical.
func (d *Decision) noteChange(action policy.Action) {
	switch {
	case d.Outcome != Unchanged:
		return
	case action == policy.ActionPass:
		d.Outcome = Passed
	default:
		d.Outcome = Rewritten
	}
}

// A Refusal is a rejection, with the setting that would admit the request.
type Refusal struct {
	Cause normalize.Error
	Hint  string

	// ReadErr is set instead of Cause for a form body that could not be read.
	ReadErr error
}

// Refuse returns the refusal for a finding that the policy rejects.
func Refuse(cause normalize.Error) *Refusal {
	if cause.Finding == policy.Disguised {
		return &Refusal{Cause: cause, Hint: config.HintForDisguise(cause.Disguise)}
	}
	if cause.Finding == policy.RepeatedName {
		return &Refusal{Cause: cause, Hint: config.HintForRepeats(cause.Param)}
	}
	return &Refusal{Cause: cause, Hint: config.HintToAdmit(cause.Found)}
}

// TooLong returns the refusal of input that is too long to be handed to the engine.
func TooLong(c policy.Component) *Refusal {
	found := normalize.Found{Component: c, Finding: policy.TooLong, Treatment: policy.Reject}
	return Refuse(normalize.Error{Found: found})
}

// IsChange reports whether a finding was fixed or replaced.
func IsChange(f normalize.Found) bool {
	return f.Treatment == policy.Fix || f.Treatment == policy.Replace
}

// Respells reports a change to the target that the client could have avoided,
// and that actions redirect and reject therefore hold against it.
func Respells(f normalize.Found) bool {
	isInTarget := f.Component == policy.Path || f.Component == policy.Query
	return isInTarget && IsChange(f) && !f.Finding.RidesAlong()
}
