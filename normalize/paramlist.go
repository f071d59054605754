package normalize

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An entry is something to sort by a key: an item of a list, or a parameter.
type entry struct {
	key  span  // in w.keys
	text span  // of an item, in w.out
	pair int32 // or the item's number
	rule int32 // of repeats, or noRule
}

func (w *work) sortEntries(entries []entry) {
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(bytes.Compare(w.key(a.key), w.key(b.key)), int(a.pair-b.pair))
	})
}

func (w *work) hasSameKey(a, b entry) bool { return bytes.Equal(w.key(a.key), w.key(b.key)) }

// sortItems sorts the list that ends w.out, from start on, and reports whether that has changed it.
func (w *work) sortItems(start int, separator byte) bool {
	end, keysEnd := len(w.out), len(w.keys)
	items := w.items[:0]
	for i, itemStart := start, start; i <= end; {
		b, width := separator, 1
		if i < end {
			b, width = rawurl.At(w.out, i)
		}
		if b == '+' && width == 1 {
			b = ' '
		}
		if b == separator {
			if text := (span{int32(itemStart), int32(i)}); i > itemStart {
				items = append(items, entry{key: w.addKey(w.out[itemStart:i]), text: text, pair: int32(len(items))})
			}
			itemStart = i + width
		}
		i += width
	}
	w.items = items
	w.sortEntries(items)
	between := w.n.spellSeparator(separator)
	for i, item := range slices.CompactFunc(items, w.hasSameKey) {
		if i > 0 {
			w.out = between.appendTo(w.out)
		}
		w.out = append(w.out, w.out[item.text.start:item.text.end]...)
	}
	isChanged := !bytes.Equal(w.out[start:end], w.out[end:])
	w.out, w.keys = w.out[:start+copy(w.out[start:], w.out[end:])], w.keys[:keysEnd]
	return isChanged
}

// spellSeparator writes a list's separator raw if the policy would leave it so.
func (n *Normalizer) spellSeparator(b byte) spelling {
	if asRaw := n.value.table[b]; asRaw.size() == 1 && asRaw.found&n.rejected[policy.Query] == 0 {
		return asRaw
	}
	return n.value.escape(b)
}

// sortPairLists is list without a separator.
func (w *work) sortPairLists(s string) {
	w.entries = w.entries[:0]
	for i, p := range w.pairs {
		if info := w.infos[i]; info.list != nil && info.list.Value == "" && p.end > p.start {
			w.entries = append(w.entries, entry{key: info.name, pair: int32(i)})
		}
	}
	w.sortEntries(w.entries)
	w.pairsByKey = append(w.pairsByKey[:0], w.pairs...)
	for rest := w.entries; len(rest) > 0; {
		size := 1
		for size < len(rest) && w.hasSameKey(rest[0], rest[size]) {
			size++
		}
		w.sortPairList(s, rest[:size])
		rest = rest[size:]
	}
	w.sweepPairs()
}

// sortPairList sorts the parameters of one name into the first of their places. It
// takes them from w.pairsByKey, which is a copy of w.parameters as they were.
func (w *work) sortPairList(s string, places []entry) {
	w.items = w.items[:0]
	for _, place := range places {
		_, value, hasValue := w.cutWritten(w.pairs[place.pair])
		key := w.addKey(value)
		if isMalformed(value, w.key(key)) {
			return
		}
		if len(value) > 0 || !hasValue { // a bare name is no empty value
			w.items = append(w.items, entry{key: key, pair: place.pair})
		}
	}
	w.sortEntries(w.items)
	sorted := slices.CompactFunc(w.items, w.hasSameKey)
	for i, place := range places {
		if i < len(sorted) && sorted[i].pair == place.pair {
			continue
		}
		w.noteParam(w.infos[place.pair].list, s, w.pairs[place.pair])
		if w.pairs[place.pair].index = isGone; i < len(sorted) {
			w.pairs[place.pair] = w.pairsByKey[sorted[i].pair]
		}
	}
}
