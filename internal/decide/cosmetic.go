package decide

import (
	"math/bits"
	"math/rand/v2"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// IsCosmetic reports whether two targets differ only in ways that Caddy's path and
// query matchers cannot see, and for which no upstream cuts the URL differently: the
// case of hex digits, most escapes, + for a space, empty parameters and the order of parameters.
//
// Any other difference is substantial. /a%2Cb?y&x is cosmetically /a,b?x&y, but
// /%61 is not /a, because a rule on the raw text tells them apart.
func IsCosmetic(a, b string) bool {
	_, aQuery := rawurl.CutQuery(a)
	_, bQuery := rawurl.CutQuery(b)
	return !IsNewPath(a, b) && isCosmeticQuery(aQuery, bQuery)
}

// A mark is a decoded byte, with one more bit if it matters that it was escaped.
type mark uint16

const wasEscaped mark = 1 << 8

// escapeMatters holds the bytes for which an escape is substantial, besides a component's separators.
var escapeMatters = func() (table [256]bool) {
	for _, b := range []byte(`abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._;#\%`) {
		table[b] = true
	}
	return table
}()

func pathMarkAt(path string, i int) (m mark, next int) {
	b, width := rawurl.At(path, i)
	if width > 1 && (escapeMatters[b] || b == '/') {
		return mark(b) | wasEscaped, i + width
	}
	return mark(b), i + width
}

// IsNewPath reports a substantial difference between the paths of two targets.
func IsNewPath(a, b string) bool {
	a, _ = rawurl.CutQuery(a)
	b, _ = rawurl.CutQuery(b)
	if a == b {
		return false
	}
	i, j := 0, 0
	for i < len(a) && j < len(b) {
		var inA, inB mark
		inA, i = pathMarkAt(a, i)
		if inB, j = pathMarkAt(b, j); inA != inB {
			return true
		}
	}
	return i < len(a) || j < len(b)
}

func isCosmeticQuery(a, b string) bool { return a == b || digestOfParams(a) == digestOfParams(b) }

// digestSeed keeps a client from finding two queries with one digest.
var digestSeed = rand.Uint64()

// digestOfParams adds up a hash of each parameter, so that their order does not count. Sorting
// them instead would let one request with thousands of parameters cost as much as ten.
func digestOfParams(query string) (sum uint64) {
	const oddBits = 0x9e3779b97f4a7c15
	query = strings.TrimPrefix(query, "?")
	hash, isInName := digestSeed, true
	for i := 0; i < len(query); i++ {
		m := mark(query[i])
		switch m {
		case '&':
			sum, hash, isInName = sum+hash-digestSeed, digestSeed, true // an empty parameter adds nothing
			continue
		case '+':
			m = ' '
		case '=':
			isInName = false
		case '%':
			b, width := rawurl.At(query, i)
			if m, i = mark(b), i+width-1; width > 1 && (escapeMatters[b] || b == '=' && isInName) {
				m |= wasEscaped
			}
		}
		high, low := bits.Mul64(hash^uint64(m), oddBits)
		hash = high ^ low
	}
	return sum + hash - digestSeed
}
