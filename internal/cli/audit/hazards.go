package audit

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A HazardKind is a way in which a correct canonical form can harm a site.
type HazardKind string

const (
	upstreamRedirect effect = firstHazard << iota
	missedPurge
	brokenSignature
	growth
	cutPath
	differsInReplay

	// These show only between entries.
	inferredRedirect
	mergedWithFailure
	bypassesBlock

	conflicts = inferredRedirect | mergedWithFailure | bypassesBlock
)

var hazardTable = []struct {
	effects effect
	kind    HazardKind
	meaning string
}{
	{
		upstreamRedirect | inferredRedirect, "origin_redirect",
		"the upstream redirects to a form that the policy undoes, which costs a second request",
	},
	{missedPurge, "purge", "the purge would miss the cached page"},
	{brokenSignature, "signature", "the signature would no longer fit the URL"},
	{growth, "growth", "the URL would grow past 8,000 bytes, which some servers reject"},
	{mergedWithFailure | bypassesBlock, "different_answers", "URLs that got different responses would become one"},
	{cutPath, "cut_path", "fix path_param would cut off a part of a path that works"},
}

// victims returns the statuses of the requests that would fare worse for some
// effects. A request that the upstream rejected anyway loses nothing, unless it was meant to be blocked.
func (f effect) victims() (statuses statusSet) {
	if f&(isRejected|missedPurge|brokenSignature|growth|differsInReplay) != 0 {
		statuses |= served
	}
	if f&(upstreamRedirect|inferredRedirect) != 0 {
		statuses |= gotRedirect
	}
	if f&(cutPath|mergedWithFailure) != 0 {
		statuses |= gotSuccess
	}
	if f&bypassesBlock != 0 {
		statuses |= gotBlock
	}
	return statuses
}

// harmIn returns the statuses of an entry's requests that would fare worse for some effects.
func (a *Audit) harmIn(i int32, f effect) statusSet { return a.entries[i].statuses & f.victims() }

// Apache and Tomcat reject a request line of about 8 KiB.
const longestSafeTarget = 8000

// hazardsOf returns those that show in one entry alone.
func (a *Audit) hazardsOf(d *decide.Decider, i int32, r decide.Request, decision decide.Decision) (found effect) {
	if d == nil || d.Action == policy.ActionPass || decision.Outcome == decide.Passed {
		return 0
	}
	if location, _ := a.loopOf(d, i); location != "" {
		found |= upstreamRedirect
	}
	if decision.Forward == r.Target {
		return found
	}
	if a.differs[i] {
		found |= differsInReplay
	}
	if r.Method == "PURGE" || r.Method == "BAN" {
		found |= missedPurge
	}
	if a.breaksSignature(d, i, r, decision) {
		found |= brokenSignature
	}
	if len(r.Target) <= longestSafeTarget && len(decision.Forward) > longestSafeTarget {
		found |= growth
	}
	if decide.FirstCutOfName(r.Target) >= 0 && d.Engine.Rules().Treatment(policy.Path, policy.PathParam) == policy.Fix {
		found |= cutPath
	}
	return found
}

// loopOf returns a logged redirect of an entry to another form of the same
// canonical form, and the changes by which the policy would undo it.
func (a *Audit) loopOf(d *decide.Decider, i int32) (location string, undoing []config.Change) {
	if a.entries[i].statuses&gotRedirect == 0 || len(a.locations[i]) == 0 {
		return "", nil
	}
	r, decision := a.decide(d, i)
	if !decide.IsRetrieval(r.Method) || decision.Outcome == decide.Rejected {
		return "", nil
	}
	x := decide.NewExchange(decide.Address{Scheme: r.Scheme, Host: r.Host}, a.logged(i), r.Target, &decision)
	for _, x.Location = range a.locations[i] {
		next, _ := x.Resolve(x.Client, x.Location)
		isOurOwn := next == decision.Location // the log may be from a time when the handler was on
		if isOurOwn || !d.UpstreamRedirect(x).IsLoop {
			continue
		}
		wanted := strings.TrimPrefix(next, a.prefix(i))
		if undoing = addedChanges(d.Changes(r.Target), d.Changes(wanted)); len(undoing) > 0 {
			return next, undoing
		}
	}
	return "", nil
}

// addedChanges leaves out what the upstream has only copied from the request. If it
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

func meaningOf(hazards effect) string {
	for _, row := range hazardTable {
		if hazards&row.effects != 0 {
			return row.meaning
		}
	}
	return "the replay got another response"
}
