package apps

import (
	"crypto/rand"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// These tests show that the real applications work without Caddy,
// so that a failure in another test is the handler's and not the fixture's.

func fixtureGet(t *testing.T, address, target string) Response {
	t.Helper()
	res, err := SendHTTP1(address, Request{Method: http.MethodGet, Target: target, Host: "example.com"})
	Must(t, err)
	return res
}

// fixturePage expects a page that holds text, and that X-Cache calls cacheResult.
func fixturePage(t *testing.T, address, target, cacheResult, text string) Response {
	t.Helper()
	res := fixtureGet(t, address, target)
	Expect(t, "status of "+target, res.Status, http.StatusOK)
	Expect(t, "X-Cache of "+target, res.Header.Get("X-Cache"), cacheResult)
	Expect(t, target+" holds "+text, strings.Contains(res.Body, text), true)
	return res
}

func expectFixtureLog(t *testing.T, log, method, target string) {
	t.Helper()
	if line := `"` + method + " http://example.com" + target + ` HTTP/1.1" 200 `; !strings.Contains(log, line) {
		t.Fatalf("no %s in the log:\n%s", line, log)
	}
}

func TestFixtureWordPress(t *testing.T) {
	site := wordPressSite(t)
	cache := StartPurgingVarnish(t, site.origin)

	t.Run("pages", func(t *testing.T) {
		for target, text := range map[string]string{
			"/":                     "Welcome.",
			"/plain-page/?a=%2c,":   `value="http://example.com/plain-page/?a=%2c,"`,
			"/blog/page/2/":         "Story 6",
			"/tag/red/page/2/":      "Story 1",
			"/long-read/2/":         "Part two.",
			"/feed/":                "<rss",
			"/page/2/?s=two%20word": "Story 4",
		} {
			fixturePage(t, site.origin, target, "", text)
		}
	})

	t.Run("a page differs on each request", func(t *testing.T) {
		first, second := fixtureGet(t, site.origin, "/plain-page/"), fixtureGet(t, site.origin, "/plain-page/")
		Expect(t, "equal bodies", first.Body == second.Body, false)
		Expect(t, "X-Page", second.Header.Get("X-Page"), first.Header.Get("X-Page"))
	})

	t.Run("redirects are cached", func(t *testing.T) {
		for target, location := range map[string]string{
			"/plain-page?utm_source=mail": "/plain-page/?utm_source=mail",
			"/page/2/?tag=red,blue":       "/page/2/?tag=red%2Cblue",
		} {
			for _, cacheResult := range []string{"miss", "hit"} {
				res := fixtureGet(t, cache, target)
				Expect(t, "status of "+target, res.Status, http.StatusMovedPermanently)
				Expect(t, "Location of "+target, res.Header.Get("Location"), "http://example.com"+location)
				Expect(t, "X-Cache of "+target, res.Header.Get("X-Cache"), cacheResult)
			}
		}
	})

	t.Run("every link ends in a cached page", func(t *testing.T) {
		for _, target := range site.links() {
			if location := fixtureGet(t, cache, target).Header.Get("Location"); location != "" {
				target = strings.TrimPrefix(location, "http://example.com")
				fixtureGet(t, cache, target)
			}
			res := fixturePage(t, cache, target, "hit", "example.com")
			Expect(t, target+" has X-Page", res.Header.Get("X-Page") != "", true)
		}
	})

	t.Run("a new title purges the post and its terms", func(t *testing.T) {
		cache := StartPurgingVarnish(t, site.origin)
		targets := []string{"/story-6/", "/tag/blue/", "/category/news/"}
		for _, target := range targets {
			fixturePage(t, cache, target, "miss", "Story 6")
			fixturePage(t, cache, target, "hit", "Story 6")
		}
		title := "Story 6 " + rand.Text()
		site.retitle(t, "story-6", title, cache)
		log := VarnishLog(t, cache)
		for _, target := range targets {
			fixturePage(t, cache, target, "miss", title)
			expectFixtureLog(t, log, "GET", target)
			expectFixtureLog(t, log, "PURGE", target)
		}
	})

	t.Run("the HTTP client decides the case of a purge", func(t *testing.T) {
		lower, upper := "/"+wordPressPostSlug+"/", "/"+strings.ToUpper(wordPressPostSlug)+"/"
		fixtureGet(t, cache, lower)
		fixtureGet(t, cache, upper)
		fixturePage(t, cache, lower, "hit", `rel="canonical" href="http://example.com`+lower)
		title := rand.Text()
		site.retitle(t, "привет-мир", title, cache)
		fixturePage(t, cache, upper, "miss", title)
		fixturePage(t, cache, lower, "hit", "")

		site.retitleWithCurl(t, wordPressPostSlug, title, cache)
		fixturePage(t, cache, upper, "hit", title)
		fixturePage(t, cache, lower, "miss", title)
	})
}

func TestFixtureMediaWiki(t *testing.T) {
	wiki := mediaWikiSite(t)
	const fullMaxAge = "s-maxage=18000, must-revalidate, max-age=0"

	for _, page := range mediaWikiPages {
		t.Run("an edit purges "+page.title, func(t *testing.T) {
			wiki.emptyCache(t)
			view, history := "/wiki/"+page.spelling, "/w/index.php?title="+page.spelling+"&action=history"
			for _, target := range []string{view, history} {
				res := fixturePage(t, wiki.cache, target, "miss", "")
				Expect(t, "Cache-Control of "+target, res.Header.Get("Cache-Control"), fullMaxAge)
				fixturePage(t, wiki.cache, target, "hit", "")
			}
			text := rand.Text()
			wiki.edit(t, page.title, text)
			res := fixturePage(t, wiki.cache, view, "miss", text)
			Expect(t, "Cache-Control after the edit", res.Header.Get("Cache-Control"), fullMaxAge)
			fixturePage(t, wiki.cache, history, "miss", "Admin")
			log := wiki.cacheLog(t)
			expectFixtureLog(t, log, "PURGE", view)
			expectFixtureLog(t, log, "PURGE", history)
			Expect(t, "requests for pages in the log", strings.Count(log, `"GET `), 6)
		})
	}

	t.Run("other spellings are kept for less time", func(t *testing.T) {
		for target, want := range map[string]string{
			"/wiki/Murphy's_law":                       "s-maxage=3600, must-revalidate, max-age=0",
			"/w/index.php?action=history&title=AT%26T": "private, must-revalidate, max-age=0",
		} {
			res := fixturePage(t, wiki.origin, target, "", "")
			Expect(t, "Cache-Control of "+target, res.Header.Get("Cache-Control"), want)
		}
	})

	t.Run("a title is redirected to its capital", func(t *testing.T) {
		res := fixtureGet(t, wiki.origin, "/wiki/e=mc2")
		Expect(t, "Location", res.Header.Get("Location"), "http://example.com/wiki/E%3Dmc2")
	})

	t.Run("an upload purges its file", func(t *testing.T) {
		wiki.emptyCache(t)
		fixturePage(t, wiki.cache, mediaWikiUploadPath, "miss", "")
		for range 2 {
			fixturePage(t, wiki.cache, mediaWikiUploadPath, "hit", "")
			content := rand.Text()
			wiki.upload(t, content)
			fixturePage(t, wiki.cache, mediaWikiUploadPath, "miss", content)
		}
		expectFixtureLog(t, wiki.cacheLog(t), "PURGE", mediaWikiUploadPath)
	})
}

func TestFixtureUpstreams(t *testing.T) {
	for _, origin := range []struct {
		name  string
		start func(*testing.T, string) string
		alias string // This upstream reads it as the protected path.
	}{
		{"Tomcat", StartTomcat, "/app/public/..;/admin/page.txt;jsessionid=1"},
		{"nginx", StartStaticNginx, "/app/public/..%2Fadmin/page.txt"},
		{"Apache", StartApache, "/app//%61dmin/page.txt"},
		{"PHP", StartPHPRouter, "/app/public/%2e%2e%2Fadmin/page.txt"},
		{"Express", StartExpress, "/app/ADMIN/page.txt/"},
		{"Django", StartDjango, "/app%2Fadmin/page.txt"},
	} {
		t.Run(origin.name, func(t *testing.T) {
			address := origin.start(t, ProtectedRoot(t))
			fixturePage(t, address, "/app/public/page.txt", "", "public")
			fixturePage(t, address, "/app/admin/page.txt", "", "PROTECTED")
			fixturePage(t, address, origin.alias, "", "PROTECTED")
			Expect(t, "status of a missing file", fixtureGet(t, address, "/app/none.txt").Status, http.StatusNotFound)
		})
	}

	t.Run("PHP decodes once and stays below its root", func(t *testing.T) {
		address := StartPHPRouter(t, filepath.Join(ProtectedRoot(t), "app", "public"))
		fixturePage(t, address, "/%70age.txt", "", "public")
		for _, target := range []string{"/%2570age.txt", "/../admin/page.txt", "/..%2Fadmin/page.txt", "/page.txt%00"} {
			Expect(t, "status of "+target, fixtureGet(t, address, target).Status, http.StatusNotFound)
		}
	})
}
