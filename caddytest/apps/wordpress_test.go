package apps

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// The non-Latin slugs, as WordPress encodes them in its links.
const (
	wordPressPostSlug = "%d0%bf%d1%80%d0%b8%d0%b2%d0%b5%d1%82-%d0%bc%d0%b8%d1%80" // привет-мир
	wordPressTagSlug  = "%d0%bc%d0%b5%d1%82%d0%ba%d0%b0"                          // метка
)

// A wordPress is a real WordPress for http://example.com, with the content of
// testdata/wordpress/install.php. Its header X-Page is equal for answers that are the same page.
type wordPress struct {
	origin  string // the address of nginx, which passes requests to fastCGI
	fastCGI string // the address of php-fpm
	root    string // the folder that holds index.php
}

var sharedWordPress *wordPress

// wordPressSite returns the WordPress that all tests share.
func wordPressSite(t *testing.T) *wordPress {
	t.Helper()
	return SharedSite(t, &sharedWordPress, func(t testing.TB) *wordPress { return setUpWordPress(t, "") })
}

// setUpWordPress installs a site whose links start with prefix. Its upstream serves only a site without one.
func setUpWordPress(t testing.TB, prefix string) *wordPress {
	t.Helper()
	home := Installed(t, "/usr/share/wordpress")
	Installed(t, filepath.Join(home, "wp-content/themes/twentytwentythree"))
	NeedPHP(t, "mysqli", "curl")
	socket := startMariaDB(t)

	// WordPress looks for its config next to its own files, so it has to be copied.
	// Debian's .htaccess is a link into /etc, and the pattern leaves it out.
	root := ServerDir(t)
	files, err := filepath.Glob(filepath.Join(home, "[a-z]*"))
	Must(t, err)
	RunProgram(t, nil, "", "cp", append([]string{"-RL", "-t", root}, files...)...)
	WriteFile(t, root, "wp-config.php", FilledIn(t, "wordpress/wp-config.php", "@SOCKET@", socket, "@PREFIX@", prefix))
	plugins := filepath.Join(root, "wp-content/mu-plugins")
	Must(t, os.Mkdir(plugins, 0o755))
	WriteFile(t, plugins, "plugin.php", FilledIn(t, "wordpress/plugin.php"))
	RunProgram(t, nil, "", "php", TestdataPath(t, "wordpress/install.php"), root, socket)

	fastCGI := StartApplicationPHP(t)
	origin, _ := StartNginxServer(t, FilledIn(t, "wordpress/nginx.conf",
		"@ROOT@", root, "@FASTCGI@", fastCGI, "@PARAMS@", TestdataPath(t, "fastcgi.conf")))
	return &wordPress{origin: origin, fastCGI: fastCGI, root: root}
}

// startMariaDB returns the socket of an empty MariaDB. It has no accounts, which saves
// the seconds that mariadb-install-db takes, so only this user can reach the socket.
func startMariaDB(t testing.TB) string {
	t.Helper()
	path, dir := Program(t, "mariadbd"), ServerDir(t)
	Must(t, os.Chmod(dir, 0o700))
	socket := filepath.Join(dir, "socket")
	args := []string{
		"--no-defaults", "--datadir=" + dir, "--tmpdir=" + dir, "--socket=" + socket,
		"--skip-networking", "--skip-grant-tables",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	StartServer(t, socket, path, args...)
	return socket
}

// retitle changes the title of a post or page. WordPress then sends PURGE for its link, and for
// the links of its terms, to the Varnish at the address cache. The slug may be raw or escaped.
//
// The purges go through wp_remote_request, which writes escapes in upper case:
// the link /tag/%d0%bc/ is purged as /tag/%D0%BC/.
func (w *wordPress) retitle(t *testing.T, slug, title, cache string) {
	t.Helper()
	RunProgram(t, nil, "", "php", TestdataPath(t, "wordpress/retitle.php"), w.root, slug, title, cache, "wordpress")
}

// retitleWithCurl is retitle for a plugin that calls cURL itself, and so purges each link as it is written.
func (w *wordPress) retitleWithCurl(t *testing.T, slug, title, cache string) {
	t.Helper()
	RunProgram(t, nil, "", "php", TestdataPath(t, "wordpress/retitle.php"), w.root, slug, title, cache, "curl")
}

// links returns request targets that all end in a page, some of them after a redirect.
func (w *wordPress) links() []string {
	paths := []string{
		"/", "/plain-page/", "/plain-page", "/long-read/2/",
		"/blog/page/2/", "/category/news/page/2/", "/tag/red/page/2/", "/search/story/page/2/",
		"/feed/", "/tag/blue/feed/",
		"/" + wordPressPostSlug + "/", "/" + strings.ToUpper(wordPressPostSlug) + "/",
		"/tag/" + wordPressTagSlug + "/page/2/", "/tag/" + strings.ToUpper(wordPressTagSlug) + "/page/2/",
	}
	queries := []string{
		"", "?list=red,blue", "?list=red%2Cblue", "?next=/a/b", "?next=%2Fa%2Fb",
		"?q=two+words", "?q=two%20words", "?q=мир", "?q=%D0%BC%D0%B8%D1%80", "?z=1&a=2",
	}
	// WordPress reads these queries itself, so they fit only some paths.
	links := []string{
		"/page/2/?tag=red,blue", "/page/2/?tag=red%2Cblue",
		"/page/2/?s=two+words", "/page/2/?s=%D0%BC%D0%B8%D1%80",
		"/page/2/?tag=red&a~b=c|d", "/" + wordPressPostSlug + "/feed/?q=a+b",
		"/tag/" + wordPressTagSlug + "/feed/?q=a+b", "/tag/" + wordPressTagSlug + "/?paged=2",
	}
	for _, path := range paths {
		for _, query := range queries {
			links = append(links, path+query)
		}
	}
	return links
}

func TestWordPressLinksEndInTheSamePage(t *testing.T) {
	site, e := wordPressSite(t), NewEdge(t)
	links := site.links()
	fastCGI := "handle {\nroot * " + site.root + "\nphp_fastcgi " + site.fastCGI + " {\nENV\n}\n}"
	const env = "env REQUEST_URI {http.canonicalize.uri}"
	policies := []string{"", "preset cache", "hex lower", "action redirect", "action redirect\npreset cache", "preset wordpress"}
	for name, c := range map[string]struct {
		backend  string
		policies []string
	}{
		"Varnish":              {"reverse_proxy /* " + StartPurgingVarnish(t, site.origin), policies},
		"php_fastcgi with env": {strings.Replace(fastCGI, "ENV", env, 1), policies[4:5]},
		"php_fastcgi":          {strings.Replace(fastCGI, "ENV", "", 1), policies[:5]},
	} {
		t.Run(name, func(t *testing.T) {
			e.Serve(t, strings.Replace(c.backend, env, "", 1))
			without := InParallel(links, e.Browse)
			for _, lines := range c.policies {
				e.Serve(t, "canonicalize {\nlog off\n"+lines+"\n}\n"+c.backend)
				for i, v := range InParallel(links, e.Browse) {
					want := without[i].Header.Get("X-Page")
					if without[i].Status != http.StatusOK || want == "" || v.Status != http.StatusOK || v.Header.Get("X-Page") != want {
						t.Errorf("%q: %s ends at %s with %d %q, %v; without the handler with %d %q",
							lines, links[i], v.Address, v.Status, v.Header.Get("X-Page"), v.Err, without[i].Status, want)
					}
					ExpectEqual(t, lines+": Cache-Control of "+links[i],
						v.Header["Cache-Control"], without[i].Header["Cache-Control"])
				}
			}
			if name != "Varnish" {
				return
			}
			loops := map[string]int{}
			for _, lines := range policies[:4] {
				e.Serve(t, "canonicalize {\nlog off\norigin_redirects keep\n"+lines+"\n}\n"+c.backend)
				loops[lines] = len(slices.DeleteFunc(InParallel(links, e.Browse), func(v Visit) bool { return !v.IsLoop }))
			}
			t.Logf("of %d links, none loops; with origin_redirects keep: %#v", len(links), loops)
			Expect(t, "links loop unless they are mended", loops["preset cache"] > 0 && loops["hex lower"] > 0, true)
		})
	}
}

func cacheResult(t Checker, e *Edge, target string) string {
	t.Helper()
	res := e.Get(t, target)
	return fmt.Sprint(res.Status, " ", res.Header.Get("X-Cache"))
}

// expectOneObject asks for a page in several forms, of which only the first may miss.
func expectOneObject(t Checker, e *Edge, spellings ...string) {
	t.Helper()
	e.Get(t, spellings[0])
	for _, target := range spellings {
		Expect(t, target, cacheResult(t, e, target), "200 hit")
	}
}

// countFresh returns how many forms show a text.
func countFresh(t Checker, e *Edge, text string, spellings []string) (fresh int) {
	t.Helper()
	for _, target := range spellings {
		if strings.Contains(e.ExpectPage(t, target).Body, text) {
			fresh++
		}
	}
	return fresh
}

func testWordPressExample(t *testing.T, e example) {
	site := wordPressSite(t)
	cache := StartPurgingVarnish(t, site.origin)
	e.run(t, "127.0.0.1:6081", cache)

	t.Run("campaigns", func(t *testing.T) {
		for i, query := range []string{"?utm_source=mail&gclid=a$1", "?utm_source=other", ""} {
			wantFromCache := map[bool]string{true: "301 miss", false: "301 hit"}[i == 0]
			Expect(t, "the redirect", cacheResult(t, e.Edge, "/plain-page"+query), wantFromCache)
			Expect(t, "the address", e.ExpectPage(t, "/plain-page"+query).Address, "/plain-page/"+query)
		}
		e.run(t, "127.0.0.1:6081", cache, "preset wordpress", "preset wordpress\norigin_redirects keep")
		Expect(t, "the address under keep", e.ExpectPage(t, "/plain-page?utm_source=mail").Address, "/plain-page/")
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
			cache := StartPurgingVarnish(t, site.origin)
			e.run(t, append(c.replacements, "127.0.0.1:6081", cache)...)
			countFresh(t, e.Edge, "", spellings)
			if c.fresh == len(spellings) {
				expectOneObject(t, e.Edge, spellings...)
			}
			title := rand.Text()
			c.purge(t, wordPressPostSlug, title, cache)
			Expect(t, "fresh spellings", countFresh(t, e.Edge, title, spellings), c.fresh)
		})
	}
	e.Answered(t, Request{Method: "PURGE", Target: "/"}, http.StatusMethodNotAllowed)
}

func testPurgeListenerExample(t *testing.T, e example) {
	cache, listener := StartPurgingVarnish(t, e.Upstream.Address), FreeAddress(t)
	e.run(t, "127.0.0.1:6081", cache, ":6082", ":"+Port(listener))
	const page, asTheApplicationSpellsIt = "/a,b?p=1&q=x%20y", "/a%2cb?q=x+y&p=1"
	for _, c := range []struct{ address, want string }{{cache, "200 hit"}, {e.Plain, "200 hit"}, {listener, "200 miss"}} {
		expectOneObject(t, e.Edge, page, asTheApplicationSpellsIt)
		_, err := SendHTTP1(c.address, Request{Method: "PURGE", Host: "example.com", Target: asTheApplicationSpellsIt})
		Must(t, err)
		Expect(t, "after a purge", cacheResult(t, e.Edge, page), c.want)
	}
	res, err := SendHTTP1(listener, Request{Method: http.MethodGet, Host: "example.com", Target: page})
	Must(t, err)
	Expect(t, "a GET on the listener", res.Status, http.StatusMethodNotAllowed)
}
