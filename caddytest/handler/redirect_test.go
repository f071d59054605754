package handler

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestRedirect(t *testing.T) {
	e := StartEdge(t, "canonicalize {\naction redirect\nmax_length 40\nquery {\nfix tracking_param unsorted\n}\n}")
	for target, location := range map[string]string{
		"/a//%62/./":                 "/a//b/",
		"/%61?utm_id=%7e|&b&gclid&a": "/a?a&b&utm_id=%7E%7C&gclid",
		"/%61?utm_id=1":              "/a?utm_id=1",
		"/%61?&utm_id=1":             "/a?&utm_id=1",
		`/\host`:                     "/%5Chost",
	} {
		for _, over := range Protocols {
			e.ExpectRedirect(t, Request{Over: over, Target: target}, http.StatusPermanentRedirect, location)
		}
	}
	e.ExpectRedirect(t, Request{Method: http.MethodHead, Target: "http://other.example/%61"}, http.StatusPermanentRedirect, "/a")
	e.ExpectRejected(t, Request{Target: "/%00"}, "path.nul")

	e.ExpectForwarded(t,
		"/.//host", "//host",
		"/a/..//host", "//host",
		"/a?utm_id=1&b=%", "/a?b=%",
		"/%61?utm_id=||||||||||||", "/a", // the Location would be too long to follow
		"/%61?b=''''''''''''''", "/a?b=''''''''''''''", // and so would this, once a browser has escaped it
	)
	Expect(t, "POST", e.Proxied(t, Request{Method: http.MethodPost, Target: "/%61"}).Target, "/a")
	upgrade := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	Expect(t, "upgrade", e.Proxied(t, Request{Target: "/%61", Header: upgrade}).Target, "/a")

	e.Serve(t, "route {\nuri strip_prefix /api\nmethod /post* GET\ncanonicalize {\naction redirect 302\n}\n}")
	e.ExpectForwarded(t, "/api/a?%62", "/a?b")
	Expect(t, "a changed method", e.Proxied(t, Request{Method: http.MethodPost, Target: "/post?%62"}).Target, "/post?b")
	e.ExpectRedirect(t, Request{Target: "/a?%62"}, http.StatusFound, "/a?b")
}

// startBrowserParser returns Node's WHATWG parser: it resolves a Location, and
// gives the URL that a browser would request.
func startBrowserParser(t *testing.T) func(Checker, string) string {
	t.Helper()
	cmd := exec.Command(Program(t, "node"), "-e",
		`require("readline").createInterface({input: process.stdin}).on("line", l => {
			try { console.log(new URL(l, "http://example.com/a/b").href) } catch { console.log("no URL") }
		})`)
	in, err := cmd.StdinPipe()
	Must(t, err)
	out, err := cmd.StdoutPipe()
	Must(t, err)
	Must(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		Must(t, cmd.Wait())
	})
	answers := bufio.NewReader(out)
	return func(t Checker, location string) string {
		fmt.Fprintln(in, location)
		href, err := answers.ReadString('\n')
		Must(t, err)
		return strings.TrimSuffix(href, "\n")
	}
}

func TestARedirectStaysOnTheSiteAndIsTheLast(t *testing.T) {
	resolve := startBrowserParser(t)
	e := NewEdge(t)
	redirects := 0
	testkit.Check(t, 100, func(t *rapid.T) {
		e.Serve(t, Directive(testkit.RedirectablePolicies().Draw(t, "policy"), "action redirect", "log off"))
		for _, target := range AllowedTargets(t, 30) {
			location := e.Get(t, target).Header.Get("Location")
			if location == "" {
				continue
			}
			redirects++
			respelled, isOnSite := strings.CutPrefix(resolve(t, location), "http://example.com/")
			if !isOnSite || strings.HasPrefix(location, "//") {
				t.Fatalf("%q redirects to %q, which leaves the site", target, location)
			}
			for _, next := range []string{location, "/" + respelled} {
				if res := e.Get(t, next); res.Status != http.StatusOK {
					t.Fatalf("%q redirects to %q, and %q gets %d %v", target, location, next, res.Status, res.Header)
				}
			}
		}
	})
	if t.Logf("followed %d redirects", redirects); redirects == 0 {
		t.Fatal("no target was redirected")
	}
}

func TestOurRedirectsHaveABoundedLifetime(t *testing.T) {
	e := NewEdge(t)
	for status, want := range map[string]string{"": "max-age=300", "301": "max-age=300", "302": "max-age=0", "307": "max-age=0"} {
		e.Serve(t, "canonicalize {\naction redirect "+status+"\n}")
		Expect(t, "status "+status, e.Get(t, "/%61").Header.Get("Cache-Control"), want)
	}
}

func TestARedirectNeverLeadsToA431(t *testing.T) {
	e := StartEdge(t, "canonicalize {\npreset cache\naction redirect\n}")
	for _, over := range Protocols {
		for _, cookie := range []int{0, 8000} {
			redirects := 0
			for colons := 1000; colons+cookie < 15000; colons += 400 {
				header := http.Header{"Cookie": {strings.Repeat("c", cookie)}}
				res := e.Send(t, Request{Over: over, Target: "/?a=" + strings.Repeat(":", colons), Header: header})
				if location := res.Header.Get("Location"); location != "" {
					redirects++
					res = e.Send(t, Request{Over: over, Target: location, Header: header})
				}
				Expect(t, fmt.Sprint(over, " with ", colons, " colons"), res.Status, http.StatusOK)
			}
			Expect(t, "short ones are redirected", redirects > 0, true)
		}
	}
}

func TestClientsThatCannotFollowAreRewritten(t *testing.T) {
	e := StartEdge(t, `canonicalize {
			preset cache
			action redirect
		}
		templates /page
		header /page Content-Type text/html
		respond /page "<{{httpInclude \"/app.js?v=2&lang=en\"}}>"`)
	Expect(t, "the page", e.Get(t, "/page").Body, "</app.js?lang=en&v=2>")
	e.Upstream.Take()
	signedIn := Request{Target: "/%61", Header: http.Header{"Authorization": {"AWS4-HMAC-SHA256 x"}}}
	Expect(t, "with Authorization", e.Proxied(t, signedIn).Target, "/a")
}
