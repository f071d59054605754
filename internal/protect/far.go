package protect

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// IsFarFrom reports quickly that Check would find nothing in a target's path. The answer
// holds only for a path with no "..", and no percent-encoded letter, dot or %.
func (set *Set) IsFarFrom(target string) bool {
	return (set.root.example == "" || set.leavesPaths(target)) && (set.patterns == nil || hasOneInterpretation(pathOf(target)))
}

func pathOf(target string) string {
	path, _, _ := strings.Cut(target, "?")
	return path
}

// The bits of a search for four texts at once. Each says that the bytes so far end in the start of one.
const (
	afterDotOrSlash = 1 << iota
	afterEmptyName  // "//" or "./"
	afterDot
	afterDotP
	afterScript // ".ph"
	afterSpecial
)

var extends = func() (bits [256]uint8) {
	for b := range bits {
		if !isOrdinary[b] {
			bits[b] = afterSpecial
		}
	}
	bits['/'], bits['.'] = afterDotOrSlash|afterEmptyName, afterDotOrSlash|afterDot
	bits['p'], bits['P'], bits['h'], bits['H'] = afterDotP, afterDotP, afterScript, afterScript
	return bits
}()

// hasOneInterpretation reports a path of plain names, of which none is a script or ends in a dot.
// It takes no branch for a byte, since those would be hard to predict.
func hasOneInterpretation[T rawurl.Text](path T) bool {
	var at, seen uint8
	for i := range len(path) {
		at = (at<<1 | afterDotOrSlash | afterDot | afterSpecial) & extends[path[i]]
		seen |= at
	}
	return seen&(afterEmptyName|afterScript|afterSpecial) == 0 && (at&afterDotOrSlash == 0 || len(path) == len("/"))
}

// leavesPaths reports a path that leaves the exact paths and prefixes at an ordinary byte, in a segment that is no script.
func (set *Set) leavesPaths(target string) bool {
	if len(target) > 2 && !set.starts.mayLeadOn(target[1], target[2]) {
		return isNoScript(target, 2, true)
	}
	at, folder := &set.root, &set.root
	for i := 1; at.prefix == ""; i++ {
		if endsAt(target, i) {
			return at.end == nil
		}
		b := smallLetter[target[i]]
		var next *node
		if at.initials&(1<<(b%64)) != 0 {
			next = at.child(b)
		}
		switch {
		case isOrdinary[b]:
		case at == folder || at.end != nil:
			return false
		case b == '/':
			folder = cmp.Or(next, folder)
		case b != '.' || at.slash != nil || next != nil:
			return false
		}
		if at = next; at == nil {
			return isNoScript(target, i, folder.end == nil)
		}
	}
	return false
}

// starts says which first two bytes of a path can lead to a listed one. That settles most targets
// with one branch, where each step through the trie would take one that is hard to predict.
type starts [256]uint32

// startBit has one bit for an ordinary byte, the same in both cases, and all bits for any other.
var startBit = func() (bits [256]uint32) {
	for b := range bits {
		bits[b] = math.MaxUint32
		if isOrdinary[b] {
			bits[b] = 1 << (b % 32)
		}
	}
	return bits
}()

func startsOf(root *node) (s starts) {
	for b := range s {
		switch first := root.child(smallLetter[b]); {
		case !isOrdinary[b] || root.prefix != "" || first != nil && (first.prefix != "" || first.end != nil):
			s[b] = math.MaxUint32
		case first != nil:
			for _, second := range []byte(first.labels) {
				s[b] |= startBit[second]
			}
		}
	}
	return s
}

func (s *starts) mayLeadOn(first, second byte) bool { return s[first]&startBit[second] != 0 }

func endsAt(target string, i int) bool { return i == len(target) || target[i] == '?' }

// isNoScript reports that no ".ph" stands between target[i] and the next slash. A script
// that ends the path leaves only its folder, and may stand there unless that is listed.
func isNoScript(target string, i int, mayEndInOne bool) bool {
	for ; ; i++ {
		if i = nextDotOrSlash(target, i); i+len(scriptSuffix) > len(target) || target[i] == '/' {
			return true
		}
		if smallLetter[target[i+1]] == 'p' && smallLetter[target[i+2]] == 'h' {
			return mayEndInOne && endsAt(target, i+len(scriptSuffix))
		}
	}
}

// nextDotOrSlash looks at eight bytes at a time, since a loop over bytes would end in a
// mispredicted branch. A dot and a slash differ only in their lowest bit.
func nextDotOrSlash(s string, i int) int {
	const ones = 0x0101010101010101
	for ; i+8 <= len(s); i += 8 {
		differences := (binary.LittleEndian.Uint64([]byte(s[i:i+8])) | ones) ^ ones*'/'
		if zeros := (differences - ones) &^ differences & (ones << 7); zeros != 0 {
			return i + bits.TrailingZeros64(zeros)/8
		}
	}
	for i < len(s) && s[i]|1 != '/' {
		i++
	}
	return i
}
