package policy

import "slices"

// Rules is a resolved [Policy]: one answer for each setting. It is immutable.
type Rules struct {
	version    int
	maxLength  int
	treatments [len(componentNames)][len(findingTable)]Treatment
	hex        [len(componentNames)]Hex
	lists      [len(componentNames)]charLists
	tracking   trackingList
	drop, only Names
	params     map[paramSlot]ParamRule
	protected  Paths
	id         string
}

// Treatment returns what is done about f in c, or zero if c cannot have f.
func (r *Rules) Treatment(c Component, f Finding) Treatment { return r.treatments[c][f] }

// Hex returns the case of hex digits where a component has no setting of its own.
func (r *Rules) Hex() Hex { return r.hex[Target] }

// HexIn returns the case of hex digits in c.
func (r *Rules) HexIn(c Component) Hex { return r.hex[c] }

// MaxLength returns the limit on a target and on its canonical form, in bytes.
func (r *Rules) MaxLength() int { return r.maxLength }

// Chars returns the characters that c writes raw and escaped beyond RFC 3986.
func (r *Rules) Chars(c Component) (decode, encode string) {
	return r.lists[c].decode, r.lists[c].encode
}

// Params returns the tracking list of the rules version with the policy's
// additions, and the policy's drop and only lists.
func (r *Rules) Params() (tracking, drop, only Names) {
	return slices.Clone(r.tracking.names), slices.Clone(r.drop), slices.Clone(r.only)
}

// Tracking completes the tracking list of [Rules.Params]: it returns the names
// that the policy takes off it, and whether both match in any ASCII case.
func (r *Rules) Tracking() (removed Names, ignoresCase bool) {
	return slices.Clone(r.tracking.spared), r.tracking.ignoresCase
}

// Protected returns the paths that the policy protects, in their canonical form and sorted.
func (r *Rules) Protected() Paths { return slices.Clone(r.protected) }

// ID returns the version and a short hash of the rules, such as "v1-3fa2c1d0".
// Equal rules have equal ids in every release, so it can prefix a cache key.
func (r *Rules) ID() string { return r.id }
