package audit

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
)

// A claim is that one directive's kind of change is harmless.
type claim struct {
	directive int
	change    changeKind
}

// A need is what the log has of a claim's requests.
type need struct {
	status   statusSet // the best that they got. If some got 200, two 404s prove nothing.
	requests int
}

// compareNeeds puts first the claims of requests that worked, and of those the busiest.
func compareNeeds(x, y need) int {
	return cmp.Or(cmp.Compare(x.status, y.status), y.requests-x.requests)
}

// evidence holds the claims that the traffic needs, and the sample that tests them.
type evidence struct {
	needed map[claim]need
	tests  [][]claim // by pair of the sample

	hasMoreClaims bool // than needed holds
	hasServed     bool // some request did not fail
	hasForms      bool // a directive with form_body got a POST, whose body no log shows
}

func (a *Audit) evidenceOf(v *view) evidence {
	e := evidence{needed: map[claim]need{}}
	for i := range int32(len(a.entries)) {
		// A request that failed anyway needs no evidence, unless a rule had blocked it.
		if statuses := a.entries[i].statuses & (served | gotBlock); statuses != 0 && v.effects[i]&isChanged != 0 {
			for _, kind := range a.changesAt(i) {
				e.add(claim{a.headAt(i).directive, kind}, statuses, a.requestsThatGot(i, statuses))
			}
		}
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

// Clients choose the subjects, so the claims need a limit. Past it, the busier half stays.
const mostClaims = 10_000

func (e *evidence) add(c claim, statuses statusSet, requests int) {
	known, isKnown := e.needed[c]
	if !isKnown && len(e.needed) == mostClaims {
		for _, rare := range e.busiestFirst()[mostClaims/2:] {
			delete(e.needed, rare)
		}
		e.hasMoreClaims = true
	}
	e.needed[c] = need{(known.status | statuses).best(), known.requests + requests}
}

func (e *evidence) busiestFirst() []claim {
	type row struct {
		claim
		need
	}
	rows := make([]row, 0, len(e.needed))
	for c, n := range e.needed {
		rows = append(rows, row{c, n})
	}
	slices.SortFunc(rows, func(x, y row) int {
		return cmp.Or(compareNeeds(x.need, y.need), cmp.Compare(x.change, y.change), x.directive-y.directive)
	})
	claims := make([]claim, len(rows))
	for i, r := range rows {
		claims[i] = r.claim
	}
	return claims
}

// testedBy returns the claims for which a replay of an entry would be evidence.
func (a *Audit) testedBy(i int32, needed map[claim]need) (claims []claim) {
	for _, kind := range a.changesAt(i) {
		if c := (claim{a.headAt(i).directive, kind}); needed[c].status == a.entries[i].statuses.best() {
			claims = append(claims, c)
		}
	}
	return claims
}

// unproven returns the kinds of change of which a replay has not compared at least
// half of the sampled pairs. Where it got a login page, it must have compared them all,
// since the pages behind that are often another application, such as an admin.
// They are sorted by finding, with the busiest of each first.
func (e *evidence) unproven(result *replay.Result) []changeKind {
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
	changes, isListed := []changeKind{}, map[changeKind]bool{}
	for _, c := range e.busiestFirst() {
		if !isListed[c.change] && (compared[c] < max(missed[c], 1) || (metLogin && missed[c] > 0)) {
			changes, isListed[c.change] = append(changes, c.change), true
		}
	}
	slices.SortStableFunc(changes, func(x, y changeKind) int {
		findingX, _ := x.parts()
		findingY, _ := y.parts()
		return strings.Compare(findingX, findingY)
	})
	return changes
}
