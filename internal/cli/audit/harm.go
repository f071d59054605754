package audit

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Victims describes the requests that would fare worse.
type Victims struct {
	Statuses       Statuses `json:"statuses"`
	Clients        int      `json:"clients"` // how many addresses sent them; 0 if the log has none
	ClientsAreMore bool     `json:"clients_incomplete,omitempty"`
}

// Statuses counts requests by what they got in the log, such as "200", or "unknown".
type Statuses map[string]int

const unknownStatus = "unknown"

func (t *traffic) addStatuses(to Statuses, i int32, kinds statusSet) (sum int) {
	for status, requests := range t.statusesOf(i, kinds) {
		name := unknownStatus
		if status != 0 {
			name = strconv.Itoa(status)
		}
		to[name], sum = to[name]+requests, sum+requests
	}
	return sum
}

// victimsOf returns the requests of some entries that would fare worse for some effects, and how many they are.
func (a *Audit) victimsOf(v *view, entries []int32, effects effect) (victims Victims, requests int) {
	victims.Statuses = Statuses{}
	for _, i := range entries {
		requests += a.addStatuses(victims.Statuses, i, a.harmIn(i, v.effects[i]&effects))
	}
	victims.Clients, victims.ClientsAreMore = a.countClients(entries)
	return victims, requests
}

// harmedBy returns the entries that have such requests.
func (a *Audit) harmedBy(v *view, effects effect) (entries []int32) {
	for i := range int32(len(a.entries)) {
		if a.harmIn(i, v.effects[i]&effects) != 0 {
			entries = append(entries, i)
		}
	}
	return entries
}

// A Rejection counts the requests that the upstream served, and that one finding would reject.
type Rejection struct {
	Finding
	Victims

	Meaning string `json:"meaning"`

	isByGuard, isDisguised, hasHappened bool
}

func (a *Audit) reportRejections(v *view) []Rejection {
	type cause struct {
		found normalize.Found
		hint  string
	}
	byCause := map[cause][]int32{}
	for _, i := range a.harmedBy(v, isRejected) {
		c := &a.classes[a.entries[i].class]
		key := cause{c.found[0], c.hint}
		byCause[key] = append(byCause[key], i)
	}
	rejections := []Rejection{}
	for c, entries := range byCause {
		r := Rejection{Finding: Finding{Finding: c.found.String(), Treatment: c.found.Treatment, Hint: c.hint}}
		r.Victims, r.Requests = a.victimsOf(v, entries, isRejected)
		r.Examples = a.shortestExamples(entries, func(i int32) Example { return a.exampleOf(i, c.found) })
		r.isDisguised = c.found.Finding == policy.Disguised
		d := a.deciderOf(entries[0])
		r.isByGuard, r.Meaning = isGuardsRule(c.found) && d != nil && hasGuard(d), c.found.Finding.Meaning()
		r.hasHappened = slices.ContainsFunc(entries, func(i int32) bool {
			return a.headAt(i).fields.RejectedAs != "" && !a.headAt(i).fields.IsDryRun
		})
		rejections = append(rejections, r)
	}
	slices.SortFunc(rejections, func(x, y Rejection) int { return compareFindings(x.Finding, y.Finding) })
	return rejections
}

// isGuardsRule reports a finding that preset guard treats otherwise than the default policy.
func isGuardsRule(f normalize.Found) bool {
	if f.Component == policy.Header { // a Destination is checked as a target
		f.Component = policy.Path
	}
	underGuard := config.GuardRules().Treatment(f.Component, f.Finding)
	return underGuard != config.DefaultRules().Treatment(f.Component, f.Finding)
}

// A Hazard counts the requests that would fare worse for one kind of hazard.
type Hazard struct {
	Kind     HazardKind `json:"kind"`
	Requests int        `json:"requests"`
	Examples []Example  `json:"examples"`
	Hint     string     `json:"hint"` // one Caddyfile line, or several
	Victims

	Meaning string `json:"meaning"`

	isByGuard bool
	blocked   int // how many of the requests would bypass a block
}

func (a *Audit) reportHazards(v *view) []Hazard {
	hazards := []Hazard{}
	for _, row := range hazardTable {
		entries := a.harmedBy(v, row.effects)
		if len(entries) == 0 {
			continue
		}
		h := Hazard{Kind: row.kind, Hint: a.hazardHint(v, row.effects), Meaning: row.meaning}
		h.Victims, h.Requests = a.victimsOf(v, entries, row.effects)
		h.Examples = a.shortestExamples(entries, func(i int32) Example { return a.hazardExample(v, i, row.effects) })
		h.isByGuard = row.effects == cutPath && hasGuard(a.deciderOf(entries[0]))
		for _, i := range entries {
			h.blocked += a.requestsThatGot(i, a.harmIn(i, v.effects[i]&row.effects&bypassesBlock))
		}
		hazards = append(hazards, h)
	}
	return hazards
}

// hazardExample shows a conflict from the form that failed or was redirected.
func (a *Audit) hazardExample(v *view, i int32, hazards effect) Example {
	hazards &= v.effects[i]
	other := v.partners[i]
	if hazards&mergedWithFailure != 0 {
		i, other = other, i
	}
	e := a.exampleOf(i, noFinding)
	switch {
	case hazards&upstreamRedirect != 0:
		location, _ := a.loopOf(a.deciderOf(i), i)
		e.Other = a.redactor.URL(location)
	case hazards&conflicts != 0:
		e.Other = a.redactor.URL(a.logged(other))
	}
	if hazards&(mergedWithFailure|bypassesBlock) != 0 {
		e.Failed, e.Status = rawSpelling, a.bestStatus(i)
		if v.effects[i]&isChanged == 0 {
			e.Failed = canonicalSpelling
		}
	}
	return e
}

// Noise counts the requests that are rejected or run into a hazard, but had failed anyway.
type Noise struct {
	Requests int            `json:"requests"`
	Statuses Statuses       `json:"statuses"`
	Causes   map[string]int `json:"causes"` // by finding or kind of hazard
}

func (a *Audit) reportNoise(v *view) Noise {
	const anyStatus = isRejected | missedPurge | brokenSignature | growth // the others say what the request got
	noise := Noise{Statuses: Statuses{}, Causes: map[string]int{}}
	for i := range int32(len(a.entries)) {
		effects, failed := v.effects[i]&anyStatus, ^served&^v.effects[i].victims()
		if effects == 0 || a.entries[i].statuses&failed == 0 {
			continue
		}
		requests := a.addStatuses(noise.Statuses, i, failed)
		noise.Requests += requests
		if effects&isRejected != 0 {
			noise.Causes[a.classes[a.entries[i].class].found[0].String()] += requests
		}
		for _, row := range hazardTable {
			if effects&row.effects != 0 {
				noise.Causes[string(row.kind)] += requests
			}
		}
	}
	return noise
}

// HostCounts counts the requests for one host.
type HostCounts struct {
	Host     string `json:"host"`
	Requests int    `json:"requests"`
	Changed  int    `json:"changed"`
	Rejected int    `json:"rejected"`
	Harmed   int    `json:"harmed"` // those that would fare worse, for a rejection or a hazard
}

// reportSites returns no row for a log of one host. Those with most harm come first.
func (a *Audit) reportSites(v *view) []HostCounts {
	byHost, byHead := map[string]*HostCounts{}, make([]*HostCounts, len(a.heads))
	for i, h := range a.heads {
		host := logtext.Short(strings.TrimSuffix(strings.ToLower(h.host), "."))
		if byHost[host] == nil {
			byHost[host] = &HostCounts{Host: host}
		}
		byHead[i] = byHost[host]
	}
	sites := []HostCounts{}
	if len(byHost) < 2 || (len(byHost) == 2 && byHost[""] != nil) {
		return sites
	}
	for i := range int32(len(a.entries)) {
		e := &a.entries[i]
		site, c, requests := byHead[e.head], &a.classes[e.class], int(e.requests)
		site.Requests += requests
		site.Harmed += a.requestsThatGot(i, a.harmIn(i, v.effects[i]))
		if c.isChange() {
			site.Changed += requests
		} else if v.effects[i]&isRejected != 0 {
			site.Rejected += requests
		}
	}
	for site := range maps.Values(byHost) {
		sites = append(sites, *site)
	}
	slices.SortFunc(sites, func(x, y HostCounts) int {
		return cmp.Or(y.Harmed-x.Harmed, y.Requests-x.Requests, strings.Compare(x.Host, y.Host))
	})
	return sites
}
