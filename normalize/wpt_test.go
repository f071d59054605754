package normalize_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

type wptCase struct {
	Input, Href string
	Failure     bool
	Output      *string
}

func wptCases(t *testing.T, name string, count int) (cases []wptCase) {
	t.Helper()
	var entries []json.RawMessage
	if err := json.Unmarshal([]byte(testkit.Corpus(t, name)), &entries); err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		var c wptCase
		if json.Unmarshal(entry, &c) == nil { // the others are comments
			cases = append(cases, c)
		}
	}
	if len(cases) != count {
		t.Fatalf("%s has %d cases, want %d", name, len(cases), count)
	}
	return cases
}

// The inputs that WHATWG reads differently, or that we reject. The package's
// overview in doc.go has an item for each kind.
var wptDifferences = []struct {
	kind  string
	input *regexp.Regexp
}{
	{"White space", regexp.MustCompile(`[\t\n\r]|[\x00- ]$`)},
	{"Backslashes", regexp.MustCompile(`^(https?|wss?|ftp|file):[^?#]*\\`)},
	{"Missing slashes", regexp.MustCompile(`^(https?|wss?|ftp|file):/($|[^/])`)},
	{"Userinfo", regexp.MustCompile(`//(:?@|[^/]*:@|[^/]*[;=:][^/]*:[^/]*@|[^/]*[;=][^/]*@)`)},
	{"Numeric hosts and ports", regexp.MustCompile(`^https?://([0-9０%][0-9a-fA-Fx.%０-ｚ．]*/?$|f:00)`)},
	{"File URLs", regexp.MustCompile(`^file://(/?[a-zA-Z][:|]|lo)`)},
	{"Apostrophes", regexp.MustCompile(`^(https?|wss?):.*\?.*'`)},
	{"No rooted path", regexp.MustCompile(`^[^:]*:($|[^/]|/[^/].*//)`)},
	{"Hazards", regexp.MustCompile(`%00|\x00|//\.\.|^[^/]*//[^/]*[\x00-\x1f]`)},
}

func TestWebPlatformURLs(t *testing.T) {
	n := compile(t, policy.Policy{})
	counts := map[string]int{}
cases:
	for _, c := range wptCases(t, "wpt-urltestdata.json", 891) {
		for _, mode := range []policy.Mode{policy.Strict, policy.Tolerant, policy.Lossy} {
			checkReference(t, compile(t, policy.Policy{Mode: mode}), c.Input)
		}
		if c.Failure || !rawurl.HasScheme(c.Input) {
			counts["no answer to compare"]++
			continue
		}
		got, err := n.URL(c.Input)
		want, _ := n.URL(c.Href)
		switch {
		case err == nil && got.Canonical == c.Href:
			counts["identical"]++
			continue
		// WHATWG stops short of RFC 3986 section 6.2: the rest of the way must end where we do.
		case err == nil && got.Canonical == want.Canonical && leavesRFCWork.MatchString(c.Href):
			counts["Spelling"]++
			continue
		}
		for _, d := range wptDifferences {
			if d.input.MatchString(c.Input) {
				if expected := byRFC3986(n, c.Input); got.Canonical != expected {
					t.Errorf("%s: %+q gives %+q, %v; want %+q", d.kind, c.Input, got.Canonical, err, expected)
				}
				counts[d.kind]++
				continue cases
			}
		}
		t.Errorf("%+q gives %+q, %v; WHATWG gives %+q", c.Input, got.Canonical, err, c.Href)
	}
	t.Log(counts)
	overview := testkit.Read(t, "normalize/doc.go")
	for _, d := range wptDifferences {
		if counts[d.kind] == 0 || !strings.Contains(overview, "- "+d.kind+".") {
			t.Errorf("%q has %d cases, and must have an item in doc.go", d.kind, counts[d.kind])
		}
	}
}

var urlPattern = regexp.MustCompile(`(?s)^([^:]*:)(?://(?:([^/?#]*)@)?([^/?#]*))?([^#]*)(?:#(.*))?$`)

// byRFC3986 is the expected output where WHATWG's does not apply: the URL cut as
// in appendix B, and each part as the reference writes it. It is "" for a rejection.
func byRFC3986(n *normalize.Normalizer, input string) string {
	ref, at := &reference{rules: n.Rules()}, urlPattern.FindStringSubmatchIndex(input)
	part := func(i int) (text string, isPresent bool) {
		if at[2*i] < 0 {
			return "", false
		}
		return input[at[2*i]:at[2*i+1]], true
	}
	scheme, _ := part(1)
	out := lower(scheme)
	target, _ := part(4)
	host, hasAuthority := part(3)
	if hasAuthority {
		out, target = out+"//", "/"+strings.TrimPrefix(target, "/")
		if userinfo, ok := part(2); ok {
			out += ref.piece(policy.Userinfo, false, userinfo, span{}) + "@"
		}
		respelled, _ := n.Host(lower(strings.TrimSuffix(scheme, ":")), host) // TestWebPlatformHosts checks this
		out += respelled.Canonical
	}
	target = ref.target(target)
	out += target
	if fragment, ok := part(5); ok {
		out += "#" + ref.piece(policy.Fragment, false, fragment, span{})
	}
	rejects := func(r raised) bool { return n.Rules().Treatment(r.component, r.finding) == policy.Reject }
	looksLikeAuthority := !hasAuthority && strings.HasPrefix(target, "//")
	if slices.ContainsFunc(ref.raised, rejects) || strings.ContainsFunc(host, unicode.IsControl) || looksLikeAuthority {
		return ""
	}
	return out
}

// leavesRFCWork matches an escape, a byte that RFC 3986 forbids, a second #, or no path.
var leavesRFCWork = regexp.MustCompile("%|[|\\\\^`{}]|//.*/.*[\\[\\]]|#.*#|^[^/]*//[^/]*$")

// A name that WHATWG rejects does not parse, and so stays as it is.
func TestWebPlatformHosts(t *testing.T) {
	n := compile(t, policy.Policy{})
	for _, c := range wptCases(t, "wpt-toascii.json", 87) {
		want := c.Input
		if c.Output != nil {
			want = *c.Output
		}
		if got, err := n.Host("https", c.Input); got.Canonical != want {
			t.Errorf("%+q gives %+q, %v; want %+q", c.Input, got.Canonical, err, want)
		}
	}
}
