package caddytest

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

func TestWordPressLinksEndInTheSamePage(t *testing.T) {
	site, e := wordPressSite(t), newEdge(t)
	links := site.links()
	fastCGI := "handle {\nroot * " + site.root + "\nphp_fastcgi " + site.fastCGI + " {\nENV\n}\n}"
	const env = "env REQUEST_URI {http.canonicalize.uri}"
	policies := []string{"", "preset cache", "hex lower", "action redirect", "action redirect\npreset cache", "preset wordpress"}
	for name, c := range map[string]struct {
		backend  string
		policies []string
	}{
		"Varnish":              {"reverse_proxy /* " + startPurgingVarnish(t, site.origin), policies},
		"php_fastcgi with env": {strings.Replace(fastCGI, "ENV", env, 1), policies[4:5]},
		"php_fastcgi":          {strings.Replace(fastCGI, "ENV", "", 1), policies[:5]},
	} {
		t.Run(name, func(t *testing.T) {
			e.serve(t, strings.Replace(c.backend, env, "", 1))
			without := inParallel(links, e.browse)
			for _, lines := range c.policies {
				e.serve(t, "canonicalize {\nlog off\n"+lines+"\n}\n"+c.backend)
				for i, v := range inParallel(links, e.browse) {
					want := without[i].header.Get("X-Page")
					if without[i].status != http.StatusOK || want == "" || v.status != http.StatusOK || v.header.Get("X-Page") != want {
						t.Errorf("%q: %s ends at %s with %d %q, %v; without the handler with %d %q",
							lines, links[i], v.address, v.status, v.header.Get("X-Page"), v.err, without[i].status, want)
					}
					expectEqual(t, lines+": Cache-Control of "+links[i],
						v.header["Cache-Control"], without[i].header["Cache-Control"])
				}
			}
			if name != "Varnish" {
				return
			}
			loops := map[string]int{}
			for _, lines := range policies[:4] {
				e.serve(t, "canonicalize {\nlog off\norigin_redirects keep\n"+lines+"\n}\n"+c.backend)
				loops[lines] = len(slices.DeleteFunc(inParallel(links, e.browse), func(v visit) bool { return !v.isLoop }))
			}
			t.Logf("of %d links, none loops; with origin_redirects keep: %#v", len(links), loops)
			expect(t, "links loop unless they are mended", loops["preset cache"] > 0 && loops["hex lower"] > 0, true)
		})
	}
}

func (e *edge) cacheResult(t checker, target string) string {
	t.Helper()
	res := e.get(t, target)
	return fmt.Sprint(res.status, " ", res.header.Get("X-Cache"))
}

// expectOneObject asks for a page in several spellings, of which only the first may miss.
func (e *edge) expectOneObject(t checker, spellings ...string) {
	t.Helper()
	e.get(t, spellings[0])
	for _, target := range spellings {
		expect(t, target, e.cacheResult(t, target), "200 hit")
	}
}

// countFresh returns how many spellings show a text.
func (e *edge) countFresh(t checker, text string, spellings []string) (fresh int) {
	t.Helper()
	for _, target := range spellings {
		if strings.Contains(e.expectPage(t, target).body, text) {
			fresh++
		}
	}
	return fresh
}

func testWordPressExample(t *testing.T, e example) {
	site := wordPressSite(t)
	cache := startPurgingVarnish(t, site.origin)
	e.run(t, "127.0.0.1:6081", cache)

	t.Run("campaigns", func(t *testing.T) {
		for i, query := range []string{"?utm_source=mail&gclid=a$1", "?utm_source=other", ""} {
			wantFromCache := map[bool]string{true: "301 miss", false: "301 hit"}[i == 0]
			expect(t, "the redirect", e.cacheResult(t, "/plain-page"+query), wantFromCache)
			expect(t, "the address", e.expectPage(t, "/plain-page"+query).address, "/plain-page/"+query)
		}
		e.run(t, "127.0.0.1:6081", cache, "preset wordpress", "preset wordpress\norigin_redirects keep")
		expect(t, "the address under keep", e.expectPage(t, "/plain-page?utm_source=mail").address, "/plain-page/")
	})

	post := "/" + wordPressPostSlug + "/"
	spellings := []string{post, strings.ToUpper(post), post + "?", post + "?utm_source=mail"}
	for name, c := range map[string]struct {
		purge        func(t *testing.T, slug, title, cache string)
		replacements []string
		fresh        int
	}{
		"the preset":                       {site.retitleWithCurl, nil, 4},
		"hex upper, for wp_remote_request": {site.retitle, []string{"# hex upper", "hex upper"}, 4},
		"wp_remote_request without that":   {site.retitle, nil, 0},
		"no preset":                        {site.retitleWithCurl, []string{"preset wordpress", "preset cache"}, 0},
		"no handler":                       {site.retitleWithCurl, []string{"preset wordpress", "dry_run"}, 1},
	} {
		t.Run("purges with "+name, func(t *testing.T) {
			cache := startPurgingVarnish(t, site.origin)
			e.run(t, append(c.replacements, "127.0.0.1:6081", cache)...)
			e.countFresh(t, "", spellings)
			if c.fresh == len(spellings) {
				e.expectOneObject(t, spellings...)
			}
			title := rand.Text()
			c.purge(t, wordPressPostSlug, title, cache)
			expect(t, "fresh spellings", e.countFresh(t, title, spellings), c.fresh)
		})
	}
	e.answered(t, request{method: "PURGE", target: "/"}, http.StatusMethodNotAllowed)
}

func testPurgeListenerExample(t *testing.T, e example) {
	cache, listener := startPurgingVarnish(t, e.upstream.address), freeAddress(t)
	e.run(t, "127.0.0.1:6081", cache, ":6082", ":"+port(listener))
	const page, asTheApplicationSpellsIt = "/a,b?p=1&q=x%20y", "/a%2cb?q=x+y&p=1"
	for _, c := range []struct{ address, want string }{{cache, "200 hit"}, {e.plain, "200 hit"}, {listener, "200 miss"}} {
		e.expectOneObject(t, page, asTheApplicationSpellsIt)
		_, err := sendHTTP1(c.address, request{method: "PURGE", host: "example.com", target: asTheApplicationSpellsIt})
		must(t, err)
		expect(t, "after a purge", e.cacheResult(t, page), c.want)
	}
	res, err := sendHTTP1(listener, request{method: http.MethodGet, host: "example.com", target: page})
	must(t, err)
	expect(t, "a GET on the listener", res.status, http.StatusMethodNotAllowed)
}
