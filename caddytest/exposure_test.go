package caddytest

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// writeTree makes files, each of which holds its own name.
func writeTree(t checker, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		writeFile(t, dir, name, name)
	}
}

func TestARefusalServesNoFileFromOutsideTheRoot(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "private.txt", "www/index.html")
	t.Chdir(dir)
	const serveAnything = "try_files {path} /index.html\nfile_server\n"
	for name, c := range map[string]struct{ site, errors string }{
		"root":             {"root * www", serveAnything},
		"root in a handle": {"handle {\nroot * www\nfile_server\n}", serveAnything},
		"browse":           {"root * www", "file_server browse"},
		"templates":        {"root * www", "templates\nheader Content-Type text/html\nrespond `{{readFile .Req.URL.Path}}`"},
		"vars":             {"vars site www", "root * ./{vars.site}\n" + serveAnything},
		"map":              {"map {host} {site} {\ndefault www\n}", "root * ./{site}\n" + serveAnything},
		"fs":               {"fs elsewhere", "root * .\n" + serveAnything},
	} {
		t.Run(name, func(t *testing.T) {
			e.serve(t, "canonicalize strict {\nform_body 4\n}\n"+c.site+"\nhandle_errors {\n"+c.errors+"\n}")
			tooLong := form("/private.txt", "a=12345")
			tooLong.method = http.MethodGet
			for _, r := range []request{{target: "/a//../private.txt"}, {target: "/private.txt?%"}, {target: "/?%"}, tooLong} {
				res := e.send(t, r)
				if res.status < http.StatusBadRequest || strings.Contains(res.body, "private.txt") {
					t.Errorf("%s gets %d %.80q", r.target, res.status, res.body)
				}
			}
		})
	}
	e.move(t)
	e.load(t, adapt(t, "&(pages) {\nroot * ./{vars.site}\n"+serveAnything+"}\n&(site) {\nvars site www\n}\n"+
		e.caddyfile("canonicalize\ninvoke site\nhandle_errors {\ninvoke pages\n}")))
	expect(t, "through named routes", e.answered(t, request{target: "/a//../private.txt"}, http.StatusBadRequest).body, "")

	e.serve(t, "canonicalize\nroot * www\nhandle_errors {\nroot * www\n"+serveAnything+"}")
	expect(t, "an error route with a root of its own", e.get(t, "/a//../private.txt").body, "www/index.html")
}

func TestOrderedBeforeRedirARefusalGetsAllOfTheSite(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "400.html")
	site := `log
		log_skip /quiet*
		root * ` + dir + `
		header Strict-Transport-Security max-age=1
		request_body {
			max_size 4
		}
		canonicalize {
			action redirect
			form_body 1KiB
		}
		handle_errors {
			rewrite * /{err.status_code}.html
			file_server
		}`
	for options, isOrdered := range map[string]bool{"order canonicalize before redir": true, "": false} {
		e.serveWithOptions(t, options, site)
		refusal, redirect := e.answered(t, request{target: "/quiet%00"}, http.StatusBadRequest), e.get(t, "/quiet%61")
		expect(t, "error page", refusal.body == "400.html", isOrdered)
		expect(t, "HSTS on a refusal", refusal.header.Get("Strict-Transport-Security") != "", isOrdered)
		expect(t, "HSTS on a redirect", redirect.header.Get("Strict-Transport-Security") != "", isOrdered)
		e.answered(t, form("/last", "a=12345"), http.StatusRequestEntityTooLarge)
		var entries []logEntry
		eventually(t, "the access log", func() bool {
			entries = append(entries, e.takeLog(t, accessLogger)...)
			return len(entries) == map[bool]int{true: 1, false: 3}[isOrdered]
		})
	}
}

func TestNoLocationLeavesTheSite(t *testing.T) {
	resolve, e, dir := startBrowserParser(t), newEdge(t), t.TempDir()
	writeTree(t, dir, "docs/index.html", "list/file.txt")
	redirecting := []string{
		"root * " + dir + "\nfile_server browse", "root * " + dir + "\nhandle {\nfile_server\n}",
		"redir {path}?moved", "redir {uri}", "redir {orig_path}", "redir {http.canonicalize.uri}",
	}
	scrap := rapid.SampledFrom(strings.Fields(`/ / /. /.. %5C \ %2F %09 %0A evil.test evil.test/.. evil.test%5C.. ;x %3F %23 %2e`))
	ending := rapid.SampledFrom([]string{"/docs", "/../docs", "/list", "/list/file.txt/", ""})
	provoking := rapid.Custom(func(t *rapid.T) string {
		return "/" + strings.Join(rapid.SliceOfN(scrap, 1, 5).Draw(t, "scraps"), "") + ending.Draw(t, "ending")
	})
	locations := 0
	check := func(t checker, r request) {
		res, err := e.try(r)
		// "redir {path}" copies a decoded control byte into the field, which clients refuse.
		if err != nil && !strings.Contains(err.Error(), "malformed MIME header line") {
			t.Fatalf("%q: %v", r.target, err)
		}
		location := res.header.Get("Location")
		if location == "" {
			return
		}
		locations++
		if got := resolve(t, location); !strings.HasPrefix(got, "http://example.com/") {
			t.Fatalf("%s %q gets Location %q, which is %s", r.method, r.target, location, got)
		}
	}
	for _, setting := range []string{"origin_redirects mend", "origin_redirects keep"} {
		e.serve(t, "canonicalize {\nfix backslash\n"+setting+"\n}\n"+redirecting[1])
		check(t, request{target: `/%5Cevil.test%5C../docs`})
		expect(t, "where it leads", e.expectPage(t, `/%5Cevil.test%5C../docs`).body, "docs/index.html")
	}
	e.serve(t, "canonicalize {\nfix backslash repeated_slash\n}\n"+redirecting[1])
	check(t, request{target: `/./%5Cevil.test%3F/../x%5C../docs`})
	testkit.Check(t, 150, func(t *rapid.T) {
		settings := []string{"log off", rapid.SampledFrom([]string{"", "origin_redirects keep"}).Draw(t, "setting")}
		p := testkit.Policies().Draw(t, "policy")
		if rapid.Bool().Draw(t, "redirects") {
			p, settings = testkit.RedirectablePolicies().Draw(t, "policy"), append(settings, "action redirect")
		}
		e.serve(t, directive(p, settings...)+"handle {\n"+rapid.SampledFrom(redirecting).Draw(t, "site")+"\n}")
		for _, target := range append(admittedTargets(t, 10), rapid.SliceOfN(provoking, 40, 40).Draw(t, "provoking")...) {
			check(t, request{method: rapid.SampledFrom([]string{"GET", "GET", "POST"}).Draw(t, "method"), target: target})
		}
	})
	t.Logf("%d redirects", locations)
	expect(t, "enough redirects", locations > 1000, true)
}

func TestAnOriginsOwnRedirectToAnotherSiteStays(t *testing.T) {
	e := startEdge(t, "canonicalize {\nfix tracking_param\n}\nredir * //cdn.example/c")
	for _, target := range []string{"/%61?gclid=1", "//a/%62", `/\a`} {
		expect(t, target, e.get(t, target).header.Get("Location"), "//cdn.example/c")
	}
}

func TestASecretIsInNoLogAndNoReport(t *testing.T) {
	e := newEdge(t)
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.RequestURI, "%7a") { // so that the handler logs a followed redirect
			redirectTo(w, strings.Replace(r.RequestURI, "z", "%7a", 1))
		}
	})
	secret := rapid.SampledFrom([]string{"hunter", "hunter%2Fhunter", "hunter%3Fhunter", "HUNTER%5Chunter", "hunter+hunter"})
	var entries, sent int
	testkit.Check(t, 30, func(t *rapid.T) {
		action := rapid.SampledFrom([]string{"action rewrite", "action reject", "action pass", "dry_run"}).Draw(t, "action")
		site := "log\n" + directive(testkit.Policies().Draw(t, "policy"), "log all", action)
		e.serve(t, site+origin.proxy())
		var targets []string
		for _, place := range testkit.SecretPlaces {
			value := secret.Draw(t, "secret")
			if strings.Contains(place, "%3A%2F%2F") { // a URL in a value is escaped once more
				value = strings.ReplaceAll(value, "%", "%25")
			}
			planted := strings.ReplaceAll(place, "SECRET", value)
			// The audit shows what merges, and the names that split keys.
			targets = append(targets, "/z"+planted, "/%7A"+planted, "/z"+strings.ReplaceAll(place, "SECRET", "hunter2"))
			e.get(t, "/z"+planted)
			sent++
		}
		var shown []string
		eventually(t, "the log", func() bool {
			for _, entry := range e.takeLog(t, "http.") {
				shown = append(shown, entry.Raw, entry.Canonical, entry.Location, entry.Hint)
				if entry.Canonicalize != nil {
					shown, entries = append(shown, entry.Canonicalize.Canonical), entries+1
				}
			}
			return entries == sent
		})
		config := writeFile(t, e.dir, "Caddyfile", ":80\n"+site)
		log := strings.Join(targets, "\n") + "\n/z/\n/y/\n/y/?token%3Dhunter\n/z/?token%3Dhunter"
		report := runCommand(t, log, "audit", "--json", "--config", config)
		expect(t, "the audit's messages", withoutIdleParams(report.stderr), "")
		for _, text := range append(shown, report.stdout) {
			if strings.Contains(strings.ToLower(text), "hunter") {
				t.Fatalf("the secret shows in %s", text)
			}
		}
	})
}

func TestALoggedURLIsCut(t *testing.T) {
	e := startEdge(t, "canonicalize")
	e.send(t, request{target: "/?" + strings.Repeat("\xff", 8000), host: strings.Repeat("A", 5000)})
	entry := e.oneEntry(t, handlerLogger)
	for _, text := range []string{entry.Raw, entry.Canonical, entry.Host} {
		if len(text) > logtext.MaxShown || len(text) < logtext.MaxShown-8 || !strings.HasSuffix(text, `\...`) {
			t.Errorf("%d bytes that start with %.20q", len(text), text)
		}
	}
}

func TestTheFilterPrintsNoControlCharacter(t *testing.T) {
	passing := writeFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\naction pass\n}")
	for _, args := range [][]string{nil, {"--config", passing}} {
		got := runCommand(t, "http://u\x1b@a\u202e_!/\x07#\x1b[2J\u009b\n", args...).stdout
		expect(t, "output", got, "http://u%1B@a%E2%80%AE_!/%07#%1B"+map[bool]string{true: "%5B", false: "["}[args == nil]+"2J%C2%9B\n")
	}
}
