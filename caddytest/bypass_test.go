package caddytest

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

var spellingCount = flag.Int("spellings", 700, "how many spellings of a path the bypass tests try")

// pathSpellings returns seeded spellings of a path, which some server may read as that path.
// With otherNames, they include what only protect stops: a script, a suffix, a final slash, and Unicode's case.
func pathSpellings(count int, otherNames bool, segments ...string) []string {
	r := rand.New(rand.NewPCG(1, 2))
	// Most choices are the plain one, so that a spelling has few tricks and one can succeed.
	pick := func(plain string, tricks ...string) string {
		if r.IntN(3) > 0 {
			return plain
		}
		return tricks[r.IntN(len(tricks))]
	}
	separators := strings.Fields(`// /// /./ /%2e/ /x/../ /x/%2e%2e/ /x/.%2E/ /x/..;/ /x/..;y/ /.;/ /;/ /;x/ ;/ ;x=1/
		;%2F/ %3B/ %2F %2f /%2F %252F \ %5C %255C /x%2F..%2F /x%5C..%5C /x\..\ /x/%252e%252e/ /x//../ /x/..%3B/ /x;/../
		/%2e;x/ %00/ %09/ %20/ ./ %c0%af %ef%bc%8f /x/%c0%ae%c0%ae/ /#/../ /%3F/../ /%23/../ /x;%2F..%2F
		/public/../ /public/..;/ /public/%2e%2e/ /public/..%2F /public//../ /public/%252e%252e/`)
	// A router may take a name after // for a host, and may not resolve the dots that lead a rule astray.
	starts := []string{"", "", "//x", "//x:1", "///x"}
	endings := strings.Fields(`;x / /. /x/.. %00 # ? /../../public/x /%2e%2e/%2e%2e/public/x /..%2F..%2Fpublic/x`)
	if otherNames {
		separators = append(separators, "/index.php/", "/x.PHP/")
		starts = append(starts, "/index.php", "/index.php/.", "/index%2Ephp")
		endings = append(endings, "/", "//", ".json", "%23x", "%3Fx", "%00x", "%20", ".")
	}
	all := map[string]bool{}
	for len(all) < count {
		var path strings.Builder
		for _, segment := range segments {
			i := r.IntN(len(segment))
			respell := func(format string) string {
				return segment[:i] + fmt.Sprintf(format, segment[i]) + segment[i+1:]
			}
			tricks := []string{respell("%%%02x"), respell("%%%02X"), respell("%%25%02x"), strings.ToUpper(segment)}
			if otherNames {
				tricks = append(tricks, strings.Replace(segment, "i", "%C4%B1", 1))
			}
			path.WriteString(pick("/", separators...) + pick(segment, tricks...))
		}
		start := pick("", starts...) + "/"
		if start == "/index.php/" && r.IntN(2) == 0 {
			start = "/index.php" // as in /index.phpapp
		}
		all[start+strings.TrimPrefix(path.String(), "/")+pick("", endings...)] = true
	}
	return slices.Sorted(maps.Keys(all))
}

// startPrefixGuard returns a forward_auth directive whose server checks the raw target for a prefix.
func startPrefixGuard(t *testing.T, prefix string) string {
	guard := startMockOrigin(t, nil)
	guard.setAnswer(func(w http.ResponseWriter, r *http.Request) {
		guard.take() // nobody reads them
		if strings.HasPrefix(r.Header.Get("X-Forwarded-Uri"), prefix) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return "forward_auth " + guard.address + " {\nuri /\n}"
}

// bypasses returns the targets that get a page which matches a pattern.
func (e *edge) bypasses(t *testing.T, targets []string, header http.Header, pattern string) (found []string) {
	t.Helper()
	protected := regexp.MustCompile(pattern)
	for i, res := range inParallel(targets, func(target string) response {
		res, err := e.try(request{target: target, header: header})
		if err != nil {
			t.Errorf("%s: %v", target, err)
		}
		return res
	}) {
		if protected.MatchString(res.body) {
			found = append(found, targets[i])
		}
	}
	return found
}

func passwordHash(t *testing.T) string {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	must(t, err)
	return string(hash)
}

// asAnn returns the header of a visitor who has that password.
func asAnn() http.Header { return http.Header{"Authorization": {"Basic YW5uOnNlY3JldA=="}} }

// eachOrigin runs a test for each real server, with the directives that lead to it.
func eachOrigin(t *testing.T, test func(t *testing.T, origin string)) {
	root := protectedRoot(t)
	proxyTo := func(start func(*testing.T, string) string) func(*testing.T) string {
		return func(t *testing.T) string { return "reverse_proxy " + start(t, root) }
	}
	for name, start := range map[string]func(*testing.T) string{
		"Tomcat": proxyTo(startTomcat), "nginx": proxyTo(startStaticNginx), "Apache": proxyTo(startApache),
		"Express": func(t *testing.T) string { return "reverse_proxy " + startExpress(t, root) },
		"Django": func(t *testing.T) string { // its development server takes 40 ms on a connection that is used again
			return "reverse_proxy " + startDjango(t, root) + " {\ntransport http {\nkeepalive off\n}\n}"
		},
		"PHP files": proxyTo(startPHPRouter),
		"php_fastcgi": func(t *testing.T) string {
			php, root := startPHP(t, filledIn(t, "origins/front-controller.php"))
			return "root * " + root + "\nphp_fastcgi " + php
		},
		"file_server": func(*testing.T) string { return "root * " + root + "\nfile_server" },
	} {
		t.Run(name, func(t *testing.T) { test(t, "\nhandle {\n"+start(t)+"\n}\n") })
	}
}

const publicLink = "/app/public/page.txt"

func TestNoBypassUnderGuard(t *testing.T) {
	e, targets := newEdge(t), pathSpellings(*spellingCount, false, "app", "admin", "page.txt")
	password := "basic_auth /app/admin/* {\nann " + passwordHash(t) + "\n}"
	rawText := startPrefixGuard(t, "/app/admin/")
	eachOrigin(t, func(t *testing.T, origin string) {
		e.serve(t, rawText+origin)
		expect(t, "some get through without the handler", e.bypasses(t, targets, nil, "PROTECTED") != nil, true)

		// Express ignores case, so a rule on the raw text needs fix path_case too.
		for rule, lines := range map[string]string{password: "", rawText: "fix path_case"} {
			e.serve(t, rule+origin+"canonicalize {\nlog off\npreset guard\n"+lines+"\n}")
			expectEqual(t, "what gets past "+rule, e.bypasses(t, targets, nil, "PROTECTED"), nil)
			for _, link := range []string{publicLink + ";jsessionid=AB12?a=%2F", "/app//%70ublic/./page.txt"} {
				expect(t, link, strings.TrimSpace(e.expectPage(t, link).body), "public")
			}
		}
	})
}

func TestNoBypassUnderProtect(t *testing.T) {
	e, targets := newEdge(t), pathSpellings(*spellingCount, true, "app", "admin", "page.txt")
	password := " {\nann " + passwordHash(t) + "\n}"
	const page, folder = "^PROTECTED$", "^PROTECTED"
	rules := []struct{ name, directives, protect, closes string }{
		{"a prefix", "basic_auth /app/admin/*" + password, "/app/admin/*", folder},
		{"an exact path", "basic_auth /app/admin/page.txt" + password, "/app/admin/page.txt", page},
		{"the raw text", startPrefixGuard(t, "/app/admin/"), "/app/admin/*", folder},
		{"all but public", "@shut not path /app/public/*\nbasic_auth @shut" + password, "/app/public/*", folder},
	}
	var requests, stock, guard int
	eachOrigin(t, func(t *testing.T, origin string) {
		for _, rule := range rules {
			serve := func(lines string) { e.serve(t, rule.directives+origin+"canonicalize {\nlog off\n"+lines+"\n}") }
			through := func(header http.Header) []string { return e.bypasses(t, targets, header, rule.closes) }
			e.serve(t, rule.directives+origin)
			withoutHandler := len(through(nil))
			serve("preset guard")
			underGuard := len(through(nil))
			t.Logf("%s: %d get through stock Caddy, and %d under guard", rule.name, withoutHandler, underGuard)
			requests, stock, guard = requests+len(targets), stock+withoutHandler, guard+underGuard

			serve("protect " + rule.protect)
			expectEqual(t, "what gets past "+rule.name, through(nil), nil)
			expect(t, publicLink, strings.TrimSpace(e.expectPage(t, publicLink).body), "public")
			serve("protect " + rule.protect + "\npreset cache\nfix tracking_param")
			for _, header := range forgedSignatures {
				expectEqual(t, fmt.Sprint("what gets past ", rule.name, " with ", header), through(header), nil)
			}
		}
	})
	t.Logf("of %d requests, %d get through stock Caddy and %d under guard", requests, stock, guard)
	expect(t, "the spellings are provoking", requests == 0 || stock > 10, true)
}

func TestProtectJudgesThePathThatGoesOn(t *testing.T) {
	e := newEdge(t)
	moveTo := func(destination string) request {
		return request{method: "MOVE", target: "/files/a", header: http.Header{"Destination": {destination}}}
	}
	e.serve(t, "canonicalize {\nprotect /admin/* /files/private/*\n}")
	e.expectForwarded(t, "/%61dmin/a", "/admin/a", "/a%2Fb;c", "/a%2Fb;c")
	e.expectRefused(t, request{target: "/Admin/a?token=1"}, "path.disguised")
	entries := e.takeLog(t, handlerLogger)
	hint := entries[len(entries)-1].Hint
	expect(t, hint, strings.Contains(hint, "ignores case") && strings.Contains(hint, "/admin/*"), true)
	for _, destination := range []string{"http://example.com/admin;x/a", "/ADMIN/a", "private/a", "../admin/a"} {
		e.expectRefused(t, moveTo(destination), "header.disguised")
	}
	expect(t, "Destination", e.proxied(t, moveTo("/%61dmin/a")).header.Get("Destination"), "/admin/a")

	e.serve(t, "canonicalize {\nprotect /admin/*\naction pass\n}")
	e.expectForwarded(t, "/admin/%61", "/admin/%61", "/%61", "/%61")
	e.expectRefused(t, request{target: "/%61dmin/a"}, "path.disguised")
	e.expectRefused(t, request{target: "/admin/../a"}, "path.disguised")
	e.expectRefused(t, moveTo("/%61dmin/a"), "header.disguised")
	config := writeFile(t, e.dir, "Caddyfile", ":80\ncanonicalize {\nprotect /admin/*\naction pass\n}")
	got := runCommand(t, "", "--config", config, "http://a.test/%61dmin/a", "/%61dmin/a", "/admin/%61")
	expect(t, "the filter", got.stdout, "\n\n/admin/%61\n")
}

func TestProtectRefusesNoneOfGiteasLinks(t *testing.T) {
	site, e := giteaSite(t), newEdge(t)
	origin := "\nreverse_proxy /* " + site.origin
	e.serve(t, origin)
	c := newCrawler(e.plain)
	c.skip = regexp.MustCompile(`/assets/|logout|/archive/|lang=`)
	branch := giteaRepository + "/src/branch/" + url.PathEscape(giteaBranch)
	links := c.crawl(300, branch, giteaRepository+"/branches", "/"+appUser+"/-/packages", giteaPackage)
	refused := func(lines string) (found []string) {
		e.serve(t, "canonicalize {\nlog off\n"+lines+"\n}"+origin)
		for i, v := range inParallel(links, e.browse) {
			if v.header.Get("Canonicalize-Error") != "" {
				found = append(found, links[i])
			}
		}
		return found
	}
	underGuard := refused("preset guard")
	t.Logf("of %d links, guard refuses %d", len(links), len(underGuard))
	expect(t, "guard refuses the package", slices.Contains(underGuard, giteaPackage), true)
	expectEqual(t, "what protect refuses",
		refused("protect /admin /admin/* /-/admin /-/admin/* /api/v1/admin/* /metrics /wp-admin/* /.git/* /.env"), nil)
}

func testAccessControlExample(t *testing.T, e example) {
	t.Setenv("ADMIN_PASSWORD_HASH", passwordHash(t))
	e.run(t)
	for _, target := range []string{"/app/admin", "/app/%61dmin/page", "/app/x/../admin/page"} {
		e.answered(t, request{target: target}, http.StatusUnauthorized)
		signedIn := request{target: target, header: http.Header{"Authorization": {"Basic YWRtaW46c2VjcmV0"}}}
		expect(t, target, strings.TrimSuffix(e.proxied(t, signedIn).target, "/page"), "/app/admin")
	}
	for _, target := range []string{"/app/admin;x/page", "/app/%2561dmin/page", "/metrics/", "/metrics.json"} {
		e.expectRefused(t, request{target: target}, "path.disguised")
	}
	e.answered(t, request{target: "/metrics"}, http.StatusForbidden)
	e.expectForwarded(t, "/app/a%2Fb;c", "/app/a%2Fb;c")
	overriding := http.Header{"X-Original-Url": {"/app/admin/"}, "X-Rewrite-Url": {"/app/admin/"}}
	arrived := e.proxied(t, request{target: "/app/public", header: overriding})
	overrides := arrived.header.Get("X-Original-Url") + arrived.header.Get("X-Rewrite-Url")
	expect(t, "fields that override the path", overrides, "")
}

func TestARemovedSlashGetsPastNoRule(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "admin/index.html")
	for _, setting := range []string{"", "action redirect", "origin_redirects keep"} {
		e.serve(t, "canonicalize {\nfix trailing_slash index_file\n"+setting+"\n}\n"+
			"basic_auth /admin/* {\nann "+passwordHash(t)+"\n}\nhandle {\nroot * "+dir+"\nfile_server browse\n}")
		for _, link := range []string{"/admin", "/admin/", "/admin/index.html", "/admin/x/.."} {
			if v := e.browse(link); v.err != nil || (v.status != http.StatusUnauthorized && !v.isLoop) {
				t.Errorf("%q: %s ends with %d %q, %v", setting, link, v.status, v.body, v.err)
			}
		}
	}
}
