package audit

import (
	"cmp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An Example is a request as it may be shown: printable, with secrets redacted.
type Example struct {
	Raw       string `json:"raw"`
	Canonical string `json:"canonical,omitempty"`
	Other     string `json:"other,omitempty"` // of a hazard: the origin's Location, or the spelling that got 2xx

	findings int // how many it has
	length   int // as it was logged
	focus    int // where the finding stands in Raw
}

type exampleKey struct {
	found normalize.Found
	hint  string // set for a refusal
}

const examplesKept = 3

// compareExamples puts first those in which a finding is easiest to see.
func compareExamples(x, y Example) int { return cmp.Or(x.findings-y.findings, x.length-y.length) }

func (a *Audit) offerExample(
	key exampleKey, findings int, d *decide.Decider, r decide.Request, result decide.Decision,
) {
	kept := a.examples[key]
	example := Example{findings: findings, length: len(r.Target)}
	if len(kept) == examplesKept && compareExamples(example, kept[examplesKept-1]) >= 0 {
		return
	}
	example.Raw, example.Canonical = a.redactor.Pair(r.Target, result.Canonical, d.Engine)
	if key.found.Component == policy.Host {
		host, _ := d.Engine.Host(r.Scheme, r.Host) // empty if it is rejected
		example.Raw = logtext.Short(r.Host) + example.Raw
		example.Canonical = logtext.Short(host.Canonical) + example.Canonical
	}
	if slices.ContainsFunc(kept, func(e Example) bool { return e.Raw == example.Raw }) {
		return
	}
	for _, mark := range d.Engine.Explain(r.Target) {
		if mark.Component == key.found.Component && mark.Finding == key.found.Finding {
			example.focus = min(len(a.redactor.URL(r.Target[:mark.Offset])), len(example.Raw))
			break
		}
	}
	kept = append(kept, example)
	slices.SortStableFunc(kept, compareExamples)
	a.examples[key] = kept[:min(len(kept), examplesKept)]
}
