package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A changeKind is a kind of change that only the upstream can show to be harmless, such as "query.unsorted".
// Where one case says nothing about the next, the kind has a subject too. Next.js does not mind
// "path.needless_escape ," but it minds "path.needless_escape @", and a shop
// does not mind "query.dropped_param cb" but it minds "query.dropped_param id".
type changeKind string

func changeOf(f normalize.Found, subject string) changeKind {
	return changeKind(f.String() + " " + subject)
}

func (c changeKind) parts() (finding, subject string) {
	finding, subject, _ = strings.Cut(string(c), " ")
	return finding, subject
}

// describe names the first of some changes, which are sorted by their findings.
func describe(changes []changeKind) string {
	var findings []string
	subjects := map[string][]string{}
	for _, c := range changes {
		finding, subject := c.parts()
		if findings = append(findings, finding); subject != "" {
			subjects[finding] = append(subjects[finding], `"`+subject+`"`)
		}
	}
	findings = slices.Compact(findings)
	for i, finding := range findings {
		if subjects[finding] != nil {
			findings[i] += " for " + firstFew(subjects[finding])
		}
	}
	return firstFew(findings)
}

func firstFew(all []string) string {
	const named = 3
	if len(all) > named {
		return fmt.Sprintf("%s and %s more", strings.Join(all[:named], ", "), comma(len(all)-named))
	}
	return strings.Join(all, ", ")
}

// trustedFixes need no replay: they are the default policy's, and the removal of tracking parameters.
var trustedFixes = []policy.Finding{
	policy.HexCase, policy.NeedlessEscape, policy.Unescaped, policy.DotSegment,
	policy.HostSpelling, policy.DefaultPort, policy.TrackingParam,
}

// changesOf returns the kinds that a decision's findings show by themselves.
func changesOf(d *decide.Decider, decision decide.Decision) (changes []changeKind) {
	for f := range decision.Findings() {
		isLowerHex := f.Finding == policy.HexCase && d.Engine.Rules().HexIn(f.Component) == policy.Lower
		isTrusted := slices.Contains(trustedFixes, f.Finding) && !isLowerHex
		if decide.IsChange(f) && f.Component != policy.Header && !isTrusted {
			changes = append(changes, changeKind(f.String()))
		}
	}
	return changes
}

// listedChanges returns, one a line, the kinds that the decode and encode lists make in a target.
func listedChanges(d *decide.Decider, target string, decision decide.Decision) string {
	listFor := func(c policy.Component, f policy.Finding) string {
		decode, encode := d.Engine.Rules().Chars(c)
		switch f {
		case policy.NeedlessEscape:
			return decode
		case policy.Unescaped:
			return encode
		}
		return ""
	}
	mayHaveOne := false
	for f := range decision.TargetFindings.All() {
		mayHaveOne = mayHaveOne || listFor(f.Component, f.Finding) != ""
	}
	if !mayHaveOne {
		return ""
	}
	var changes []string
	for _, c := range d.Changes(target) {
		if strings.IndexByte(listFor(c.Component, c.Finding), c.Byte) >= 0 {
			changes = append(changes, fmt.Sprintf("%s %c\n", c.Found, c.Byte))
		}
	}
	slices.Sort(changes)
	return strings.Join(slices.Compact(changes), "")
}

// isByName reports a fix that removes a parameter or changes what it says.
func isByName(f normalize.Found) bool {
	isRemoval := f.Finding == policy.DroppedParam || f.Finding == policy.EmptyValue
	return f.Component == policy.Query && decide.IsChange(f) && (isRemoval || f.Finding.Setting() != "")
}

// changesAt returns an entry's kinds of change, each once. Those with a client's text for
// a subject are worked out when they are needed, since classes for them would be without number.
func (a *Audit) changesAt(i int32) []changeKind {
	e := &a.entries[i]
	c := &a.classes[e.class]
	if len(c.changes) == 0 {
		return nil
	}
	changes := slices.Clip(c.changes)
	// A rule for /admin/* misses /admin, and how one rule takes that says nothing about the next.
	if at := slices.IndexFunc(c.found, isOfEnding); at >= 0 && e.statuses&gotBlock != 0 {
		path, _ := rawurl.CutQuery(a.redactor.URL(a.logged(i)))
		changes = append(changes, changeOf(c.found[at], clip(path, 0, longestPath)))
	}
	// A request that failed adds no name, or a scanner's would be more than any sample.
	if e.statuses&served != 0 && slices.ContainsFunc(c.found, isByName) {
		changes = append(changes, a.changesByName(i)...)
	}
	return changes
}

const longestPath = 200

func isOfEnding(f normalize.Found) bool {
	isEnding := f.Finding == policy.TrailingSlash || f.Finding == policy.IndexFile
	return f.Component == policy.Path && decide.IsChange(f) && isEnding
}

func (a *Audit) changesByName(i int32) (changes []changeKind) {
	target := a.request(i).Target
	shown, hasSecret := "", a.redactor.HasSecret(target)
	if hasSecret {
		shown = a.redactor.URL(target)
	}
	for _, mark := range a.deciderOf(i).Engine.Explain(target) {
		if !isByName(mark.Found) {
			continue
		}
		pair := target[mark.Offset:][:mark.Length]
		if name, _, _ := strings.Cut(pair, "="); hasSecret && !strings.Contains(shown, logtext.Printable(name)) {
			pair = logtext.Redacted // it is a part of a secret
		}
		changes = append(changes, changeOf(mark.Found, nameAsSubject(pair)))
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}

// nameAsSubject takes all bare numbers for one name, as in /app.js?1700000000, where the number is really a value.
func nameAsSubject(pair string) string {
	name := rawurl.PairName(pair)
	switch {
	case name == "":
		return "(no name)"
	case strings.Trim(pair, "0123456789.") == "":
		return "(a number)"
	}
	return logtext.Printable(name[:min(len(name), longestName)])
}
