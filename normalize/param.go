package normalize

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// The param settings work on parameters that are written already, so they see canonical text
// only. An edited parameter is written anew at the end of w.out, and joinPairs puts it in place.

// A pairInfo is what the param settings know of the parameter in w.parameters with its index.
type pairInfo struct {
	name                   span // in w.keys, decoded
	lower, list, byDefault *policy.ParamRule
}

type span struct{ start, end int32 }

func (w *work) key(s span) []byte { return w.keys[s.start:s.end] }

// addKey appends decoded text to w.keys.
func (w *work) addKey(text []byte) span {
	start := len(w.keys)
	w.keys = rawurl.AppendFormDecoded(w.keys, text)
	return span{int32(start), int32(len(w.keys))}
}

// cutWritten returns a written parameter's name and value.
func (w *work) cutWritten(p pair) (name, value []byte, hasValue bool) {
	return bytes.Cut(w.text(p), []byte("="))
}

// applyParams runs the settings that come before the removal of duplicates.
func (w *work) applyParams(s string) {
	tables := w.n.params.tables
	w.keys, w.infos = w.keys[:0], w.infos[:0]
	for i := range w.pairs {
		written, _, _ := w.cutWritten(w.pairs[i])
		info := pairInfo{name: w.addKey(written)}
		name, caseRule := w.key(info.name), tables.anyCase.find(w.key(info.name), true)
		if caseRule != nil {
			w.fixNameCase(s, &w.pairs[i], name, caseRule)
		}
		isAnyCase := caseRule != nil
		info.lower, info.list = tables.lower.find(name, isAnyCase), tables.list.find(name, isAnyCase)
		info.byDefault = tables.defaults.find(name, isAnyCase)
		w.infos = append(w.infos, info)
	}
	if tables.repeats != nil && len(w.pairs) > 1 {
		w.settleRepeats(s)
	}
	if tables.lower != nil || tables.list != nil {
		for i := range w.pairs {
			w.fixValue(s, &w.pairs[i], &w.infos[i])
		}
		w.sweepPairs()
	}
	if tables.list != nil {
		w.sortPairLists(s)
	}
}

// isGone is the index of a parameter that sweepPairs is to remove.
const isGone = -1

// sweepPairs removes the parameters that are gone, and numbers the others again.
func (w *work) sweepPairs() {
	kept := 0
	for i, p := range w.pairs {
		if p.index == isGone {
			continue
		}
		p.index = int32(kept)
		w.pairs[kept] = p
		if w.n.params.tables != nil {
			w.infos[kept] = w.infos[i]
		}
		kept++
	}
	w.pairs = w.pairs[:kept]
}

// noteParam notes a rule's finding about a parameter.
func (w *work) noteParam(rule *policy.ParamRule, s string, p pair) {
	found := Found{policy.Query, rule.Finding, policy.Fix}
	if rule.Finding == policy.RepeatedName && rule.Value == string(policy.RepeatsReject) {
		found.Treatment = policy.Reject
	}
	w.found[policy.Query] |= bit(rule.Finding)
	if counts := found.Treatment == policy.Reject || w.placed[policy.Query].has(rule.Finding); counts || w.explaining {
		offset, length := w.pairPlace(s, int(p.offset))
		w.place(Mark{found, offset, length, *rule}, counts)
	}
}

// fixNameCase writes a name as its rule has it. It changes the decoded name too.
func (w *work) fixNameCase(s string, p *pair, name []byte, rule *policy.ParamRule) {
	isPrefix := strings.HasSuffix(rule.Name, "*")
	if isPrefix && !slices.ContainsFunc(name, isCapital) || !isPrefix && string(name) == rule.Name {
		return
	}
	written, _, _ := w.cutWritten(*p)
	if isMalformed(written, name) {
		return
	}
	wanted := func(i int, b byte) byte {
		if isPrefix {
			return rawurl.ToLower(b)
		}
		return rule.Name[i]
	}
	start := len(w.out)
	w.out = append(w.out, w.text(*p)...)
	recase(w.out[start:start+len(written)], wanted)
	if w.commitPair(p, start) {
		for i, b := range name {
			name[i] = wanted(i, b)
		}
		w.noteParam(rule, s, *p)
	}
}

func isCapital(b byte) bool { return rawurl.ToLower(b) != b }

// recase gives each letter of a written piece the case of the byte that is wanted for its
// place in the decoded piece. In an escape only the first digit changes: %4A becomes %6A.
func recase(piece []byte, wanted func(i int, b byte) byte) (isChanged bool) {
	for at, i := 0, 0; at < len(piece); i++ {
		b, width := rawurl.At(piece, at)
		if isLetter := isCapital(b &^ 0x20); isLetter && wanted(i, b) != b {
			if isChanged = true; width == 1 {
				piece[at] ^= 0x20
			} else {
				piece[at+1] ^= 2
			}
		}
		at += width
	}
	return isChanged
}

func isMalformed(written, decoded []byte) bool {
	for i, b := range written {
		if b == '%' {
			if _, width := rawurl.At(written, i); width == 1 {
				return true
			}
		}
	}
	return !utf8.Valid(decoded)
}

// fixValue is lower, and list with a separator.
func (w *work) fixValue(s string, p *pair, info *pairInfo) {
	_, value, _ := w.cutWritten(*p)
	hasItems := info.list != nil && info.list.Value != ""
	if len(value) == 0 || info.lower == nil && !hasItems {
		return
	}
	if w.decoded = rawurl.AppendDecoded(w.decoded[:0], value); isMalformed(value, w.decoded) {
		return
	}
	start := len(w.out)
	w.out = append(w.out, w.text(*p)...)
	valueStart := len(w.out) - len(value)
	isLowered := info.lower != nil && recase(w.out[valueStart:], func(_ int, b byte) byte { return rawurl.ToLower(b) })
	isSorted := hasItems && w.sortItems(valueStart, info.list.Value[0])
	isEmptied := len(w.out) == valueStart
	if !isLowered && !isSorted {
		w.out = w.out[:start]
		return
	}
	if !w.commitPair(p, start) {
		return
	}
	if isLowered {
		w.noteParam(info.lower, s, *p)
	}
	if isSorted {
		w.noteParam(info.list, s, *p)
	}
	if isEmptied {
		if w.notePair(policy.EmptyValue, s, int(p.offset)); w.n.name.repairs.has(policy.EmptyValue) {
			p.index = isGone
		}
	}
}

// commitPair makes w.out[start:] the text of a parameter. It takes the edit back if the policy would find
// something new in it, for the result would then not be its own canonical form: ?GCLID= in small
// letters is a bad separator, and a lowercase letter may compose with a mark where its capital does not.
func (w *work) commitPair(p *pair, start int) bool {
	if matters := w.n.listed[policy.Query] & (bit(policy.NotNFC) | bit(policy.BadSeparator)); matters != 0 {
		text, scratch := string(w.out[start:]), w.n.start()
		defer scratch.release()
		scratch.placed = &placesNothing
		scratch.pair(&w.n.name, &w.n.value, text, 0)
		scratch.nextSeparator(text, scratch.skipAmp(text, 0))
		if scratch.found[policy.Query]&matters != 0 {
			w.out = w.out[:start]
			return false
		}
	}
	p.start, p.end = int32(start), int32(len(w.out))
	w.out = append(w.out, '&')
	return true
}
