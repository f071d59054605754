package decide_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

type checker interface{ Fatalf(string, ...any) }

func newDecider(t checker, p policy.Policy, action policy.Action) *decide.Decider {
	d, err := decide.New(config.Settings{Policy: p, Action: action, Headers: []string{"referer"}})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return d
}

func summary(d decide.Decision) string {
	return strings.Join(strings.Fields(fmt.Sprint(d.Outcome, " ", d.Host, d.Forward, " ", d.Location, " ", d.FindingNames())), " ")
}

func TestRequest(t *testing.T) {
	const (
		rewrite, redirect = policy.ActionRewrite, policy.ActionRedirect
		reject, pass      = policy.ActionReject, policy.ActionPass
		decoded           = "[path.needless_escape]"
	)
	get := func(target string) decide.Request { return decide.Request{Method: http.MethodGet, Target: target} }
	for name, c := range map[string]struct {
		settings testkit.Settings
		action   policy.Action
		request  decide.Request
		want     string
	}{
		"canonical":         {"", rewrite, get("/a"), "unchanged /a []"},
		"rewrite":           {"", rewrite, get("/%61"), "rewritten /a " + decoded},
		"redirect":          {"", redirect, get("/%61"), "redirected /a /a " + decoded},
		"reject":            {"", reject, get("/%61"), "rejected " + decoded},
		"pass":              {"", pass, get("/%61|"), "passed /%61%7C [path.needless_escape path.unescaped]"},
		"a rejected byte":   {"", pass, get("/%00"), "rejected [path.nul]"},
		"star":              {"", reject, get("*"), "unchanged * []"},
		"CONNECT":           {"", reject, decide.Request{Method: "CONNECT", Host: "A:80", Target: "A:80"}, "unchanged A:80A:80 []"},
		"POST":              {"", redirect, decide.Request{Method: "POST", Target: "/%61"}, "rewritten /a " + decoded},
		"an altered URL":    {"", redirect, decide.Request{Method: "GET", Target: "/%61", IsAltered: true}, "rewritten /a " + decoded},
		"an error route":    {"", reject, decide.Request{Method: "GET", Target: "/%61", IsErrorRoute: true}, "rewritten /a " + decoded},
		"a small limit":     {"", redirect, decide.Request{Method: "GET", Target: "/%61", HeaderLimit: 10}, "rewritten /a " + decoded},
		"a host":            {"", redirect, decide.Request{Scheme: "https", Host: "a:443", Target: "/"}, "rewritten a/ [host.default_port]"},
		"a host under pass": {"", pass, decide.Request{Scheme: "http", Host: "A", Target: "/"}, "passed A/ [host.host_spelling]"},
		"a kept dot":        {"tolerant | keep dot_segment", redirect, get("/%61/../b"), "rewritten /a/../b " + decoded},
		"tracking alone":    {"tolerant | fix tracking_param", redirect, get("/?gclid=1"), "rewritten / [query.tracking_param]"},
		"what rides along": {
			"tolerant | fix tracking_param empty_value", redirect, get("/?a=&gclid=1"),
			"redirected / /?gclid=1 [query.tracking_param query.empty_value]",
		},
		"a hidden traversal": {"tolerant | fix path_param", pass, get("/a;%2F..%2Fb"), "rejected [path.ambiguous_traversal]"},
		"a hidden byte":      {"tolerant | fix path_param", pass, get("/a;%00"), "rejected [path.nul]"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := summary(newDecider(t, c.settings.Policy(t), c.action).Request(&c.request)); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestHeaders(t *testing.T) {
	d := newDecider(t, policy.Policy{}, "")
	for _, c := range []struct{ field, value, want string }{
		{"Destination", "http://A.test:80/%7e#%7e", "http://a.test/~#%7e"},
		{"Destination", "https://a.test:443/%7e", "https://a.test/~"},
		{"Destination", "http://b.test/%7e%00", "="},
		{"Destination", "/a/../b", "header.dot_segment at 3"},
		{"Referer", "/.//%7e", "/.//~"},
		{"Destination", "http://a.test/a%00", "header.nul at 15"},
		{"If", `<http://A.test/%7e> (<urn:%7e> ["a)</%7e>"]) </%61> (Not <http://a.test/%7e>) </%00`, `<http://a.test/~> (<urn:%7e> ["a)</%7e>"]) </a> (Not <http://a.test/%7e>) </%00`},
		{"If", "</%00> (<a>)", "="},
		{"Referer", "http://A.test", "http://a.test"},
		{"Referer", "http://A.test/%00", "="},
		{"Referer", "http://a.test:8080/%7e", "="},
		{"Referer", "%7e", "="},
		{"Origin", "http://A.test", "="},
	} {
		t.Run(c.field+" "+c.value, func(t *testing.T) {
			header := http.Header{c.field: {c.value}}
			decision := d.Request(&decide.Request{Scheme: "http", Host: "A.test:80", Target: "/", Header: header})
			got := "="
			for _, edit := range decision.HeaderEdits {
				got = edit.Value
			}
			if r := decision.Rejection; r != nil {
				got = fmt.Sprint(r.Cause.Found, " at ", r.Cause.Offset)
			}
			if got != c.want || header.Get(c.field) != c.value {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestALocationIsNeverRedirectedAgain(t *testing.T) {
	redirects := 0
	testkit.Check(t, 600, func(t *rapid.T) {
		d := newDecider(t, testkit.RedirectablePolicies().Draw(t, "policy"), policy.ActionRedirect)
		for _, target := range rapid.SliceOfN(testkit.Targets(), 20, 20).Draw(t, "targets") {
			first := d.Reference(target)
			if first.Outcome != decide.Redirected {
				continue
			}
			redirects++
			if second := d.Reference(first.Location); !second.IsForwarded() || second.Forward != first.Forward {
				t.Fatalf("%q gets %s, and that gets %s", target, summary(first), summary(second))
			}
		}
	})
	if redirects < 2000 {
		t.Errorf("only %d targets were redirected", redirects)
	}
}

// A fix that only normalizes can settle a complaint about percent-encoding: once %7e is
// decoded, it has no hex case to reject. Such rejections are left out.
func TestUnderPassAFixNeverAllowsARejectedTarget(t *testing.T) {
	aboutSpelling := []policy.Finding{
		policy.HexCase, policy.NeedlessEscape, policy.Unescaped, policy.PlusSpace, policy.Unsorted, policy.TooLong,
	}
	rejections := 0
	testkit.Check(t, 150, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		before := newDecider(t, p, policy.ActionPass)
		targets := rapid.SliceOfN(testkit.Targets(), 40, 40).Draw(t, "targets")
		rules, _ := p.Resolve()
		for _, c := range []policy.Component{policy.Path, policy.Query} {
			for _, f := range policy.Findings() {
				if rules.Treatment(c, f) != policy.Keep || !slices.Contains(f.Treatments(), policy.Fix) {
					continue
				}
				after := newDecider(t, before.Settings.With(config.Treat(c, f, policy.Fix)).Policy, policy.ActionPass)
				for _, target := range targets {
					rejection := before.Reference(target).Rejection
					if rejection == nil || (!f.HidesInput() && slices.Contains(aboutSpelling, rejection.Cause.Finding)) {
						continue
					}
					if rejections++; after.Reference(target).Rejection == nil {
						t.Fatalf("%q is rejected for %s, but not with fix %s", target, rejection.Cause.Found, f)
					}
				}
			}
		}
	})
	if rejections < 2000 {
		t.Errorf("only %d targets were rejected", rejections)
	}
}
