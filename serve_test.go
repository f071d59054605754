package canonicalize

import (
	"net/url"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit/allocs"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

func TestAllocationsOnAnUnchangedRequest(t *testing.T) {
	testkit.SkipUnderRace(t)
	// With an access log, Caddy's ExtraLogFields.Add makes three more.
	for hasAccessLog, most := range map[bool]float64{false: 2, true: 5} {
		for _, settings := range []string{`"policy": {}`, `"policy": {"preset": "cache"}`} {
			if n, err := allocs.Added(settings, hasAccessLog); err != nil || n > most {
				t.Errorf("%s, access log %t: %v allocations, %v; want at most %v", settings, hasAccessLog, n, err, most)
			}
		}
		// Under action redirect every request gets a fresh copy, so that a redirect can be followed.
		const forTheCopy = 42
		if n, err := allocs.Added(`"action": "redirect"`, hasAccessLog); err != nil || n > most+forTheCopy {
			t.Errorf("action redirect, access log %t: %v allocations, %v; want at most %v", hasAccessLog, n, err, most+forTheCopy)
		}
	}
}

// The path matcher compares CleanPath of the decoded path, with slashes merged
// unless its pattern holds two in a row.
func TestCaddysPathMatcherSeesTheSamePath(t *testing.T) {
	engines := []*normalize.Normalizer{engine(t, "tolerant"), engine(t, "tolerant | preset cache")}
	testkit.Check(t, 5000, func(t *rapid.T) {
		target := testkit.Targets().Draw(t, "target")
		res, err := rapid.SampledFrom(engines).Draw(t, "engine").Target(target)
		before, parseErr := url.ParseRequestURI(target)
		if err != nil || parseErr != nil {
			return
		}
		after, err := url.ParseRequestURI(res.Canonical)
		if err != nil {
			t.Fatal(err)
		}
		merges := rapid.Bool().Draw(t, "merges slashes")
		view := func(u *url.URL) string {
			return strings.TrimRight(caddyhttp.CleanPath(strings.ToLower(u.Path), merges), "/")
		}
		if view(before) != view(after) {
			t.Fatalf("it sees %q, then %q", view(before), view(after))
		}
	})
}
