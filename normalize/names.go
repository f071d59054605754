package normalize

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// paramRules says what a policy does to parameters for their names.
type paramRules struct {
	asWritten, inAnyCase nameLists    // the second is for the names that have any_case
	tables               *paramTables // nil without param

	raises          findingSet // those of the findings that need a list, and have one
	removesTracking bool
	removes         bool // tracking parameters, or what drop or only says
}

type nameLists struct{ tracking, notTracking, drop, only *nameset.Set }

func newParamRules(rules *policy.Rules) paramRules {
	paramLines := rules.ParamRules()
	p := paramRules{
		asWritten:       newNameLists(rules, false),
		tables:          newParamTables(paramLines),
		removesTracking: rules.Treatment(policy.Query, policy.TrackingParam) == policy.Fix,
	}
	for _, rule := range paramLines {
		p.raises |= bit(rule.Finding)
	}
	if p.raises.has(policy.NameCase) {
		p.inAnyCase = newNameLists(rules, true)
	}
	if !p.asWritten.drop.IsEmpty() || !p.asWritten.only.IsEmpty() {
		p.raises |= bit(policy.DroppedParam)
	}
	p.removes = p.removesTracking || p.raises.has(policy.DroppedParam)
	return p
}

func newNameLists(rules *policy.Rules, inAnyCase bool) nameLists {
	tracking, drop, only := rules.Params()
	notTracking, ignoresCase := rules.Tracking()
	return nameLists{
		tracking:    sharedTrackingSet(tracking, inAnyCase || ignoresCase),
		notTracking: nameSetFor(notTracking, inAnyCase || ignoresCase),
		drop:        nameSetFor(drop, inAnyCase),
		only:        nameSetFor(only, inAnyCase),
	}
}

func (p *paramRules) listsFor(name []byte) *nameLists {
	if p.tables.isAnyCase(name) {
		return &p.inAnyCase
	}
	return &p.asWritten
}

func (l *nameLists) isTracking(name []byte) bool {
	return nameset.Matches(l.tracking, name) && !nameset.Matches(l.notTracking, name)
}

func (p *paramRules) isTracking(name []byte) bool { return p.listsFor(name).isTracking(name) }

// removal returns the finding that removes a parameter with this decoded name, or 0.
func (p *paramRules) removal(name []byte) policy.Finding {
	switch lists := p.listsFor(name); {
	case p.removesTracking && lists.isTracking(name):
		return policy.TrackingParam
	case nameset.Matches(lists.drop, name), !lists.only.IsEmpty() && !nameset.Matches(lists.only, name):
		return policy.DroppedParam
	}
	return 0
}

// removesByName notes what the name lists say of the parameter s[i:], and reports whether it goes.
func (w *work) removesByName(s string, i int) bool {
	name := w.pairName(s[i:])
	if f := w.n.params.removal(name); f != 0 {
		w.notePair(f, s, i)
		return true
	}
	if w.explaining && w.n.params.isTracking(name) {
		w.notePair(policy.TrackingParam, s, i)
	}
	return false
}

func (w *work) pairName(pair string) []byte {
	name, _, _ := strings.Cut(pair, "=")
	return w.canonicalName(name)
}

var placesNothing findingSets

// canonicalName returns what a name decodes to once it is canonical, without
// judging it. The result is valid until w.decoded is used again.
func (w *work) canonicalName(name string) []byte {
	w.decoded = rawurl.AppendFormDecoded(w.decoded[:0], name)
	const changesText = 1<<policy.BadEscape | 1<<policy.BadUTF8 | 1<<policy.NotNFC
	mayChange := func(b byte) bool { return b == '%' || b >= utf8.RuneSelf }
	if w.n.name.repairs&changesText != 0 && slices.ContainsFunc(w.decoded, mayChange) {
		scratch := w.n.start()
		scratch.placed = &placesNothing
		scratch.piece(&w.n.name, name, 0)
		w.decoded = rawurl.AppendFormDecoded(w.decoded[:0], scratch.out)
		scratch.release()
	}
	return w.decoded
}

// droppedPairs returns the parameters of s[i:] whose removal rides along on a redirect.
func (w *work) droppedPairs(s string, i int) string {
	for i < len(s) {
		var start, end int
		start, end, i = w.cutPair(s, i)
		if start == end || !w.n.params.removal(w.pairName(s[start:end])).RidesAlong() {
			continue
		}
		if len(w.out) > 0 {
			w.out = append(w.out, '&')
		}
		for start < end {
			var t token
			t, start = tokenAt(s[:end], start)
			if t == '%' {
				w.out = append(w.out, '%') // a removed pair is not repaired
			} else {
				w.out = w.n.value.formatOnlyTable[t].appendTo(w.out)
			}
		}
	}
	return string(w.out)
}
