package audit

import (
	"net/http"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An OtherFix is an opt-in fix that would change this traffic, and that the advice leaves out.
type OtherFix struct {
	Setting         string    `json:"setting"`
	KeysSaved       int       `json:"keys_saved"`
	RequestsChanged int       `json:"requests_changed"`
	Reason          objection `json:"reason"`
}

// advisableFixes are the only findings that the advice weighs. One that is not
// listed, as a new one is, is never advised.
var advisableFixes = []policy.Finding{
	policy.BadEscape, policy.NotNFC, policy.EncodedSlash, policy.Backslash, policy.RepeatedSlash,
	policy.PlusSpace, policy.EmptyPair, policy.Unsorted, policy.TrailingDot, policy.PathParam, policy.PathCase,
	policy.IndexFile, policy.TrailingSlash, policy.BadSeparator, policy.DuplicatePair, policy.EmptyValue,
}

// fixStep adds the first fix that the log speaks for. Without one, it returns all that it has weighed.
func (a *Audit) fixStep(v *view, directive int) (next *step, leftOut []OtherFix) {
	d := v.deciders[directive]
	kept := a.keptFindings(directive, d)
	var keyCount int
	for bit, f := range advisableFixes {
		has := func(set uint32) bool { return set&(1<<bit) != 0 }
		if !slices.ContainsFunc(kept, has) {
			continue
		}
		if keyCount == 0 {
			keyCount = v.keyCount()
		}
		mayAffect := func(i int32) bool {
			return has(kept[i]) || v.effects[i]&isRejected != 0 || a.entries[i].statuses&gotRedirect != 0
		}
		for _, c := range []policy.Component{policy.Path, policy.Query, policy.Host} {
			if d.Engine.Rules().Treatment(c, f) != policy.Keep {
				continue
			}
			line := config.Treat(c, f, policy.Fix)
			trial := a.tryOn(mayAffect, v, directive, line)
			if trial == nil {
				continue
			}
			fix := a.weigh(trial, v, directive, keyCount, mayAffect)
			if fix.Setting = line.String(); !isKeptByDefault(d.Settings.Policy, c, f) {
				fix.Reason = "the config keeps it"
			}
			if fix.Reason == "" {
				trial = a.try(v, directive, line)
				fix.Reason = a.objectionToFix(trial, v, directive)
			}
			if fix.Reason == "" {
				return &step{trial, []Suggestion{{fix.Setting, fix.KeysSaved}}}, nil
			}
			if fix.RequestsChanged > 0 {
				leftOut = append(leftOut, fix)
			}
		}
	}
	return nil, leftOut
}

// keptFindings returns, by entry, one bit for each of advisableFixes that d notices and keeps.
func (a *Audit) keptFindings(directive int, d *decide.Decider) []uint32 {
	keptIn := func(input string) (set uint32) {
		for _, mark := range d.Engine.Explain(input) {
			if bit := slices.Index(advisableFixes, mark.Finding); bit >= 0 && mark.Treatment == policy.Keep {
				set |= 1 << bit
			}
		}
		return set
	}
	byHead := make([]uint32, len(a.heads))
	for i, h := range a.heads {
		byHead[i] = keptIn("http://" + h.host + "/")
	}
	kept := make([]uint32, len(a.entries))
	a.inParallel(func(i int32) {
		if a.headAt(i).directive == directive {
			kept[i] = byHead[a.entries[i].head] | keptIn(a.request(i).Target)
		}
	})
	return kept
}

// weigh says what a fix does, and why that is not enough. Any fix can break a site,
// so it must pay, and the log must show that the upstream takes both forms for one.
func (a *Audit) weigh(trial, base *view, directive, keyCount int, mayAffect func(i int32) bool) (fix OtherFix) {
	for i := range int32(len(a.entries)) {
		if a.headAt(i).directive == directive && mayAffect(i) && a.isTreatedOtherwise(i, trial, base) {
			fix.RequestsChanged += int(a.entries[i].requests)
		}
	}
	m := a.mergesOf(trial, base)
	fix.KeysSaved, fix.Reason = m.saved, a.objectionToFix(trial, base, directive)
	switch {
	case fix.Reason != "":
	case m.joinsDifferentAnswers:
		fix.Reason = "it merges URLs that got different responses"
	case !isWorthTheRisk(m.saved, keyCount):
		fix.Reason = savesTooFew
	case 2*m.merged < m.changed:
		fix.Reason = "most keys that it changes merge with none"
	case 2*m.mergedRequests < m.changedRequests:
		fix.Reason = "most requests that it changes gain nothing"
	}
	return fix
}

func (a *Audit) isTreatedOtherwise(i int32, trial, base *view) bool {
	if base.keys[i] != 0 {
		return trial.keys[i] != base.keys[i] || trial.effects[i]&isRejected != 0
	}
	directive := a.headAt(i).directive
	_, before := a.decide(base.deciders[directive], i)
	_, after := a.decide(trial.deciders[directive], i)
	return before.Forward != after.Forward || before.Host != after.Host
}

// merges counts keys of pages.
type merges struct {
	changed, merged, saved int // merged counts the changed keys that become equal to another
	joinsDifferentAnswers  bool

	changedRequests, mergedRequests int
}

func (a *Audit) mergesOf(trial, base *view) (m merges) {
	var newKeys []uint64
	for i, key := range trial.keys {
		if key != base.keys[i] && base.keys[i] != 0 {
			newKeys = append(newKeys, key)
		}
	}
	newKeys = distinct(newKeys)
	isNew := func(i int32) bool {
		_, ok := slices.BinarySearch(newKeys, trial.keys[i])
		return ok && base.keys[i] != 0
	}
	var oldKeys, oldPages []uint64
	for group := range trial.groups(isNew) {
		oldKeys, oldPages = oldKeys[:0], oldPages[:0]
		requests := 0
		for _, i := range group {
			if oldKeys = append(oldKeys, base.keys[i]); a.entries[i].isPage() {
				oldPages = append(oldPages, base.keys[i])
				if base.keys[i] != trial.keys[i] {
					requests += int(a.entries[i].requests)
				}
			}
		}
		pages := distinct(oldPages)
		changed := len(pages)
		if slices.Contains(pages, trial.keys[group[0]]) {
			changed--
		}
		m.changed, m.changedRequests = m.changed+changed, m.changedRequests+requests
		if len(pages) > 1 {
			m.mergedRequests += requests
			m.merged, m.saved = m.merged+changed, m.saved+len(pages)-1
		}
		if len(distinct(oldKeys)) > 1 && a.gotDifferentAnswers(group) {
			m.joinsDifferentAnswers = true
		}
	}
	return m
}

// gotDifferentAnswers compares entries by status, ETag and size.
func (a *Audit) gotDifferentAnswers(entries []int32) bool {
	var first []int
	byEncoding := map[uint16]pageSigns{}
	var all pageSigns
	for _, i := range entries {
		var statuses []int
		for status := range a.statusesOf(i, ^statusSet(0)) {
			if status == http.StatusNotModified || status == http.StatusPartialContent {
				status = http.StatusOK
			}
			statuses = append(statuses, status)
		}
		slices.Sort(statuses)
		if statuses = slices.Compact(statuses); first == nil {
			first = statuses
		}
		page := a.entries[i].page
		alike := byEncoding[page.encoding]
		alike.join(page)
		all.join(page)
		byEncoding[page.encoding] = alike
		if !slices.Equal(statuses, first) || alike.showsSeveralPages() || all.hasSeveralETags {
			return true
		}
	}
	return false
}
