package commands

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func numberedLines(count, status int, target string) string {
	var log strings.Builder
	for i := range count {
		line := CombinedLine(http.MethodGet, strings.ReplaceAll(target, "#", fmt.Sprint(i)))
		log.WriteString(strings.Replace(line, " 200 ", fmt.Sprintf(" %d ", status), 1))
	}
	return log.String()
}

// startShop serves another page for id=A7 than for any other query.
func startShop(t *testing.T) []string {
	return ReplayFlags(StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("id") == "A7" {
			fmt.Fprint(w, "The red shoes.")
		} else {
			fmt.Fprint(w, "The catalogue.")
		}
	}).Address)
}

func withQuery(lines string) string { return "canonicalize {\nquery {\n" + lines + "\n}\n}" }

func TestReplayTestsEachParameter(t *testing.T) {
	shop := startShop(t)
	busters, items := numberedLines(3000, 200, "/p#?cb=A7"), numberedLines(600, 200, "/item?id=A7")
	verdict := func(query, log, sample string) string {
		return AuditOf(t, log, append(ConfigFlag(t, withQuery(query)), append(shop, "--sample", sample)...)...).Verdict
	}
	for _, query := range []string{"only page", "drop cb id", "drop *", "param * lower", "param cb id default A7"} {
		Expect(t, query, verdict(query, busters+items, "2"), "review")
		Expect(t, query+", with too small a sample", verdict(query, busters+items, "1"), "unproven")
		Expect(t, query+", without that name", verdict(query, busters, "1"), "safe")
	}
	scans := numberedLines(500, 404, "/x?n#") + numberedLines(500, 403, "/y?m#")
	for name, c := range map[string]struct{ log, want string }{
		"the busiest name is first":  {numberedLines(500, 200, "/?n#") + items, "review"},
		"past the limit on names":    {numberedLines(30_000, 200, "/?n#") + items, "review"},
		"names that are not sampled": {numberedLines(500, 200, "/?n#"), "unproven"},
		"a scanner's names":          {busters + scans, "safe"},
		"numbers for names":          {numberedLines(500, 200, "/a.js?#"), "safe"},
	} {
		Expect(t, name, verdict("only page", c.log, "3"), c.want)
	}
}

func TestAuditShowsTheNamesOfParametersAsClientText(t *testing.T) {
	log := numberedLines(3, 200, "/?id=1") + numberedLines(2, 200, "/?%1B[2J=1") +
		numberedLines(1, 200, "/?token=a%26hunter2=1&"+strings.Repeat("n", 500))
	text := RunCommand(t, log, append(ConfigFlag(t, withQuery("only page")), "audit")...).Stdout
	verdict, _, _ := strings.Cut(strings.Join(strings.Fields(text), " "), " Next:")
	Expect(t, "the verdict", verdict, `UNPROVEN: the log cannot show whether your upstream depends on what the policy changes: `+
		`query.dropped_param for "id", "\x1B[2J", "`+strings.Repeat("n", 64)+`" and 1 more.`)
	Expect(t, "a secret is shown", strings.Contains(text, "hunter2"), false)
}

func TestReplayAsksForEachBlockedPathThatLosesItsEnding(t *testing.T) {
	log := numberedLines(50, 200, "/d#/") + numberedLines(1, 401, "/admin/") + numberedLines(1, 401, "/staff/")
	for _, c := range []struct{ rule, sample, want string }{
		{"/admin* /staff/*", "3", "review"}, {"/admin/* /staff*", "3", "review"},
		{"/admin* /staff*", "3", "safe"}, {"/admin* /staff*", "2", "unproven"},
	} {
		site := StartEdge(t, "@rule path "+c.rule+"\nrespond @rule 401\nrespond /* page")
		flags := append(ConfigFlag(t, "canonicalize {\nfix trailing_slash\n}"), ReplayFlags(site.Plain)...)
		Expect(t, fmt.Sprint(c), AuditOf(t, log, append(flags, "--sample", c.sample)...).Verdict, c.want)
	}
}

func TestTheHintForARemovedParameterNamesItsList(t *testing.T) {
	const inQuery, pass = " # in the query block", "action pass # in a directive whose matcher takes only these paths"
	shop := startShop(t)
	for _, c := range []struct{ query, target, want string }{
		{"drop cb id", "/?id=A7", "# remove: drop id" + inQuery},
		{"drop i*", "/?%69d=A7", "# remove: drop i*" + inQuery + "\nkeep needless_escape" + inQuery},
		{
			"drop ID\nparam ID any_case", "/?id=A7",
			"# remove: drop ID" + inQuery + "\n# remove: param ID any_case" + inQuery,
		},
		{"only page", "/?id=A7&cb=1", "only page id cb" + inQuery},
		{"only page\ndrop id", "/?id=A7", "# remove: drop id" + inQuery + "\nonly page id" + inQuery},
		{"only page", "/?id=A7&%7B$HOME%7D=1", pass},
	} {
		flags := append(ConfigFlag(t, withQuery(c.query)), shop...)
		found := AuditOf(t, CombinedLine(http.MethodGet, c.target), flags...).Replay.Differences
		Expect(t, c.query+": differences", len(found), 1)
		Expect(t, c.query, found[0].Hint, c.want)
	}
}
