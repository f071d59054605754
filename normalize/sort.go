package normalize

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// keyByte folds a name's bytes so that names which PHP, qs or ASP.NET read as
// one (a.b and a_b, id and ID) get one key, and so keep their order. It is 0
// for the bytes that addSortKey has to look at.
var keyByte = func() (table [256]byte) {
	for b := range table {
		table[b] = byte(b)
	}
	for b := byte('A'); b <= 'Z'; b++ {
		table[b] = b - 'A' + 'a'
	}
	table['.'], table[' '] = '_', '_'
	table['['], table['%'], table['+'], table['='] = 0, 0, 0, 0
	return table
}()

// addSortKeys reports whether there are parameters to compare, and each has got a key.
func (w *work) addSortKeys() bool {
	comparesPairs := w.looksFor(policy.Query, policy.Unsorted) || w.looksFor(policy.Query, policy.DuplicatePair)
	if !comparesPairs || len(w.pairs) < 2 {
		return false
	}
	w.sortKeys = w.sortKeys[:0]
	for i := range w.pairs {
		if !w.addSortKey(&w.pairs[i]) {
			return false
		}
	}
	return true
}

// addSortKey gives p its key: the decoded name, folded, and cut at its first [
// so that a[] and a[0] keep their order. It reports false for a name on which
// parsers disagree: such a query has no order that is safe.
func (w *work) addSortKey(p *pair) bool {
	text, keys := w.out[p.start:p.end], w.sortKeys
	plain := 0
	for ; plain < len(text) && keyByte[text[plain]] != 0; plain++ {
		keys = append(keys, keyByte[text[plain]])
	}
	isPlain := plain == len(text) || text[plain] == '='
	if !isPlain || (plain > 0 && text[0] == '?') {
		name, _, _ := bytes.Cut(text, []byte("="))
		w.decoded = rawurl.AppendFormDecoded(w.decoded[:0], name)
		if isDisputedName(w.decoded) {
			return false
		}
		name, _, _ = bytes.Cut(w.decoded, []byte("["))
		for _, b := range name[plain:] {
			keys = append(keys, cmp.Or(keyByte[b], b))
		}
	}
	p.keyStart, p.keyEnd = int32(len(w.sortKeys)), int32(len(keys))
	keys = binary.BigEndian.AppendUint64(keys, 0) // no key holds byte 0, so this pads a short one
	p.keyHead = binary.BigEndian.Uint64(keys[p.keyStart:])
	w.sortKeys = keys[:p.keyEnd]
	return true
}

func isDisputedName(name []byte) bool {
	return name[0] == ' ' || name[0] == '?' || name[0] == '[' || bytes.IndexByte(name, 0) >= 0 ||
		bytes.LastIndexByte(name, '[') > bytes.LastIndexByte(name, ']')
}

func (w *work) sortKey(p pair) []byte { return w.sortKeys[p.keyStart:p.keyEnd] }

// comparePairs breaks ties by position, which makes any sort stable.
func (w *work) comparePairs(a, b pair) int {
	if a.keyHead != b.keyHead {
		return cmp.Compare(a.keyHead, b.keyHead)
	}
	return cmp.Or(bytes.Compare(w.sortKey(a), w.sortKey(b)), int(a.index-b.index))
}

// sortPairs orders w.parameters, and reports whether it moved any.
func (w *work) sortPairs(s string) bool {
	i := 1
	for i < len(w.pairs) && w.comparePairs(w.pairs[i-1], w.pairs[i]) < 0 {
		i++
	}
	if i == len(w.pairs) {
		return false
	}
	w.notePair(policy.Unsorted, s, int(w.pairs[i].offset))
	if !w.n.name.repairs.has(policy.Unsorted) || w.stopped() {
		return false
	}
	w.sortFrom(w.pairs, i)
	return true
}

// sortFrom sorts parameters, of which those before i are in order. On the few parameters
// of a real query, an insertion sort that compares heads in line spares the call
// that slices.SortFunc makes for each comparison.
func (w *work) sortFrom(pairs []pair, i int) {
	const few = 48
	if len(pairs) > few {
		slices.SortFunc(pairs, w.comparePairs)
		return
	}
	for ; i < len(pairs); i++ {
		p, j := pairs[i], i
		for ; j > 0 && p.keyHead <= pairs[j-1].keyHead; j-- {
			if p.keyHead == pairs[j-1].keyHead && w.comparePairs(p, pairs[j-1]) > 0 {
				break
			}
			pairs[j] = pairs[j-1]
		}
		pairs[j] = p
	}
}

// removeRepeats removes each parameter that equals the nearest earlier parameter with its
// sort key, and reports whether there was one. In a=1&a=2&a=1 there is none, so
// neither the first nor the last value of a name changes.
func (w *work) removeRepeats(s string) bool {
	w.pairsByKey = append(w.pairsByKey[:0], w.pairs...)
	w.sortFrom(w.pairsByKey, 1)
	for i, p := range w.pairsByKey[1:] {
		if earlier := w.pairsByKey[i]; bytes.Equal(w.text(p), w.text(earlier)) {
			w.pairs[p.index].index = isGone
		}
	}
	for i, p := range w.pairs {
		if p.index == isGone {
			if w.notePair(policy.DuplicatePair, s, int(p.offset)); !w.n.name.repairs.has(policy.DuplicatePair) {
				w.pairs[i].index = int32(i)
			}
		}
	}
	count := len(w.pairs)
	w.sweepPairs()
	return len(w.pairs) < count
}
