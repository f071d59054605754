package audit

import (
	"cmp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An Example is a request as it may be shown: printable, with secrets redacted.
type Example struct {
	Host      string `json:"host,omitempty"`
	Raw       string `json:"raw"`
	Canonical string `json:"canonical,omitempty"`
	Other     string `json:"other,omitempty"` // a Location, a Destination, or the form that got 2xx

	// Of different_answers: whether Raw, which failed, is the canonical form, and what it got.
	Failed spelling `json:"failed,omitempty"`
	Status int      `json:"status,omitempty"`

	findings int // how many it has
	length   int // as it was logged
	focus    int // where the finding stands in Raw
}

type spelling string

const (
	rawSpelling       spelling = "raw"
	canonicalSpelling spelling = "canonical"
)

const examplesKept = 3

var noFinding normalize.Found

// exampleOf shows an entry as it was logged, with any prefix that its directive does not see.
func (a *Audit) exampleOf(i int32, about normalize.Found) Example {
	d, prefix := a.deciderOf(i), a.redactor.URL(a.prefix(i))
	r, decision := a.decide(d, i)
	e := Example{Host: logtext.Short(r.Host), Raw: a.redactor.URL(a.logged(i))}
	if d == nil {
		return e
	}
	e.Raw, e.Canonical = a.redactor.Pair(r.Target, decision.Canonical, d.Engine)
	if e.Raw = prefix + e.Raw; e.Canonical != "" {
		e.Canonical = prefix + e.Canonical
	}
	if about.Component == policy.Header {
		e.Other = a.redactor.URL(a.headAt(i).fields.Destination)
	}
	if a.entries[i].isRewritten {
		e.Raw = a.redactor.URL(a.logged(i))
		return e
	}
	if about.Component == policy.Host && about.Finding != 0 {
		host, _ := d.Engine.Host(r.Scheme, r.Host) // empty if it is rejected
		e.Raw, e.Canonical = e.Host+e.Raw, logtext.Short(host.Canonical)+e.Canonical
	}
	for _, mark := range d.Engine.Explain(r.Target) {
		if mark.Component == about.Component && mark.Finding == about.Finding {
			e.focus = min(len(prefix+a.redactor.URL(r.Target[:mark.Offset])), len(e.Raw))
			break
		}
	}
	return e
}

// shortestExamples shows those of some entries in which the cause is easiest to see. It sorts the entries.
func (a *Audit) shortestExamples(entries []int32, show func(i int32) Example) (examples []Example) {
	const mostTried = 100 // many may look alike once their secrets are redacted
	slices.SortFunc(entries, func(i, j int32) int { return cmp.Or(len(a.logged(i))-len(a.logged(j)), int(i-j)) })
	for _, i := range entries[:min(len(entries), mostTried)] {
		if e := show(i); len(examples) < examplesKept && !slices.Contains(examples, e) {
			examples = append(examples, e)
		}
	}
	return examples
}

// compareExamples puts first those in which a finding is easiest to see.
func compareExamples(x, y Example) int { return cmp.Or(x.findings-y.findings, x.length-y.length) }

// offerExample keeps the best examples of a finding that is no rejection.
func (a *Audit) offerExample(i int32, about normalize.Found, findings int) {
	kept, rank := a.examples[about], Example{findings: findings, length: len(a.logged(i))}
	if len(kept) == examplesKept && compareExamples(rank, kept[examplesKept-1]) >= 0 {
		return
	}
	example := a.exampleOf(i, about)
	example.findings, example.length = rank.findings, rank.length
	if slices.ContainsFunc(kept, func(e Example) bool { return e.Raw == example.Raw }) {
		return
	}
	kept = append(kept, example)
	slices.SortStableFunc(kept, compareExamples)
	a.examples[about] = kept[:min(len(kept), examplesKept)]
}
