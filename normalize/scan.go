package normalize

import (
	"encoding/binary"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A scanner finds, without writing anything, the input that is surely
// canonical. It may suspect too much: that costs only time.
//
// It is a state machine without a branch for each byte, because on real URLs
// such branches are mispredicted. Each byte has a row of 64 bits that holds the
// next state for every current state, in six bits each. A state's number is the
// position of its six bits, so one step is: state = row >> state & 63.
//
// For example, inPath is 6 and afterSlash is 12, so the row of / has the value
// 12 in its bits 6 to 11. The target /a%2C?b goes through afterSlash, inPath,
// pathPercent, pathPercent2, afterSlash, inQuery and inQuery. With %2c instead,
// it falls into suspect at the c, and stays there.
type scanner [256]uint64

type state uint64

const stateBits = 6

// A row has room for ten states, so only the commonest escapes get any.
const (
	suspect state = stateBits * iota // never left; all that a row does not set leads here
	inPath
	afterSlash
	inQuery
	pathPercent
	pathPercent2
	queryPercent
	queryPercent2
	queryPercent3
	queryPercent5Or7
)

func newScanner(n *Normalizer) *scanner {
	sc := new(scanner)
	sc.addQuery(n)
	if n.shortcuts.scansPath {
		sc.addPath(n)
	}
	return sc
}

func (sc *scanner) addPath(n *Normalizer) {
	// Under protect, a path that passes must have no ".." in any interpretation. So it has
	// no %25, and a dot is treated like a slash, after which a dot is suspect.
	protects := n.protected != nil
	passes := func(t token) bool { return n.passes(&n.segment, t) && (!protects || tokenUnits[t].b != '%') }
	for b := range token(len(sc)) {
		switch {
		case !passes(b):
		case b == '.' && protects:
			sc.add(inPath, '.', afterSlash)
		case b == '.': // after a slash it may start a dot segment, or a hidden one
			sc.add(inPath, '.', inPath)
		default:
			sc.add(inPath, byte(b), inPath)
			sc.add(afterSlash, byte(b), inPath)
		}
	}
	sc.add(inPath, '/', afterSlash)
	if !n.listed[policy.Path].has(policy.RepeatedSlash) {
		sc.add(afterSlash, '/', afterSlash)
	}
	for _, from := range []state{inPath, afterSlash} {
		sc.add(from, '%', pathPercent)
		if n.shortcuts.scansQuery {
			sc.add(from, '?', inQuery)
		}
	}
	sc.addEscapes(pathPercent, "2", pathPercent2, afterSlash, passes) // it may have been %2F
}

func (sc *scanner) addQuery(n *Normalizer) {
	// The scanner does not tell names from values, so a token must pass in both.
	passes := func(t token) bool {
		passesInName := t == '=' || n.passes(&n.name, t)
		return t == '&' || (passesInName && n.passes(&n.value, t))
	}
	for b := range token(len(sc)) {
		if passes(b) {
			sc.add(inQuery, byte(b), inQuery)
		}
	}
	sc.add(inQuery, '%', queryPercent)
	sc.addEscapes(queryPercent, "2", queryPercent2, inQuery, passes)
	sc.addEscapes(queryPercent, "3", queryPercent3, inQuery, passes)
	sc.addEscapes(queryPercent, "57", queryPercent5Or7, inQuery, passes)
}

// addEscapes adds the escapes that start with one of the digits in firsts.
// %5X and %7X share a state, so X passes only if both escapes are canonical.
func (sc *scanner) addEscapes(from state, firsts string, via, to state, passes func(token) bool) {
	for _, first := range []byte(firsts) {
		sc.add(from, first, via)
	}
	for _, second := range []byte(hexDigits) {
		fails := func(first rune) bool { return !passes(escapeToken(byte(first), second)) }
		if !strings.ContainsFunc(firsts, fails) {
			sc.add(via, second, to)
		}
	}
}

func (sc *scanner) add(from state, b byte, to state) { sc[b] |= uint64(to) << from }

// through takes four rows. It leaves junk above the state's six bits, which
// the next shift ignores.
func (s state) through(a, b, c, d uint64) state {
	const mask = 1<<stateBits - 1
	return state(d >> (c >> (b >> (a >> (s & mask) & mask) & mask) & mask))
}

func (s state) current() state { return s & (1<<stateBits - 1) }

// canonicalPrefix returns len(s) if all of s is canonical, and otherwise an index at
// or shortly before the first suspect byte.
func (sc *scanner) canonicalPrefix(s string, at state) int {
	i := 0
	for ; i < len(s)-7; i += 8 {
		at = at.through(sc[s[i]], sc[s[i+1]], sc[s[i+2]], sc[s[i+3]])
		at = at.through(sc[s[i+4]], sc[s[i+5]], sc[s[i+6]], sc[s[i+7]])
		if at.current() == suspect {
			return i
		}
	}
	// One more block, because a loop's end would be mispredicted.
	b := paddedTail(s)
	at = at.through(sc[byte(b)], sc[byte(b>>8)], sc[byte(b>>16)], sc[byte(b>>24)])
	at = at.through(sc[byte(b>>32)], sc[byte(b>>40)], sc[byte(b>>48)], sc[byte(b>>56)])
	if at.current() == suspect {
		return min(i, len(s)-1)
	}
	return len(s)
}

// paddedTail returns the last len(s)%8 bytes, filled up with _, which passes
// everywhere but in an unfinished escape.
func paddedTail(s string) uint64 {
	const padding = 0x0101010101010101 * '_'
	if len(s) < 8 {
		block := [8]byte([]byte("________"))
		copy(block[:], s)
		return binary.LittleEndian.Uint64(block[:])
	}
	bits := uint(len(s)) % 8 * 8
	return binary.LittleEndian.Uint64([]byte(s[len(s)-8:]))>>(64-bits) | padding<<bits
}

// canonicalEnd is canonicalPrefix for a target. It is -1 for one that is too long, not rooted, or possibly disguised.
func (n *Normalizer) canonicalEnd(s string) int {
	if s == "" || len(s) > n.maxLength || s[0] != '/' {
		return -1
	}
	end := n.scanner.canonicalPrefix(s, inPath)
	if n.isNearProtected(s) && n.mayBeDisguised(s, end) {
		return -1
	}
	return end
}
