package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Report is the result of an audit. Its JSON names are a released interface.
type Report struct {
	Verdict      Verdict                `json:"verdict"`
	Policy       string                 `json:"policy"`
	Requests     int                    `json:"requests"`
	Skipped      int                    `json:"skipped"`
	SkippedLines []string               `json:"skipped_lines"`
	Formats      []accesslog.FormatSeen `json:"formats"`
	Warnings     []string               `json:"warnings"`

	Rejected int                    `json:"rejected"`
	Changed  int                    `json:"changed"`
	Outcomes map[decide.Outcome]int `json:"outcomes"`
	Findings []Finding              `json:"findings"`
	Refusals []Finding              `json:"refusals"`
	Hazards  []Hazard               `json:"hazards"`
	Replay   *replay.Result         `json:"replay,omitempty"`

	Gain
	Storable *Gain   `json:"storable,omitempty"` // of the answers that a shared cache may store
	Groups   []Group `json:"groups"`

	Next Next `json:"next"`

	unhandled int // requests that meet no instance
}

// A Verdict says whether to enforce the config.
type Verdict string

// The verdicts.
const (
	Safe     Verdict = "safe"     // there is evidence, and it shows no harm
	Unproven Verdict = "unproven" // it shows none, but the log or the replay lacks what would show it
	Review   Verdict = "review"   // there are refusals, hazards or differences
)

// A Finding counts the requests that have one finding.
type Finding struct {
	Finding   string           `json:"finding"`
	Treatment policy.Treatment `json:"treatment"`
	Requests  int              `json:"requests"`
	Hint      string           `json:"hint,omitempty"`
	Examples  []Example        `json:"examples"`
}

// Report ends the audit.
func (a *Audit) Report(formats []accesslog.FormatSeen, warnings []string) *Report {
	a.seen = nil // the trials need the memory
	v := a.configured()
	r := &Report{
		Policy:       a.policyIDs(),
		Skipped:      a.skipped,
		SkippedLines: append([]string{}, a.skippedLines...),
		Formats:      formats,
		Warnings:     append([]string{}, warnings...),
		Outcomes:     map[decide.Outcome]int{},
		Findings:     []Finding{},
		Refusals:     []Finding{},
		Hazards:      a.reportHazards(v),
		Gain:         a.gain(v, func(e *entry) uint32 { return e.requests }),
		Groups:       a.largestGroups(v),
		Next:         a.reportNext(v),
	}
	if a.hasStatus {
		r.Storable = new(a.gain(v, func(e *entry) uint32 { return e.storable }))
	}
	a.reportClasses(r)
	r.Verdict = r.verdict()
	return r
}

// SetReplay adds the result of a replay.
func (r *Report) SetReplay(result replay.Result) {
	r.Replay = &result
	r.Verdict = r.verdict()
}

func (r *Report) verdict() Verdict {
	switch {
	case len(r.Refusals) > 0, len(r.Hazards) > 0, r.Replay != nil && len(r.Replay.Differences) > 0:
		return Review
	case r.doubt() != "":
		return Unproven
	}
	return Safe
}

// doubt says why finding no harm proves little, if it does.
func (r *Report) doubt() string {
	lacks := func(gap accesslog.Gap) bool {
		return slices.ContainsFunc(r.Formats, func(f accesslog.FormatSeen) bool { return slices.Contains(f.Lacks, gap) })
	}
	switch {
	case r.unhandled == r.Requests:
		return "no request reaches a canonicalize handler of the config"
	case lacks(accesslog.GapSpelling):
		return "the log has lost the clients' spelling"
	case r.Replay != nil && r.Replay.IsCutShort:
		return "the replay did not finish"
	case r.Replay != nil && r.Replay.Same == 0 && r.Replay.Sampled+r.Replay.Skipped > 0:
		return "the replay could compare no page"
	case r.Replay == nil && r.Changed > 0 && lacks(accesslog.GapStatus):
		return "the log has no statuses; ask the origin with --replay"
	}
	return ""
}

func (a *Audit) reportClasses(r *Report) {
	requests := make([]int, len(a.classes))
	for _, e := range a.entries {
		requests[e.class] += int(e.requests)
		if e.instance == NoInstance {
			r.unhandled += int(e.requests)
		}
	}
	for outcome := range decide.OutcomeCount {
		r.Outcomes[outcome] = 0
	}
	counts := map[exampleKey]int{}
	for id, c := range a.classes {
		r.Requests += requests[id]
		r.Outcomes[c.outcome] += requests[id]
		for _, f := range c.found {
			counts[exampleKey{f, c.hint}] += requests[id]
		}
	}
	r.Rejected, r.Changed = r.Outcomes[decide.Rejected], r.Outcomes[decide.Rewritten]+r.Outcomes[decide.Redirected]
	for key, requests := range counts {
		list := &r.Findings
		if key.hint != "" {
			list = &r.Refusals
		}
		*list = append(*list, Finding{key.found.String(), key.found.Treatment, requests, key.hint, a.examples[key]})
	}
	for _, list := range [][]Finding{r.Findings, r.Refusals} {
		slices.SortFunc(list, func(x, y Finding) int {
			return cmp.Or(y.Requests-x.Requests, strings.Compare(x.Finding, y.Finding), strings.Compare(x.Hint, y.Hint))
		})
	}
}
