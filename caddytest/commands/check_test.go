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

type checkReport struct {
	Problems []struct{ Kind, Site, Detail, Hint string }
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

// A harm is a site with one problem. Its hint goes where the site has HINT, or its two lines to HINT and SECOND.
type harm struct {
	kind   string
	site   string
	edits  []string // what the detail says to do beside that, as pairs of an old and a new text
	target string
	before string // the status and a part of the answer
	after  string
}

func withLines(site, hint string) string {
	second := ""
	if strings.Contains(site, "SECOND") {
		hint, second, _ = strings.Cut(hint, "\n")
	}
	return strings.NewReplacer("HINT", hint, "SECOND", second).Replace(site)
}

func harmsOfEachKind() map[string]harm {
	const (
		redirect  = "canonicalize {\naction redirect\n}\n"
		rule      = "@admin path /app/admin /app/admin/*\nbasic_auth @admin USERS\n"
		shortRule = "@admin path /admin /admin/*\nbasic_auth @admin USERS\n"
		tomcat    = "reverse_proxy TOMCAT\n"
		leak      = "200 PROTECTED"
		inParam   = "/app/admin;x/page.txt"
	)
	movedOut := func(fix, listed, target string) harm {
		return harm{
			"unprotected_rule", "canonicalize {\nfix " + fix + "\nprotect " + listed + "\nSECOND\n}\n" +
				"@admin {\nHINT\npath " + listed + "\n}\nbasic_auth @admin USERS\nreverse_proxy ECHO",
			[]string{"path " + listed, ""}, target, "200 /admin", "401",
		}
	}
	return map[string]harm{
		// The internal redirect makes this as safe as the top of the site.
		"an instance in handle_path": {
			"after_rule", "HINT\nbasic_auth /x/app/admin* USERS\nhandle_path /x/* {\n" + Guard + tomcat + "}",
			[]string{Guard, ""}, "/x/app;jsessionid=1/admin/page.txt", "401", "401",
		},
		"no instance yet": {"unprotected_rule", "HINT\n" + rule + tomcat, nil, inParam, leak, "400"},
		"a list that lacks a rule": {
			"unprotected_rule", "canonicalize {\nprotect /other\nHINT\n}\n" + rule + tomcat, nil,
			inParam, leak, "400",
		},
		"a rule inside handle_path": {
			"unprotected_rule", "canonicalize {\nHINT\n}\nhandle_path /x/* {\n" + rule + tomcat + "}", nil,
			"/x" + inParam, leak, "400",
		},
		"an instance that a spelling avoids": {
			"unprotected_rule", "HINT\ncanonicalize /app/* {\npreset guard\n}\n" + rule + tomcat, nil,
			"/app;x/admin/page.txt", leak, "400",
		},
		"a fix that takes a folder out of its rule": movedOut("trailing_slash", "/admin/*", "/admin/"),
		"a fix that takes a page out of its rule":   movedOut("trailing_slash", "/admin/", "/admin/"),
		"a fix that takes an index out of its rule": movedOut("index_file", "/admin/index.html", "/admin/index.html"),
		"a rewrite that decodes": {
			"undone", Guard + shortRule + "handle {\nHINT\nrewrite * /app{path}\n" + tomcat + "}",
			[]string{"rewrite * /app{path}", ""}, "/admin%3Bx/page.txt", leak, "404",
		},
		"a proxy's rewrite": {
			"undone", Guard + shortRule + "reverse_proxy TOMCAT {\nrewrite /app{path}\n}",
			[]string{"reverse_proxy TOMCAT {\nrewrite /app{path}\n}", "route {\nHINT\n" + tomcat + "}"},
			"/admin%3Bx/page.txt", leak, "404",
		},
		"a rewrite to the original URL": {
			"undone",
			Guard + rule + "handle_path /app/* {\nHINT\nrewrite * {http.request.orig_uri}\n" + tomcat + "}",
			[]string{"rewrite * {http.request.orig_uri}", ""}, "/app/admin%3Bx/page.txt", leak, "404",
		},
		"a prefix without its slash": {
			"undone",
			Guard + "basic_auth /x/app/admin* USERS\nHINT\nhandle_path /x* {\n" + tomcat + "}\nrespond 410",
			[]string{"/x* {", "/x/* {"}, "/xapp/admin/page.txt", leak, "410",
		},
		"a redirect in handle_path": {
			"no_redirect", "HINT\nhandle_path /x/* {\n" + redirect + tomcat + "}", []string{redirect, ""},
			"/x/app/%70ublic/page.txt", "200 public", "308",
		},
		"a placeholder alone": {
			"no_instance", "HINT\nrespond <{http.canonicalize.uri}>", nil,
			"/%61", "200 <{http.canonicalize.uri}>", "200 </a>",
		},
		"a placeholder beside an instance's paths": {
			"no_instance", "HINT\ncanonicalize /x/*\nrespond /y/* <{http.canonicalize.uri}>", nil,
			"/y/%61", "200 <{http.canonicalize.uri}>", "200 </y/a>",
		},
		"a stricter instance in handle": {
			"unreachable", "HINT\ncanonicalize\nhandle /app/* {\ncanonicalize strict\n" + tomcat + "}",
			[]string{"canonicalize strict\n", ""}, "/app/public/page.txt?%ff", "200 public", "400",
		},
	}
}

func TestEachProblemIsRealAndItsHintMendsIt(t *testing.T) {
	e := NewEdge(t)
	servers := strings.NewReplacer("TOMCAT", StartTomcat(t, ProtectedRoot(t)), "ECHO", e.Upstream.Address,
		"USERS", "{\nann "+PasswordHash(t)+"\n}")
	// Caddy nests the routes of a site with a host. Without one, it has loaded the rule before the instance.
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
  unprotected_rule: A request can be served without meeting a live instance, so another spelling of
  a path can get past basic_auth for /admin/*. Add this at the top level of the site:

	canonicalize {
		protect /admin/*
	}

  note: /admin is not under /admin/*, and some routers serve the same page there. If yours does, add
  it to the matcher of basic_auth, and to protect.

b.test
  To start, add this at the top level of the site:

	canonicalize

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

func TestCheckRefusesWhatCaddyWould(t *testing.T) {
	dir := t.TempDir()
	const wrongSetting = `{"apps": {"http": {"servers": {"s": {"routes": [{"handle": [` +
		`{"handler": "canonicalize", "action": "drop"}]}]}}}}}`
	for cause, args := range map[string][]string{
		"typo:3: unrecognized directive: prox": {"-c", WriteFile(t, dir, "typo", "a.test {\n\nprox a\n}")},
		"handler 1: unknown action":            {"-c", WriteFile(t, dir, "wrong.json", wrongSetting)},
		"it has no HTTP server":                {"-c", WriteFile(t, dir, "none.json", "{}")},
		"no such file":                         {"-c", filepath.Join(dir, "missing")},
		"takes no --preset":                    {"--preset", "guard"},
	} {
		expectFailure(t, RunCommand(t, "", append([]string{"check"}, args...)...), cause)
	}
}

func TestCheckStartsNothing(t *testing.T) {
	dir, upstream := t.TempDir(), StartMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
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
			rewrite /old {file.DIR/target}
			reverse_proxy UPSTREAM {
				health_uri /health
			}
		}`))
	Expect(t, "problems", len(report.Problems), 0)
	Expect(t, "a note on the regular expression", strings.Contains(fmt.Sprint(report.Notes), "path_regexp"), true)
	written, err := os.ReadDir(dir)
	Must(t, err)
	Expect(t, "files written, and requests sent", len(written)+len(upstream.Take()), 0)
}

func TestCheckNotesARuleThatARewriteHides(t *testing.T) {
	const site = "canonicalize {\npreset guard\n}\nrespond /admin* 403\nrewrite * /v1{path}\n"
	StartEdge(t, site).ExpectForwarded(t, "/admin/a", "/v1/admin/a")
	notes := checkCaddyfile(t, ":80\n"+site+"reverse_proxy app:80").Notes
	Expect(t, fmt.Sprint(notes), strings.Contains(fmt.Sprint(notes), "respond 403 for /admin* never matches"), true)
}

func TestTheHintForACutSegmentKeepsThePrefixsOwnPage(t *testing.T) {
	guarded := "canonicalize {\npreset guard\n}\nbasic_auth /api/admin* {\nann " + PasswordHash(t) + "\n}\nHINT\n"
	e := NewEdge(t)
	proxy := "reverse_proxy " + e.Upstream.Address
	for before, after := range map[string]string{
		"handle_path /api* {\n" + proxy + "\n}": "handle_path /api/* {\n" + proxy + "\n}",
		"uri strip_prefix /api\n" + proxy:       proxy,
	} {
		site := withLines(guarded+before, "")
		problems := checkCaddyfile(t, ":80\n"+site).Problems
		Expect(t, fmt.Sprint(problems), len(problems) == 1 && problems[0].Kind == "undone", true)
		mended := withLines(guarded+after, problems[0].Hint)
		Expect(t, "problems with the hint", len(checkCaddyfile(t, ":80\n"+mended).Problems), 0)
		for _, directives := range []string{site, mended} {
			e.Serve(t, directives)
			e.ExpectForwarded(t, "/api?q=1", "/?q=1", "/api/a", "/a")
			got := e.Proxied(t, Request{Method: http.MethodPost, Target: "/api", Body: "a=1"})
			Expect(t, directives, got.Method+" "+got.Target+" "+got.Body, "POST / a=1")
		}
	}
}
