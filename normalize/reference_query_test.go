package normalize_test

import (
	"slices"
	"sort"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A sentPair is a parameter of the input, and its place there.
type sentPair struct {
	text string
	at   span
}

func (r *reference) fixes(f policy.Finding) bool {
	return r.rules.Treatment(policy.Query, f) == policy.Fix
}

func (r *reference) query(query string, start int) []string {
	_, drop, only := r.rules.Params()
	var pairs []string
	for _, pair := range r.cutPairs(query, start) {
		rawName, value, hasValue := strings.Cut(pair.text, "=")
		name, at := r.canonicalName(rawName), pair.at
		isDropped := r.lists(drop, name) || len(only) > 0 && !r.lists(only, name)
		isTracking := r.isTracking(name) && (r.fixes(policy.TrackingParam) || !isDropped)
		isRemoved := isTracking && r.raise(policy.Query, policy.TrackingParam, at) ||
			isDropped && r.raise(policy.Query, policy.DroppedParam, at) ||
			pair.text == "" && r.raise(policy.Query, policy.EmptyPair, span{at.start - 1, at.end}) ||
			hasValue && value == "" && r.raise(policy.Query, policy.EmptyValue, at)
		if isRemoved {
			continue
		}
		pairs = append(pairs, r.pair(policy.Query, pair.text, at))
		if !slices.Equal(r.separate(pair), []sentPair{pair}) {
			r.raise(policy.Query, policy.BadSeparator, at)
		}
	}

	whole := span{start - 1, start + len(query)}
	pairs = r.pairLists(r.values(r.repeats(r.nameCases(pairs, whole), whole), whole), whole)
	if slices.ContainsFunc(pairs, func(pair string) bool { return unclearName.MatchString(nameOf(pair)) }) {
		return r.defaults(pairs, whole)
	}
	var unique []string
	lastByKey := map[string]string{}
	for _, pair := range pairs {
		key := sortKey(nameOf(pair))
		if last, ok := lastByKey[key]; !ok || last != pair || !r.raise(policy.Query, policy.DuplicatePair, whole) {
			unique = append(unique, pair)
		}
		lastByKey[key] = pair
	}
	unique = r.defaults(unique, whole)
	sorted := slices.Clone(unique)
	sort.SliceStable(sorted, func(i, j int) bool { return sortKey(nameOf(sorted[i])) < sortKey(nameOf(sorted[j])) })
	if !slices.Equal(sorted, unique) && r.raise(policy.Query, policy.Unsorted, whole) {
		return sorted
	}
	return unique
}

func nameOf(pair string) string { return formDecode(strings.Split(pair, "=")[0]) }

func (r *reference) cutPairs(query string, start int) (pairs []sentPair) {
	for text := range strings.SplitSeq(query, "&") {
		pair := sentPair{text, span{start, start + len(text)}}
		start += len(text) + 1
		if parts := r.separate(pair); r.fixes(policy.BadSeparator) && !slices.Equal(parts, []sentPair{pair}) {
			r.raise(policy.Query, policy.BadSeparator, pair.at)
			pairs = append(pairs, parts...)
		} else {
			pairs = append(pairs, pair)
		}
	}
	return pairs
}

// separate returns what fix bad_separator makes of a parameter.
func (r *reference) separate(pair sentPair) []sentPair {
	all := chars(pair.text)
	rest := func(from int) sentPair {
		text := textOf(all[from:])
		return sentPair{text, span{pair.at.end - len(text), pair.at.end}}
	}
	switch decoded := bytesOf(all); {
	case strings.HasPrefix(decoded, "amp;"):
		return r.separate(rest(len("amp;")))
	case strings.HasPrefix(decoded, "amp\u037E") && r.fixes(policy.NotNFC):
		return r.separate(rest(len("amp\u037E")))
	}
	decodeList, _ := r.rules.Chars(policy.Query)
	isMark := func(c char) bool {
		return c.text == "?" || c.b == '?' && in(decodeList, '?') && r.fixes(policy.NeedlessEscape)
	}
	for i, c := range all {
		if !isMark(c) {
			continue
		}
		after := all[i+1:]
		end := slices.IndexFunc(after, func(c char) bool { return c.text == "=" || isMark(c) })
		if end >= 0 && after[end].text == "=" && r.isTracking(r.canonicalName(textOf(after[:end]))) {
			head := textOf(all[:i])
			first := sentPair{head, span{pair.at.start, pair.at.start + len(head)}}
			return append([]sentPair{first}, r.separate(rest(i+1))...)
		}
	}
	return []sentPair{pair}
}

func textOf(all []char) string {
	var text strings.Builder
	for _, c := range all {
		text.WriteString(c.text)
	}
	return text.String()
}

func (r *reference) canonicalName(name string) string {
	return formDecode((&reference{rules: r.rules}).piece(policy.Query, true, name, span{}))
}

func (r *reference) isTracking(name string) bool {
	tracking, _, _ := r.rules.Params()
	removed, ignoresCase := r.rules.Tracking()
	if ignoresCase || r.isAnyCase(name) {
		name = lower(name)
		for _, list := range []policy.Names{tracking, removed} {
			for i := range list {
				list[i] = lower(list[i])
			}
		}
	}
	return listed(tracking, name) && !listed(removed, name)
}

func (r *reference) form(body string) string {
	pairs := strings.Split(body, "&")
	at := span{end: -1}
	for i, pair := range pairs {
		at = span{at.end + 1, at.end + 1 + len(pair)}
		pairs[i] = r.pair(policy.Form, pair, at)
	}
	return strings.Join(pairs, "&")
}

func (r *reference) pair(c policy.Component, pair string, at span) string {
	name, value, hasValue := strings.Cut(pair, "=")
	out := r.piece(c, true, name, span{at.start, at.start + len(name)})
	if hasValue {
		out += "=" + r.piece(c, false, value, span{at.end - len(value), at.end})
	}
	return out
}

func listed(names policy.Names, name string) bool {
	return slices.ContainsFunc(names, func(entry string) bool {
		return entry == name || strings.HasSuffix(entry, "*") && strings.HasPrefix(name, entry[:len(entry)-1])
	})
}

func sortKey(name string) string {
	return strings.NewReplacer(".", "_", " ", "_").Replace(lower(strings.Split(name, "[")[0]))
}
