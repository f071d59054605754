package check

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A bypass is a request that reaches a protected page without passing its rule.
type bypass struct {
	outcome
	kind      Kind
	rule      *rule
	visitor   visitor
	plain     example // the URL that it disguises, with the pattern that protect must list
	isPlain   bool
	protected string // the path of the page
}

// A search looks for the bypasses of one example of a rule.
type search struct {
	walk
	plain     example
	protected page
	turn      int
}

func (s *site) checkRule(r *rule, turn int) {
	unknown := ""
	s.eachMatcherAround(r.Position, func(m *matcher, _ bool) {
		if m.isUnknown() {
			unknown = m.name
		}
	})
	switch {
	case isInBranch(r.Position):
		isBehind := func(u *upstream) bool { return r.In.Start.MayPrecede(u.Position) && s.servesAnyPath(u) }
		if r.namedBy != nil && slices.ContainsFunc(s.upstreams, isBehind) {
			s.note("%s is in handle_errors or handle_response, so it was not checked.", r)
		}
	case unknown != "":
		s.note("%s was not checked, because the check cannot run its %s matcher. List its paths in protect yourself.", r, unknown)
	default:
		isChecked := r.isForScript
		for _, q := range s.searchesFor(r, turn) {
			isChecked = q.run() || isChecked
		}
		if !isChecked {
			s.note("The check found no request that %s applies to. Make sure that it runs.", r)
		}
	}
}

// searchesFor tries each example as a file, and as a route of a front controller, since try_files tells those apart.
func (s *site) searchesFor(r *rule, turn int) (all []*search) {
	w := walk{site: s, visitor: s.visitorOf(r.Position), rule: r, until: r.Step, skipsRules: true, skipsDirectives: true}
	examples := r.examples
	if r.namedBy == nil {
		examples = []example{anyPage}
	}
	for _, e := range s.plainExamples(w, examples) {
		asFile, asRoute := &search{walk: w, plain: e, turn: turn}, &search{walk: w, plain: e, turn: turn}
		asFile.file = e.path
		all = append(all, asFile)
		if slices.ContainsFunc(s.upstreams, func(u *upstream) bool { return u.isPHP }) && !strings.HasSuffix(e.path, ".php") {
			all = append(all, asRoute)
		}
	}
	return all
}

// findPage routes the plain URL without the rules. It reports whether this rule would have matched it.
func (q *search) findPage() (isMet bool) {
	met := q.send(q.plain.path)
	q.until = nil
	open := q.send(q.plain.path)
	if open.page.upstream == nil {
		q.skipsRuleBlocks = true
		open = q.send(q.plain.path)
	}
	if q.protected = open.page; open.page.upstream == nil { // the rule must be meant for a path of some upstream
		q.protected = page{path: cmp.Or(met.atRule, q.plain.path)}
	}
	q.credentials = slices.DeleteFunc(open.passed, func(step *routes.Step) bool { return step == q.rule.Step })
	q.skipsRules, q.skipsRuleBlocks, q.skipsDirectives = false, false, false
	return met.stoppedBy == q.rule.Step
}

// run reports false if the example says nothing about the rule.
func (q *search) run() (isChecked bool) {
	r, isMet := q.rule, q.findPage()
	// A page that has lost its name, as under "rewrite * /index.html", is everyone's.
	hasOwnPage := strings.Contains(q.protected.path, strings.Trim(path.Base(q.plain.path), "/"))
	switch {
	case r.isForScript && (!isMet || q.protected.upstream == nil || !q.protected.isPHP):
	case !isMet:
		return q.checkDead(hasOwnPage)
	case len(q.upstreams) == 0 && q.plain.pattern != "" && q.send(q.plain.path+";x").directive == nil:
		r.listed = append(r.listed, q.plain.pattern)
		q.note("The check cannot tell what serves the pages behind %s. List their paths in protect yourself.", r)
	case hasOwnPage:
		r.listed = append(r.listed, q.plain.pattern)
		q.tryEndings()
		q.tryWays()
		q.noteNeighbours()
	}
	return true
}

func (q *search) checkDead(hasOwnPage bool) (isChecked bool) {
	r, got := q.rule, q.send(q.plain.path)
	isByFile := false
	q.eachMatcherAround(r.Position, func(m *matcher, _ bool) { isByFile = isByFile || m.name == "file" })
	isNamed := func(path string) bool { return q.start(path+q.query) && q.holds(q.nodes[r.namedBy].condition) }
	switch {
	case r.namedBy != nil && !isNamed(q.plain.path) && !isNamed(got.atRule):
		return false
	case isByFile || got.stoppedBy != nil:
		return true
	case q.file == "" && !r.authenticates && !r.isConditional: // a list of files
		return false
	}
	r.listed = append(r.listed, q.plain.pattern)
	return hasOwnPage && q.try(q.plain.path, q.plain, DeadRule)
}

// try sends one request, and records it if it gets past.
func (q *search) try(target string, plain example, kind Kind) (getsPast bool) {
	isPast := func(got outcome) bool { return !got.isUnsure && got.page.isSame(q.protected) }
	got := q.send(target)
	if !isPast(got) {
		return false
	}
	if got.directive != nil && got.directive.DryRun {
		enforcing := q.walk
		enforcing.enforcesDryRuns = true
		if !isPast(enforcing.send(target)) {
			q.note("Some requests get past a rule only because the directive is a dry run. Remove dry_run once you are ready.")
			return false
		}
	}
	if q.file == "" && !q.rule.authenticates && !q.rule.isConditional {
		if !q.hasPHPNote {
			q.note("%s skips %s and reaches the PHP application. That is harmless if your rules hide only files. "+
				"If they hide routes of the application, list their paths in protect.", target, q.rule.name)
		}
		q.hasPHPNote = true
		return false
	}
	b := bypass{got, kind, q.rule, q.visitor, plain, target == plain.path, q.protected.path}
	if last := len(q.bypasses) - 1; last < 0 || q.bypasses[last].plain != plain || q.bypasses[last].remedy() != b.remedy() {
		q.bypasses = append(q.bypasses, b)
	}
	return true
}

// tryEndings finds a directive that takes a path out of its rule, as fix trailing_slash does with /admin/.
func (q *search) tryEndings() {
	protected, baseline := q.protected, q.walk
	baseline.skipsDirectives = true
	for _, target := range endings(q.plain.path) {
		q.protected.path = movedLike(target, q.plain.path, protected.path)
		if baseline.send(target).stoppedBy == q.rule.Step && q.try(target, example{target, q.plain.pattern}, UnprotectedRule) {
			break
		}
	}
	q.protected = protected
}

func (q *search) tryWays() {
	tried := map[string]bool{}
	isFallback := q.protected.upstream == nil && q.rule.namedBy == nil // as in "handle { respond 404 }"
	tryEntrance := func(target string, via *move) {
		if tried[target] || isFallback {
			return
		}
		tried[target] = true
		e, kind := example{target, movedLike(q.plain.pattern, q.plain.path, target)}, OtherRoute
		if via != nil && via.isGlued {
			kind = Undone
		}
		if target != q.plain.path {
			q.try(target, e, kind)
		}
		if e.pattern == "" {
			return
		}
		for _, disguise := range disguises(e, len(q.moves) > 0 || via != nil) {
			if strings.Contains(disguise, "%3B") {
				q.try(disguise, e, Undone)
			} else {
				q.try(disguise, e, UnprotectedRule)
			}
		}
	}
	tryEntrance(q.plain.path, nil)
	tryEntrance(q.protected.path, nil)
	doors, name := q.exemptions(q.rule), ""
	if q.protected.upstream != nil && !q.rule.isForWholeSite() {
		name = q.protected.name
	}
	for _, way := range q.waysTo(name, q.turn) {
		if !way.isPHP { // which goes by the URL as sent
			tryEntrance(q.asSent(q.protected.path, way.Position, way.via), way.via)
		}
		if b, examples := q.nearestExamples(way.Position); b != nil && way.via == nil && !b.Holds(q.rule.Position) {
			doors = append(doors, q.allAsSent(examples, b.Start)...)
		}
	}
	for _, door := range doors {
		q.tryDoor(door)
	}
}

// tryDoor tries URLs that Caddy takes for an open path, and an upstream for the protected one.
func (q *search) tryDoor(door example) {
	open := q.send(door.path)
	if open.page.upstream == nil || !strings.HasSuffix(open.page.path, path.Base(door.path)) {
		return
	}
	// In a Caddyfile, a handle or a route runs before a respond at the site's top level.
	if u := open.page.upstream; q.rule.isForWholeSite() && u.IsBefore(q.rule.Position) && u.In.Start.In != q.rule.In.Start.In {
		q.bypasses = append(q.bypasses, bypass{open, DeadRule, q.rule, q.visitor, door, true, open.page.path})
		return
	}
	if open.page.path == anyPage.path { // the route can ask for any page, and needs no disguise
		return
	}
	e := example{q.plain.path, cmp.Or(q.plain.pattern, door.pattern)}
	q.rule.listed = append(q.rule.listed, e.pattern)
	folder := strings.TrimSuffix(door.path, "/"+anyName)
	for _, target := range []string{
		folder + climb(strings.TrimSuffix(open.page.path, "/"+anyName), "/..;") + q.protected.path,
		q.plain.path + ";" + strings.TrimPrefix(path.Base(door.path), anyName),
		q.plain.path + climb(q.plain.path, "/..") + door.path,
	} {
		if q.try(target, e, UnprotectedRule) {
			return
		}
	}
}

// noteNeighbours is about paths that are easily thought to be covered.
func (q *search) noteNeighbours() {
	isOpen := func(target string) bool {
		w := q.walk
		if w.file != "" {
			w.file = target
		}
		got := w.send(target).page
		return got.upstream != nil && q.protected.upstream != nil && got.name == q.protected.name
	}
	pattern := q.plain.pattern
	if bare, ok := strings.CutSuffix(q.plain.path, "/"+anyName); ok && strings.HasSuffix(pattern, "/*") &&
		q.protected.upstream != nil && !q.protected.isFile && (q.file != "" || q.rule.authenticates) && isOpen(bare) {
		q.note("%s is not under %s, and some routers serve the same page there. If yours does, give it the same rule, "+
			"and list it in protect.", bare, pattern)
	}
	if below := q.plain.path + anyPage.path; q.rule.authenticates && pattern == q.plain.path && path.Ext(pattern) == "" && isOpen(below) {
		q.note("%s for %s does not cover %s. To cover the pages below it too, add %[2]s/* to the rule.", q.rule.name, pattern, below)
	}
	last := strings.LastIndex(q.plain.path, anyName)
	if last >= 0 && protect.IsPattern(pattern) && pattern[0] == '/' {
		if deeper := q.plain.path[:last] + "folder/" + q.plain.path[last:]; isOpen(deeper) {
			q.note("%s does not cover %s, because each * of %s stays within one segment. Use path_regexp to cover any depth.",
				q.rule.name, deeper, pattern)
		}
	}
}
