package apps

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

var spellingCount = flag.Int("spellings", 700, "how many spellings of a path the bypass tests try")

// startPrefixGuard returns a forward_auth directive whose server checks the raw target for a prefix.
func startPrefixGuard(t *testing.T, prefix string) string {
	guard := StartMockUpstream(t, nil)
	guard.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
		guard.Take() // nobody reads them
		if strings.HasPrefix(r.Header.Get("X-Forwarded-Uri"), prefix) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return "forward_auth " + guard.Address + " {\nuri /\n}"
}

// bypasses returns the targets that get a page which matches a pattern.
func bypasses(t *testing.T, e *Edge, targets []string, header http.Header, pattern string) (found []string) {
	t.Helper()
	protected := regexp.MustCompile(pattern)
	for i, res := range InParallel(targets, func(target string) Response {
		res, err := e.Try(Request{Target: target, Header: header})
		if err != nil {
			t.Errorf("%s: %v", target, err)
		}
		return res
	}) {
		if protected.MatchString(res.Body) {
			found = append(found, targets[i])
		}
	}
	return found
}

// eachUpstream runs a test for each real server, with the directives that lead to it.
func eachUpstream(t *testing.T, test func(t *testing.T, origin string)) {
	root := ProtectedRoot(t)
	proxyTo := func(start func(*testing.T, string) string) func(*testing.T) string {
		return func(t *testing.T) string { return "reverse_proxy " + start(t, root) }
	}
	for name, start := range map[string]func(*testing.T) string{
		"Tomcat": proxyTo(StartTomcat), "nginx": proxyTo(StartStaticNginx), "Apache": proxyTo(StartApache),
		"Express": func(t *testing.T) string { return "reverse_proxy " + StartExpress(t, root) },
		"Django": func(t *testing.T) string { // its development server takes 40 ms on a connection that is used again
			return "reverse_proxy " + StartDjango(t, root) + " {\ntransport http {\nkeepalive off\n}\n}"
		},
		"PHP files": proxyTo(StartPHPRouter),
		"php_fastcgi": func(t *testing.T) string {
			php, root := StartPHP(t, FilledIn(t, "origins/front-controller.php"))
			return "root * " + root + "\nphp_fastcgi " + php
		},
		"file_server": func(*testing.T) string { return "root * " + root + "\nfile_server" },
	} {
		t.Run(name, func(t *testing.T) { test(t, "\nhandle {\n"+start(t)+"\n}\n") })
	}
}

const publicLink = "/app/public/page.txt"

func TestNoBypassUnderGuard(t *testing.T) {
	e, targets := NewEdge(t), PathSpellings(*spellingCount, false, "app", "admin", "page.txt")
	password := "basic_auth /app/admin/* {\nann " + PasswordHash(t) + "\n}"
	rawText := startPrefixGuard(t, "/app/admin/")
	eachUpstream(t, func(t *testing.T, origin string) {
		e.Serve(t, rawText+origin)
		Expect(t, "some get through without the handler", bypasses(t, e, targets, nil, "PROTECTED") != nil, true)

		// Express ignores case, so a rule on the raw text needs fix path_case too.
		for rule, lines := range map[string]string{password: "", rawText: "fix path_case"} {
			e.Serve(t, rule+origin+"canonicalize {\nlog off\npreset guard\n"+lines+"\n}")
			ExpectEqual(t, "what gets past "+rule, bypasses(t, e, targets, nil, "PROTECTED"), nil)
			for _, link := range []string{publicLink + ";jsessionid=AB12?a=%2F", "/app//%70ublic/./page.txt"} {
				Expect(t, link, strings.TrimSpace(e.ExpectPage(t, link).Body), "public")
			}
		}
	})
}

func TestNoBypassUnderProtect(t *testing.T) {
	e, targets := NewEdge(t), PathSpellings(*spellingCount, true, "app", "admin", "page.txt")
	password := " {\nann " + PasswordHash(t) + "\n}"
	const page, folder = "^PROTECTED$", "^PROTECTED"
	rules := []struct{ name, directives, protect, closes string }{
		{"a prefix", "basic_auth /app/admin/*" + password, "/app/admin/*", folder},
		{"an exact path", "basic_auth /app/admin/page.txt" + password, "/app/admin/page.txt", page},
		{"the raw text", startPrefixGuard(t, "/app/admin/"), "/app/admin/*", folder},
		{"all but public", "@shut not path /app/public/*\nbasic_auth @shut" + password, "/app/public/*", folder},
	}
	var requests, stock, guard int
	eachUpstream(t, func(t *testing.T, origin string) {
		for _, rule := range rules {
			serve := func(lines string) { e.Serve(t, rule.directives+origin+"canonicalize {\nlog off\n"+lines+"\n}") }
			through := func(header http.Header) []string { return bypasses(t, e, targets, header, rule.closes) }
			e.Serve(t, rule.directives+origin)
			withoutHandler := len(through(nil))
			serve("preset guard")
			underGuard := len(through(nil))
			t.Logf("%s: %d get through stock Caddy, and %d under guard", rule.name, withoutHandler, underGuard)
			requests, stock, guard = requests+len(targets), stock+withoutHandler, guard+underGuard

			serve("protect " + rule.protect)
			ExpectEqual(t, "what gets past "+rule.name, through(nil), nil)
			Expect(t, publicLink, strings.TrimSpace(e.ExpectPage(t, publicLink).Body), "public")
			serve("protect " + rule.protect + "\npreset cache\nfix tracking_param")
			for _, header := range ForgedSignatures {
				ExpectEqual(t, fmt.Sprint("what gets past ", rule.name, " with ", header), through(header), nil)
			}
		}
	})
	t.Logf("of %d requests, %d get through stock Caddy and %d under guard", requests, stock, guard)
	Expect(t, "the URLs get past stock Caddy", requests == 0 || stock > 10, true)
}

func TestProtectJudgesThePathThatGoesOn(t *testing.T) {
	e := NewEdge(t)
	moveTo := func(destination string) Request {
		return Request{Method: "MOVE", Target: "/files/a", Header: http.Header{"Destination": {destination}}}
	}
	e.Serve(t, "canonicalize {\nprotect /admin/* /files/private/*\n}")
	e.ExpectForwarded(t, "/%61dmin/a", "/admin/a", "/a%2Fb;c", "/a%2Fb;c")
	e.ExpectRejected(t, Request{Target: "/Admin/a?token=1"}, "path.disguised")
	entries := e.TakeLog(t, HandlerLogger)
	hint := entries[len(entries)-1].Hint
	Expect(t, hint, strings.Contains(hint, "ignores case") && strings.Contains(hint, "/admin/*"), true)
	for _, destination := range []string{"http://example.com/admin;x/a", "/ADMIN/a", "private/a", "../admin/a"} {
		e.ExpectRejected(t, moveTo(destination), "header.disguised")
	}
	Expect(t, "Destination", e.Proxied(t, moveTo("/%61dmin/a")).Header.Get("Destination"), "/admin/a")

	e.Serve(t, "canonicalize {\nprotect /admin/*\naction pass\n}")
	e.ExpectForwarded(t, "/admin/%61", "/admin/%61", "/%61", "/%61")
	e.ExpectRejected(t, Request{Target: "/%61dmin/a"}, "path.disguised")
	e.ExpectRejected(t, Request{Target: "/admin/../a"}, "path.disguised")
	e.ExpectRejected(t, moveTo("/%61dmin/a"), "header.disguised")
	config := WriteFile(t, e.Dir, "Caddyfile", ":80\ncanonicalize {\nprotect /admin/*\naction pass\n}")
	got := RunCommand(t, "", "--config", config, "http://a.test/%61dmin/a", "/%61dmin/a", "/admin/%61")
	Expect(t, "the filter", got.Stdout, "\n\n/admin/%61\n")
}

func TestProtectRejectsNoneOfGiteasLinks(t *testing.T) {
	site, e := giteaSite(t), NewEdge(t)
	origin := "\nreverse_proxy /* " + site.origin
	e.Serve(t, origin)
	c := NewCrawler(e.Plain)
	c.Skip = regexp.MustCompile(`/assets/|logout|/archive/|lang=`)
	branch := giteaRepository + "/src/branch/" + url.PathEscape(giteaBranch)
	links := c.Crawl(300, branch, giteaRepository+"/branches", "/"+appUser+"/-/packages", giteaPackage)
	refused := func(lines string) (found []string) {
		e.Serve(t, "canonicalize {\nlog off\n"+lines+"\n}"+origin)
		for i, v := range InParallel(links, e.Browse) {
			if v.Header.Get("Canonicalize-Error") != "" {
				found = append(found, links[i])
			}
		}
		return found
	}
	underGuard := refused("preset guard")
	t.Logf("of %d links, guard refuses %d", len(links), len(underGuard))
	Expect(t, "guard refuses the package", slices.Contains(underGuard, giteaPackage), true)
	ExpectEqual(t, "what protect refuses",
		refused("protect /admin /admin/* /-/admin /-/admin/* /api/v1/admin/* /metrics /wp-admin/* /.git/* /.env"), nil)
}

func testAccessControlExample(t *testing.T, e example) {
	t.Setenv("ADMIN_PASSWORD_HASH", PasswordHash(t))
	e.run(t)
	for _, target := range []string{"/app/admin", "/app/%61dmin/page", "/app/x/../admin/page"} {
		e.Answered(t, Request{Target: target}, http.StatusUnauthorized)
		signedIn := Request{Target: target, Header: http.Header{"Authorization": {"Basic YWRtaW46c2VjcmV0"}}}
		Expect(t, target, strings.TrimSuffix(e.Proxied(t, signedIn).Target, "/page"), "/app/admin")
	}
	for _, target := range []string{"/app/admin;x/page", "/app/%2561dmin/page", "/metrics/", "/metrics.json"} {
		e.ExpectRejected(t, Request{Target: target}, "path.disguised")
	}
	e.Answered(t, Request{Target: "/metrics"}, http.StatusForbidden)
	e.ExpectForwarded(t, "/app/a%2Fb;c", "/app/a%2Fb;c")
	overriding := http.Header{"X-Original-Url": {"/app/admin/"}, "X-Rewrite-Url": {"/app/admin/"}}
	arrived := e.Proxied(t, Request{Target: "/app/public", Header: overriding})
	overrides := arrived.Header.Get("X-Original-Url") + arrived.Header.Get("X-Rewrite-Url")
	Expect(t, "fields that override the path", overrides, "")
}

func TestARemovedSlashGetsPastNoRule(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "admin/index.html")
	for _, setting := range []string{"", "action redirect", "origin_redirects keep"} {
		e.Serve(t, "canonicalize {\nfix trailing_slash index_file\n"+setting+"\n}\n"+
			"basic_auth /admin/* {\nann "+PasswordHash(t)+"\n}\nhandle {\nroot * "+dir+"\nfile_server browse\n}")
		for _, link := range []string{"/admin", "/admin/", "/admin/index.html", "/admin/x/.."} {
			if v := e.Browse(link); v.Err != nil || (v.Status != http.StatusUnauthorized && !v.IsLoop) {
				t.Errorf("%q: %s ends with %d %q, %v", setting, link, v.Status, v.Body, v.Err)
			}
		}
	}
}
