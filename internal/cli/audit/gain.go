package audit

import (
	"cmp"
	"iter"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
)

// A Gain compares the cache keys of some requests before and after.
type Gain struct {
	Cacheable      int     `json:"cacheable"`
	DistinctBefore int     `json:"distinct_before"`
	DistinctAfter  int     `json:"distinct_after"`
	HitRatioBefore float64 `json:"hit_ratio_before"`
	HitRatioAfter  float64 `json:"hit_ratio_after"`
}

// A Group is one cache key into which several forms merge.
type Group struct {
	Canonical string `json:"canonical"`
	Spellings int    `json:"spellings"`
	Requests  int    `json:"requests"`
}

func (a *Audit) gain(v *view, requests func(*entry) uint32) (g Gain) {
	before, after := make([]uint64, 0, len(a.entries)), make([]uint64, 0, len(a.entries))
	for i := range int32(len(a.entries)) {
		if e := &a.entries[i]; v.keys[i] != 0 && requests(e) > 0 {
			g.Cacheable += int(requests(e))
			before, after = append(before, a.loggedKey(i)), append(after, v.keys[i])
		}
	}
	g.DistinctBefore, g.DistinctAfter = len(distinct(before)), len(distinct(after))
	g.HitRatioBefore = share(g.Cacheable-g.DistinctBefore, g.Cacheable)
	g.HitRatioAfter = share(g.Cacheable-g.DistinctAfter, g.Cacheable)
	return g
}

func share(part, whole int) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// groups yields, for each key, those of its entries that count, in the order of the log.
func (v *view) groups(counts func(i int32) bool) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		order := make([]int32, 0, len(v.keys))
		for i := range int32(len(v.keys)) {
			if v.keys[i] != 0 && counts(i) {
				order = append(order, i)
			}
		}
		slices.SortFunc(order, func(i, j int32) int { return cmp.Or(cmp.Compare(v.keys[i], v.keys[j]), int(i-j)) })
		for start, end := 0, 0; start < len(order); start = end {
			for end < len(order) && v.keys[order[end]] == v.keys[order[start]] {
				end++
			}
			if !yield(order[start:end]) {
				return
			}
		}
	}
}

const groupsKept = 5

func (a *Audit) largestGroups(v *view) []Group {
	type merged struct {
		Group
		first int32 // of its entries
	}
	var all []merged
	for entries := range v.groups(everyEntry) {
		if len(entries) == 1 {
			continue
		}
		m := merged{first: entries[0]}
		var spellings []uint64
		for _, i := range entries {
			spellings, m.Requests = append(spellings, a.loggedKey(i)), m.Requests+int(a.entries[i].requests)
		}
		if m.Spellings = len(distinct(spellings)); m.Spellings > 1 {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(x, y merged) int { return cmp.Or(y.Spellings-x.Spellings, int(x.first-y.first)) })
	groups := []Group{}
	for _, m := range all[:min(len(all), groupsKept)] {
		d := a.deciderOf(m.first)
		r, decision := a.decide(d, m.first)
		m.Canonical = a.redactor.URL(decision.Forward)
		if d != nil {
			_, m.Canonical = a.redactor.Pair(r.Target, decision.Forward, d.Engine)
		}
		m.Canonical = logtext.Short(decision.Host) + a.redactor.URL(a.prefix(m.first)) + m.Canonical
		groups = append(groups, m.Group)
	}
	return groups
}
