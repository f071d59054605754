package commands

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

type problem struct{ Kind, Site, Detail, Hint, Method, Host, Example string }

type checkReport struct {
	Problems []problem
	Notes    []struct{ Site, Detail string }
}

func checkCaddyfile(t *testing.T, caddyfile string) (report checkReport) {
	t.Helper()
	got := RunCommand(t, "", "check", "--json", "--config", WriteFile(t, t.TempDir(), "Caddyfile", caddyfile))
	Expect(t, "standard error", WithoutIdleParams(got.Stderr), "")
	Must(t, json.Unmarshal([]byte(got.Stdout), &report))
	Expect(t, "exit status", got.Status, min(1, len(report.Problems)))
	return report
}

// warningsAtLoad returns the kinds that the edge has warned of since the last call, by site.
func warningsAtLoad(t *testing.T, e *Edge) map[string][]string {
	t.Helper()
	text, err := os.ReadFile(e.LogFile())
	Must(t, err)
	kinds := map[string][]string{}
	for line := range strings.Lines(string(text[e.LogRead:])) {
		var entry struct{ Level, Kind, Site string }
		if json.Unmarshal([]byte(line), &entry) == nil && entry.Level == "warn" && entry.Kind != "" {
			host, _, _ := strings.Cut(entry.Site, ":")
			kinds[host] = append(kinds[host], entry.Kind)
		}
	}
	e.LogRead = len(text)
	return kinds
}

// A harm is a site with one problem. Its hint goes where the site has HINT.
type harm struct {
	kind   string
	site   string
	edits  []string // what the detail says to do next to that, as pairs of an old and a new text
	target string
	before string // the status and a part of the answer
	after  string
}

func withLines(site, hint string) string { return strings.Replace(site, "HINT", hint, 1) }

func harmsOfEachKind() map[string]harm {
	const (
		redirect = "canonicalize {\naction redirect\n}\n"
		tomcat   = "reverse_proxy TOMCAT\n"
	)
	return map[string]harm{
		"a redirect in handle_path": {
			"no_redirect", "HINT\nhandle_path /x/* {\n" + redirect + tomcat + "}", []string{redirect, ""},
			"/x/app/%70ublic/page.txt", "200 public", "308",
		},
		"a placeholder alone": {
			"no_instance", "HINT\nrespond <{http.canonicalize.uri}>", nil,
			"/%61", "200 <{http.canonicalize.uri}>", "200 </a>",
		},
		"a placeholder beside a directive's paths": {
			"no_instance", "HINT\ncanonicalize /x/*\nrespond /y/* <{http.canonicalize.uri}>", nil,
			"/y/%61", "200 <{http.canonicalize.uri}>", "200 </y/a>",
		},
		"a stricter directive in handle": {
			"unreachable", "HINT\ncanonicalize\nhandle /app/* {\ncanonicalize strict\n" + tomcat + "}",
			[]string{"canonicalize strict\n", ""}, "/app/public/page.txt?%ff", "200 public", "400",
		},
	}
}

func TestEachProblemOfADirectiveIsRealAndItsHintFixesIt(t *testing.T) {
	e := NewEdge(t)
	servers := strings.NewReplacer("TOMCAT", StartTomcat(t, ProtectedRoot(t)))
	// Caddy nests the routes of a site with a host. Without one, it has loaded the rule before the directive.
	for _, host := range []string{"a.test", ""} {
		for name, h := range harmsOfEachKind() {
			try := func(t *testing.T, site, want string) (report checkReport, warnings []string) {
				t.Helper()
				e.Move(t)
				caddyfile := fmt.Sprintf("http://%s:%s {\n%s\n}\n", host, Port(e.Plain), servers.Replace(site))
				e.Load(t, Adapt(t, caddyfile))
				res := e.Send(t, Request{Host: "a.test", Target: h.target})
				status, text, _ := strings.Cut(want, " ")
				if fmt.Sprint(res.Status) != status || !strings.Contains(res.Body, text) {
					t.Fatalf("%s gets %d %.80q, want %s, from:\n%s", h.target, res.Status, res.Body, want, site)
				}
				for _, kinds := range warningsAtLoad(t, e) {
					warnings = append(warnings, kinds...)
				}
				return checkCaddyfile(t, caddyfile), warnings
			}
			t.Run(name+" "+host, func(t *testing.T) {
				report, warnings := try(t, withLines(h.site, ""), h.before)
				if len(report.Problems) != 1 || report.Problems[0].Kind != h.kind {
					t.Fatalf("got %+v, want one %s", report, h.kind)
				}
				warnsAtLoad := h.kind == "unreachable" || h.kind == "no_redirect"
				ExpectEqual(t, "warnings at load", warnings, map[bool][]string{true: {h.kind}}[warnsAtLoad])

				edited := strings.NewReplacer(h.edits...).Replace(h.site)
				mended := withLines(edited, report.Problems[0].Hint)
				report, warnings = try(t, mended, h.after)
				if len(report.Problems)+len(report.Notes)+len(warnings) > 0 {
					t.Fatalf("got %+v and the warnings %v, from:\n%s", report, warnings, mended)
				}
			})
		}
	}
}

func TestCheckAsTheFirstStep(t *testing.T) {
	dir := t.TempDir()
	const caddyfile = "a.test {\nbasic_auth /admin/* {\nann x\n}\nreverse_proxy app:80\n}\n\nb.test {\nfile_server\n}\n"
	const want = `a.test
  unprotected_rule: GET /admin;x/somepage skips basic_auth for /admin/* and reaches reverse_proxy
  app:80. Some servers read that as /admin/somepage. Add this at the top level of the site:

	canonicalize {
		protect /admin/*
		name a.test
	}

  note: /admin is not under /admin/*, and some routers serve the same page there. If yours does,
  give it the same rule, and list it in protect.

b.test
  To start with canonicalize, add this at the top level of the site:

	canonicalize {
		name b.test
	}

1 problem and 1 note in 2 sites.
Before you load the new config, try it on a log: caddy canonicalize audit --config FILE LOG
`
	Expect(t, "from standard input", RunCommand(t, caddyfile, "check", "--config", "-"), CommandResult{Stdout: want, Status: 1})
	t.Chdir(dir)
	for _, text := range []string{caddyfile, "\uFEFF" + strings.ReplaceAll(caddyfile, "\n", "\r\n")} {
		WriteFile(t, dir, "Caddyfile", text)
		Expect(t, "from ./Caddyfile", RunCommand(t, "", "check"), CommandResult{Stdout: want, Status: 1})
	}
}

func TestCheckRejectsWhatCaddyWould(t *testing.T) {
	dir := t.TempDir()
	const wrongSetting = `{"apps": {"http": {"servers": {"s": {"routes": [{"handle": [` +
		`{"handler": "canonicalize", "action": "drop"}]}]}}}}}`
	for cause, args := range map[string][]string{
		"typo:3: unrecognized directive: prox": {"-c", WriteFile(t, dir, "typo", "a.test {\n\nprox a\n}")},
		"handler 1: unknown action":            {"-c", WriteFile(t, dir, "wrong.json", wrongSetting)},
		"it has no HTTP server":                {"-c", WriteFile(t, dir, "none.json", "{}")},
		"no such file":                         {"-c", filepath.Join(dir, "missing")},
		"not set: {$NO_SUCH_DOMAIN}. Set them, or give --envfile": {
			"-c", WriteFile(t, dir, "unset", "{$NO_SUCH_DOMAIN} {\nreverse_proxy app:80\n}"),
		},
	} {
		got := RunCommand(t, "", append([]string{"check"}, args...)...)
		Expect(t, got.Stderr, got.Status == 2 && strings.Contains(got.Stderr, cause), true)
	}
	expectFailure(t, RunCommand(t, "", "check", "--preset", "guard"), "takes no --preset")
}

func TestCheckStartsNothing(t *testing.T) {
	dir, upstream := t.TempDir(), StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	// Loading this would fail, since the port is taken and the files are missing. It would also write a log.
	report := checkCaddyfile(t, strings.NewReplacer("DIR", dir, "UPSTREAM", upstream.Address).Replace(`
		https://UPSTREAM {
			tls DIR/cert.pem DIR/key.pem
			log {
				output file DIR/access.log
			}
			canonicalize
			@secret path_regexp ^/secret
			respond @secret 403
			rewrite /secret/old {file.DIR/target}
			reverse_proxy UPSTREAM {
				health_uri /health
			}
		}`))
	Expect(t, "problems", len(report.Problems), 1)
	written, err := os.ReadDir(dir)
	Must(t, err)
	Expect(t, "files written, and requests sent", len(written)+len(upstream.Take()), 0)
}
