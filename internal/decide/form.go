package decide

import (
	"errors"
	"io"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

var errFormTooLong = errors.New("the form body is over its limit")

// Form adds a form body to a decision, and writes its canonical form to dst.
// length is the declared one, or -1. It reads no further than the first parameter
// that is rejected, or that takes the body or its canonical form over the limit.
func (d *Decider) Form(decision *Decision, dst io.Writer, body io.Reader, length int64) {
	limit := d.Settings.FormBody
	if length > int64(limit) {
		decision.reject(TooLong(policy.Form))
		return
	}
	if d.Action != policy.ActionPass { // where the canonical form goes nowhere
		dst = &limitedWriter{dst, limit}
	}
	// The tee fails as soon as the body itself is over the limit.
	limited := io.TeeReader(body, &limitedWriter{io.Discard, limit})
	findings, err := d.Engine.CopyForm(dst, limited, limit)
	switch rejection := rejectionOf(err); {
	case rejection != nil && rejection.Cause.Finding != policy.TooLong:
		decision.reject(rejection)
	case rejection != nil || errors.Is(err, errFormTooLong):
		decision.reject(TooLong(policy.Form))
	case err != nil:
		decision.reject(&Rejection{ReadErr: err, Hint: "no setting; the form body could not be read to its end"})
	default:
		for f := range findings.All() {
			decision.otherFindings = append(decision.otherFindings, f)
			if IsChange(f) {
				decision.noteChange(d.Action)
			}
		}
	}
}

// ChangesForm reports whether the canonical form body differs from the one that was sent.
func (d *Decision) ChangesForm() bool {
	isInForm := func(f normalize.Found) bool { return f.Component == policy.Form && IsChange(f) }
	return slices.ContainsFunc(d.otherFindings, isInForm)
}

type limitedWriter struct {
	io.Writer
	room int
}

// Write counts what it rejects as written, so that a TeeReader loses no byte.
func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.room -= len(p); w.room < 0 {
		return len(p), errFormTooLong
	}
	return w.Writer.Write(p)
}
