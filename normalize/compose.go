package normalize

import (
	"bytes"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Unicode composition works on runs of unreserved and non-ASCII characters.
// Other characters end a run, so that a mark cannot swallow a delimiter.
// The form is stream-safe NFC: a run of over 30 marks gains a U+034F.

// findNotNFC notes the first run of s[i:] that composition would change, or all
// of them if each needs a mark.
func (w *work) findNotNFC(sp *speller, s string, i int) (isFound bool) {
	for i < len(s) && (!isFound || w.explaining) {
		run := w.checkRun(sp, s, i)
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
		run := w.checkRun(sp, s, i)
		if !run.isChanged {
			found |= w.writeTokens(sp, style, s[:run.end], i)
			i = run.end
			continue
		}
		if run.hadCapital {
			w.note(sp.component, policy.PathCase, i, run.end-i)
		}
		for part := range w.composedParts(sp, s[i:run.end]) {
			for _, b := range part.text {
				spelled := sp.spell(unit{b: b, origin: afresh}, false)
				w.out, found = spelled.appendTo(w.out), found|spelled.found
				w.noteAll(sp, spelled.found, i, 1)
			}
			if w.hasPartForSink() && !w.flush() {
				return found
			}
		}
		i = run.end
	}
	return found
}

// A composition is what composing has done to a run, or to a part of one.
type composition struct {
	isChanged  bool
	hadCapital bool // that fix path_case has made small
}

type checkedRun struct {
	composition
	end int
}

// checkRun looks at the run at s[start]. A character that is in no run is one of its own.
func (w *work) checkRun(sp *speller, s string, start int) checkedRun {
	end, isASCII := runEnd(sp, s, start)
	if isASCII {
		return checkedRun{end: end}
	}
	for part := range w.composedParts(sp, s[start:end]) {
		if part.isChanged {
			return checkedRun{part.composition, end}
		}
	}
	return checkedRun{end: end}
}

type composedPart struct {
	composition
	text []byte // good until the next part
}

// composedParts yields a run in NFC. A run in a URL is one part. One in a form
// can be megabytes long and triple in size, so it is cut where a character ends.
func (w *work) composedParts(sp *speller, run string) iter.Seq[composedPart] {
	const formPartSize = 4 << 10
	size := len(run)
	if sp.component == policy.Form {
		size = formPartSize
	}
	return func(yield func(composedPart) bool) {
		w.decoded = w.decoded[:0]
		for rest := run; rest != ""; {
			w.decoded, rest = appendRepaired(w.decoded, rest, size)
			done := w.compose(sp)
			whole := len(w.composed)
			if rest != "" { // marks may follow, so the last letter goes into the next part
				whole = max(norm.NFC.LastBoundary(w.composed), 0)
			}
			w.decoded = append(w.decoded[:0], w.composed[whole:]...)
			if !yield(composedPart{done, w.composed[:whole]}) {
				return
			}
		}
	}
}

// compose writes w.decoded to w.composed, in NFC.
func (w *work) compose(sp *speller) (done composition) {
	w.composed = norm.NFC.Append(w.composed[:0], w.decoded...)
	done.isChanged = !bytes.Equal(w.composed, w.decoded)
	if !sp.repairs.has(policy.PathCase) {
		return done
	}
	// A lowercase letter may compose where its capital does not, as j does with U+030C.
	w.decoded = w.decoded[:0]
	for _, b := range w.composed {
		w.decoded = append(w.decoded, rawurl.ToLower(b))
	}
	done.hadCapital = !bytes.Equal(w.decoded, w.composed)
	w.composed = norm.NFC.Append(w.composed[:0], w.decoded...)
	done.isChanged = done.isChanged || !bytes.Equal(w.composed, w.decoded)
	return done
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

// appendRepaired decodes the characters that start in the first size bytes of a
// run. Whatever is malformed becomes U+FFFD, since a piece that stays malformed
// is not composed.
func appendRepaired(dst []byte, run string, size int) (decoded []byte, rest string) {
	i := 0
	for i < min(len(run), size) {
		end, isValid := charEnd(run, i)
		if isValid && run[i:end] != "%" {
			dst = rawurl.AppendDecoded(dst, run[i:end])
		} else {
			dst = append(dst, replacementChar...)
		}
		i = end
	}
	return dst, run[i:]
}
