package normalize

import (
	"bytes"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Repeats and defaults ask which parameters an upstream could take for one. Each parameter gets the key of
// its name (see nameset.AppendKey). Once sorted, a key is followed by those that equal it or
// lie inside it, as a[x] does in a, and together they are a cluster.

const noRule = -1

// listNameKeys fills w.entries, with one or two for each parameter that is not empty.
func (w *work) listNameKeys() {
	w.entries = w.entries[:0]
	for i, p := range w.pairs {
		if p.end == p.start {
			continue
		}
		for _, appendKey := range [...]func(dst, name []byte) []byte{nameset.AppendKey, nameset.AppendSecondKey} {
			start := int32(len(w.keys))
			w.keys = appendKey(w.keys, w.key(w.infos[i].name))
			if end := int32(len(w.keys)); end > start {
				w.entries = append(w.entries, entry{key: span{start, end}, pair: int32(i), rule: noRule})
			}
		}
	}
}

func (w *work) liesIn(inner, outer entry) bool {
	return bytes.HasPrefix(w.key(inner.key), w.key(outer.key))
}

func (w *work) clusterSize(sorted []entry) int {
	size := 1
	for size < len(sorted) && w.liesIn(sorted[size], sorted[0]) {
		size++
	}
	return size
}

// settleRepeats leaves one parameter of each cluster that has a rule, or rejects it.
func (w *work) settleRepeats(s string) {
	table := w.n.params.tables.repeats
	w.listNameKeys()
	hasRule := false
	for i := range w.entries {
		e := &w.entries[i]
		if rule, ok := nameset.MostSpecific(table.keys, w.key(e.key)); ok {
			e.rule, hasRule = int32(rule), true
			if r := &table.rules[rule]; !r.isPrefix { // under the name view, view[a] repeats view[b]
				e.key.end = e.key.start + int32(len(r.key))
			}
		}
	}
	if !hasRule {
		return
	}
	w.sortEntries(w.entries)
	for rest := w.withoutBystanders(w.entries); len(rest) > 0 && !w.stopped(); {
		size := 1
		head := rest[0]
		isAppended := bytes.Contains(w.key(head.key), []byte{0, 0}) // as a[] is, which may repeat under a prefix
		if !isAppended || head.rule == noRule || !table.rules[head.rule].isPrefix {
			size = w.clusterSize(rest)
		}
		if size > 1 {
			w.settleCluster(s, rest[:size])
		}
		rest = rest[size:]
	}
	w.sweepPairs()
}

// withoutBystanders leaves the sorted entries that have a rule, and those in which
// one of these lies: a plain f would replace f[size], but f[color] would not.
func (w *work) withoutBystanders(sorted []entry) []entry {
	kept := len(sorted)
	for _, e := range slices.Backward(sorted) {
		if e.rule != noRule || kept < len(sorted) && w.liesIn(sorted[kept], e) {
			kept--
			sorted[kept] = e
		}
	}
	return sorted[kept:]
}

// settleCluster follows a rule that rejects, if a parameter has one, and otherwise the most specific.
func (w *work) settleCluster(s string, cluster []entry) {
	const reject = string(policy.RepeatsReject)
	slices.SortFunc(cluster, func(a, b entry) int { return int(a.pair - b.pair) })
	var rule *repeatsRule
	for _, e := range cluster {
		if e.rule == noRule || rule != nil && rule.Value == reject {
			continue
		}
		r := &w.n.params.tables.repeats.rules[e.rule]
		if rule == nil || r.Value == reject || len(r.key) > len(rule.key) {
			rule = r
		}
	}
	surplus := cluster[1:]
	if rule.Value == string(policy.RepeatsLast) {
		surplus = cluster[:len(cluster)-1]
	}
	for _, e := range surplus {
		w.noteParam(&rule.ParamRule, s, w.pairs[e.pair])
		w.pairs[e.pair].index = isGone
	}
}

// removeDefaults removes each parameter that has its default value, and is alone in its cluster.
func (w *work) removeDefaults(s string) {
	isAny := false
	for i, p := range w.pairs {
		info := &w.infos[i]
		if info.byDefault != nil && !w.hasDefault(p, info) {
			info.byDefault = nil
		}
		isAny = isAny || info.byDefault != nil
	}
	if !isAny {
		return
	}
	w.listNameKeys()
	if w.n.listed[policy.Query].has(policy.DuplicatePair) {
		// That goes by the root of a name. Without f[b], f[a]=1&f[b]=2&f[a]=1 would have a new duplicate.
		for i, e := range w.entries {
			w.entries[i].key.end = e.key.start + int32(bytes.IndexByte(w.key(e.key), 0)) + 1
		}
	}
	w.sortEntries(w.entries)
	for rest := w.entries; len(rest) > 0; {
		size := w.clusterSize(rest)
		if i := rest[0].pair; size == 1 && w.infos[i].byDefault != nil {
			w.noteParam(w.infos[i].byDefault, s, w.pairs[i])
			w.pairs[i].index = isGone
		}
		rest = rest[size:]
	}
	w.sweepPairs()
}

// hasDefault leaves out a name on which parsers disagree. It may be another's, and keeps its query from being sorted.
func (w *work) hasDefault(p pair, info *pairInfo) bool {
	_, value, hasValue := w.cutWritten(p)
	w.decoded = rawurl.AppendFormDecoded(w.decoded[:0], value)
	name := w.key(info.name)
	return hasValue && string(w.decoded) == info.byDefault.Value && !isMalformed(value, w.decoded) &&
		(len(name) == 0 || !isDisputedName(name))
}
