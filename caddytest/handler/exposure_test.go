package handler

import (
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestARejectionServesNoFileFromOutsideTheRoot(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "private.txt", "www/index.html")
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
			e.Serve(t, "canonicalize strict {\nform_body 4\n}\n"+c.site+"\nhandle_errors {\n"+c.errors+"\n}")
			tooLong := Form("/private.txt", "a=12345")
			tooLong.Method = http.MethodGet
			for _, r := range []Request{{Target: "/a//../private.txt"}, {Target: "/private.txt?%"}, {Target: "/?%"}, tooLong} {
				res := e.Send(t, r)
				if res.Status < http.StatusBadRequest || strings.Contains(res.Body, "private.txt") {
					t.Errorf("%s gets %d %.80q", r.Target, res.Status, res.Body)
				}
			}
		})
	}
	e.Move(t)
	e.Load(t, Adapt(t, "&(pages) {\nroot * ./{vars.site}\n"+serveAnything+"}\n&(site) {\nvars site www\n}\n"+
		e.Caddyfile("canonicalize\ninvoke site\nhandle_errors {\ninvoke pages\n}")))
	Expect(t, "through named routes", e.Answered(t, Request{Target: "/a//../private.txt"}, http.StatusBadRequest).Body, "")

	e.Serve(t, "canonicalize\nroot * www\nhandle_errors {\nroot * www\n"+serveAnything+"}")
	Expect(t, "an error route with a root of its own", e.Get(t, "/a//../private.txt").Body, "www/index.html")
}

func TestOrderedBeforeRedirARejectionGetsAllOfTheSite(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "400.html")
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
		e.ServeWithOptions(t, options, site)
		refusal, redirect := e.Answered(t, Request{Target: "/quiet%00"}, http.StatusBadRequest), e.Get(t, "/quiet%61")
		Expect(t, "error page", refusal.Body == "400.html", isOrdered)
		Expect(t, "HSTS on a refusal", refusal.Header.Get("Strict-Transport-Security") != "", isOrdered)
		Expect(t, "HSTS on a redirect", redirect.Header.Get("Strict-Transport-Security") != "", isOrdered)
		e.Answered(t, Form("/last", "a=12345"), http.StatusRequestEntityTooLarge)
		var entries []LogEntry
		Eventually(t, "the access log", func() bool {
			entries = append(entries, e.TakeLog(t, AccessLogger)...)
			return len(entries) == map[bool]int{true: 1, false: 3}[isOrdered]
		})
	}
}

func TestNoLocationLeavesTheSite(t *testing.T) {
	resolve, e, dir := startBrowserParser(t), NewEdge(t), t.TempDir()
	WriteTree(t, dir, "docs/index.html", "list/file.txt")
	redirecting := []string{
		"root * " + dir + "\nfile_server browse", "root * " + dir + "\nhandle {\nfile_server\n}",
		"redir {path}?moved", "redir {uri}", "redir {orig_path}", "redir {http.canonicalize.uri}",
	}
	scrap := rapid.SampledFrom(strings.Fields(`/ / /. /.. %5C \ %2F %09 %0A evil.test evil.test/.. evil.test%5C.. ;x %3F %23 %2e`))
	ending := rapid.SampledFrom([]string{"/docs", "/../docs", "/list", "/list/file.txt/", ""})
	crafted := rapid.Custom(func(t *rapid.T) string {
		return "/" + strings.Join(rapid.SliceOfN(scrap, 1, 5).Draw(t, "scraps"), "") + ending.Draw(t, "ending")
	})
	locations := 0
	check := func(t Checker, r Request) {
		res, err := e.Try(r)
		// "redir {path}" copies a decoded control byte into the field, which clients reject.
		if err != nil && !strings.Contains(err.Error(), "malformed MIME header line") {
			t.Fatalf("%q: %v", r.Target, err)
		}
		location := res.Header.Get("Location")
		if location == "" {
			return
		}
		locations++
		if got := resolve(t, location); !strings.HasPrefix(got, "http://example.com/") {
			t.Fatalf("%s %q gets Location %q, which is %s", r.Method, r.Target, location, got)
		}
	}
	for _, setting := range []string{"origin_redirects mend", "origin_redirects keep"} {
		e.Serve(t, "canonicalize {\nfix backslash\n"+setting+"\n}\n"+redirecting[1])
		check(t, Request{Target: `/%5Cevil.test%5C../docs`})
		Expect(t, "where it leads", e.ExpectPage(t, `/%5Cevil.test%5C../docs`).Body, "docs/index.html")
	}
	e.Serve(t, "canonicalize {\nfix backslash repeated_slash\n}\n"+redirecting[1])
	check(t, Request{Target: `/./%5Cevil.test%3F/../x%5C../docs`})
	testkit.Check(t, 150, func(t *rapid.T) {
		settings := []string{"log off", rapid.SampledFrom([]string{"", "origin_redirects keep"}).Draw(t, "setting")}
		p := testkit.Policies().Draw(t, "policy")
		if rapid.Bool().Draw(t, "redirects") {
			p, settings = testkit.RedirectablePolicies().Draw(t, "policy"), append(settings, "action redirect")
		}
		e.Serve(t, Directive(p, settings...)+"handle {\n"+rapid.SampledFrom(redirecting).Draw(t, "site")+"\n}")
		for _, target := range append(AllowedTargets(t, 10), rapid.SliceOfN(crafted, 40, 40).Draw(t, "crafted")...) {
			check(t, Request{Method: rapid.SampledFrom([]string{"GET", "GET", "POST"}).Draw(t, "method"), Target: target})
		}
	})
	t.Logf("%d redirects", locations)
	Expect(t, "enough redirects", locations > 1000, true)
}

func TestAnUpstreamsOwnRedirectToAnotherSiteStays(t *testing.T) {
	e := StartEdge(t, "canonicalize {\nfix tracking_param\n}\nredir * //cdn.example/c")
	for _, target := range []string{"/%61?gclid=1", "//a/%62", `/\a`} {
		Expect(t, target, e.Get(t, target).Header.Get("Location"), "//cdn.example/c")
	}
}

func TestASecretIsInNoLogAndNoReport(t *testing.T) {
	e := NewEdge(t)
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.Contains(r.RequestURI, "%7a") { // so that the handler logs a followed redirect
			RedirectTo(w, strings.Replace(r.RequestURI, "z", "%7a", 1))
		}
	})
	secret := rapid.SampledFrom([]string{"hunter", "hunter%2Fhunter", "hunter%3Fhunter", "HUNTER%5Chunter", "hunter+hunter"})
	var entries, sent int
	testkit.Check(t, 30, func(t *rapid.T) {
		action := rapid.SampledFrom([]string{"action rewrite", "action reject", "action pass", "dry_run"}).Draw(t, "action")
		site := "log\n" + Directive(testkit.Policies().Draw(t, "policy"), "log all", action)
		e.Serve(t, site+origin.Proxy())
		var targets []string
		for _, place := range testkit.SecretPlaces {
			value := secret.Draw(t, "secret")
			if strings.Contains(place, "%3A%2F%2F") { // a URL in a value is escaped once more
				value = strings.ReplaceAll(value, "%", "%25")
			}
			planted := strings.ReplaceAll(place, "SECRET", value)
			// The audit shows what merges, and the names that split keys.
			targets = append(targets, "/z"+planted, "/%7A"+planted, "/z"+strings.ReplaceAll(place, "SECRET", "hunter2"))
			e.Get(t, "/z"+planted)
			sent++
		}
		var shown []string
		Eventually(t, "the log", func() bool {
			for _, entry := range e.TakeLog(t, "http.") {
				shown = append(shown, entry.Raw, entry.Canonical, entry.Location, entry.Hint)
				if entry.Canonicalize != nil {
					shown, entries = append(shown, entry.Canonicalize.Canonical), entries+1
				}
			}
			return entries == sent
		})
		config := WriteFile(t, e.Dir, "Caddyfile", ":80\n"+site)
		log := strings.Join(targets, "\n") + "\n/z/\n/y/\n/y/?token%3Dhunter\n/z/?token%3Dhunter"
		report := RunCommand(t, log, "audit", "--json", "--config", config)
		Expect(t, "the audit's messages", WithoutIdleParams(report.Stderr), "")
		for _, text := range append(shown, report.Stdout) {
			if strings.Contains(strings.ToLower(text), "hunter") {
				t.Fatalf("the secret shows in %s", text)
			}
		}
	})
}

func TestALoggedURLIsCut(t *testing.T) {
	e := StartEdge(t, "canonicalize")
	e.Send(t, Request{Target: "/?" + strings.Repeat("\xff", 8000), Host: strings.Repeat("A", 5000)})
	entry := e.OneEntry(t, HandlerLogger)
	for _, text := range []string{entry.Raw, entry.Canonical, entry.Host} {
		if len(text) > logtext.MaxShown || len(text) < logtext.MaxShown-8 || !strings.HasSuffix(text, `\...`) {
			t.Errorf("%d bytes that start with %.20q", len(text), text)
		}
	}
}

func TestTheFilterPrintsNoControlCharacter(t *testing.T) {
	passing := WriteFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\naction pass\n}")
	for _, args := range [][]string{nil, {"--config", passing}} {
		got := RunCommand(t, "http://u\x1b@a\u202e_!/\x07#\x1b[2J\u009b\n", args...).Stdout
		Expect(t, "output", got, "http://u%1B@a%E2%80%AE_!/%07#%1B"+map[bool]string{true: "%5B", false: "["}[args == nil]+"2J%C2%9B\n")
	}
}
