package policy

// A findingRow is all that the rest of the module knows about a finding, apart
// from the code that detects it. The methods of [Finding] explain the fields.
type findingRow struct {
	name       string
	in         []Component
	scope      Scope
	treatments []Treatment // the default comes first
	meaning    string
	remedy     string
	setting    string
	hidesInput bool
	ridesAlong bool
}

var (
	inEscaped = []Component{Path, Query, Userinfo, Fragment, Form}
	inPieces  = []Component{Path, Query, Form}
	inPath    = []Component{Path}
	inQuery   = []Component{Query}
	inHost    = []Component{Host}

	keptByDefault  = []Treatment{Keep, Fix, Reject}
	fixedByDefault = []Treatment{Fix, Keep, Reject}
)

var findingTable = [...]findingRow{
	HexCase: {
		name: "hex_case", in: inEscaped, scope: ScopeByte, treatments: fixedByDefault,
		meaning: "percent-encoding with hex digits in the wrong case",
		remedy:  "changes the case",
	},
	NeedlessEscape: {
		name: "needless_escape", in: inEscaped, scope: ScopeByte, treatments: fixedByDefault,
		meaning: "needless percent-encoding",
		remedy:  "decodes it",
	},
	Unescaped: {
		name: "unescaped", in: inEscaped, scope: ScopeByte, treatments: []Treatment{Fix, Reject},
		meaning: "a character that must be percent-encoded",
		remedy:  "percent-encodes it",
	},
	BadEscape: {
		name: "bad_escape", in: inEscaped, scope: ScopePiece, treatments: []Treatment{Keep, Fix, Replace, Reject},
		meaning: "a percent sign without two hex digits",
		remedy:  "writes %25",
	},
	BadUTF8: {
		name: "bad_utf8", in: inEscaped, scope: ScopePiece, treatments: []Treatment{Keep, Replace, Reject},
		meaning: "bytes that are not UTF-8",
	},
	NUL: {
		name: "nul", in: inPieces, scope: ScopeByte, treatments: []Treatment{Keep, Reject},
		meaning: "byte 0, which ends a string in C",
	},
	Control: {
		name: "control", in: inPieces, scope: ScopeByte, treatments: []Treatment{Keep, Reject},
		meaning: "a control character, such as a line break",
	},
	DoubleEncoding: {
		name: "double_encoding", in: inPieces, scope: ScopePiece, treatments: []Treatment{Keep, Reject},
		meaning: "text that is percent-encoded twice",
	},
	Semicolon: {
		name: "semicolon", in: inPieces, scope: ScopeByte, treatments: []Treatment{Keep, Reject},
		meaning: "a raw semicolon, which some servers split at",
	},
	NotNFC: {
		name: "not_nfc", in: inPieces, scope: ScopePiece, treatments: keptByDefault,
		meaning: "text that is not in Unicode's composed form",
		remedy:  "composes it",
	},
	EncodedSlash: {
		name: "encoded_slash", in: inPath, scope: ScopeByte, treatments: keptByDefault,
		meaning: "a percent-encoded slash, which some servers take for a separator",
		remedy:  "makes it a separator", hidesInput: true,
	},
	Backslash: {
		name: "backslash", in: inPath, scope: ScopeByte, treatments: keptByDefault,
		meaning: "a backslash, which Windows takes for a separator",
		remedy:  "makes it a separator", hidesInput: true,
	},
	RepeatedSlash: {
		name: "repeated_slash", in: inPath, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "two slashes in a row",
		remedy:  "merges them", hidesInput: true,
	},
	DotSegment: {
		name: "dot_segment", in: inPath, scope: ScopeComponent, treatments: fixedByDefault,
		meaning: "a segment of one or two dots",
		remedy:  "resolves it",
	},
	AmbiguousTraversal: {
		name: "ambiguous_traversal", in: inPath, scope: ScopeComponent, treatments: []Treatment{Reject, Keep},
		meaning: "two dots that servers resolve differently",
	},
	PlusSpace: {
		name: "plus_space", in: []Component{Query, Form}, scope: ScopeByte, treatments: keptByDefault,
		meaning: "a plus in a value, which forms read as a space",
		remedy:  "writes %20",
	},
	EmptyPair: {
		name: "empty_pair", in: inQuery, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "nothing between two separators",
		remedy:  "removes it", hidesInput: true,
	},
	Unsorted: {
		name: "unsorted", in: inQuery, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a parameter out of order",
		remedy:  "sorts the parameters",
	},
	TrackingParam: {
		name: "tracking_param", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Keep, Fix},
		meaning: "a parameter on the tracking list",
		remedy:  "removes the parameter", hidesInput: true, ridesAlong: true,
	},
	DroppedParam: {
		name: "dropped_param", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix},
		meaning: "a parameter that the policy's name lists remove",
		setting: "drop or only",
		remedy:  "removes the parameter", hidesInput: true, ridesAlong: true,
	},
	HostSpelling: {
		name: "host_spelling", in: inHost, scope: ScopeComponent, treatments: fixedByDefault,
		meaning: "a host that is uppercase, percent-encoded, in Unicode or unshortened IPv6",
		remedy:  "normalizes it",
	},
	DefaultPort: {
		name: "default_port", in: inHost, scope: ScopeComponent, treatments: fixedByDefault,
		meaning: "the scheme's default port, or an empty one",
		remedy:  "removes it",
	},
	TrailingDot: {
		name: "trailing_dot", in: inHost, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a dot after the host's last label",
		remedy:  "removes it",
	},
	TooLong: {
		name: "too_long", in: []Component{Target, Form}, scope: ScopeComponent, treatments: []Treatment{Reject},
		meaning: "more bytes than the limit allows",
	},
	BadTarget: {
		name: "bad_target", in: []Component{Target}, scope: ScopeComponent, treatments: []Treatment{Reject},
		meaning: "no rooted path, or a URL that cannot be split",
	},
	PathParam: {
		name: "path_param", in: inPath, scope: ScopeByte, treatments: keptByDefault,
		meaning: "a semicolon and the rest of its segment, which Java servers strip",
		remedy:  "removes it", hidesInput: true,
	},
	PathCase: {
		name: "path_case", in: inPath, scope: ScopeByte, treatments: keptByDefault,
		meaning: "an uppercase letter, which some servers read as lowercase",
		remedy:  "makes it lowercase", hidesInput: true,
	},
	IndexFile: {
		name: "index_file", in: inPath, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a last segment index.html or index.htm",
		remedy:  "removes it, and keeps the slash", hidesInput: true,
	},
	TrailingSlash: {
		name: "trailing_slash", in: inPath, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a trailing slash",
		remedy:  "removes it", hidesInput: true,
	},
	BadSeparator: {
		name: "bad_separator", in: inQuery, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "&amp; between parameters, or a second ? before a tracking parameter",
		remedy:  "writes &", hidesInput: true,
	},
	DuplicatePair: {
		name: "duplicate_pair", in: inQuery, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a parameter that repeats the last one of its name",
		remedy:  "removes it", hidesInput: true,
	},
	EmptyValue: {
		name: "empty_value", in: inQuery, scope: ScopeComponent, treatments: keptByDefault,
		meaning: "a name and = with nothing after it",
		remedy:  "removes the parameter", hidesInput: true,
	},
	Disguised: {
		name: "disguised", in: inPath, scope: ScopeComponent, treatments: []Treatment{Reject},
		meaning: "an ambiguous path, which could bypass an access rule",
		setting: "protect",
	},
	NameCase: {
		name: "name_case", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix},
		meaning: "a name in another case than its param line has",
		remedy:  "changes the case",
		setting: "any_case",
	},
	RepeatedName: {
		name: "repeated_name", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix}, // repeats may reject
		meaning: "a repeat of a parameter that may occur only once",
		remedy:  "leaves one", hidesInput: true,
		setting: "repeats",
	},
	ValueCase: {
		name: "value_case", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix},
		meaning: "an uppercase letter in a value whose case does not matter",
		remedy:  "makes it lowercase", hidesInput: true,
		setting: "lower",
	},
	UnsortedList: {
		name: "unsorted_list", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix},
		meaning: "a list that is out of order, has a repeated or empty item, or encodes its separator otherwise",
		remedy:  "sorts the items", hidesInput: true,
		setting: "list",
	},
	DefaultValue: {
		name: "default_value", in: inQuery, scope: ScopeComponent, treatments: []Treatment{Fix},
		meaning: "a parameter that has its default value",
		remedy:  "removes the parameter", hidesInput: true,
		setting: "default",
	},
}
