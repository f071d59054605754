package caddytest

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestFixtureEchoes(t *testing.T) {
	const query = "/echo?a=1&a=two+words&b[c]=%2F"
	express, django := startExpress(t, protectedRoot(t)), startDjango(t, protectedRoot(t))
	fixturePage(t, express, query, "", `{"a":["1","two words"],"b[c]":"/"}`)
	fixturePage(t, express, "/extended"+query, "", `{"a":["1","two words"],"b":{"c":"/"}}`)
	fixturePage(t, django, query, "", `{"get": {"a": "two words", "b[c]": "/"}, "getlist": {"a": ["1", "two words"]`)
}

func TestFixtureWebDAV(t *testing.T) {
	dir := t.TempDir()
	c := newCrawler(startRcloneWebDAV(t, dir))
	put := c.send(request{method: http.MethodPut, target: "/report;v2%20+.txt", body: "second"})
	expect(t, "status of PUT", put.status, http.StatusCreated)
	text, err := os.ReadFile(filepath.Join(dir, "report;v2 +.txt"))
	must(t, err)
	expect(t, "the file", string(text), "second")

	writeFile(t, dir, "report", "first")
	expectShown(t, c.open("/report"), "first")
}

func TestFixtureS3(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	c := newCrawler(startRcloneS3(t, dir))
	for _, name := range awkwardNames {
		key := "/bucket/" + name
		expectShown(t, c.send(signS3(http.MethodPut, key, nil, "in "+name)), "")
		expectShown(t, c.send(signS3(http.MethodGet, key, nil, "")), "in "+name)
		link := presignS3(http.MethodGet, key, url.Values{"x-id": {"a b"}})
		expectShown(t, c.open(link), "in "+name)
		expect(t, "status with another pair", c.open(link+"&a=1").status, http.StatusForbidden)
	}
	expectShown(t, c.send(signS3(http.MethodGet, "/bucket", url.Values{"prefix": {"two w"}}, "")), "two words")
}

func TestFixtureDjangoAdmin(t *testing.T) {
	site := djangoAdminSite(t)
	c := newCrawler(site.origin)
	expectShown(t, site.logIn(c), "Log out")
	expectShown(t, c.open("/admin/notes/note/dir_2Ffile/change/"), "dir/file")

	site = djangoAdminSiteUnderPrefix(t)
	c = newCrawler(startEdge(t, "handle_path /site/* {\nreverse_proxy "+site.origin+"\n}").plain)
	expectShown(t, site.logIn(c), "Log out")
	expectShown(t, c.open("/site/static/admin/css/base.css"), "body")
}

func TestCrawlerResolvesLinksAsSpelled(t *testing.T) {
	for link, want := range map[string]string{
		"":                          "/a/b?q",
		"?r=%2f#top":                "/a/b?r=%2f",
		"c%2fd|e f":                 "/a/c%2fd|e%20f",
		"../x/./y/%2e%2E":           "/x/",
		"/é//?50%":                  "/%C3%A9//?50%",
		"http://example.com":        "/",
		"//example.com/%7e":         "/%7e",
		"http://example.com.test/a": "",
		"//other.test/a":            "",
		"mailto:ann@example.com":    "",
	} {
		got, isOnSite := resolveLink("/a/b?q", link)
		expect(t, "target of "+link, got, want)
		expect(t, link+" is on the site", isOnSite, want != "")
	}
}

func TestCrawlerComparesWhatIsShown(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/loop" {
			redirectTo(w, "/loop")
			return
		}
		now := time.Now().Format("15:04:05.000000000")
		fmt.Fprint(w, `<html><input value="`+now+`">`+r.URL.Path+" at "+now+
			`<a href="/a%2fb"></a><img src="loop"><a href="/logout"></a><a href="//other.test/"></a>`)
	})
	c := newCrawler(origin.address)
	c.skip, c.varies = regexp.MustCompile("logout"), regexp.MustCompile(` at \S+`)
	targets := c.crawl(10, "/")
	expect(t, "targets", strings.Join(targets, " "), "/ /a%2fb /loop")
	expect(t, "targets up to a limit", len(c.crawl(2, "/")), 2)
	want := []pageResult{{status: http.StatusOK, text: "/"}, {status: http.StatusOK, text: "/a/b"}, {isLoop: true}}
	if got := c.results(targets); !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestCrawlerLeavesOutTimes(t *testing.T) {
	const body = "a 2024-05-01T09:30:00 b Wed, 01 May 2024 09:30:00 c 09:30:00 d 5 seconds ago e 2024"
	for kind, want := range map[string]string{
		"text/html":           "a  b  c  d  e 2024",
		"application/rss+xml": "a  b  c  d  e 2024",
		"text/plain":          body,
	} {
		answer := response{status: http.StatusOK, header: http.Header{"Content-Type": {kind}}, body: body}
		expect(t, kind, new(crawler).result(visit{response: answer}).text, want)
	}
}

func TestFixtureGitea(t *testing.T) {
	site := giteaSite(t)
	c := newCrawler(site.origin)
	expect(t, "signed in at first", strings.Contains(c.open("/").body, "Sign Out"), false)
	expectShown(t, site.logIn(c), "Sign Out")
	expectShown(t, c.open(giteaPackage), `"1.0.0"`)
	for _, name := range awkwardNames {
		expectShown(t, c.open(giteaRepository+"/raw/branch"+escapePath("/"+giteaBranch+"/"+name+".txt")), "in "+name)
	}
}

func TestFixtureDokuWiki(t *testing.T) {
	site := dokuWikiSite(t)
	c := newCrawler(startEdge(t, site.routes(t)).plain)
	expectShown(t, c.open("/"), "Welcome.")
	expectShown(t, c.open("/c"), "in c++")
	expectShown(t, c.open("/привет"), "in привет")
	expectShown(t, c.open("/_media/файл.pdf"), "in the file")
	expectShown(t, site.logIn(c), "Log Out")
	expect(t, "status of the list of users", c.open("/conf/users.auth.php").status, http.StatusForbidden)
}
