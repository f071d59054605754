package audit

// A merger is the forms of one cache key, of which some always failed or
// were always redirected. It holds entries, or none.
type merger struct {
	works, fails, redirected int32
	canonicalWorks           bool // at least once
	canonicalFails           bool // always
	canonicalIsBlocked       bool // at least once, so a block is an outage and no rule against one form
}

const none = -1

// findConflicts marks the hazards that show only between entries: forms that
// would merge, although the log has different responses for them.
func (a *Audit) findConflicts(v *view) {
	v.partners = map[int32]int32{}
	mergers := a.mergersOf(v)
	if len(mergers) == 0 {
		return
	}
	everWorked := map[uint64]bool{} // one form has several entries if only some requests had credentials
	for i := range int32(len(a.entries)) {
		m, statuses := mergers[v.keys[i]], a.entries[i].statuses
		if m != nil && v.effects[i]&isChanged == 0 && statuses&gotBlock != 0 {
			m.canonicalIsBlocked = true
		}
		if m == nil || statuses&gotSuccess == 0 {
			continue
		}
		everWorked[a.loggedKey(i)] = true
		isCanonical := v.effects[i]&isChanged == 0
		m.canonicalWorks = m.canonicalWorks || isCanonical
		if statuses == gotSuccess && (m.works == none || isCanonical) {
			m.works = i
		}
	}
	mark := func(i int32, hazard effect, partner int32) {
		v.effects[i], v.partners[i] = v.effects[i]|hazard, partner
	}
	for i := range int32(len(a.entries)) {
		m, e := mergers[v.keys[i]], &a.entries[i]
		if m == nil || v.effects[i]&isChanged == 0 {
			continue
		}
		mayFail := e.statuses == gotSuccess && !m.canonicalWorks
		isBlocked := e.alwaysFailed() && e.statuses&gotBlock != 0 && !everWorked[a.loggedKey(i)]
		switch {
		case mayFail && m.redirected != none && a.entries[m.redirected].ledTo(e):
			mark(i, inferredRedirect, m.redirected)
			mark(m.redirected, inferredRedirect, i)
		case mayFail && m.fails != none && !everWorked[a.loggedKey(m.fails)]:
			mark(i, mergedWithFailure, m.fails)
		case isBlocked && m.works != none && !m.canonicalFails && !m.canonicalIsBlocked:
			mark(i, bypassesBlock, m.works)
		}
	}
}

// mergersOf also clears the conflicts that v has from the view that it was made of.
func (a *Audit) mergersOf(v *view) map[uint64]*merger {
	mergers := map[uint64]*merger{}
	for i := range int32(len(a.entries)) {
		v.effects[i] &^= conflicts
		e, key, isCanonical := &a.entries[i], v.keys[i], v.effects[i]&isChanged == 0
		isRedirected := e.statuses == gotRedirect && isCanonical && len(a.locations[i]) == 0
		if key == 0 || (!isRedirected && !e.alwaysFailed()) {
			continue
		}
		if mergers[key] == nil {
			mergers[key] = &merger{works: none, fails: none, redirected: none}
		}
		if m := mergers[key]; isRedirected {
			m.redirected = i
		} else if m.fails == none || isCanonical {
			m.fails, m.canonicalFails = i, isCanonical
		}
	}
	return mergers
}

func (e *entry) alwaysFailed() bool {
	return e.statuses != 0 && e.statuses&^(gotBlock|gotClientError) == 0
}

// ledTo guesses, for a log without Location, whether a redirected entry led to
// another form. What one client got may have been meant for it alone, as for
// a mobile crawler. So that counts only if the client then asked for the form.
func (e *entry) ledTo(spelling *entry) bool {
	isFollowed := e.clients.first == spelling.clients.first && (e.requests > 1 || spelling.requests == 1)
	return e.clients.areSeveral || isFollowed
}
