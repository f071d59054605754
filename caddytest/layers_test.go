package caddytest

import (
	"os/exec"
	"strings"
	"testing"
)

// validate returns what "caddy validate" prints.
func validate(t *testing.T, caddyfile string) string {
	t.Helper()
	cmd := canonicalizeCommand(t)
	const options = "{\nauto_https off\nadmin off\n}\n"
	cmd = &exec.Cmd{Path: cmd.Path, Env: cmd.Env, Args: []string{
		cmd.Path, "validate", "--config", writeFile(t, t.TempDir(), "Caddyfile", options+caddyfile),
	}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestAnInstanceThatCanNeverRunWarns(t *testing.T) {
	for site, warnings := range map[string]int{
		"canonicalize\nhandle /api/* {\ncanonicalize strict\n}":                               1,
		"canonicalize\ncanonicalize strict":                                                   1,
		"canonicalize\ncanonicalize strict {\ndry_run\n}":                                     1,
		"canonicalize /api/*\nhandle /api/v1/* {\ncanonicalize strict\n}":                     1,
		"handle /a* {\ncanonicalize\nroute {\ncanonicalize strict\n}\n}":                      1,
		"canonicalize\nhandle_errors {\ncanonicalize\nhandle {\ncanonicalize strict\n}\n}":    1,
		"canonicalize\ncanonicalize /api/* strict":                                            0,
		"canonicalize strict {\ndry_run\n}\ncanonicalize":                                     0,
		"canonicalize\nhandle_errors {\ncanonicalize\n}":                                      0,
		"handle /a* {\ncanonicalize\n}\nhandle {\ncanonicalize strict\n}":                     0,
		"canonicalize /api/v1/*\nhandle /api/* {\ncanonicalize strict\n}":                     0,
		"canonicalize /api/*\nrewrite /old /api/new\nhandle /api/* {\ncanonicalize strict\n}": 0,
		"@a not path /a\n@b not path /b\ncanonicalize @a\nroute {\ncanonicalize @b strict\n}": 0,
	} {
		t.Run(site, func(t *testing.T) {
			// Caddy nests the routes of a site with a host, and not those of one without.
			got := validate(t, "http://a.test {\ncanonicalize\n}\nhttp://b.test {\n"+site+"\n}\nhttp://:8080 {\n"+site+"\n}")
			expect(t, got, strings.Count(got, "can never run"), 2*warnings)
		})
	}
	got := validate(t, "http://a.test {\ncanonicalize\nhandle /api/* {\ncanonicalize strict\n}\n}")
	for _, part := range []string{`"level":"warn"`, `path [\"/api/*\"]`, "give it a narrower matcher"} {
		expect(t, part, strings.Contains(got, part), true)
	}
}

func TestADoubtfulNameWarnsAtLoadAndInTheCommand(t *testing.T) {
	const site, warning = "http://:8080 {\ncanonicalize {\nquery {\nonly page, q\n}\n}\n}", "separate names with spaces"
	expect(t, "at load", strings.Contains(validate(t, site), warning), true)
	got := runCommand(t, "", "--config", writeFile(t, t.TempDir(), "Caddyfile", site), "/?page=1&q=2")
	expect(t, "the released result", got.stdout, "/?q=2\n")
	expect(t, "in the command", strings.Contains(got.stderr, warning), true)
}

func TestANameLabelsMetricsAndLogs(t *testing.T) {
	e := startEdge(t, metricsRoute+"log\ncanonicalize @counted {\nname "+t.Name()+"\n}")
	before := e.counters(t)
	e.takeLog(t, accessLogger)
	e.get(t, "/%61")
	expect(t, "in the log", e.oneEntry(t, handlerLogger).Name, t.Name())
	expectEqual(t, "metrics", e.countedSince(t, before), map[string]int{
		"requests_total{dry_run=false,name=" + t.Name() + ",outcome=rewritten}":                      1,
		"findings_total{component=path,finding=needless_escape,name=" + t.Name() + ",treatment=fix}": 1,
	})
	waitForLines(t, e.logFile(), `"dry_run":false,"name":"`+t.Name(), 1)
}
