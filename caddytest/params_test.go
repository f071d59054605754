package caddytest

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func withParam(line string, more ...string) string {
	return "canonicalize {\nquery {\nparam " + line + "\n}\n" + strings.Join(more, "\n") + "\n}\n"
}

// withoutIdleParams removes the warnings about param lines that do nothing, as generated ones may.
func withoutIdleParams(messages string) string {
	return regexp.MustCompile(`(?m)^warning: .* param .* does nothing: .*\n`).ReplaceAllString(messages, "")
}

// secondPairs returns queries that have my_view=public, and a pair that an origin may take for the same name.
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

// readsStaff looks for that value under the name, in the JSON of an origin's parsed query.
func readsStaff(t *testing.T, body string) bool {
	t.Helper()
	var parsed struct{ Getlist map[string]json.RawMessage } // Django's
	must(t, json.Unmarshal([]byte(body), &parsed))
	if parsed.Getlist == nil {
		must(t, json.Unmarshal([]byte(body), &parsed.Getlist))
	}
	return strings.Contains(string(parsed.Getlist["my_view"]), "staff")
}

func TestRepeatsKeepsTheOriginToTheValueThatTheEdgeAllowed(t *testing.T) {
	php := func(t *testing.T) string {
		address, root := startPHP(t, `<?php echo json_encode((object) $_GET);`)
		return "root * " + root + "\nphp_fastcgi " + address
	}
	express := func(t *testing.T) string { return "reverse_proxy /* " + startExpress(t, protectedRoot(t)) }
	django := func(t *testing.T) string {
		// On a connection that is kept, its server waits 40 ms before each answer.
		return "reverse_proxy /* " + startDjango(t, protectedRoot(t)) + " {\ntransport http {\nkeepalive off\n}\n}"
	}
	for name, origin := range map[string]struct {
		start func(*testing.T) string
		path  string
	}{
		"PHP": {php, "/echo"}, "Express": {express, "/echo"}, "Express with qs": {express, "/extended/echo"},
		"Django": {django, "/echo"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			site := "@other not query my_view=public\nroute {\nrespond @other 403\n" + origin.start(t) + "\n}"
			leaksUnder := func(instance string) (leaks []string) {
				e.serve(t, instance+site)
				expect(t, "the allowed value", e.get(t, origin.path+"?my_view=public").status, http.StatusOK)
				for _, query := range secondPairs() {
					if res := e.get(t, origin.path+"?"+query); res.status == http.StatusOK && readsStaff(t, res.body) {
						leaks = append(leaks, query)
					}
				}
				return leaks
			}
			without := leaksUnder("canonicalize\n")
			t.Logf("without repeats, the origin reads the other value for %d of %d", len(without), len(secondPairs()))
			expect(t, "some leak without repeats", len(without) > 0, true)
			for _, instance := range []string{
				withParam("my_view repeats first"), withParam("my_view repeats last"),
				withParam("my_view repeats reject"), withParam("* repeats first"),
				withParam("my_view repeats reject", "action pass"),
			} {
				expectEqual(t, "leaks under "+instance, leaksUnder(instance), nil)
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
		instance      string
		facets, pages int
	}{
		"without": {"canonicalize\n", 48, 2},
		"with":    {withParam("color list ,\nparam page default 1"), 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEdge(t)
			e.serve(t, c.instance+"reverse_proxy /* "+startVarnish(t, e.upstream.address))
			for _, order := range orders("red", "green", "blue", "black") {
				for _, comma := range []string{",", "%2C"} {
					expect(t, "status", e.get(t, "/shoes?color="+strings.Join(order, comma)).status, http.StatusOK)
				}
			}
			expect(t, "fetches for the facet", len(e.upstream.take()), c.facets)
			e.get(t, "/list?page=1")
			e.get(t, "/list")
			expect(t, "fetches for the first page", len(e.upstream.take()), c.pages)
		})
	}
}

func TestADefaultIsRedirectedAwayWithoutALoop(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/insists" && r.URL.RawQuery == "" {
			redirectTo(w, "/insists?page=1")
		}
	})
	cache := startVarnish(t, origin.address)
	e := startEdge(t, withParam("page default 1", "action redirect")+"reverse_proxy /* "+cache)
	for _, path := range []string{"/list", "/insists"} {
		v := e.expectPage(t, path+"?page=1")
		expect(t, "address", v.address, path)
		expect(t, "redirects", v.redirects, 1)
	}
	entries := e.takeLog(t, handlerLogger)
	const hint = "# remove: param page default 1 # in the query block"
	expect(t, "the second request has its hint", slices.ContainsFunc(entries, func(entry logEntry) bool {
		return entry.Hint == hint
	}), true)
}

func TestHintsNameTheParamLine(t *testing.T) {
	e := newEdge(t)
	for _, c := range []struct{ line, target, finding string }{
		{"c any_case", "/?C=1", "query.name_case"},
		{"c repeats last", "/?c=1&c=2", "query.repeated_name"},
		{"c repeats reject", "/?c=1&c=2", "query.repeated_name"},
		{"c* lower", "/?color=Red", "query.value_case"},
		{"c list ,", "/?c=b,a", "query.unsorted_list"},
		{"c list", "/?c=b&c=a", "query.unsorted_list"},
		{"c default 1", "/?c=1", "query.default_value"},
	} {
		instance := withParam("other lower\nparam "+c.line, "action reject")
		e.serve(t, instance)
		e.expectRefused(t, request{target: c.target}, c.finding)
		if hint := e.oneEntry(t, handlerLogger).Hint; !strings.Contains(hint, "param "+c.line) {
			t.Errorf("%s has the hint %q", c.target, hint)
		}
		config := writeFile(t, t.TempDir(), "Caddyfile", ":80\n"+instance)
		if got := runCommand(t, "", "explain", "--config", config, c.target).stdout; !strings.Contains(got,
			"To change that: in the query block, edit param "+c.line+"\n") {
			t.Errorf("%s is explained as %q", c.target, got)
		}
	}
}

func TestUnderPassOnlyRepeatsRejectActs(t *testing.T) {
	const lines = "* {\nany_case\nlower\nlist ,\ndefault 1\nrepeats reject\n}\nparam tag repeats first"
	e := startEdge(t, withParam(lines, "action pass", "reject empty_value"))
	e.expectForwarded(t, "/?C=B,a&p=1&e=,&tag=b&tag=a", "/?C=B,a&p=1&e=,&tag=b&tag=a")
	e.expectRefused(t, request{target: "/?a=1&A=2"}, "query.repeated_name")
}

func TestTheAuditReportsParamFindingsAndNeverAdvisesThem(t *testing.T) {
	dir := t.TempDir()
	log := writeFile(t, dir, "urls", strings.Repeat("/a?page=1\n/a\n/b?c=y,x\n/b?c=x,y\n", 20))
	config := writeFile(t, dir, "Caddyfile", ":80\n"+withParam("page default 1"))
	report := runCommand(t, "", "audit", "--config", config, log).stdout
	expect(t, "the finding is in\n"+report, strings.Contains(report, "query.default_value"), true)
	expect(t, "a list is advised in\n"+report, strings.Contains(report, "unsorted_list"), false)
}
