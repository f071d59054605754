package normalize

import (
	"slices"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestTheFindingSetsHaveRoom(t *testing.T) {
	if last := slices.Max(policy.Findings()); last >= mostFindings || len(places) > 127 {
		t.Errorf("%d findings in %d places do not fit; widen findingSet or Findings", last, len(places))
	}
}

func TestFindingsHoldEveryPlace(t *testing.T) {
	rules, _ := policy.Policy{}.Resolve()
	var all Findings
	for _, place := range places {
		all.add(rules, place.Component, place.Finding)
	}
	isSame := func(a, b Found) bool { return a.String() == b.String() }
	if got := slices.Collect(all.All()); !slices.EqualFunc(got, places, isSame) {
		t.Errorf("got %v, want %v", got, places)
	}
}
