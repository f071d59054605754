package policy

// A Preset is a named group of settings. Cache keys rest on it, so it never
// changes once it is released.
type Preset string

// The presets.
const (
	// Cache merges the URLs that form-decoding upstreams read alike. It
	// drops no data.
	Cache Preset = "cache"

	// Guard leaves no form of a path that an access rule at the edge and
	// the upstream read differently.
	Guard Preset = "guard"

	// WordPress encodes URLs as WordPress does, so that its purges hit.
	WordPress Preset = "wordpress"

	// MediaWiki encodes URLs as MediaWiki does, so that its purges hit.
	MediaWiki Preset = "mediawiki"
)

type treatments = map[Finding]Treatment

// An application's preset also states the defaults that its URLs need, so
// that it wins over a base or an earlier preset that changed them.
var presetTable = []struct {
	name   Preset
	policy Policy
}{
	{Cache, Policy{
		Path: PathPolicy{Decode: new("!$&'()*,=:@")},
		Query: QueryPolicy{
			Decode: new(","), Encode: new("!$'()*:@/?"),
			Findings: treatments{PlusSpace: Fix, EmptyPair: Fix, Unsorted: Fix},
		},
	}},
	{Guard, Policy{
		Path: PathPolicy{Findings: treatments{
			RepeatedSlash: Fix, PathParam: Fix,
			EncodedSlash: Reject, Backslash: Reject, Control: Reject,
			DoubleEncoding: Reject, BadEscape: Reject, BadUTF8: Reject,
		}},
	}},
	{WordPress, Policy{
		// Nothing is decoded, because /tag/a%2Cb/ and /tag/a,b/ are different pages.
		Path: PathPolicy{Hex: Lower, Decode: new(""), Encode: new("")},
		Query: QueryPolicy{
			Hex: Upper, Decode: new(""), Encode: new("!$'()*,:@/?;="), // as PHP's rawurlencode
			Findings: treatments{PlusSpace: Fix, EmptyPair: Fix, Unsorted: Fix},
		},
	}},
	{MediaWiki, Policy{
		Path: PathPolicy{Hex: Upper, Decode: new("!$()*,;:@"), Encode: new("&'+=")},
		Query: QueryPolicy{
			Hex: Upper, Decode: new("!$()*,:@/"), Encode: new("'?="),
			// MediaWiki lets a cache store a history page in one order of its parameters only.
			Findings: treatments{PlusSpace: Fix, EmptyPair: Fix, Unsorted: Keep},
		},
	}},
}

func (p Preset) policy() Policy {
	for _, row := range presetTable {
		if row.name == p {
			return row.policy
		}
	}
	return Policy{}
}

func (m Mode) policy() Policy {
	malformed := map[Mode]Treatment{Strict: Reject, Tolerant: Keep, Lossy: Replace}[m]
	return Policy{Findings: treatments{BadEscape: malformed, BadUTF8: malformed}}
}
