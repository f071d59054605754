// Package policy says what to do about each thing that can be noticed in a URL.
//
// A [Policy] gives each [Finding] a [Treatment]. It is plain data, the same
// for a Caddyfile, JSON and Go. [Policy.Resolve] checks it and works out the
// [Rules] that package normalize applies.
package policy

// A Policy describes the canonical form. The zero Policy is the default: it
// changes the form of a URL and never what the URL decodes to.
//
// Precedence, lowest first: base, mode, presets, the top-level settings, then
// path and query.
type Policy struct {
	// A policy to start from. Whatever this policy sets wins over it, but the
	// `protect`, `drop` and `tracking` lists add to the base's.
	Base *Policy `json:"base,omitempty"`

	// What to do with malformed input: `strict` rejects it, `tolerant`
	// (the default) keeps it, `lossy` replaces it with U+FFFD.
	Mode Mode `json:"mode,omitempty"`

	// A named group of settings: `cache`, `guard`, `wordpress` or `mediawiki`.
	Preset Preset `json:"preset,omitempty"`

	// Several presets, applied from left to right, instead of `preset`.
	Presets []Preset `json:"presets,omitempty"`

	// The rules version, which fixes every result for good: 1 (the default) or 2.
	Version int `json:"version,omitempty"`

	// The case of hex digits in escapes: `upper` (the default) or `lower`.
	Hex Hex `json:"hex,omitempty"`

	// The most bytes that a target, or its canonical form, may have.
	// Default: 64 KiB. At most 16 MiB.
	MaxLength int `json:"max_length,omitempty"`

	// Treatments by finding, in every component that has the finding.
	Findings map[Finding]Treatment `json:"findings,omitempty"`

	// The paths that your access rules and caches match, as patterns of the `path` matcher.
	// A request is rejected if servers could disagree about whether its path matches one.
	Protect Paths `json:"protect,omitempty"`

	// Settings for the path alone.
	Path PathPolicy `json:"path,omitzero"`

	// Settings for the query, and for form bodies.
	Query QueryPolicy `json:"query,omitzero"`
}

// PathPolicy holds the settings for the path.
type PathPolicy struct {
	// Treatments by finding.
	Findings map[Finding]Treatment `json:"findings,omitempty"`

	// The case of hex digits in the path.
	Hex Hex `json:"hex,omitempty"`

	// Characters to write raw, besides the unreserved ones. Replaces the
	// preset's list; the empty string clears it.
	Decode *string `json:"decode,omitempty"`

	// Characters to write escaped, though they may stand raw. Replaces the
	// preset's list; the empty string clears it.
	Encode *string `json:"encode,omitempty"`
}

// QueryPolicy holds the settings for the query.
type QueryPolicy struct {
	// Treatments by finding.
	Findings map[Finding]Treatment `json:"findings,omitempty"`

	// The case of hex digits in the query.
	Hex Hex `json:"hex,omitempty"`

	// Characters to write raw in names and values, besides the unreserved
	// ones. Replaces the preset's list; the empty string clears it.
	Decode *string `json:"decode,omitempty"`

	// Characters to write escaped in values. Replaces the preset's list; the
	// empty string clears it.
	Encode *string `json:"encode,omitempty"`

	// Parameters to remove: decoded names, or prefixes that end in `*`.
	Drop Names `json:"drop,omitempty"`

	// If set, every parameter that is not listed here is removed. Replaces the
	// base's list; `*` lifts it.
	Only Names `json:"only,omitempty"`

	// Settings for single parameters. They add to the base's.
	Params []ParamPolicy `json:"params,omitempty"`

	// Changes to the rules version's list of tracking parameters.
	Tracking TrackingPolicy `json:"tracking,omitzero"`
}

// TrackingPolicy edits the tracking list. The list alone removes nothing: that
// takes the treatment `fix` for `tracking_param`.
type TrackingPolicy struct {
	// Names, or prefixes that end in `*`, to put on the list.
	Add Names `json:"add,omitempty"`

	// Names or prefixes to take off it. This wins over `add`, and can spare
	// one name from a prefix, such as `utm_id` from `utm_*`.
	Remove Names `json:"remove,omitempty"`
}
