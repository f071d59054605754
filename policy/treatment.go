package policy

// A Treatment is what a policy does about a finding.
type Treatment uint8

// The treatments.
const (
	Keep    Treatment = iota + 1 // leave it as it is
	Fix                          // normalize or remove it
	Replace                      // write U+FFFD in its place
	Reject                       // reject the URL
)

var treatmentNames = map[Treatment]string{Keep: "keep", Fix: "fix", Replace: "replace", Reject: "reject"}

// String returns the name that configs and metrics use.
func (t Treatment) String() string { return nameOr(treatmentNames[t], uint8(t)) }

// MarshalText returns the treatment's name.
func (t Treatment) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a treatment's name.
func (t *Treatment) UnmarshalText(text []byte) (err error) {
	*t, err = choose("treatment", string(text), Choices[Treatment]())
	return err
}

// A Mode sets the treatment of malformed input: [BadEscape] and [BadUTF8].
type Mode string

// The modes.
const (
	Strict   Mode = "strict"   // reject it
	Tolerant Mode = "tolerant" // keep it; the default
	Lossy    Mode = "lossy"    // replace it with U+FFFD
)

// Hex is the case of the digits in an escape.
type Hex string

// The cases.
const (
	Upper Hex = "upper" // the default, as RFC 3986 section 2.1 advises
	Lower Hex = "lower"
)
