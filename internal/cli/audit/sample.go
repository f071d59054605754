package audit

import (
	"cmp"
	"context"
	"hash/fnv"
	"io"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// Replay asks an upstream about a sample of the changed requests, and adds the result to the
// report. It does so even if the replay was stopped, which the error then says.
func (a *Audit) Replay(
	ctx context.Context, r *Report, replayer *replay.Replayer, size int, progress func(done, of int),
) error {
	picks, skipped := a.candidates()
	var pairs []replay.Pair
	var sampled []int32
	for _, p := range a.inSampleOrder(picks, &r.evidence) {
		if len(pairs) == size {
			break
		}
		pair, ok := a.pairOf(p.entry)
		if !ok {
			skipped++
			continue
		}
		sampled = append(sampled, p.entry)
		pairs, r.evidence.tests = append(pairs, pair), append(r.evidence.tests, a.testedBy(p.entry, r.evidence.needed))
	}
	result, err := replayer.Run(ctx, pairs, func(done int) { progress(done, len(pairs)) })
	result.Skipped += skipped
	r.Replay, a.differs = &result, map[int32]bool{}
	for _, d := range result.Differences {
		a.differs[sampled[d.Pair]] = true
	}
	if len(a.differs) > 0 { // the advice must now spare those requests
		v := a.configured()
		r.Sections, r.Next = a.reportSections(v), a.reportNext(v)
	}
	r.setVerdict()
	return err
}

type pick struct {
	entry  int32
	status statusSet // the best that it got
	rank   uint64    // a hash with no seed, so that the order of the lines does not count
	round  int
}

// candidates returns the GET and HEAD requests that the config changes, those that
// worked first. It also counts the URLs that must not or cannot be sent.
func (a *Audit) candidates() (picks []pick, skipped int) {
	for i := range int32(len(a.entries)) {
		r, decision := a.decide(a.deciderOf(i), i)
		needsProof := len(a.classes[a.entries[i].class].changes) > 0 // as a fix of the host alone may
		status := a.entries[i].statuses.best()
		isWorthAsking := (decision.Forward != r.Target || needsProof) && status != gotServerError && status != 0
		if isChangedBy(decision, r) && decide.IsRetrieval(r.Method) && isWorthAsking {
			rank := fnv.New64a()
			_, _ = io.WriteString(rank, r.Host+a.logged(i)) // a hash takes everything
			picks = append(picks, pick{entry: i, status: status, rank: rank.Sum64()})
		}
	}
	slices.SortFunc(picks, func(x, y pick) int {
		return cmp.Or(cmp.Compare(x.status, y.status), cmp.Compare(x.rank, y.rank))
	})
	seen := map[uint64]bool{}
	picks = slices.DeleteFunc(picks, func(p pick) bool {
		if seen[p.rank] {
			return true
		}
		seen[p.rank] = true
		r, decision := a.decide(a.deciderOf(p.entry), p.entry)
		logged, e := a.logged(p.entry), &a.entries[p.entry]
		hasSecret := a.redactor.HasSecret(logged) || a.redactor.HasSecret(decision.Forward)
		isSkipped := hasSecret || e.isRespelled || p.status == gotOther || !replay.CanSend(r.Host, logged)
		if isSkipped {
			skipped++
		}
		return isSkipped
	})
	return picks, skipped
}

// inSampleOrder puts first one request for each kind of change that needs a replay, the busiest kind
// first. Then it takes one of each section and combination of changes before a second of any.
// Requests that failed in the log come last, or a scanner's would fill the sample.
func (a *Audit) inSampleOrder(picks []pick, e *evidence) []pick {
	type stratum struct {
		host    string
		section uint16
		class   int32
		claims  uint64 // a sum of their hashes
		status  statusSet
	}
	taken, firstTest := map[stratum]int{}, map[claim]int{}
	for i, p := range picks {
		s := stratum{host: a.headAt(p.entry).host, section: a.sections.of[p.entry], class: a.entries[p.entry].class, status: p.status}
		for _, c := range a.testedBy(p.entry, e.needed) {
			s.claims += hash(c)
			if _, isTested := firstTest[c]; !isTested {
				firstTest[c] = i
			}
		}
		taken[s]++
		picks[i].round = taken[s]
		if p.status&served == 0 {
			picks[i].round += len(picks)
		}
	}
	for place, c := range e.busiestFirst() {
		if i, isTested := firstTest[c]; isTested {
			picks[i].round = min(picks[i].round, place-len(e.needed)) // before round 1
		}
	}
	slices.SortStableFunc(picks, func(x, y pick) int { return x.round - y.round })
	return picks
}

// pairOf finds what a client must send so that the site, without the handler, gives its upstream
// the canonical form. It reports false if a rewrite before the directive leaves no such target.
func (a *Audit) pairOf(i int32) (replay.Pair, bool) {
	d, page := a.deciderOf(i), a.entries[i].page
	r, decision := a.decide(d, i)
	pair := replay.Pair{
		Decider: d, Request: r, Decision: decision, Logged: a.logged(i), Canonical: decision.Forward,
		Scheme: a.headAt(i).scheme, Status: a.bestStatus(i), WasEmpty: page.hasSize && page.smallest == 0,
	}
	if page.hasSize {
		pair.Size = int(page.smallest)
	}
	if pair.Logged == r.Target {
		return pair, true
	}
	for _, pair.Canonical = range []string{a.prefix(i) + decision.Forward, d.Reference(pair.Logged).Forward} {
		sent := decide.Request{Method: r.Method, Scheme: pair.Scheme, Host: r.Host, Target: pair.Canonical}
		directive, err := a.route(&sent)
		if err == nil && directive == a.headAt(i).directive && sent.Target == decision.Forward {
			return pair, true
		}
	}
	return pair, false
}
