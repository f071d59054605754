package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func resolve(t *testing.T, settings testkit.Settings) *policy.Rules {
	t.Helper()
	rules, err := settings.Policy(t).Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

// Frozen: caches hold these ids. Each line is one set of rules, in several forms.
var version1IDs = map[string][]testkit.Settings{
	"v1-3a79bf37": {"", "tolerant | version 1 | hex upper | max_length 65536", "strict | keep bad_escape bad_utf8", `tolerant | path decode ""`},
	"v1-2791967b": {"strict", "lossy | reject bad_utf8 bad_escape"},
	"v1-fc11722c": {"lossy"},
	"v1-ef339d9a": {
		"tolerant | preset cache",
		`tolerant | path decode "!$&'()*,=:@" | query fix plus_space empty_pair unsorted | query decode "," | query encode "!$'()*:@/?"`,
	},
	"v1-e57c0110": {"tolerant | query drop b a* ab", "tolerant | query drop a* b b aa*"},
	"v1-fe49ffea": {"tolerant | query only b a*"},
	"v1-125bc8ac": {`tolerant | path encode "@:"`, `tolerant | path encode ":@:"`},
	"v1-b51387b5": {`tolerant | query encode "@:"`},
	"v1-e98d5ad9": {"tolerant | hex lower"},
	"v1-43e31410": {"tolerant | max_length 100"},
	"v1-96767fec": {"tolerant | fix trailing_dot"},
	"v1-dd18e5d6": {"tolerant | fix tracking_param", "tolerant | query fix tracking_param"},
	"v1-ebbbb090": {"tolerant | keep hex_case"},
	"v1-9ba8b82f": {"tolerant | path keep hex_case | query keep hex_case"}, // userinfo and fragment differ
}

func TestVersion1IDs(t *testing.T) {
	for want, spellings := range version1IDs {
		for _, settings := range spellings {
			if got := resolve(t, settings).ID(); got != want {
				t.Errorf("%q has id %s, want %s", settings, got, want)
			}
		}
	}
}

func TestPrecedence(t *testing.T) {
	rules := resolve(t, "strict | preset cache | fix bad_escape | reject unsorted | query replace bad_escape | path keep bad_utf8")
	for _, c := range []struct {
		in   policy.Component
		f    policy.Finding
		want policy.Treatment
	}{
		{policy.Query, policy.BadUTF8, policy.Reject},
		{policy.Query, policy.PlusSpace, policy.Fix},
		{policy.Query, policy.Unsorted, policy.Reject},
		{policy.Path, policy.BadEscape, policy.Fix},
		{policy.Fragment, policy.BadEscape, policy.Fix},
		{policy.Query, policy.BadEscape, policy.Replace},
		{policy.Form, policy.BadEscape, policy.Replace},
		{policy.Path, policy.BadUTF8, policy.Keep},
		{policy.Form, policy.Unsorted, 0},
	} {
		if got := rules.Treatment(c.in, c.f); got != c.want {
			t.Errorf("%s.%s: got %s, want %s", c.in, c.f, got, c.want)
		}
	}
}

func TestValuesThatOnlyGoCanWrite(t *testing.T) {
	for want, p := range map[string]policy.Policy{
		`no finding "200" here`:    {Findings: map[policy.Finding]policy.Treatment{200: policy.Keep}},
		`nul has no treatment "9"`: {Findings: map[policy.Finding]policy.Treatment{policy.NUL: 9}},
		"-1 is out of range":       {MaxLength: -1},
	} {
		if _, err := p.Resolve(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRulesDoNotShareThePolicysLists(t *testing.T) {
	p := policy.Policy{Query: policy.QueryPolicy{Drop: policy.Names{"b", "a"}}}
	rules, _ := p.Resolve()
	p.Query.Drop[1] = "changed"
	_, drop, _ := rules.Params()
	drop[0] = "changed"
	if _, drop, _ = rules.Params(); fmt.Sprint(drop, p.Query.Drop) != "[a b] [b changed]" {
		t.Errorf("the rules drop %v, and the policy %v", drop, p.Query.Drop)
	}
}
