package normalize

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A parameter records a query parameter that is already in w.out, followed by an &.
type pair struct {
	keyHead          uint64 // the sort key's first eight bytes, which decide nearly every comparison
	keyStart, keyEnd int32  // in the sort keys
	start, end       int32  // in the output
	offset           int32  // in the input
	index            int32  // in w.parameters, before they are sorted
}

func (w *work) text(p pair) []byte { return w.out[p.start:p.end] }

// query writes s[i:], and reports whether any parameter is left.
func (w *work) query(s string, i int) bool {
	if w.n.shortcuts.scansQuery && !w.explaining {
		w.respellPairs(s, i)
		return true
	}
	first := len(w.out)
	w.writePairs(s, i)
	tables := w.n.params.tables
	if tables != nil && !w.stopped() {
		w.applyParams(s)
	}
	hasKeys, isRearranged := w.addSortKeys(), tables != nil
	if hasKeys && w.looksFor(policy.Query, policy.DuplicatePair) && !w.stopped() {
		isRearranged = w.removeRepeats(s) || isRearranged
	}
	if tables != nil && tables.defaults != nil && !w.stopped() {
		w.removeDefaults(s)
	}
	if len(w.pairs) == 0 {
		w.out = w.out[:first]
		return false
	}
	if hasKeys && w.looksFor(policy.Query, policy.Unsorted) && !w.stopped() {
		isRearranged = w.sortPairs(s) || isRearranged
	}
	if isRearranged {
		w.joinPairs(first)
	}
	w.out = w.out[:len(w.out)-1] // the last parameter's &
	return true
}

// respellPairs is all that a query needs under a policy that neither removes nor
// moves parameters. It copies the parameters that the scanner passes, and writes the others.
func (w *work) respellPairs(s string, i int) {
	for !w.stopped() {
		canonicalEnd := i + w.n.scanner.canonicalPrefix(s[i:], inQuery)
		if canonicalEnd == len(s) {
			w.out = append(w.out, s[i:]...)
			return
		}
		start := i + strings.LastIndexByte(s[i:canonicalEnd], '&') + 1
		w.out = append(w.out, s[i:start]...)
		// Where every parameter needs work, a scan before each would double the time.
		const rescanAfter = 32
		for i = start; i < start+rescanAfter && !w.stopped(); i++ {
			i = w.pair(&w.n.name, &w.n.value, s, i)
			if i == len(s) {
				return
			}
			w.out = append(w.out, '&')
		}
	}
}

// parameter writes the name at s[i] and its value, if any, and returns their end.
func (w *work) pair(name, value *speller, s string, i int) int {
	i, _ = w.piece(name, s, i)
	if i < len(s) && s[i] == '=' {
		w.out = append(w.out, '=')
		i, _ = w.piece(value, s, i+1)
	}
	return i
}

// writePairs writes the parameters of s[i:] that stay, and lists them in w.parameters.
func (w *work) writePairs(s string, i int) {
	w.pairs = w.pairs[:0]
	readsNames := w.n.params.removes || w.explaining
	readsSeparators := w.looksFor(policy.Query, policy.BadSeparator)
	canonicalEnd := -1
	for i <= len(s) && !w.stopped() {
		var start, end int
		if readsSeparators {
			start, end, i = w.cutPair(s, i)
		} else {
			start, end = i, pairEnd(s, i)
			i = end + 1
		}
		// A parameter is filtered before it is written, so that a removed one is not checked.
		if readsNames && w.removesByName(s[:end], start) {
			continue
		}
		if mayBeEmpty := start == end || s[end-1] == '='; mayBeEmpty && w.removesAsEmpty(s, start, end) {
			continue
		}
		if start > canonicalEnd && !w.explaining {
			canonicalEnd = start + w.n.scanner.canonicalPrefix(s[start:], inQuery)
		}
		if len(w.pairs) == cap(w.pairs) {
			w.pairs = slices.Grow(w.pairs, len(w.pairs)) // append alone would copy a long list five times over
		}
		w.pairs = append(w.pairs, pair{start: int32(len(w.out)), offset: int32(start), index: int32(len(w.pairs))})
		p := &w.pairs[len(w.pairs)-1]
		if end < canonicalEnd || canonicalEnd == len(s) {
			w.out = append(w.out, s[start:end]...)
		} else {
			w.pair(&w.n.name, &w.n.value, s[:end], start)
		}
		if readsSeparators {
			w.findKeptSeparators(s[:end], start)
		}
		p.end = int32(len(w.out))
		w.out = append(w.out, '&')
	}
}

// removesAsEmpty notes a parameter that is empty, or whose value is, and reports whether it goes.
func (w *work) removesAsEmpty(s string, start, end int) bool {
	var f policy.Finding
	switch {
	case start == end:
		f = policy.EmptyPair
	case s[end-1] == '=' && strings.IndexByte(s[start:end-1], '=') < 0:
		f = policy.EmptyValue
	default:
		return false
	}
	w.notePair(f, s, start)
	return w.n.name.repairs.has(f)
}

// joinPairs replaces the parameters from w.out[first] on with those of w.parameters, in their order.
func (w *work) joinPairs(first int) {
	out, end := w.out, len(w.out)
	for _, p := range w.pairs {
		out = append(out, out[p.start:p.end+1]...)
	}
	w.out = out[:first+copy(out[first:], out[end:])]
}

func pairEnd(s string, i int) int {
	if n := strings.IndexByte(s[i:], '&'); n >= 0 {
		return i + n
	}
	return len(s)
}

// notePair notes a finding about the parameter at s[i].
func (w *work) notePair(f policy.Finding, s string, i int) {
	offset, length := w.pairPlace(s, i)
	w.note(policy.Query, f, offset, length)
}

// pairPlace returns what a mark covers of the parameter at s[i]. An empty parameter has
// no bytes, so a separator next to it stands in.
func (w *work) pairPlace(s string, i int) (offset, length int) {
	length = 1
	if w.explaining {
		length = max(pairEnd(s, i)-i, 1)
	}
	return min(i, len(s)-1), length
}
