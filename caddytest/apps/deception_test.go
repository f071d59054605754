package apps

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// storedPages has a signed-in visitor open each target, and returns those at which the next visitor gets that page.
func storedPages(t *testing.T, address string, targets []string) (stored []string) {
	for _, target := range targets {
		get := func(header http.Header) string {
			res, err := SendHTTP1(address, Request{Method: http.MethodGet, Target: target, Host: "a.test", Header: header})
			Must(t, err)
			return res.Body
		}
		if get(http.Header{"Cookie": {"user=ann"}}); strings.Contains(get(nil), "PROTECTED") {
			stored = append(stored, target)
		}
	}
	return stored
}

// expectNoDeception puts each cache around a route, and compares the site with and without the directives that protect it.
func expectNoDeception(t *testing.T, route, page, protection string) {
	e, inner := NewEdge(t), FreeAddress(t)
	var targets []string
	for _, ending := range staticEndings {
		targets = append(targets, page+ending, page+strings.ReplaceAll(ending, "css", "js"))
	}
	// The application shows the page only to a visitor with a cookie.
	application := "http://:" + Port(inner) + " {\nbind 127.0.0.1\n@anonymous {\nnot header Cookie *\nnot path /app/site.css\n}\n" +
		"respond @anonymous 401\n" + route + "\n}\n"
	load := func(directives string) {
		e.Move(t)
		e.Load(t, Adapt(t, e.Caddyfile(directives)+application))
	}
	for name, start := range map[string]func(directives string) string{
		"Varnish behind": func(directives string) string {
			load(directives + "\nreverse_proxy /* " + StartStaticVarnish(t, inner))
			return e.Plain
		},
		"nginx in front": func(directives string) string {
			load(directives + "\nreverse_proxy /* " + inner)
			return StartStaticCacheNginx(t, e.Plain)
		},
	} {
		inStock := storedPages(t, start(""), targets)
		t.Logf("%s: %d of %d are stored with stock Caddy", name, len(inStock), len(targets))
		Expect(t, name+": some are stored with stock Caddy", inStock != nil, true)

		address := start(protection)
		ExpectEqual(t, name+": what is stored", storedPages(t, address, targets), nil)
		var last Response
		for range 2 {
			last = FollowFrom(address, Request{Method: http.MethodGet, Target: "/app/site.css", Host: "a.test"}).Response
		}
		Expect(t, name+": a stylesheet", last.Body+" "+strings.ToLower(last.Header.Get("X-Cache")), "public hit")
	}
}

const protectStaticFiles = "canonicalize {\nprotect *.css *.js\n}\n"

func TestNoPrivatePageIsStoredAsAStaticFile(t *testing.T) {
	t.Run("Tomcat", func(t *testing.T) {
		root := ProtectedRoot(t)
		writePage(t, root, "app/site.css", "public")
		expectNoDeception(t, "reverse_proxy "+StartTomcat(t, root), "/app/admin/page.txt", protectStaticFiles)
	})
	t.Run("PHP", func(t *testing.T) {
		php, root := StartPHP(t, "<?php http_response_code(404);")
		writePage(t, root, "account.php", "<?php echo 'PROTECTED';")
		writePage(t, root, "app/site.css", "public")
		expectNoDeception(t, "root * "+root+"\nphp_fastcgi "+php+"\nfile_server", "/account.php", protectStaticFiles)
	})
}

func TestTheManualsRecipeForACatchAllRoute(t *testing.T) {
	php, root := StartPHP(t, "<?php echo 'PROTECTED';")
	writePage(t, root, "app/site.css", "public")
	expectNoDeception(t, "root * "+root+"\nphp_fastcgi "+php+"\nfile_server", "/orders", ManualBlock(t, "intercept @static"))
}
