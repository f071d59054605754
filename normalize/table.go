package normalize

import (
	"encoding/binary"
	"slices"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A token numbers the ways to spell one byte. A raw byte's token is the byte,
// so a bad escape's is %. After those come the escapes, one for each parameter of
// hex digits in either case.
type token uint16

const (
	hexDigits = "0123456789ABCDEFabcdef"

	firstEscape token = 256
	tokenCount        = firstEscape + token(len(hexDigits)*len(hexDigits))
)

// An escape's token is the sum of its digits' entries. A byte that is no hex
// digit takes the sum past the last token.
var firstDigit, secondDigit = func() (first, second [256]token) {
	for b := range first {
		first[b], second[b] = tokenCount, tokenCount
	}
	for i, digit := range []byte(hexDigits) {
		first[digit], second[digit] = firstEscape+token(i*len(hexDigits)), token(i)
	}
	return first, second
}()

func escapeToken(first, second byte) token { return firstDigit[first] + secondDigit[second] }

// tokenAt returns the token at s[i], and the index after it.
func tokenAt(s string, i int) (t token, next int) {
	if s[i] == '%' && i+2 < len(s) {
		if t = escapeToken(s[i+1], s[i+2]); t < tokenCount {
			return t, i + 3
		}
	}
	return token(s[i]), i + 1
}

// tokenUnits holds the unit that each token stands for.
var tokenUnits = func() (units [tokenCount]unit) {
	for b := range firstEscape {
		units[b] = unit{b: byte(b)}
	}
	for _, first := range []byte(hexDigits) {
		for _, second := range []byte(hexDigits) {
			units[escapeToken(first, second)] = unitAt(string([]byte{'%', first, second}), 0)
		}
	}
	return units
}()

// A tokenTable holds what a speller makes of each token, with the clues that it
// gives about its piece. A separator has the zero spelling.
type tokenTable [tokenCount]spelling

func newTokenTable(sp *speller, formatOnly bool) *tokenTable {
	table := new(tokenTable)
	for t, u := range &tokenUnits {
		if sp.endsAt(u) {
			continue
		}
		s := sp.spell(u, formatOnly)
		s.found |= anyToken
		switch {
		case u.b >= utf8.RuneSelf:
			s.found |= clueNonASCII
		case u.b == '%':
			s.found |= cluePercent
		case u.b == '.' && u.origin == sentEscaped && sp.component == policy.Path:
			s.found |= clueEscapedDot
		}
		table[t] = s
	}
	return table
}

// Above this size a piece goes to a sink in parts, so that a form body of one
// parameter does not need a buffer of nine times its size.
const sinkPartSize = 16 << 10

// piece writes the piece that starts at s[start]. It returns where the piece
// ends and what its bytes raised. Most pieces take one table lookup for each
// token. One that is malformed, or has to be checked whole, is written again.
func (w *work) piece(sp *speller, s string, start int) (end int, found findingSet) {
	goesInParts := w.sink != nil && len(s)-start > sinkPartSize
	if w.explaining || goesInParts {
		end, found = sp.table.survey(s, start)
		return end, w.wholePiece(sp, s[:end], start, found)
	}
	// A token takes at most three bytes, and is stored as four.
	if room := 3*(len(s)-start) + 1; cap(w.out)-len(w.out) < room {
		w.out = slices.Grow(w.out, room)
	}
	out := w.out[:cap(w.out)]
	size, end, found := sp.table.spellTokens(out, len(w.out), s, start)
	switch {
	case w.tableSuffices(sp, s[start:end], found):
	case w.formattingSuffices(sp, found):
		seen := found
		size, _, found = sp.formatOnlyTable.spellTokens(out, len(w.out), s, start)
		if found&w.placed[sp.component] != 0 {
			return end, w.wholePiece(sp, s[:end], start, seen)
		}
	default:
		return end, w.wholePiece(sp, s[:end], start, found)
	}
	w.out = w.out[:size]
	w.found[sp.component] |= found
	return end, found
}

// spellTokens writes the piece at s[i] to out[size:], and returns the new size.
// It calls nothing that is not inlined, so that its variables stay in registers.
func (table *tokenTable) spellTokens(out []byte, size int, s string, i int) (newSize, end int, found findingSet) {
	for uint(i) < uint(len(s)) {
		t, next := tokenAt(s, i)
		entry := &table[t]
		if entry.endsPiece() {
			break
		}
		binary.LittleEndian.PutUint32(out[size:size+4:size+4], entry.text)
		size, i, found = size+entry.size(), next, found|entry.found
	}
	return size, i, found
}

// survey is spellTokens without the writing.
func (table *tokenTable) survey(s string, i int) (end int, found findingSet) {
	for i < len(s) {
		t, next := tokenAt(s, i)
		if table[t].endsPiece() {
			break
		}
		i, found = next, found|table[t].found
	}
	return i, found
}
