package normalize

import (
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// wholePiece writes the piece s[start:], for the findings that depend on more
// than one token. seen is what the token table raised in it.
//
// Each check reads the input afresh instead of a decoded copy, so a long piece
// takes no memory. Their order says which finding a rejection names, and so is
// part of the rules.
func (w *work) wholePiece(sp *speller, s string, start int, seen findingSet) (found findingSet) {
	hasBadEscape := seen.has(policy.BadEscape)
	if hasBadEscape {
		w.noteBadEscapes(sp, s, start)
	}
	hasBadUTF8 := seen&clueNonASCII != 0 && w.findBadUTF8(sp, s, start)
	if seen&cluePercent != 0 && w.looksIn(sp, policy.DoubleEncoding) {
		w.findDoubleEncoding(sp, s, start)
	}
	if w.stopped() {
		return 0
	}

	// Decoding next to a bad escape could assemble a new one, and in another
	// encoding %41 may be half of a character.
	keepsBadEscape := hasBadEscape && !sp.repairs.has(policy.BadEscape)
	keepsBadUTF8 := hasBadUTF8 && !sp.repairs.has(policy.BadUTF8)
	isKeptDots := seen&clueEscapedDot != 0 && w.keepDots && w.isDotSegment(s[start:])
	style := pieceStyle{table: sp.table, replacesUTF8: hasBadUTF8 && !keepsBadUTF8}
	switch {
	case keepsBadEscape || keepsBadUTF8 || isKeptDots:
		style.table = sp.formatOnlyTable
	case seen&clueNonASCII != 0 && w.looksIn(sp, policy.NotNFC):
		if w.findNotNFC(sp, s, start) && sp.repairs.has(policy.NotNFC) {
			return w.writeComposed(sp, style, s, start)
		}
	}
	return w.writeTokens(sp, style, s, start)
}

func (w *work) looksIn(sp *speller, f policy.Finding) bool {
	return sp.has.has(f) && w.looksFor(sp.component, f)
}

func (w *work) isDotSegment(piece string) bool {
	w.decoded = rawurl.AppendDecoded(w.decoded[:0], piece)
	return dotCount(w.decoded) > 0
}

// The checks stop at their first finding, unless every one needs a mark.

func (w *work) noteBadEscapes(sp *speller, s string, i int) {
	for i < len(s) {
		t, next := tokenAt(s, i)
		if t == '%' {
			w.note(sp.component, policy.BadEscape, i, 1)
			if !w.explaining {
				return
			}
		}
		i = next
	}
}

func (w *work) findBadUTF8(sp *speller, s string, i int) (isFound bool) {
	for start, end := nextBadUTF8(s, i); start < len(s); start, end = nextBadUTF8(s, end) {
		isFound = true
		w.note(sp.component, policy.BadUTF8, start, end-start)
		if !w.explaining {
			break
		}
	}
	return isFound
}

// findDoubleEncoding looks for a decoded % before two decoded hex digits, as in %2541.
func (w *work) findDoubleEncoding(sp *speller, s string, i int) {
	var next int
	for ; i < len(s) && !w.stopped(); i = next {
		var t token
		t, next = tokenAt(s, i)
		isReplaced := t == '%' && sp.replacesBadEscape
		if tokenUnits[t].b != '%' || isReplaced || next == len(s) {
			continue
		}
		first, afterFirst := byteAt(s, next)
		if afterFirst == len(s) {
			continue
		}
		if second, end := byteAt(s, afterFirst); escapeToken(first, second) < tokenCount {
			w.note(sp.component, policy.DoubleEncoding, i, end-i)
		}
	}
}

// A pieceStyle is what the checks have decided about the writing of a piece.
type pieceStyle struct {
	table        *tokenTable
	replacesUTF8 bool
}

// writeTokens writes s[i:] with its repairs, and notes where each finding stands.
func (w *work) writeTokens(sp *speller, style pieceStyle, s string, i int) (found findingSet) {
	const notedAlready = clues | 1<<policy.BadEscape
	badStart, badEnd := len(s), len(s)
	if style.replacesUTF8 {
		badStart, badEnd = nextBadUTF8(s, i)
	}
	var next int
	for ; i < len(s); i = next {
		var t token
		t, next = tokenAt(s, i)
		switch {
		case i == badStart:
			w.out, next = append(w.out, sp.replacement...), badEnd
			badStart, badEnd = nextBadUTF8(s, next)
		case t == '%' && sp.replacesBadEscape:
			w.out = append(w.out, sp.replacement...)
		default:
			spelled := style.table[t]
			w.out = spelled.appendTo(w.out)
			found |= spelled.found &^ notedAlready
			if w.needsPlace(sp.component, spelled.found) {
				w.noteAll(sp, spelled.found&^notedAlready, i, next-i)
				if w.stopped() {
					return found
				}
			}
		}
		if w.hasPartForSink() && !w.flush() {
			break
		}
	}
	w.found[sp.component] |= found
	return found
}

func (w *work) noteAll(sp *speller, found findingSet, offset, length int) {
	for f := range found.all {
		w.note(sp.component, f, offset, length)
	}
}
