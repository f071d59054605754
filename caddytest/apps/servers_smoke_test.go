package apps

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestFixtureEchoes(t *testing.T) {
	const query = "/echo?a=1&a=two+words&b[c]=%2F"
	express, django := StartExpress(t, ProtectedRoot(t)), StartDjango(t, ProtectedRoot(t))
	fixturePage(t, express, query, "", `{"a":["1","two words"],"b[c]":"/"}`)
	fixturePage(t, express, "/extended"+query, "", `{"a":["1","two words"],"b":{"c":"/"}}`)
	fixturePage(t, django, query, "", `{"get": {"a": "two words", "b[c]": "/"}, "getlist": {"a": ["1", "two words"]`)
}

func TestFixtureWebDAV(t *testing.T) {
	dir := t.TempDir()
	c := NewCrawler(StartRcloneWebDAV(t, dir))
	put := c.Send(Request{Method: http.MethodPut, Target: "/report;v2%20+.txt", Body: "second"})
	Expect(t, "status of PUT", put.Status, http.StatusCreated)
	text, err := os.ReadFile(filepath.Join(dir, "report;v2 +.txt"))
	Must(t, err)
	Expect(t, "the file", string(text), "second")

	WriteFile(t, dir, "report", "first")
	ExpectShown(t, c.Open("/report"), "first")
}

func TestFixtureS3(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	c := NewCrawler(StartRcloneS3(t, dir))
	for _, name := range AwkwardNames {
		key := "/bucket/" + name
		ExpectShown(t, c.Send(SignS3(http.MethodPut, key, nil, "in "+name)), "")
		ExpectShown(t, c.Send(SignS3(http.MethodGet, key, nil, "")), "in "+name)
		link := PresignS3(http.MethodGet, key, url.Values{"x-id": {"a b"}})
		ExpectShown(t, c.Open(link), "in "+name)
		Expect(t, "status with another pair", c.Open(link+"&a=1").Status, http.StatusForbidden)
	}
	ExpectShown(t, c.Send(SignS3(http.MethodGet, "/bucket", url.Values{"prefix": {"two w"}}, "")), "two words")
}

func TestFixtureDjangoAdmin(t *testing.T) {
	site := djangoAdminSite(t)
	c := NewCrawler(site.origin)
	ExpectShown(t, site.logIn(c), "Log out")
	ExpectShown(t, c.Open("/admin/notes/note/dir_2Ffile/change/"), "dir/file")

	site = djangoAdminSiteUnderPrefix(t)
	c = NewCrawler(StartEdge(t, "handle_path /site/* {\nreverse_proxy "+site.origin+"\n}").Plain)
	ExpectShown(t, site.logIn(c), "Log out")
	ExpectShown(t, c.Open("/site/static/admin/css/base.css"), "body")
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
		got, isOnSite := ResolveLink("/a/b?q", link)
		Expect(t, "target of "+link, got, want)
		Expect(t, link+" is on the site", isOnSite, want != "")
	}
}

func TestCrawlerComparesWhatIsShown(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/loop" {
			RedirectTo(w, "/loop")
			return
		}
		now := time.Now().Format("15:04:05.000000000")
		fmt.Fprint(w, `<html><input value="`+now+`">`+r.URL.Path+" at "+now+
			`<a href="/a%2fb"></a><img src="loop"><a href="/logout"></a><a href="//other.test/"></a>`)
	})
	c := NewCrawler(origin.Address)
	c.Skip, c.Varies = regexp.MustCompile("logout"), regexp.MustCompile(` at \S+`)
	targets := c.Crawl(10, "/")
	Expect(t, "targets", strings.Join(targets, " "), "/ /a%2fb /loop")
	Expect(t, "targets up to a limit", len(c.Crawl(2, "/")), 2)
	want := []PageResult{{Status: http.StatusOK, Text: "/"}, {Status: http.StatusOK, Text: "/a/b"}, {IsLoop: true}}
	if got := c.Results(targets); !slices.Equal(got, want) {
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
		answer := Response{Status: http.StatusOK, Header: http.Header{"Content-Type": {kind}}, Body: body}
		Expect(t, kind, new(Crawler).Result(Visit{Response: answer}).Text, want)
	}
}

func TestFixtureGitea(t *testing.T) {
	site := giteaSite(t)
	c := NewCrawler(site.origin)
	Expect(t, "signed in at first", strings.Contains(c.Open("/").Body, "Sign Out"), false)
	ExpectShown(t, site.logIn(c), "Sign Out")
	ExpectShown(t, c.Open(giteaPackage), `"1.0.0"`)
	for _, name := range AwkwardNames {
		ExpectShown(t, c.Open(giteaRepository+"/raw/branch"+EscapePath("/"+giteaBranch+"/"+name+".txt")), "in "+name)
	}
}

func TestFixtureDokuWiki(t *testing.T) {
	site := dokuWikiSite(t)
	c := NewCrawler(StartEdge(t, site.routes(t)).Plain)
	ExpectShown(t, c.Open("/"), "Welcome.")
	ExpectShown(t, c.Open("/c"), "in c++")
	ExpectShown(t, c.Open("/привет"), "in привет")
	ExpectShown(t, c.Open("/_media/файл.pdf"), "in the file")
	ExpectShown(t, site.logIn(c), "Log Out")
	Expect(t, "status of the list of users", c.Open("/conf/users.auth.php").Status, http.StatusForbidden)
}
