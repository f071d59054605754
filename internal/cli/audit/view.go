package audit

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A view is the traffic as one choice of settings would treat it.
type view struct {
	deciders []*decide.Decider // by directive
	keys     []uint64          // by entry: the hash of its cache key, or 0 if it has none
	effects  []effect          // by entry
	partners map[int32]int32   // of an entry in a conflict: the other form
}

// An effect is what becomes of an entry: a set of these bits, and of hazards.
type effect uint16

const (
	isChanged effect = 1 << iota // the host or the target that is forwarded is another
	isRejected
	firstHazard
)

// configured returns the view of the config as it is.
func (a *Audit) configured() *view {
	v := &view{keys: make([]uint64, len(a.entries)), effects: make([]effect, len(a.entries))}
	for _, directive := range a.directives {
		v.deciders = append(v.deciders, directive.Decider)
	}
	a.inParallel(func(i int32) { a.evaluate(v, a.deciderOf(i), i) })
	a.findConflicts(v)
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

// id is equal for views that treat every request alike.
func (v *view) id() string {
	var ids []string
	for _, d := range v.deciders {
		ids = append(ids, fmt.Sprint(d.PolicyID, d.Settings.Signed))
	}
	return strings.Join(ids, " ")
}

// try returns base with more lines for one directive, or nil if they are not valid there or change nothing.
func (a *Audit) try(base *view, directive int, lines ...config.Line) *view {
	return a.tryOn(everyEntry, base, directive, lines...)
}

func everyEntry(int32) bool { return true }

// tryOn is try for lines that can affect only some entries.
func (a *Audit) tryOn(mayAffect func(i int32) bool, base *view, directive int, lines ...config.Line) *view {
	d, err := base.deciders[directive].With(lines...)
	if err != nil {
		return nil
	}
	v := &view{deciders: slices.Clone(base.deciders)}
	if v.deciders[directive] = d; v.id() == base.id() {
		return nil
	}
	if known := a.commonViews[v.id()]; known != nil {
		v.keys, v.effects, v.partners = known.keys, known.effects, known.partners
		return v
	}
	v.keys, v.effects = slices.Clone(base.keys), slices.Clone(base.effects)
	a.inParallel(func(i int32) {
		if a.headAt(i).directive == directive && mayAffect(i) {
			a.evaluate(v, d, i)
		}
	})
	a.findConflicts(v)
	return v
}

func (a *Audit) evaluate(v *view, d *decide.Decider, i int32) {
	r, decision := a.decide(d, i)
	if decision.Outcome == decide.Rejected {
		v.effects[i] = isRejected // it keeps any key that it has, since a rejection is no gain
		return
	}
	v.effects[i] = 0
	if isChangedBy(decision, r) {
		v.effects[i] = isChanged
	}
	v.effects[i] |= a.hazardsOf(d, i, r, decision)
	isRejectedToday := a.classes[a.entries[i].class].outcome == decide.Rejected // so it has no key to save
	if decide.IsRetrieval(r.Method) && decide.NamesResource(r.Method, r.Target) && !isRejectedToday {
		v.keys[i] = hash(a.keyOf(i, decision))
	}
}

func isChangedBy(decision decide.Decision, r decide.Request) bool {
	goesOnChanged := decision.Outcome == decide.Rewritten || decision.Outcome == decide.Redirected
	return goesOnChanged && (decision.Forward != r.Target || decision.Host != r.Host)
}

// keyOf keeps apart what only an earlier rewrite has merged: handle_path makes /x of both /a/x and /b/x.
func (a *Audit) keyOf(i int32, decision decide.Decision) cacheKey {
	prefix := a.prefix(i)
	if a.entries[i].isRewritten {
		prefix, _ = rawurl.CutQuery(a.logged(i))
	}
	return cacheKey{decision.Host, prefix, decision.Forward}
}

// keyCount returns how many cache keys are left.
func (v *view) keyCount() int { return v.countKeys(everyEntry) }

// pageCount counts only the keys of requests that succeeded, or that have no status.
func (a *Audit) pageCount(v *view) int {
	return v.countKeys(func(i int32) bool { return a.entries[i].isPage() })
}

func (v *view) countKeys(counts func(i int32) bool) int {
	keys := make([]uint64, 0, len(v.keys))
	for i, key := range v.keys {
		if key != 0 && counts(int32(i)) {
			keys = append(keys, key)
		}
	}
	return len(distinct(keys))
}

// distinct sorts hashes in place, and returns them without repeats.
func distinct(hashes []uint64) []uint64 {
	slices.Sort(hashes)
	return slices.Compact(hashes)
}

// An objection says why a line is not advised. It is empty if there is none.
type objection string

const savesTooFew objection = "it saves too few keys"

// objectionTo compares a trial with the view that it started from.
func (a *Audit) objectionTo(trial, base *view) objection {
	for i := range int32(len(a.entries)) {
		before, after := base.effects[i], trial.effects[i]
		switch {
		case before&^after&isRejected != 0:
			return "it allows a request that is rejected today"
		case after&^before&isRejected != 0:
			return "it adds a rejection"
		case a.harmIn(i, after&^before) != 0:
			return objection("it adds a hazard: " + meaningOf(after&^before))
		}
	}
	return ""
}

// avoidsHazard reports whether some request runs into a hazard under base, and not under trial.
func (a *Audit) avoidsHazard(trial, base *view) bool {
	for i := range int32(len(a.entries)) {
		if a.harmIn(i, base.effects[i]&^trial.effects[i]) != 0 {
			return true
		}
	}
	return false
}
