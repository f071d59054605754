package policy

import "slices"

// A Finding is something that the engine can notice in a URL.
type Finding uint8

// The findings. New ones go at the end, so that these keep their values.
const (
	HexCase Finding = iota + 1
	NeedlessEscape
	Unescaped
	BadEscape
	BadUTF8
	NUL
	Control
	DoubleEncoding
	Semicolon
	NotNFC
	EncodedSlash
	Backslash
	RepeatedSlash
	DotSegment
	AmbiguousTraversal
	PlusSpace
	EmptyPair
	Unsorted
	TrackingParam
	DroppedParam
	HostSpelling
	DefaultPort
	TrailingDot
	TooLong
	BadTarget
	PathParam
	PathCase
	IndexFile
	TrailingSlash
	BadSeparator
	DuplicatePair
	EmptyValue
	Disguised
	NameCase
	RepeatedName
	ValueCase
	UnsortedList
	DefaultValue
)

// A Scope is how much of a URL has to be seen to notice a finding.
type Scope uint8

// The scopes.
const (
	ScopeComponent Scope = iota // how the component is put together, as for two slashes in a row
	ScopePiece                  // one segment, name or value, as for bad UTF-8
	ScopeByte                   // one byte or escape, as for a capital letter
)

// Findings lists every finding.
func Findings() []Finding {
	all := make([]Finding, 0, len(findingTable))
	for f := HexCase; int(f) < len(findingTable); f++ {
		all = append(all, f)
	}
	return all
}

func (f Finding) row() *findingRow {
	if int(f) >= len(findingTable) {
		f = 0 // an empty row
	}
	return &findingTable[f]
}

// String returns the name that configs and logs use, such as "hex_case".
func (f Finding) String() string { return nameOr(f.row().name, uint8(f)) }

// Meaning says in plain words what the finding is. The wording may change.
func (f Finding) Meaning() string { return f.row().meaning }

// Remedy says in plain words what [Fix] does, if the finding has it. The
// wording may change.
func (f Finding) Remedy() string { return f.row().remedy }

// Treatments lists the treatments that a policy may give the finding.
func (f Finding) Treatments() []Treatment {
	return slices.Sorted(slices.Values(f.row().treatments))
}

// Scope returns how much of a URL has to be seen to notice the finding.
func (f Finding) Scope() Scope { return f.row().scope }

// HidesInput reports whether [Fix] removes input or changes how it is cut, so
// that something else may go unnoticed. With fix encoded_slash, /a/..%2Fb is
// checked as /b. [ActionPass] forwards the input all the same, and so checks it
// without these fixes.
func (f Finding) HidesInput() bool { return f.row().hidesInput }

// RidesAlong reports whether a redirect keeps what [Fix] removes, as it keeps
// utm_source for the page's analytics. Such a fix alone never causes a redirect,
// or a rejection under [ActionReject].
func (f Finding) RidesAlong() bool { return f.row().ridesAlong }

// Setting names the setting that drives the finding with a list of names or paths, such
// as "drop or only". It is empty for a finding that any URL can have. A driven finding
// has one treatment, and only the list says where it is raised.
func (f Finding) Setting() string { return f.row().setting }

// LosesData reports whether [Fix] takes something from the upstream that it may have
// read, on the word of a list of names.
func (f Finding) LosesData() bool { return f.Setting() != "" && f.HidesInput() }

func (f Finding) occursIn(c Component) bool { return slices.Contains(f.row().in, c) }

// MarshalText returns the finding's name.
func (f Finding) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText reads a finding's name.
func (f *Finding) UnmarshalText(text []byte) (err error) {
	*f, err = choose("finding", string(text), Findings())
	return err
}
