package normalize

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Unicode composition works on runs of unreserved and non-ASCII characters.
// Other characters end a run, so that a mark cannot swallow a delimiter.

// findNotNFC notes the first run of s[i:] that composition would change, or all
// of them if each needs a mark.
func (w *work) findNotNFC(sp *speller, s string, i int) (isFound bool) {
	for i < len(s) && (!isFound || w.explaining) {
		run := w.composeRun(sp, s, i)
		if run.isChanged {
			isFound = true
			w.note(sp.component, policy.NotNFC, i, run.end-i)
		}
		i = run.end
	}
	return isFound
}

// writeComposed is writeTokens for a piece in which some run changes. Such a run
// is spelled afresh, so the way in which it was sent raises nothing.
func (w *work) writeComposed(sp *speller, style pieceStyle, s string, i int) (found findingSet) {
	for i < len(s) && !w.stopped() {
		run := w.composeRun(sp, s, i)
		if !run.isChanged {
			found |= w.writeTokens(sp, style, s[:run.end], i)
			i = run.end
			continue
		}
		if run.hadCapital {
			w.note(sp.component, policy.PathCase, i, run.end-i)
		}
		for _, b := range w.composed {
			spelled := sp.spell(unit{b: b, origin: afresh}, false)
			w.out, found = spelled.appendTo(w.out), found|spelled.found
			w.noteAll(sp, spelled.found, i, 1)
		}
		i = run.end
	}
	return found
}

type composedRun struct {
	end        int
	isChanged  bool // if so, its new text is in w.composed
	hadCapital bool // that fix path_case has made small
}

// composeRun composes the run at s[start]. A character that is in no run is one of its own.
func (w *work) composeRun(sp *speller, s string, start int) composedRun {
	end, isASCII := runEnd(sp, s, start)
	run := composedRun{end: end}
	if isASCII {
		return run
	}
	w.decoded = appendRepaired(w.decoded[:0], s[start:end])
	w.composed = norm.NFC.Append(w.composed[:0], w.decoded...)
	run.isChanged = !bytes.Equal(w.composed, w.decoded)
	if !sp.repairs.has(policy.PathCase) {
		return run
	}
	// A small letter may compose where its capital does not, as j does with U+030C.
	w.decoded = w.decoded[:0]
	for _, b := range w.composed {
		w.decoded = append(w.decoded, rawurl.ToLower(b))
	}
	run.hadCapital = !bytes.Equal(w.decoded, w.composed)
	w.composed = norm.NFC.Append(w.composed[:0], w.decoded...)
	run.isChanged = run.isChanged || !bytes.Equal(w.composed, w.decoded)
	return run
}

func runEnd(sp *speller, s string, start int) (end int, isASCII bool) {
	isASCII = true
	for end = start; end < len(s); {
		t, next := tokenAt(s, end)
		b := tokenUnits[t].b
		isReplaced := t == '%' && sp.replacesBadEscape
		switch {
		case b >= utf8.RuneSelf || isReplaced:
			isASCII = false
		case !unreservedSet.has(b) && end == start:
			return next, true
		case !unreservedSet.has(b):
			return end, isASCII
		}
		end = next
	}
	return end, isASCII
}

// appendRepaired decodes a run. Whatever is malformed in it becomes U+FFFD,
// since a piece that stays malformed is not composed.
func appendRepaired(dst []byte, run string) []byte {
	for i := 0; i < len(run); {
		end, isValid := charEnd(run, i)
		if isValid && run[i:end] != "%" {
			dst = rawurl.AppendDecoded(dst, run[i:end])
		} else {
			dst = append(dst, replacementChar...)
		}
		i = end
	}
	return dst
}
