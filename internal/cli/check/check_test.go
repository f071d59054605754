package check_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddycanonicalize/caddy-canonicalize"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// The tests write a site on one line, with "; " for a line break.
func expand(site string) string {
	servers := strings.NewReplacer("USERS", "{\nann x\n}", "APP", "reverse_proxy app:80", "OTHER", "reverse_proxy other:80")
	return servers.Replace(testkit.OnSeveralLines.Replace(site))
}

func reportOn(t *testing.T, name, text string) *check.Report {
	t.Helper()
	config := []byte(text)
	if filepath.Ext(name) != ".json" {
		var err error
		if config, _, err = caddyconfig.GetAdapter("caddyfile").Adapt(config, nil); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	model, err := routes.Parse(config)
	if err != nil {
		t.Fatal(err)
	}
	return check.Config(model)
}

// eachForm checks a site with a host, whose routes Caddy nests, and one without. Text before " | " is named routes.
func eachForm(t *testing.T, site string, test func(*check.Report)) {
	t.Helper()
	named, directives, hasNamed := strings.Cut(site, " | ")
	if !hasNamed {
		named, directives = "", site
	}
	for _, address := range []string{"a.test", ":80"} {
		test(reportOn(t, "Caddyfile", expand(named+"\n"+address+" {\n"+directives+"\n}\n")))
	}
}

func oneLine(hint string) string { return strings.Join(strings.Fields(hint), " ") }

// hintOf leaves out the name, which depends on the site's address.
func hintOf(p check.Problem) string {
	return strings.NewReplacer(" { name a.test }", "", " { name site }", "", " name a.test", "", " name site", "").Replace(oneLine(p.Hint))
}

// expectHints checks the hints of one kind for each site. An empty hint means that there must be no such problem.
func expectHints(t *testing.T, kind check.Kind, hints map[string]string) {
	t.Helper()
	for site, want := range hints {
		eachForm(t, site, func(report *check.Report) {
			var got []string
			for _, p := range report.Problems {
				if p.Kind == kind {
					got = append(got, hintOf(p))
				}
			}
			if strings.Join(got, " + ") != want {
				t.Errorf("%s\n got %q\nwant %q\n%s", site, got, want, report.Text())
			}
		})
	}
}

func TestSoundConfigsGetNoAlarm(t *testing.T) {
	t.Setenv("ADMIN_PASSWORD_HASH", "x")
	own, _ := filepath.Glob("testdata/sound/*")
	examples, _ := filepath.Glob(testkit.Path(t, "examples/*addy*"))
	if len(own) < 15 || len(examples) < 10 {
		t.Fatalf("found only %d configs and %d examples", len(own), len(examples))
	}
	for _, name := range slices.Concat(own, examples) {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if report := reportOn(t, name, string(text)); len(report.Problems)+len(report.Notes) > 0 {
			t.Errorf("%s:\n%s", name, report.Text())
		}
	}
}

func TestWhichProblemsWarnAtLoad(t *testing.T) {
	const rule, glued = "basic_auth /api/admin* USERS; ", "handle_path /api* { APP }"
	for site, want := range map[string]string{
		rule + "route { GUARD; APP }":                              "[]",
		rule + "canonicalize { protect /x }; " + glued:             "[]",
		"respond {http.canonicalize.uri}":                          "[]",
		"handle_path /a/* { canonicalize { action redirect } }":    "[no_redirect]",
		"canonicalize; handle /api/* { canonicalize strict; APP }": "[unreachable]",
	} {
		config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(expand(":80; "+site)), nil)
		if err != nil {
			t.Fatal(err)
		}
		model, _ := routes.Parse(config) // the adapter has written it
		var got []check.Kind
		for _, p := range check.AtLoad(model.Servers[0]) {
			got = append(got, p.Kind)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, want %s", site, got, want)
		}
	}
}

func TestAConfigWithoutADirectiveGetsEachSitesBlock(t *testing.T) {
	report := reportOn(t, "Caddyfile", expand(
		"a.test { respond /metrics 403; APP }; b.test { APP }; www.b.test { redir https://b.test }\n"))
	var got []string
	for _, b := range report.Blocks {
		got = append(got, b.Site+": "+oneLine(b.Block))
	}
	if want := []string{"a.test: canonicalize { protect /metrics name a.test }", "b.test: canonicalize { name b.test }"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if text := report.Text(); strings.Count(text, "\tcanonicalize") != 2 {
		t.Errorf("each block must be printed once:\n%s", text)
	}
	report = reportOn(t, "Caddyfile", expand("a.test { APP }; b.test { canonicalize; APP }\n"))
	if len(report.Blocks) > 0 {
		t.Errorf("a config with a directive gets %v", report.Blocks)
	}
}

func TestAReportHoldsNoSecretOfAMatcher(t *testing.T) {
	const site = "@x { path /a/*; not header X-Key hunter2 }; handle @x { canonicalize; route { GUARD } }"
	eachForm(t, site, func(report *check.Report) {
		if text := report.Text(); len(report.Problems) == 0 || strings.Contains(text, "hunter2") {
			t.Error(text)
		}
	})
}
