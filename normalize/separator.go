package normalize

import "github.com/caddycanonicalize/caddy-canonicalize/policy"

// cutPair returns the bounds of the parameter at s[i], and where the next one starts.
// Under fix bad_separator the parameter starts after any amp;, and may end at a ?.
func (w *work) cutPair(s string, i int) (start, end, next int) {
	if !w.n.name.repairs.has(policy.BadSeparator) {
		end = pairEnd(s, i)
		return i, end, end + 1
	}
	start = w.skipAmp(s, i)
	end, next = w.nextSeparator(s, start)
	return start, end, next
}

// findKeptSeparators notes the bad separators in the parameter s[i:], where cutPair has not fixed them.
func (w *work) findKeptSeparators(s string, i int) {
	if w.n.name.repairs.has(policy.BadSeparator) {
		return
	}
	i = w.skipAmp(s, i)
	for i <= len(s) && !w.stopped() {
		_, i = w.nextSeparator(s, i)
	}
}

// skipAmp notes and passes over each amp; at s[i], which an HTML escape of the
// & has left there. Like any name, it is read decoded.
func (w *work) skipAmp(s string, i int) int {
	for {
		end, isAmp := cutDecoded(s, i, "amp;")
		if !isAmp && w.n.name.repairs.has(policy.NotNFC) {
			end, isAmp = cutDecoded(s, i, "amp\u037E") // NFC makes a semicolon of the Greek question mark
		}
		if !isAmp {
			return i
		}
		w.note(policy.Query, policy.BadSeparator, i, end-i)
		i = end
	}
}

// cutDecoded reports whether s[i:] decodes to something that starts with
// prefix, and where that ends.
func cutDecoded(s string, i int, prefix string) (end int, ok bool) {
	for _, want := range []byte(prefix) {
		if i == len(s) {
			return 0, false
		}
		b, next := byteAt(s, i)
		if b != want {
			return 0, false
		}
		i = next
	}
	return i, true
}

// nextSeparator returns the bounds of the next &, or notes and returns an
// earlier ? that stands before a tracking name and its =, as in id=7?gclid=1.
// The end of s counts as an &.
func (w *work) nextSeparator(s string, i int) (start, end int) {
	// A %3F that the policy decodes would be such a ? the next time.
	decodesMark := w.n.value.decodes.has('?') && w.n.value.repairs.has(policy.NeedlessEscape)
	mark, nameStart := -1, -1
	for i < len(s) && s[i] != '&' {
		t, next := tokenAt(s, i)
		switch {
		case t == '?', decodesMark && tokenUnits[t].b == '?':
			mark, nameStart = i, next
		case t == '=' && mark >= 0:
			if w.n.params.isTracking(w.canonicalName(s[nameStart:i])) {
				w.note(policy.Query, policy.BadSeparator, mark, nameStart-mark)
				return mark, nameStart
			}
			mark = -1
		}
		i = next
	}
	return i, i + 1
}
