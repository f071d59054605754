package commands

import (
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestTheManualsSessions(t *testing.T) {
	sessions := regexp.MustCompile("(?s)```console\n\\$ caddy canonicalize (.*?)\n(.*?)```").FindAllStringSubmatch(Manual(t), -1)
	Expect(t, "sessions", len(sessions), strings.Count(Manual(t), "$ caddy"))
	for _, session := range sessions {
		args := strings.Fields(strings.ReplaceAll(session[1], "'", ""))
		Expect(t, session[1], RunCommand(t, "", args...), CommandResult{Stdout: session[2]})
	}
}

// The other commands build Caddy, which .ci/run does in the same way.
func TestTheManualsCommands(t *testing.T) {
	e, dir := StartEdge(t, ""), t.TempDir()
	config, log := WriteFile(t, dir, "Caddyfile", testkit.Read(t, "examples/quickstart.Caddyfile")), WriteFile(t, dir, "log", "/%61\n")
	local := strings.NewReplacer("examples/quickstart.Caddyfile", config, "Caddyfile", config, "/var/log/caddy/access*.log*", log,
		"access.log", log, "https://example.com", "http://"+e.Plain, "report.html", dir+"/report.html", "'", "")
	commands := regexp.MustCompile(`(?m)^ *(?:\./)?caddy canonicalize (.*)$`).FindAllStringSubmatch(Manual(t), -1)
	Expect(t, "enough commands", len(commands) >= 7, true)
	for _, command := range commands {
		got := RunCommand(t, "", strings.Fields(local.Replace(command[1]))...)
		Expect(t, command[0]+": "+got.Stderr, got.Status == 0 && got.Stdout != "", true)
	}
}

// docs/troubleshooting.md warns of these, and names the ways around them.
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

func TestTheManualsBlocks(t *testing.T) {
	e, manual, pages := NewEdge(t), Manual(t), t.TempDir()
	WriteTree(t, pages, "bad-url.html")
	local := strings.NewReplacer("/srv/errors", pages, "127.0.0.1:9091", "UPSTREAM", "127.0.0.1:8081", "UPSTREAM", "127.0.0.1:8082", "UPSTREAM")
	blocks := regexp.MustCompile("(?s)```caddyfile\n(.*?)```\n(?:\n\\| request \\| result \\|\n\\|---\\|---\\|\n(.*?)\n\n)?").FindAllStringSubmatch(manual, -1)
	Expect(t, "blocks", len(blocks), strings.Count(manual, "```caddyfile"))
	tables := 0
	for _, block := range blocks {
		directives, isSite := strings.CutPrefix(local.Replace(block[1]), "example.com {\n")
		if isSite {
			directives = strings.TrimSuffix(directives, "}\n")
		}
		e.Serve(t, directives)
		if block[2] == "" {
			Expect(t, block[1], e.Get(t, "/page/").Status, http.StatusOK)
			e.Upstream.Take()
			continue
		}
		for line := range strings.SplitSeq(block[2], "\n") {
			expectRow(t, e, line)
		}
		tables++
	}
	Expect(t, "tables", tables, strings.Count(manual, "| request | result |"))
}

var manualRow = regexp.MustCompile("^\\| `(.*)` \\| (rejected: |redirected: |header |status (\\d+)(?: with )?)?`?(.*?)`? \\|$")

func expectRow(t *testing.T, e *Edge, line string) {
	t.Helper()
	cells := manualRow.FindStringSubmatch(line)
	Expect(t, "a row that can be read: "+line, cells != nil, true)
	switch r, want := (Request{Target: cells[1]}), cells[4]; cells[2] {
	case "":
		e.ExpectForwarded(t, r.Target, want)
	case "rejected: ":
		e.ExpectRejected(t, r, want)
	case "redirected: ":
		e.ExpectRedirect(t, r, http.StatusMovedPermanently, want)
	case "header ":
		name, value, _ := strings.Cut(want, ": ")
		Expect(t, line, e.Send(t, r).Header.Get(name), value)
		e.Upstream.Take()
	default:
		res := e.Send(t, r)
		Expect(t, line, strconv.Itoa(res.Status)+res.Body, cells[3]+want)
	}
}

func TestTheManualsWayToKeepURLsOutOfLogs(t *testing.T) {
	e, file := NewEdge(t), t.TempDir()+"/access.log"
	e.Move(t)
	block := strings.Replace(ManualBlock(t, "request>uri delete"), "log {", "log {\noutput file "+file, 1)
	config := Adapt(t, e.Caddyfile(block))
	var logging struct{ Logging Object }
	Must(t, json.Unmarshal(config, &logging))
	var root Object
	Must(t, json.Unmarshal(e.Confined(t, config), &root))
	root["logging"] = logging.Logging
	config, err := json.Marshal(root)
	Must(t, err)
	Must(t, caddy.Load(config, true))
	e.Get(t, "/%70rivate")
	WaitForLines(t, file, "handled request", 1)
	log, err := os.ReadFile(file)
	Must(t, err)
	Expect(t, string(log), strings.Contains(string(log), "rivate"), false)
}

func TestTheLongerPathRunsFirst(t *testing.T) {
	e := StartEdge(t, "canonicalize /a/*\ncanonicalize /a/b/* {\naction pass\n}")
	e.ExpectForwarded(t, "/a/%63", "/a/c", "/a/b/%63", "/a/b/%63")
}
