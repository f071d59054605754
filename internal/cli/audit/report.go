package audit

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Report is the result of an audit. Its JSON names are a released interface.
type Report struct {
	Verdict      Verdict                `json:"verdict"`
	Reasons      []string               `json:"reasons"`
	NextStep     string                 `json:"next_step"`
	Policy       string                 `json:"policy"`
	Requests     int                    `json:"requests"`
	Skipped      int                    `json:"skipped"`
	SkippedLines []string               `json:"skipped_lines"`
	Formats      []accesslog.FormatSeen `json:"formats"`
	Warnings     []string               `json:"warnings"`

	Rejected   int                    `json:"rejected"`
	Changed    int                    `json:"changed"`
	Outcomes   map[decide.Outcome]int `json:"outcomes"`
	Findings   []Finding              `json:"findings"`
	Rejections []Rejection            `json:"refusals"`
	Hazards    []Hazard               `json:"hazards"`
	Noise      Noise                  `json:"refused_anyway"`
	Sites      []HostCounts           `json:"sites"`
	Sections   []Section              `json:"sections"`
	Probes     Probes                 `json:"probes"`

	UnprovenChanges []changeKind   `json:"unproven_changes"`
	Replay          *replay.Result `json:"replay,omitempty"`

	Gain
	Storable *Gain   `json:"storable,omitempty"` // of the answers that a shared cache may store
	Working  Gain    `json:"working"`            // of the requests that got 2xx, or that have no status
	Groups   []Group `json:"groups"`

	Next Next `json:"next"`

	unhandled int // requests that reach no directive
	leftOut   int // of the handler's own log
	mayBeOurs int // requests that got 400, in a log that does not say from whom
	evidence  evidence
	movedOut  []reason
}

// A Finding counts the requests that have one finding.
type Finding struct {
	Finding   string           `json:"finding"`
	Treatment policy.Treatment `json:"treatment"`
	Requests  int              `json:"requests"`
	Hint      string           `json:"hint,omitempty"`
	Examples  []Example        `json:"examples"`

	meaning string
}

// Report ends the audit.
func (a *Audit) Report(formats []accesslog.FormatSeen, warnings []string) *Report {
	a.seen = nil // the trials need the memory
	a.used = a.usedDirectives()
	probes := a.setScannersApart()
	v := a.configured()
	a.findSections(v)
	r := &Report{
		Probes:   probes,
		leftOut:  a.own.leftOut,
		Sections: a.reportSections(v),
		Working: a.gain(v, func(e *entry) uint32 {
			if !e.isPage() {
				return 0
			}
			return e.requests
		}),
		Policy:       a.policyIDs(),
		Skipped:      a.skipped,
		SkippedLines: append([]string{}, a.skippedLines...),
		Formats:      formats,
		Warnings:     append([]string{}, warnings...),
		Outcomes:     map[decide.Outcome]int{},
		Findings:     []Finding{},
		Rejections:   a.reportRejections(v),
		Noise:        a.reportNoise(v),
		Sites:        a.reportSites(v),
		evidence:     a.evidenceOf(v),
		movedOut:     a.movedOut(),
		Hazards:      a.reportHazards(v),
		Gain:         a.gain(v, func(e *entry) uint32 { return e.requests }),
		Groups:       a.largestGroups(v),
		Next:         a.reportNext(v),
	}
	if a.hasStatus {
		r.Storable = new(a.gain(v, func(e *entry) uint32 { return e.storable }))
	}
	if slices.ContainsFunc(formats, func(f accesslog.FormatSeen) bool { return !f.ShowsRejections() }) {
		r.mayBeOurs = a.unexplainedRejections(v)
	}
	r.Warnings = append(r.Warnings, a.warnings(probes)...)
	a.reportClasses(r)
	r.setVerdict()
	return r
}

// unexplainedRejections counts the 400s that the audited policy would give, and the default one would not.
func (a *Audit) unexplainedRejections(v *view) (count int) {
	for i := range int32(len(a.entries)) {
		for status, requests := range a.statusesOf(i, gotClientError) {
			if v.effects[i]&isRejected != 0 && status == http.StatusBadRequest && !isRejectedByDefault(a.request(i)) {
				count += requests
			}
		}
	}
	return count
}

func (a *Audit) warnings(probes Probes) (warnings []string) {
	if a.own.ignored > 0 {
		warnings = append(warnings, "The access log covers the hosts of "+counted(a.own.ignored, "line")+
			" of the handler's own log, so those were not counted again.")
	}
	if a.sections.areTooMany {
		warnings = append(warnings, "The log has over "+comma(mostSections)+" sections. The others count only in the totals.")
	}
	if probes.IsIncomplete {
		warnings = append(warnings, "The log has too many clients to tell all its scanners apart, so some count as visitors.")
	}
	return warnings
}

func (a *Audit) reportClasses(r *Report) {
	requests := make([]int, len(a.classes))
	for _, e := range a.entries {
		requests[e.class] += int(e.requests)
		if a.heads[e.head].directive == NoDirective {
			r.unhandled += int(e.requests)
		}
	}
	for outcome := range decide.OutcomeCount {
		r.Outcomes[outcome] = 0
	}
	counts := map[normalize.Found]int{}
	for id, c := range a.classes {
		r.Requests += requests[id]
		r.Outcomes[c.outcome] += requests[id]
		if c.outcome != decide.Rejected {
			for _, f := range c.found {
				counts[f] += requests[id]
			}
		}
	}
	r.Rejected, r.Changed = r.Outcomes[decide.Rejected], r.Outcomes[decide.Rewritten]+r.Outcomes[decide.Redirected]
	for f, requests := range counts {
		r.Findings = append(r.Findings, Finding{f.String(), f.Treatment, requests, "", a.examples[f], f.Finding.Meaning()})
	}
	slices.SortFunc(r.Findings, compareFindings)
}

func compareFindings(x, y Finding) int {
	return cmp.Or(y.Requests-x.Requests, strings.Compare(x.Finding, y.Finding), strings.Compare(x.Hint, y.Hint),
		cmp.Compare(x.Treatment, y.Treatment))
}
