package testkit

import (
	"math/rand/v2"
	"strings"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// randomParams returns param lines that do not contradict each other.
func randomParams(r *rand.Rand) (params []policy.ParamPolicy) {
	for range 1 + r.IntN(4) {
		rare := pick(r, ";", " ", "|", "~")
		param := policy.ParamPolicy{
			Names:   policy.Names{pick(r, paramEntries...)},
			AnyCase: r.IntN(3) == 0,
			Repeats: pick(r, "", "", "", "", "", policy.RepeatsFirst, policy.RepeatsLast, policy.RepeatsReject),
			Lower:   r.IntN(3) == 0,
			List:    pick(r, nil, nil, nil, nil, new(""), new(""), new(","), new(","), new(rare)),
			Default: pick(r, nil, nil, nil, new("1"), new("1"), new("a,b"), new("")),
		}
		more := append(params, param) //nolint:gocritic // params stays as it is if the line does not fit
		if _, err := (policy.Policy{Query: policy.QueryPolicy{Params: more}}).Resolve(); err == nil {
			params = more
		}
	}
	return params
}

// ParamPolicyFromSeed is PolicyFromSeed, always with param lines, and for every other seed with nothing else.
func ParamPolicyFromSeed(seed uint64) (p policy.Policy) {
	if seed%2 == 1 {
		p = PolicyFromSeed(seed)
	}
	p.Query.Params = randomParams(rand.New(rand.NewPCG(seed, 4)))
	return p
}

var (
	paramEntries = strings.Fields("a a a b B K a_b a[] a[x] * * a* A* a[*")
	paramNames   = strings.Fields(`a a a a a A %41 b b B K a_b a.b a+b a[b a[] a[] A[] a[x] a[X] a[y]
		a[x][] a[x][y] [a] +a a%00x ?a a% AMP;a a?GCLID utm_id UTM_id aJ%CC%8C`)
	valueScraps = strings.Fields(`1 1 1 a a b b A B %41 %4a , , , %2C %2c ; %3B | + %20 ~ %7e
		% %E9 é É J%CC%8C ?GCLID= =`)
)

// ParamQueries generates queries whose names and values match the param lines of the generated policies.
func ParamQueries() *rapid.Generator[string] {
	pair := rapid.Map(rapid.Uint64(), func(seed uint64) string {
		r := rand.New(rand.NewPCG(seed, 5))
		parts := []string{pick(r, paramNames...), "="}
		if r.IntN(12) == 0 {
			return pick(r, "", "a", "b", "=1")
		}
		for range pick(r, 0, 1, 1, 1, 1, 2, 3, 3, 5) {
			parts = append(parts, pick(r, valueScraps...))
		}
		return strings.Join(parts, "")
	})
	return rapid.Map(rapid.SliceOfN(pair, 1, 7), func(pairs []string) string { return strings.Join(pairs, "&") })
}
