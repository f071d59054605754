package normalize_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestParamGuarantees(t *testing.T) {
	counts := map[policy.Finding]int{}
	testkit.Check(t, 800, func(t *rapid.T) {
		n := compile(t, testkit.ParamPolicyFromSeed(rapid.Uint64().Draw(t, "seed")))
		for _, query := range rapid.SliceOfN(testkit.ParamQueries(), 10, 10).Draw(t, "queries") {
			checkTarget(t, n, "/?"+query)
			for _, mark := range n.Explain("/?" + query) {
				counts[mark.Param.Finding]++
			}
		}
	})
	for f := policy.NameCase; f <= policy.DefaultValue; f++ {
		if counts[f] < 50 {
			t.Errorf("%s was raised only %d times", f, counts[f])
		}
	}
}

func FuzzParams(f *testing.F) {
	for i, v := range testkit.ParamVectors(f) {
		f.Add(uint64(i), v.Input)
	}
	f.Fuzz(func(t *testing.T, seed uint64, target string) {
		checkTarget(t, compile(t, testkit.ParamPolicyFromSeed(seed)), target)
	})
}

func TestAMarkNamesItsParamRule(t *testing.T) {
	n := compile(t, testkit.Settings("tolerant | query param c* lower | query param v repeats reject").Policy(t))
	lower := policy.ParamRule{Name: "c*", Finding: policy.ValueCase}
	if _, first, _ := n.FirstRespelling("/?x=1&color=Red"); first.Param != lower || first.Offset != 6 {
		t.Errorf("the first respelling is %+v", first)
	}
	if !slices.ContainsFunc(n.Explain("/?color=Red"), func(m normalize.Mark) bool { return m.Param == lower }) {
		t.Error("Explain does not name the rule")
	}
	_, err := n.Target("/?v=1&V=2")
	if got := rejectionOf(err); got.Param.Name != "v" || got.Offset != 6 || got.Treatment != policy.Reject {
		t.Errorf("the rejection is %+v", got)
	}
}

func TestParamsAllocateOnlyForAChangedResult(t *testing.T) {
	testkit.SkipUnderRace(t)
	n := compile(t, testkit.Settings("tolerant | query param * any_case | query param * lower | "+
		"query param c list , | query param t list | query param v repeats last | query param p default 1").Policy(t))
	for target, want := range map[string]float64{"/?c=a,b&t=1&t=2&v=1&p=2": 0, "/?C=B,a&t=2&t=1&v=1&v=2&p=1": 1} {
		if got := testing.AllocsPerRun(10, func() { _, _ = n.Target(target) }); got != want {
			t.Errorf("%s takes %v allocations", target, got)
		}
	}
}
