package apps

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// staticEndings make a path look like that of a stylesheet, although a server may ignore them.
var staticEndings = strings.Fields(`;.css ;x.css ;a/b.css /x.css /;x.css /.css .css %3B.css %3F.css %3Fx.css %23.css %00.css
	%0A.css %2Fx.css %5Cx.css %20.css ..css %253F.css /..%2Fx.css ;x.CSS ;x.c%73s ;x%2Ecss #.css /x.css/.. /x.css/..;.css`)

func writePage(t *testing.T, root, name, text string) {
	Must(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o755))
	WriteFile(t, root, name, text)
}

func TestNoBypassUnderWildcards(t *testing.T) {
	e, root := NewEdge(t), ProtectedRoot(t)
	const folder, stylesheet = "/app/t/a/admin/", "/app/public/site.css"
	writePage(t, root, folder+"page.txt", "PROTECTED")
	writePage(t, root, stylesheet, "public")
	proxyTo := func(start func(*testing.T, string) string) func(*testing.T) string {
		return func(t *testing.T) string { return "reverse_proxy " + start(t, root) }
	}
	servers := []struct {
		name, page string
		start      func(*testing.T) string
	}{
		{"Tomcat", "page.txt", proxyTo(StartTomcat)},
		{"Express", "page.txt", proxyTo(StartExpress)},
		{"Fastify", "page.txt", proxyTo(StartFastify)},
		{"PHP", "page.php", func(t *testing.T) string {
			php, root := StartPHP(t, "<?php http_response_code(404);")
			writePage(t, root, folder+"page.php", "<?php echo 'PROTECTED';")
			writePage(t, root, stylesheet, "public")
			return "root * " + root + "\nphp_fastcgi " + php + "\n@css path *.css\nfile_server @css"
		}},
	}
	password := "\nbasic_auth @shut {\nann " + PasswordHash(t) + "\n}\n"
	for _, server := range servers {
		t.Run(server.name, func(t *testing.T) {
			upstream := "handle {\n" + server.start(t) + "\n}\n"
			targets := PathSpellings(*spellingCount, true, "app", "t", "a", "admin", server.page)
			for _, ending := range append(strings.Fields("/ /x ; ;v . %20 %00 %23 %3F /. //"), staticEndings...) {
				targets = append(targets, folder+server.page+ending)
			}
			inStock := 0
			for _, matcher := range []string{"path *" + server.page, "path */admin/*", "path /app/t/*/admin/*", "not path *.css"} {
				site, pattern := "@shut "+matcher+password+upstream, matcher[strings.LastIndex(matcher, " "):]
				e.Serve(t, site)
				count := len(bypasses(t, e, targets, nil, "^PROTECTED"))
				t.Logf("%s: %d of %d get past stock Caddy", matcher, count, len(targets))
				inStock += count

				for _, listed := range []string{pattern, "/app/*" + pattern} {
					e.Serve(t, site+"canonicalize {\nlog off\nprotect "+listed+"\n}")
					ExpectEqual(t, "what gets past "+listed, bypasses(t, e, targets, nil, "^PROTECTED"), nil)
					Expect(t, "the stylesheet", e.ExpectPage(t, stylesheet).Body, "public")
					Expect(t, "the page", e.Send(t, Request{Target: folder + server.page, Header: AsAnn()}).Body, "PROTECTED")
				}
			}
			Expect(t, "some get past stock Caddy", inStock > 0, true)
		})
	}
}

func TestFastifyEndsThePathAtASemicolon(t *testing.T) {
	e := NewEdge(t)
	site := "respond /metrics 403\nreverse_proxy /* " + StartFastify(t, "") + "\n"
	e.Serve(t, site)
	Expect(t, "stock Caddy", e.Get(t, "/metrics;a/b").Body, "PROTECTED")
	e.Serve(t, site+"canonicalize {\nprotect /metrics\n}")
	e.ExpectRejected(t, Request{Target: "/metrics;a/b"}, "path.disguised")
}

func TestNpmInstallsAPrivateScopeWithTheHintedLine(t *testing.T) {
	e, npm, source := NewEdge(t), Program(t, "npm"), t.TempDir()
	run := func(dir string, args ...string) error {
		env := []string{"HOME=" + t.TempDir(), "npm_config_update_notifier=false", "npm_config_registry=http://" + e.Plain + "/npm/"}
		cmd := ProgramCommand(npm, env, args...)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	WriteFile(t, source, "package.json", `{"name": "@secret/core", "version": "1.0.0"}`)
	Must(t, run(source, "pack"))
	registry := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, ".tgz") {
			http.ServeFile(w, r, filepath.Join(source, "secret-core-1.0.0.tgz"))
			return
		}
		fmt.Fprintf(w, `{"name": "@secret/core", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {"name": "@secret/core",
			"version": "1.0.0", "dist": {"tarball": "http://%s/npm/@secret/core/-/core-1.0.0.tgz"}}}}`, e.Plain)
	})
	install := func(line string) (project string, err error) {
		e.Serve(t, "canonicalize {\nprotect /npm/@secret/*\n"+line+"\n}\n"+
			"basic_auth /npm/@secret/* {\nann "+PasswordHash(t)+"\n}\n"+registry.Proxy())
		project = t.TempDir()
		WriteFile(t, project, "package.json", "{}")
		WriteFile(t, project, ".npmrc", "//"+e.Plain+"/npm/:_auth="+strings.TrimPrefix(AsAnn().Get("Authorization"), "Basic "))
		return project, run(project, "install", "--no-audit", "@secret/core")
	}

	_, err := install("")
	Expect(t, "npm fails without the line", err != nil && strings.Contains(err.Error(), "400"), true)
	hint := e.OneEntry(t, HandlerLogger).Hint
	Expect(t, hint, strings.HasPrefix(hint, "protect /npm/@secret%2F* # "), true)
	project, err := install(hint)
	Must(t, err)
	_, err = os.Stat(filepath.Join(project, "node_modules/@secret/core/package.json"))
	Must(t, err)
	e.Answered(t, Request{Target: "/npm/@secret%2fcore"}, http.StatusUnauthorized)
}
