package commands

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestTheManualsCommands(t *testing.T) {
	pages := testkit.Read(t, "docs/command.md") + testkit.Read(t, "docs/audit.md")
	sessions := regexp.MustCompile("(?s)```console\n\\$ caddy canonicalize (.*?)\n(.*?)```").FindAllStringSubmatch(pages, -1)
	Expect(t, "sessions", len(sessions), 2)
	for _, session := range sessions {
		args := strings.Fields(strings.ReplaceAll(session[1], "'", ""))
		Expect(t, session[1], RunCommand(t, "", args...), CommandResult{Stdout: session[2]})
	}
}

// docs/deployment.md warns of these, and names the ways around them.
func TestWhatUndoesTheCanonicalForm(t *testing.T) {
	const target = "/api/%61%2fb//c?x=1;y&cb=2"
	e := NewEdge(t)
	for directives, want := range map[string]string{
		"":                                     "/api/a%2Fb//c?x=1;y&cb=2",
		"rewrite * /v2{path}":                  "/v2/api/a/b//c?x=1;y&cb=2",
		"rewrite * /v2{uri}":                   "/v2/api/a/b//c?x=1;y&cb=2",
		"rewrite * /v2{http.canonicalize.uri}": "/v2/api/a/b//c?x=1;y&cb=2",
		"uri path_regexp ^/API /v2":            "/api/a%2Fb//c?x=1;y&cb=2",
		"uri replace /api/ /v2/ 1":             "/v2/a%2Fb/c?x=1;y&cb=2",
		"uri path_regexp ^/api /v2":            "/v2/a%2Fb//c?x=1;y&cb=2",
		"uri query -cb":                        "/api/a%2Fb//c",
		"uri strip_prefix /api":                "/a%2Fb/c?x=1;y&cb=2",
		"handle_path /api/* {\n}":              "/a%2Fb/c?x=1;y&cb=2",
	} {
		e.Serve(t, "canonicalize\n"+directives)
		if got := e.Proxied(t, Request{Target: target}).Target; got != want {
			t.Errorf("%q: the upstream got %q, want %q", directives, got, want)
		}
	}
}

func TestTheManualsTasks(t *testing.T) {
	e, page := NewEdge(t), testkit.Read(t, "docs/tasks.md")
	tasks := regexp.MustCompile("(?s)```caddyfile\n(.*?)```\n\n\\| request .*?---\\|\n(.*?)\n\n").FindAllStringSubmatch(page, -1)
	Expect(t, "blocks with a table", len(tasks), strings.Count(page, "```caddyfile"))
	row := regexp.MustCompile("^\\| `(.*)` \\| (refused: |redirected: |status 403)?`?(.*?)`? \\|$")
	for _, task := range tasks {
		e.Serve(t, task[1])
		for line := range strings.SplitSeq(task[2], "\n") {
			cells := row.FindStringSubmatch(line)
			Expect(t, "a row that can be read: "+line, cells != nil, true)
			switch r := (Request{Target: cells[1]}); cells[2] {
			case "refused: ":
				e.ExpectRejected(t, r, cells[3])
			case "redirected: ":
				e.ExpectRedirect(t, r, http.StatusMovedPermanently, cells[3])
			case "status 403":
				e.Answered(t, r, http.StatusForbidden)
			default:
				e.ExpectForwarded(t, r.Target, cells[3])
			}
		}
	}
}

func TestTheLongerPathRunsFirst(t *testing.T) {
	e := StartEdge(t, "canonicalize /a/*\ncanonicalize /a/b/* {\naction pass\n}")
	e.ExpectForwarded(t, "/a/%63", "/a/c", "/a/b/%63", "/a/b/%63")
}
