package normalize

import (
	"fmt"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Result is the canonical form of an input, and what was found in it. On a
// rejection the form is empty, and the finding that rejected is the only one.
type Result struct {
	Canonical string
	Findings  Findings
}

// Found is a finding in a component, with the treatment that it got.
type Found struct {
	Component policy.Component
	Finding   policy.Finding
	Treatment policy.Treatment
}

// String returns a name such as "path.hex_case", or "too_long" for a finding
// about the input as a whole.
func (f Found) String() string {
	if f.Component == policy.Target {
		return f.Finding.String()
	}
	return f.Component.String() + "." + f.Finding.String()
}

// A Mark is a finding and the bytes of the input that it is about.
type Mark struct {
	Found
	Offset, Length int

	// Param is the rule that has raised the finding, if one for single parameters has.
	Param policy.ParamRule
}

// An Error is a rejection. Its message holds no byte of the input.
type Error struct {
	Found

	// Offset is the index of a byte of the input, inside the offending piece.
	// It is 0 for a finding about the input as a whole.
	Offset int

	// Disguise says more about a rejection for [policy.Disguised], and is otherwise zero.
	Disguise Disguise

	// Param is the rule that rejects a [policy.RepeatedName], and is otherwise zero.
	Param policy.ParamRule
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s at offset %d: %s", e.Found, e.Offset, e.Finding.Meaning())
}
