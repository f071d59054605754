package audit

import (
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A HazardKind is a way in which a correct canonical form can harm a site.
type HazardKind string

const (
	originRedirect fate = firstHazard << iota
	missedPurge
	brokenSignature
	growth
	differentAnswers
)

type hazardRow struct {
	fate    fate
	kind    HazardKind
	meaning string
}

var hazardTable = []hazardRow{
	{originRedirect, "origin_redirect", "the origin insists on another spelling: a loop, or a second request"},
	{missedPurge, "purge", "the purge would miss the cached page"},
	{brokenSignature, "signature", "the signature would no longer fit the URL"},
	{growth, "growth", "it would grow past 8,000 bytes, where some servers refuse it"},
	{differentAnswers, "different_answers", "one spelling always got 2xx and the other 4xx, but they would merge"},
}

// Apache and Tomcat refuse a request line of about 8 KiB.
const longestSafeTarget = 8000

// hazardsOf returns those that show in one entry alone.
func (a *Audit) hazardsOf(d *decide.Decider, i int32, r decide.Request, decision decide.Decision) (found fate) {
	if d == nil || d.Action == policy.ActionPass {
		return 0
	}
	if location, _ := a.loopOf(d, i); location != "" {
		found |= originRedirect
	}
	if decision.Forward == r.Target {
		return found
	}
	if r.Method == "PURGE" || r.Method == "BAN" {
		found |= missedPurge
	}
	if logtext.HasSignature(r.Target) {
		found |= brokenSignature
	}
	if len(r.Target) <= longestSafeTarget && len(decision.Forward) > longestSafeTarget {
		found |= growth
	}
	return found
}

// loopOf returns a logged redirect of an entry to another spelling of the same
// canonical form, and the changes by which the policy would undo it.
func (a *Audit) loopOf(d *decide.Decider, i int32) (location string, undoing []config.Change) {
	redirects := a.locations[i]
	if len(redirects) == 0 {
		return "", nil
	}
	r, decision := a.decide(d, i)
	if !decide.IsRetrieval(r.Method) {
		return "", nil
	}
	for _, logged := range redirects {
		next, isOnSite := decide.Site{Scheme: r.Scheme, Host: r.Host}.Resolve(r.Target, logged)
		isOurOwn := next == decision.Location // the log may be from a time when the handler was on
		if !isOnSite || isOurOwn {
			continue
		}
		if res, err := d.Engine.Target(next); err != nil || res.Canonical != decision.Canonical {
			continue
		}
		if undoing = addedChanges(d.Changes(r.Target), d.Changes(next)); len(undoing) > 0 {
			return next, undoing
		}
	}
	return "", nil
}

// addedChanges leaves out what the origin has only copied from the request. If it
// escapes the comma in ?b=x,y&a and keeps the order, it does not insist on that order.
func addedChanges(inRequest, inLocation []config.Change) []config.Change {
	copied := map[config.Change]int{}
	key := func(c config.Change) config.Change {
		if c.Finding.Scope() != policy.ScopeByte {
			c.Byte = 0
		}
		return c
	}
	for _, c := range inRequest {
		copied[key(c)]++
	}
	return slices.DeleteFunc(inLocation, func(c config.Change) bool {
		copied[key(c)]--
		return copied[key(c)] >= 0
	})
}

// A conflict is two spellings that would merge, although their answers differ.
type conflict struct {
	hazard           fate
	succeeds, failed int32
}

// conflicts finds the hazards that show only between entries. In a log without
// Location, a canonical spelling that is always redirected, beside another that
// never is, shows an origin redirect too.
func (a *Audit) conflicts(v *view) (found []conflict) {
	failing := map[uint64][]int32{}
	for i := range int32(len(a.entries)) {
		statuses := a.entries[i].statuses
		isRedirectedSomewhere := statuses == gotRedirect && len(a.locations[i]) == 0 && v.fates[i]&isChanged == 0
		alwaysFails := statuses == gotClientError || isRedirectedSomewhere
		const mostKept = 8 // for one key, so that the pairs stay few
		if key := v.keys[i]; alwaysFails && key != 0 && len(failing[key]) < mostKept {
			failing[key] = append(failing[key], i)
		}
	}
	for i := range int32(len(a.entries)) {
		if a.entries[i].statuses != gotSuccess {
			continue
		}
		for _, failed := range failing[v.keys[i]] {
			if (v.fates[i]|v.fates[failed])&isChanged == 0 || a.entries[i].loggedKey == a.entries[failed].loggedKey {
				continue
			}
			hazard := differentAnswers
			if a.entries[failed].statuses == gotRedirect {
				hazard = originRedirect
			}
			found = append(found, conflict{hazard, i, failed})
		}
	}
	return found
}

// allFates returns the fates of a view, with the hazards between entries.
func (a *Audit) allFates(v *view) []fate {
	fates := slices.Clone(v.fates)
	for _, c := range a.conflicts(v) {
		fates[c.succeeds] |= c.hazard
		fates[c.failed] |= c.hazard
	}
	return fates
}

// harmfulChanges returns the changes by which d brings a hazard on an entry.
func (a *Audit) harmfulChanges(d *decide.Decider, i int32, hazard fate) []config.Change {
	r, decision := a.decide(d, i)
	switch {
	case hazard == originRedirect && len(a.locations[i]) > 0:
		_, undoing := a.loopOf(d, i)
		return undoing
	case hazard == growth && len(decision.Forward) <= longestSafeTarget:
		return nil
	case hazard == growth:
		return slices.DeleteFunc(d.Changes(r.Target), func(c config.Change) bool { return !lengthens(c.Found) })
	}
	return d.Changes(r.Target)
}

func lengthens(f normalize.Found) bool {
	lengthening := []policy.Finding{policy.Unescaped, policy.PlusSpace, policy.BadEscape, policy.BadUTF8}
	return slices.Contains(lengthening, f.Finding)
}

// linesToAvoid returns the settings that spare an instance's entries the given
// hazards, and whether some entry can be spared only by action pass.
func (a *Audit) linesToAvoid(instance int, fates []fate, hazards fate) (lines []config.Line, needsPass bool) {
	lines = a.instances[instance].LinesToAvoid(func(d *decide.Decider) (all []config.Change) {
		seen := map[config.Change]bool{}
		for i := range int32(len(fates)) {
			if int(a.entries[i].instance) != instance || fates[i]&hazards == 0 {
				continue
			}
			for _, row := range hazardTable {
				if fates[i]&hazards&row.fate == 0 {
					continue
				}
				changes := a.harmfulChanges(d, i, row.fate)
				// A signature covers every byte, so the next signed URL may need another line.
				if row.fate == brokenSignature || config.NeedsPass(config.LinesToSpare(d.Engine.Rules(), changes)) {
					needsPass = true
					continue
				}
				for _, c := range changes {
					if !seen[c] {
						seen[c], all = true, append(all, c)
					}
				}
			}
		}
		return all
	})
	return lines, needsPass
}
