package handler

import (
	"os/exec"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// validate returns what "caddy validate" prints.
func validate(t *testing.T, caddyfile string) string {
	t.Helper()
	cmd := CanonicalizeCommand(t)
	const options = "{\nauto_https off\nadmin off\n}\n"
	cmd = &exec.Cmd{Path: cmd.Path, Env: cmd.Env, Args: []string{
		cmd.Path, "validate", "--config", WriteFile(t, t.TempDir(), "Caddyfile", options+caddyfile),
	}}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

func TestADirectiveThatCanNeverRunWarns(t *testing.T) {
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
			Expect(t, got, strings.Count(got, "can never run"), 2*warnings)
		})
	}
	got := validate(t, "http://a.test {\ncanonicalize\nhandle /api/* {\ncanonicalize strict\n}\n}")
	for _, part := range []string{`"level":"warn"`, `path [\"/api/*\"]`, "with a narrower matcher"} {
		Expect(t, part, strings.Contains(got, part), true)
	}
}

func TestADoubtfulNameWarnsAtLoadAndInTheCommand(t *testing.T) {
	const site, warning = "http://:8080 {\ncanonicalize {\nquery {\nonly page, q\n}\n}\n}", "separate names with spaces"
	Expect(t, "at load", strings.Contains(validate(t, site), warning), true)
	got := RunCommand(t, "", "--config", WriteFile(t, t.TempDir(), "Caddyfile", site), "/?page=1&q=2")
	Expect(t, "the released result", got.Stdout, "/?q=2\n")
	Expect(t, "in the command", strings.Contains(got.Stderr, warning), true)
}

func TestANameLabelsMetricsAndLogs(t *testing.T) {
	e := StartEdge(t, MetricsRoute+"log\ncanonicalize @counted {\nname "+t.Name()+"\n}")
	before := e.Counters(t)
	e.TakeLog(t, AccessLogger)
	e.Get(t, "/%61")
	Expect(t, "in the log", e.OneEntry(t, HandlerLogger).Name, t.Name())
	ExpectEqual(t, "metrics", e.CountedSince(t, before), map[string]int{
		"requests_total{dry_run=false,name=" + t.Name() + ",outcome=rewritten}":                      1,
		"findings_total{component=path,finding=needless_escape,name=" + t.Name() + ",treatment=fix}": 1,
	})
	WaitForLines(t, e.LogFile(), `"dry_run":false,"name":"`+t.Name(), 1)
}
