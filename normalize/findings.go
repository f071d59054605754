package normalize

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Findings lists what was fixed, replaced or rejected, and malformed input
// (bad_escape and bad_utf8) even where it was kept.
type Findings struct {
	rules *policy.Rules

	// A set of 127 indexes into places. Go would not keep an array in registers.
	low, high uint64
}

// isRejection is the last bit of Findings.high. The rules alone cannot say it, since repeats rejects by name.
const isRejection = 1 << 63

// places numbers each finding of each component that can have it.
var places, placeIndex = func() (places []Found, index [componentCount][mostFindings]uint8) {
	rules, _ := policy.Policy{}.Resolve() // the zero Policy is valid
	for c := range policy.Component(componentCount) {
		for _, f := range policy.Findings() {
			if rules.Treatment(c, f) != 0 {
				index[c][f] = uint8(len(places))
				places = append(places, Found{Component: c, Finding: f})
			}
		}
	}
	return places, index
}()

func (f *Findings) add(rules *policy.Rules, c policy.Component, finding policy.Finding) {
	f.rules = rules
	if place := placeIndex[c][finding]; place < 64 {
		f.low |= 1 << place
	} else {
		f.high |= 1 << (place - 64)
	}
}

// IsEmpty reports whether nothing is listed.
func (f Findings) IsEmpty() bool { return f.low|f.high == 0 }

// All yields each finding once, in the order of their components.
func (f Findings) All() iter.Seq[Found] {
	return func(yield func(Found) bool) {
		for word, set := range [...]uint64{f.low, f.high &^ isRejection} {
			for ; set != 0; set &= set - 1 {
				found := places[64*word+bits.TrailingZeros64(set)]
				found.Treatment = f.rules.Treatment(found.Component, found.Finding)
				if f.high&isRejection != 0 {
					found.Treatment = policy.Reject
				}
				if !yield(found) {
					return
				}
			}
		}
	}
}

// The engine knows nothing of policy.Header, which comes after these.
const componentCount = int(policy.Form) + 1

// A findingSet has one bit for each finding of one component.
type findingSet uint64

// These bits are no findings, but clues: the token table sets them to say
// that a piece may have a finding which no single token shows.
const (
	mostFindings = 61

	clueNonASCII   findingSet = 1 << 61 // it may be bad UTF-8, or not NFC
	cluePercent    findingSet = 1 << 62 // it may be encoded twice
	clueEscapedDot findingSet = 1 << 63 // it may be a dot segment that is kept
	anyToken       findingSet = 1 << 0  // every token sets it; no finding has the number 0
	clues                     = clueNonASCII | cluePercent | clueEscapedDot | anyToken
)

type findingSets = [componentCount]findingSet

func bit(f policy.Finding) findingSet { return 1 << f }

func (s findingSet) has(f policy.Finding) bool { return s&bit(f) != 0 }

func (s findingSet) all(yield func(policy.Finding) bool) {
	for s != 0 && yield(policy.Finding(bits.TrailingZeros64(uint64(s)))) {
		s &= s - 1
	}
}

func findingsWhere(holds func(policy.Finding) bool) (set findingSet) {
	for _, f := range policy.Findings() {
		if holds(f) {
			set |= bit(f)
		}
	}
	return set
}

// treatedAs returns the findings of c that get one of the treatments.
func treatedAs(rules *policy.Rules, c policy.Component, treatments ...policy.Treatment) findingSet {
	return findingsWhere(func(f policy.Finding) bool { return slices.Contains(treatments, rules.Treatment(c, f)) })
}
