package decide

import (
	"iter"
	"slices"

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

// A Decision is what one directive makes of a request: of its target, host,
// headers and form body, taken together.
//
// Inside "handle_path /app/*", the request /app/%61?gclid=1 reaches the directive as /%61?gclid=1.
// Under fix tracking_param, Forward is then /a, AsRequested is /app/a, and Reroute is /app/a?gclid=1.
type Decision struct {
	Outcome   Outcome
	Rejection *Rejection

	IsSpared   bool // the request is signed, and its target is forwarded as it was sent
	IsFallback bool // the client is redirected only because no internal redirect is possible

	Canonical   string // of the target; empty if the policy rejects it
	Forward     string // the target for the later handlers; empty if none
	AsRequested string // Forward as a client would request it, so with any prefix that handle_path has stripped
	Reroute     string // the target of an internal redirect, which must come before any other action
	Location    string // of a redirect
	Host        string // for the later handlers

	TargetFindings, HostFindings normalize.Findings
	otherFindings                []normalize.Found // in headers and the form body

	HeaderEdits []HeaderEdit
}

// IsForwarded reports whether the request reaches the next handler.
func (d *Decision) IsForwarded() bool { return d.Outcome != Rejected && d.Outcome != Redirected }

// Findings yields what was found, each once. For a rejection that is only its cause.
func (d *Decision) Findings() iter.Seq[normalize.Found] {
	return func(yield func(normalize.Found) bool) {
		if d.Rejection != nil {
			if d.Rejection.ReadErr == nil {
				yield(d.Rejection.Cause.Found)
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
		slices.Values(d.otherFindings)(yield)
	}
}

// FixesEnding reports whether the path has lost a trailing slash or an index file.
func (d *Decision) FixesEnding() bool {
	return d.Rejection == nil && hasFixed(d.TargetFindings, policy.TrailingSlash, policy.IndexFile)
}

// ShortensPath reports whether the forwarded path lacks a dot segment, a path parameter or an index file.
func (d *Decision) ShortensPath() bool {
	return (d.Outcome == Rewritten || d.Reroute != "") &&
		hasFixed(d.TargetFindings, policy.DotSegment, policy.PathParam, policy.IndexFile)
}

func hasFixed(findings normalize.Findings, kinds ...policy.Finding) bool {
	for f := range findings.All() {
		if f.Treatment == policy.Fix && slices.Contains(kinds, f.Finding) {
			return true
		}
	}
	return false
}

// FindingNames returns the names of the findings, such as "path.hex_case".
func (d *Decision) FindingNames() []string {
	names := []string{}
	for f := range d.Findings() {
		names = append(names, f.String())
	}
	return names
}

func (d *Decision) reject(r *Rejection) {
	d.Outcome, d.Rejection = Rejected, r
	d.Forward, d.AsRequested, d.Reroute, d.Location = "", "", "", ""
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

// A Rejection has the cause, and the setting that would allow the request.
type Rejection struct {
	Cause normalize.Error
	Hint  string

	// ReadErr is set instead of Cause for a form body that could not be read.
	ReadErr error
}

// rejecting returns the rejection of a finding that the policy would otherwise fix.
func rejecting(c policy.Component, f policy.Finding, offset int, hint string) *Rejection {
	found := normalize.Found{Component: c, Finding: f, Treatment: policy.Reject}
	return &Rejection{Cause: normalize.Error{Found: found, Offset: offset}, Hint: hint}
}

// Reject returns the rejection for a finding that the policy rejects.
func Reject(cause normalize.Error) *Rejection {
	if cause.Finding == policy.Disguised {
		return &Rejection{Cause: cause, Hint: config.HintForDisguise(cause.Disguise)}
	}
	if cause.Finding == policy.RepeatedName {
		return &Rejection{Cause: cause, Hint: config.HintForRepeats(cause.Param)}
	}
	return &Rejection{Cause: cause, Hint: config.HintToAllow(cause.Found)}
}

// TooLong returns the rejection of input that is too long to be handed to the engine.
func TooLong(c policy.Component) *Rejection {
	found := normalize.Found{Component: c, Finding: policy.TooLong, Treatment: policy.Reject}
	return Reject(normalize.Error{Found: found})
}

// IsChange reports whether a finding was fixed or replaced.
func IsChange(f normalize.Found) bool {
	return f.Treatment == policy.Fix || f.Treatment == policy.Replace
}

// IsAvoidable reports a change to the target that the client could have avoided,
// and that actions redirect and reject therefore hold against it.
func IsAvoidable(f normalize.Found) bool {
	isInTarget := f.Component == policy.Path || f.Component == policy.Query
	return isInTarget && IsChange(f) && !f.Finding.RidesAlong()
}
