package audit

import (
	"cmp"
	"hash/fnv"
	"io"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/replay"
)

// Sample picks GET and HEAD requests that the config changes, to be replayed. It
// takes one of each combination of findings before a second of any, and the same
// ones on every run. It also counts the URLs that must not or cannot be sent.
func (a *Audit) Sample(size int) (pairs []replay.Pair, skipped int) {
	type pick struct {
		entry int32
		rank  uint64 // a hash with no seed, so that the order of the lines does not count
		round int
	}
	var picks []pick
	seen := map[uint64]bool{}
	for i := range int32(len(a.entries)) {
		e := &a.entries[i]
		r, decision := a.decide(a.deciderOf(i), i)
		isChanged := decision.Outcome == decide.Rewritten || decision.Outcome == decide.Redirected
		if !isChanged || decision.Forward == r.Target || !decide.IsRetrieval(r.Method) || seen[e.loggedKey] {
			continue
		}
		seen[e.loggedKey] = true
		hasSecret := a.redactor.HasSecret(r.Target) || a.redactor.HasSecret(decision.Forward)
		if hasSecret || e.isRespelled || !replay.CanSend(r.Host, r.Target) {
			skipped++
			continue
		}
		rank := fnv.New64a()
		_, _ = io.WriteString(rank, r.Host+r.Target) // a hash takes everything
		picks = append(picks, pick{entry: i, rank: rank.Sum64()})
	}
	slices.SortFunc(picks, func(x, y pick) int { return cmp.Compare(x.rank, y.rank) })
	taken := map[int32]int{}
	for i := range picks {
		class := a.entries[picks[i].entry].class
		picks[i].round = taken[class]
		taken[class]++
	}
	slices.SortStableFunc(picks, func(x, y pick) int { return x.round - y.round })
	for _, p := range picks[:min(len(picks), size)] {
		d := a.deciderOf(p.entry)
		r, decision := a.decide(d, p.entry)
		pairs = append(pairs, replay.Pair{Decider: d, Request: r, Decision: decision})
	}
	return pairs, skipped
}
