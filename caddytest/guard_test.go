package caddytest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

// pathSpellings returns seeded spellings of a path, which some server may read as that path.
func pathSpellings(count int, segments ...string) []string {
	r := rand.New(rand.NewPCG(1, 2))
	// Most choices are the plain one, so that a spelling has few tricks and one can succeed.
	pick := func(plain string, tricks ...string) string {
		if r.IntN(3) > 0 {
			return plain
		}
		return tricks[r.IntN(len(tricks))]
	}
	separators := strings.Fields(`// /// /./ /%2e/ /x/../ /x/%2e%2e/ /x/.%2E/ /x/..;/ /x/..;y/ /.;/ /;/ /;x/ ;/ ;x=1/ ;%2F/
		%3B/ %2F %2f /%2F %252F \ %5C %255C /x%2F..%2F /x%5C..%5C /x\..\ /x/%252e%252e/ /x//../ /x/..%3B/ /x;/../ /%2e;x/
		%00/ %09/ %20/ ./ %c0%af %ef%bc%8f /x/%c0%ae%c0%ae/ /#/../ /%3F/../ /%23/../ /x;%2F..%2F`)
	all := map[string]bool{}
	for len(all) < count {
		var path strings.Builder
		for _, segment := range segments {
			i := r.IntN(len(segment))
			respell := func(format string) string { return segment[:i] + fmt.Sprintf(format, segment[i]) + segment[i+1:] }
			path.WriteString(pick("/", separators...))
			path.WriteString(pick(segment, respell("%%%02x"), respell("%%%02X"), respell("%%25%02x"), strings.ToUpper(segment)))
		}
		// A router may take a name after // for a host, and may not resolve the dots that lead a rule astray.
		spelling := pick("", "", "", "//x", "//x:1", "///x") + "/" + strings.TrimPrefix(path.String(), "/") +
			pick("", ";x", "/", "/.", "/x/..", "%00", "#", "?", "/../../public", "/%2e%2e/%2e%2e/public")
		all[spelling] = true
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

// bypasses returns the targets that get the protected content.
func (e *edge) bypasses(t *testing.T, targets []string) (found []string) {
	t.Helper()
	for i, res := range inParallel(targets, func(target string) response {
		res, err := e.try(request{target: target})
		if err != nil {
			t.Errorf("%s: %v", target, err)
		}
		return res
	}) {
		if strings.Contains(res.body, "PROTECTED") {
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

func TestNoBypassUnderGuard(t *testing.T) {
	root, e := protectedRoot(t), newEdge(t)
	targets := pathSpellings(10000, "app", "admin", "page.txt")
	rules := map[string]string{
		"basic_auth":   "basic_auth /app/admin/* {\nann " + passwordHash(t) + "\n}",
		"forward_auth": startPrefixGuard(t, "/app/admin/"),
	}
	proxyTo := func(start func(*testing.T, string) string) func(*testing.T) string {
		return func(t *testing.T) string { return "reverse_proxy " + start(t, root) }
	}
	var requests, withoutHandler, byDefault int
	for name, backend := range map[string]func(*testing.T) string{
		"Tomcat": proxyTo(startTomcat), "nginx": proxyTo(startStaticNginx),
		"Apache": proxyTo(startApache), "PHP": proxyTo(startPHPRouter),
		"php_fastcgi": func(t *testing.T) string {
			php, root := startPHP(t, filledIn(t, "origins/front-controller.php"))
			return "root * " + root + "\nphp_fastcgi " + php
		},
		"file_server": func(*testing.T) string { return "root * " + root + "\nfile_server" },
	} {
		t.Run(name, func(t *testing.T) {
			origin := "\nhandle {\n" + backend(t) + "\n}\n"
			found := 0
			for ruleName, rule := range rules {
				e.serve(t, rule+origin)
				stock := len(e.bypasses(t, targets))
				e.serve(t, rule+origin+"canonicalize {\nlog off\n}")
				plain := len(e.bypasses(t, targets))
				t.Logf("%s: %d get through stock Caddy, and %d with the default policy", ruleName, stock, plain)
				requests, withoutHandler, byDefault, found = requests+len(targets), withoutHandler+stock, byDefault+plain, found+stock

				e.serve(t, rule+origin+"canonicalize {\nlog off\npreset guard\n}")
				expectEqual(t, "what gets past "+ruleName, e.bypasses(t, targets), nil)
				for _, link := range []string{"/app/public/page.txt", "/app/public/page.txt;jsessionid=AB12?a=%2F", "/app//%70ublic/./page.txt"} {
					expect(t, link, strings.TrimSpace(e.expectPage(t, link).body), "public")
				}
			}
			expect(t, "many get through without the handler", found > 100, true)
		})
	}
	t.Logf("of %d requests, %d get through stock Caddy and %d with the default policy", requests, withoutHandler, byDefault)
}

func testAccessControlExample(t *testing.T, e example) {
	t.Setenv("ADMIN_PASSWORD_HASH", passwordHash(t))
	e.run(t)
	for _, target := range []string{"/app/admin", "/app/admin;x/page", "/app//%61dmin/page", "/app/.;/admin/page"} {
		e.answered(t, request{target: target}, http.StatusUnauthorized)
		signedIn := request{target: target, header: http.Header{"Authorization": {"Basic YWRtaW46c2VjcmV0"}}}
		expect(t, target, strings.TrimSuffix(e.proxied(t, signedIn).target, "/page"), "/app/admin")
	}
	e.expectRefused(t, request{target: "/app/%2561dmin/page"}, "path.double_encoding")
	overriding := http.Header{"X-Original-Url": {"/app/admin/"}, "X-Rewrite-Url": {"/app/admin/"}}
	arrived := e.proxied(t, request{target: "/app/public", header: overriding})
	expect(t, "fields that override the path", arrived.header.Get("X-Original-Url")+arrived.header.Get("X-Rewrite-Url"), "")
}

func TestASecondRequestGetsPastNoRule(t *testing.T) {
	e := startEdge(t, "canonicalize {\npreset guard\n}\nredir /admin/* https://{host}{orig_uri}\n"+
		"basic_auth /admin/* {\nann "+passwordHash(t)+"\n}")
	e.answered(t, request{target: "/admin;x/page"}, http.StatusFound)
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
