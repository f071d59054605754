package caddytest

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func (e *edge) expectRedirect(t checker, r request, status int, location string) {
	t.Helper()
	expect(t, "Location for "+r.target, e.answered(t, r, status).header.Get("Location"), location)
}

func TestRedirect(t *testing.T) {
	e := startEdge(t, "canonicalize {\naction redirect\nmax_length 40\nquery {\nfix tracking_param unsorted\n}\n}")
	for target, location := range map[string]string{
		"/a//%62/./":                 "/a//b/",
		"/%61?utm_id=%7e|&b&gclid&a": "/a?a&b&utm_id=%7E%7C&gclid",
		"/%61?utm_id=1":              "/a?utm_id=1",
		"/%61?&utm_id=1":             "/a?&utm_id=1",
		`/\host`:                     "/%5Chost",
	} {
		for _, over := range protocols {
			e.expectRedirect(t, request{over: over, target: target}, http.StatusPermanentRedirect, location)
		}
	}
	e.expectRedirect(t, request{method: http.MethodHead, target: "http://other.example/%61"}, http.StatusPermanentRedirect, "/a")
	e.expectRefused(t, request{target: "/%00"}, "path.nul")

	e.expectForwarded(t,
		"/.//host", "//host",
		"/a/..//host", "//host",
		"/a?utm_id=1&b=%", "/a?b=%",
		"/%61?utm_id=||||||||||||", "/a", // the Location would be too long to follow
		"/%61?b=''''''''''''''", "/a?b=''''''''''''''", // and so would this, once a browser has escaped it
	)
	expect(t, "POST", e.proxied(t, request{method: http.MethodPost, target: "/%61"}).target, "/a")
	upgrade := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
	expect(t, "upgrade", e.proxied(t, request{target: "/%61", header: upgrade}).target, "/a")

	e.serve(t, "route {\nuri strip_prefix /api\nmethod /post* GET\ncanonicalize {\naction redirect 302\n}\n}")
	e.expectForwarded(t, "/api/a?%62", "/a?b")
	expect(t, "a changed method", e.proxied(t, request{method: http.MethodPost, target: "/post?%62"}).target, "/post?b")
	e.expectRedirect(t, request{target: "/a?%62"}, http.StatusFound, "/a?b")
}

// startBrowserParser returns Node's WHATWG parser: it resolves a Location, and
// gives the URL that a browser would request.
func startBrowserParser(t *testing.T) func(checker, string) string {
	t.Helper()
	cmd := exec.Command(program(t, "node"), "-e",
		`require("readline").createInterface({input: process.stdin}).on("line", l => {
			try { console.log(new URL(l, "http://example.com/a/b").href) } catch { console.log("no URL") }
		})`)
	in, err := cmd.StdinPipe()
	must(t, err)
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		must(t, cmd.Wait())
	})
	answers := bufio.NewReader(out)
	return func(t checker, location string) string {
		fmt.Fprintln(in, location)
		href, err := answers.ReadString('\n')
		must(t, err)
		return strings.TrimSuffix(href, "\n")
	}
}

func TestARedirectStaysOnTheSiteAndIsTheLast(t *testing.T) {
	resolve := startBrowserParser(t)
	e := newEdge(t)
	redirects := 0
	testkit.Check(t, 100, func(t *rapid.T) {
		e.serve(t, directive(testkit.RedirectablePolicies().Draw(t, "policy"), "action redirect", "log off"))
		for _, target := range admittedTargets(t, 30) {
			location := e.get(t, target).header.Get("Location")
			if location == "" {
				continue
			}
			redirects++
			respelled, isOnSite := strings.CutPrefix(resolve(t, location), "http://example.com/")
			if !isOnSite || strings.HasPrefix(location, "//") {
				t.Fatalf("%q redirects to %q, which leaves the site", target, location)
			}
			for _, next := range []string{location, "/" + respelled} {
				if res := e.get(t, next); res.status != http.StatusOK {
					t.Fatalf("%q redirects to %q, and %q gets %d %v", target, location, next, res.status, res.header)
				}
			}
		}
	})
	if t.Logf("followed %d redirects", redirects); redirects == 0 {
		t.Fatal("no target was redirected")
	}
}

func TestOurRedirectsHaveABoundedLifetime(t *testing.T) {
	e := newEdge(t)
	for status, want := range map[string]string{"": "max-age=300", "301": "max-age=300", "302": "max-age=0", "307": "max-age=0"} {
		e.serve(t, "canonicalize {\naction redirect "+status+"\n}")
		expect(t, "status "+status, e.get(t, "/%61").header.Get("Cache-Control"), want)
	}
}

func TestARedirectNeverLeadsToA431(t *testing.T) {
	e := startEdge(t, "canonicalize {\npreset cache\naction redirect\n}")
	for _, over := range protocols {
		for _, cookie := range []int{0, 8000} {
			redirects := 0
			for colons := 1000; colons+cookie < 15000; colons += 400 {
				header := http.Header{"Cookie": {strings.Repeat("c", cookie)}}
				res := e.send(t, request{over: over, target: "/?a=" + strings.Repeat(":", colons), header: header})
				if location := res.header.Get("Location"); location != "" {
					redirects++
					res = e.send(t, request{over: over, target: location, header: header})
				}
				expect(t, fmt.Sprint(over, " with ", colons, " colons"), res.status, http.StatusOK)
			}
			expect(t, "short ones are redirected", redirects > 0, true)
		}
	}
}

func TestClientsThatCannotFollowAreRewritten(t *testing.T) {
	e := startEdge(t, `canonicalize {
			preset cache
			action redirect
		}
		templates /page
		header /page Content-Type text/html
		respond /page "<{{httpInclude \"/app.js?v=2&lang=en\"}}>"`)
	expect(t, "the page", e.get(t, "/page").body, "</app.js?lang=en&v=2>")
	e.upstream.take()
	signedIn := request{target: "/%61", header: http.Header{"Authorization": {"AWS4-HMAC-SHA256 x"}}}
	expect(t, "with Authorization", e.proxied(t, signedIn).target, "/a")
}
