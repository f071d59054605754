package audit

import (
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A view is the traffic as one choice of settings would treat it.
type view struct {
	deciders []*decide.Decider // by instance
	keys     []uint64          // by entry: the hash of its cache key, or 0 if it has none
	fates    []fate            // by entry
}

// A fate is what becomes of an entry: a set of these bits, and of hazards.
type fate uint8

const (
	isChanged fate = 1 << iota // the target that goes on is another
	isRefused
	firstHazard

	harms = ^isChanged
)

// configured returns the view of the config as it is.
func (a *Audit) configured() *view {
	v := &view{keys: make([]uint64, len(a.entries)), fates: make([]fate, len(a.entries))}
	for _, instance := range a.instances {
		v.deciders = append(v.deciders, instance.Decider)
	}
	a.inParallel(func(i int32) { a.judge(v, a.deciderOf(i), i) })
	return v
}

// inParallel visits every entry, on all cores.
func (a *Audit) inParallel(visit func(i int32)) {
	var workers sync.WaitGroup
	count, share := len(a.entries), len(a.entries)/runtime.GOMAXPROCS(0)+1
	for start := 0; start < count; start += share {
		workers.Go(func() {
			for i := start; i < min(start+share, count); i++ {
				visit(int32(i))
			}
		})
	}
	workers.Wait()
}

// id is equal for views with the same policies.
func (v *view) id() string {
	var ids []string
	for _, d := range v.deciders {
		ids = append(ids, d.PolicyID)
	}
	return strings.Join(ids, " ")
}

// try returns base with other settings for one instance. It judges again only
// the entries that those may affect.
func (a *Audit) try(base *view, instance int, d *decide.Decider, mayAffect func(i int32) bool) *view {
	v := &view{deciders: slices.Clone(base.deciders)}
	v.deciders[instance] = d
	if known := a.commonViews[v.id()]; known != nil {
		v.keys, v.fates = known.keys, known.fates
		return v
	}
	v.keys, v.fates = slices.Clone(base.keys), slices.Clone(base.fates)
	a.inParallel(func(i int32) {
		// A request that is refused today has no key that could be saved.
		isRefusedToday := a.classes[a.entries[i].class].outcome == decide.Rejected
		if int(a.entries[i].instance) == instance && !isRefusedToday && (mayAffect(i) || len(a.locations[i]) > 0) {
			a.judge(v, d, i)
		}
	})
	return v
}

func everyEntry(int32) bool { return true }

func (a *Audit) judge(v *view, d *decide.Decider, i int32) {
	r, decision := a.decide(d, i)
	if decision.Outcome == decide.Rejected {
		v.fates[i] = isRefused // it keeps any key that it has, since a refusal is no gain
		return
	}
	v.fates[i] = 0
	if decision.Forward != r.Target && decision.Outcome != decide.Passed {
		v.fates[i] = isChanged
	}
	v.fates[i] |= a.hazardsOf(d, i, r, decision)
	if decide.IsRetrieval(r.Method) && decide.NamesResource(r.Method, r.Target) {
		v.keys[i] = a.keyOf(i, decision)
	}
}

func (a *Audit) keyOf(i int32, decision decide.Decision) uint64 {
	key := hash(cacheKey{decision.Host, decision.Forward})
	if e := &a.entries[i]; e.isAltered {
		key += uint64(e.instance) + 1 // handle_path makes /x of both /a/x and /b/x
	}
	return key
}

// keyCount returns how many cache keys are left.
func (v *view) keyCount() int {
	keys := slices.DeleteFunc(slices.Clone(v.keys), func(key uint64) bool { return key == 0 })
	return len(distinct(keys))
}

// distinct sorts hashes in place, and returns them without repeats.
func distinct(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// harmsMoreThan reports whether some request meets a refusal or a hazard under v
// that it did not meet before.
func (a *Audit) harmsMoreThan(v *view, before []fate) bool {
	now := a.allFates(v)
	for i := range now {
		if now[i]&^before[i]&harms != 0 {
			return true
		}
	}
	return false
}
