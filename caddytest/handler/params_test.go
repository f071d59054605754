package handler

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func withParam(line string, more ...string) string {
	return "canonicalize {\nquery {\nparam " + line + "\n}\n" + strings.Join(more, "\n") + "\n}\n"
}

// secondPairs returns queries that have my_view=public, and a parameter that an upstream may take for the same name.
func secondPairs() (queries []string) {
	for _, start := range []string{"", "+", "%20%20", "[", "%5B", "?"} {
		for _, name := range []string{"my_view", "MY_View", "%6Dy_view", "my.view", "my+view", "my[view"} {
			for _, end := range []string{"", "[]", "%5B0%5D", "[x][y]", "]", "[", "%00x", "[x=y]"} {
				other := start + name + end + "=staff"
				queries = append(queries, "my_view=public&"+other, other+"&my_view=public")
			}
		}
	}
	return append(queries, "my_view=public&x=1;my_view=staff", "my_view=staff&my_view=public&my_view=staff")
}

// readsStaff looks for that value under the name, in the JSON of an upstream's parsed query.
func readsStaff(t *testing.T, body string) bool {
	t.Helper()
	var parsed struct{ Getlist map[string]json.RawMessage } // Django's
	Must(t, json.Unmarshal([]byte(body), &parsed))
	if parsed.Getlist == nil {
		Must(t, json.Unmarshal([]byte(body), &parsed.Getlist))
	}
	return strings.Contains(string(parsed.Getlist["my_view"]), "staff")
}

func TestRepeatsKeepsTheUpstreamToTheValueThatTheEdgeAllowed(t *testing.T) {
	php := func(t *testing.T) string {
		address, root := StartPHP(t, `<?php echo json_encode((object) $_GET);`)
		return "root * " + root + "\nphp_fastcgi " + address
	}
	express := func(t *testing.T) string { return "reverse_proxy /* " + StartExpress(t, ProtectedRoot(t)) }
	django := func(t *testing.T) string {
		// On a connection that is kept, its server waits 40 ms before each answer.
		return "reverse_proxy /* " + StartDjango(t, ProtectedRoot(t)) + " {\ntransport http {\nkeepalive off\n}\n}"
	}
	for name, origin := range map[string]struct {
		start func(*testing.T) string
		path  string
	}{
		"PHP": {php, "/echo"}, "Express": {express, "/echo"}, "Express with qs": {express, "/extended/echo"},
		"Django": {django, "/echo"},
	} {
		t.Run(name, func(t *testing.T) {
			e := NewEdge(t)
			site := "@other not query my_view=public\nroute {\nrespond @other 403\n" + origin.start(t) + "\n}"
			leaksUnder := func(directive string) (leaks []string) {
				e.Serve(t, directive+site)
				Expect(t, "the allowed value", e.Get(t, origin.path+"?my_view=public").Status, http.StatusOK)
				for _, query := range secondPairs() {
					if res := e.Get(t, origin.path+"?"+query); res.Status == http.StatusOK && readsStaff(t, res.Body) {
						leaks = append(leaks, query)
					}
				}
				return leaks
			}
			without := leaksUnder("canonicalize\n")
			t.Logf("without repeats, the origin reads the other value for %d of %d", len(without), len(secondPairs()))
			Expect(t, "some leak without repeats", len(without) > 0, true)
			for _, directive := range []string{
				withParam("my_view repeats first"), withParam("my_view repeats last"),
				withParam("my_view repeats reject"), withParam("* repeats first"),
				withParam("my_view repeats reject", "action pass"),
			} {
				ExpectEqual(t, "leaks under "+directive, leaksUnder(directive), nil)
			}
		})
	}
}

func orders(items ...string) [][]string {
	if len(items) == 1 {
		return [][]string{items}
	}
	var all [][]string
	for i, item := range items {
		for _, rest := range orders(slices.Concat(items[:i], items[i+1:])...) {
			all = append(all, append(rest, item))
		}
	}
	return all
}

func TestParamRulesSaveFetchesThroughVarnish(t *testing.T) {
	for name, c := range map[string]struct {
		directive     string
		facets, pages int
	}{
		"without": {"canonicalize\n", 48, 2},
		"with":    {withParam("color list ,\nparam page default 1"), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			e := NewEdge(t)
			e.Serve(t, c.directive+"reverse_proxy /* "+StartVarnish(t, e.Upstream.Address))
			for _, order := range orders("red", "green", "blue", "black") {
				for _, comma := range []string{",", "%2C"} {
					Expect(t, "status", e.Get(t, "/shoes?color="+strings.Join(order, comma)).Status, http.StatusOK)
				}
			}
			Expect(t, "fetches for the facet", len(e.Upstream.Take()), c.facets)
			e.Get(t, "/list?page=1")
			e.Get(t, "/list")
			Expect(t, "fetches for the first page", len(e.Upstream.Take()), c.pages)
		})
	}
}

func TestADefaultIsRedirectedAwayWithoutALoop(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/insists" && r.URL.RawQuery == "" {
			RedirectTo(w, "/insists?page=1")
		}
	})
	cache := StartVarnish(t, origin.Address)
	e := StartEdge(t, withParam("page default 1", "action redirect")+"reverse_proxy /* "+cache)
	for _, path := range []string{"/list", "/insists"} {
		v := e.ExpectPage(t, path+"?page=1")
		Expect(t, "address", v.Address, path)
		Expect(t, "redirects", v.Redirects, 1)
	}
	entries := e.TakeLog(t, HandlerLogger)
	const hint = "# remove: param page default 1 # in the query block"
	Expect(t, "the second request has its hint", slices.ContainsFunc(entries, func(entry LogEntry) bool {
		return entry.Hint == hint
	}), true)
}

func TestHintsNameTheParamLine(t *testing.T) {
	e := NewEdge(t)
	for _, c := range []struct{ line, target, finding string }{
		{"c any_case", "/?C=1", "query.name_case"},
		{"c repeats last", "/?c=1&c=2", "query.repeated_name"},
		{"c repeats reject", "/?c=1&c=2", "query.repeated_name"},
		{"c* lower", "/?color=Red", "query.value_case"},
		{"c list ,", "/?c=b,a", "query.unsorted_list"},
		{"c list", "/?c=b&c=a", "query.unsorted_list"},
		{"c default 1", "/?c=1", "query.default_value"},
	} {
		directive := withParam("other lower\nparam "+c.line, "action reject")
		e.Serve(t, directive)
		e.ExpectRejected(t, Request{Target: c.target}, c.finding)
		if hint := e.OneEntry(t, HandlerLogger).Hint; !strings.Contains(hint, "param "+c.line) {
			t.Errorf("%s has the hint %q", c.target, hint)
		}
		config := WriteFile(t, t.TempDir(), "Caddyfile", ":80\n"+directive)
		if got := RunCommand(t, "", "explain", "--config", config, c.target).Stdout; !strings.Contains(got,
			"To change that: in the query block, edit param "+c.line+"\n") {
			t.Errorf("%s is explained as %q", c.target, got)
		}
	}
}

func TestUnderPassOnlyRepeatsRejectActs(t *testing.T) {
	const lines = "* {\nany_case\nlower\nlist ,\ndefault 1\nrepeats reject\n}\nparam tag repeats first"
	e := StartEdge(t, withParam(lines, "action pass", "reject empty_value"))
	e.ExpectForwarded(t, "/?C=B,a&p=1&e=,&tag=b&tag=a", "/?C=B,a&p=1&e=,&tag=b&tag=a")
	e.ExpectRejected(t, Request{Target: "/?a=1&A=2"}, "query.repeated_name")
}

func TestTheAuditReportsParamFindingsAndNeverAdvisesThem(t *testing.T) {
	dir := t.TempDir()
	log := WriteFile(t, dir, "urls", strings.Repeat("/a?page=1\n/a\n/b?c=y,x\n/b?c=x,y\n", 20))
	config := WriteFile(t, dir, "Caddyfile", ":80\n"+withParam("page default 1"))
	report := RunCommand(t, "", "audit", "--config", config, log).Stdout
	Expect(t, "the finding is in\n"+report, strings.Contains(report, "query.default_value"), true)
	Expect(t, "a list is advised in\n"+report, strings.Contains(report, "unsorted_list"), false)
}
