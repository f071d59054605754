package audit

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A change is a kind of change that only the origin can show to be harmless, such
// as "query.unsorted". Under decode and encode each character is a kind of its own:
// Next.js does not mind "path.needless_escape ," but it minds "path.needless_escape @".
type change string

// describe names the first of some sorted changes, with the characters of one finding together.
func describe(changes []change) string {
	const named = 3
	var findings []string
	characters := map[string]string{}
	for _, c := range changes {
		finding, character, _ := strings.Cut(string(c), " ")
		findings, characters[finding] = append(findings, finding), characters[finding]+character
	}
	findings = slices.Compact(findings)
	for i, finding := range findings {
		if characters[finding] != "" {
			findings[i] += ` for "` + characters[finding] + `"`
		}
	}
	if len(findings) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(findings[:named], ", "), len(findings)-named)
	}
	return strings.Join(findings, ", ")
}

// trustedFixes need no replay: they are the default policy's, and the removal of tracking parameters.
var trustedFixes = []policy.Finding{
	policy.HexCase, policy.NeedlessEscape, policy.Unescaped, policy.DotSegment,
	policy.HostSpelling, policy.DefaultPort, policy.TrackingParam,
}

// changesOf returns the kinds that a decision's findings show by themselves.
func changesOf(d *decide.Decider, decision decide.Decision) (changes []change) {
	for f := range decision.Findings() {
		isLowerHex := f.Finding == policy.HexCase && d.Engine.Rules().HexIn(f.Component) == policy.Lower
		isTrusted := slices.Contains(trustedFixes, f.Finding) && !isLowerHex
		if decide.IsChange(f) && f.Component != policy.Header && !isTrusted {
			changes = append(changes, change(f.String()))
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

// A claim is that one instance's kind of change is harmless.
type claim struct {
	instance int
	change   change
}

// evidence holds the claims that the traffic needs, and the sample that tests them.
type evidence struct {
	// The best status that each claim's requests got. If some got 200, two 404s prove nothing.
	needed map[claim]statusSet
	tests  [][]claim // by pair of the sample

	hasServed bool // some request did not fail
	hasForms  bool // an instance with form_body got a POST, whose body no log shows
}

func (a *Audit) evidenceOf(v *view) evidence {
	e := evidence{needed: a.neededClaims(v)}
	for i := range int32(len(a.entries)) {
		if a.entries[i].statuses&served == 0 {
			continue
		}
		e.hasServed = true
		if d := a.deciderOf(i); d != nil && d.Settings.FormBody > 0 && a.request(i).Method == http.MethodPost {
			e.hasForms = true
		}
	}
	return e
}

// neededClaims leaves out requests that failed anyway, unless a rule had blocked them.
func (a *Audit) neededClaims(v *view) map[claim]statusSet {
	needed := map[claim]statusSet{}
	for i := range int32(len(a.entries)) {
		e := &a.entries[i]
		if statuses := e.statuses & (served | gotBlock); statuses != 0 && v.fates[i]&isChanged != 0 {
			for _, kind := range a.classes[e.class].changes {
				c := claim{a.headAt(i).instance, kind}
				needed[c] = (needed[c] | statuses).best()
			}
		}
	}
	return needed
}

// testedBy returns the claims for which a replay of an entry would be evidence.
func (a *Audit) testedBy(i int32, needed map[claim]statusSet) (claims []claim) {
	e := &a.entries[i]
	for _, kind := range a.classes[e.class].changes {
		if c := (claim{a.headAt(i).instance, kind}); needed[c] == e.statuses.best() {
			claims = append(claims, c)
		}
	}
	return claims
}

// unproven returns the kinds of change of which a replay has not compared at least
// half of the sampled pairs. Where it met a login it must have compared them all,
// since the pages behind that are often another application, such as an admin.
func (e *evidence) unproven(result *replay.Result) []change {
	compared, missed := map[claim]int{}, map[claim]int{}
	metLogin := false
	if result != nil {
		metLogin = slices.ContainsFunc(result.Mismatches, func(m replay.Mismatch) bool {
			return m.Cause == replay.NeedsLogin
		})
		for pair, claims := range e.tests {
			for _, c := range claims {
				if result.WasCompared(pair) {
					compared[c]++
				} else {
					missed[c]++
				}
			}
		}
	}
	changes := []change{}
	for c := range e.needed {
		if compared[c] < max(missed[c], 1) || (metLogin && missed[c] > 0) {
			changes = append(changes, c.change)
		}
	}
	slices.Sort(changes)
	return slices.Compact(changes)
}
