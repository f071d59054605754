package handler

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const standIn = "/refused-by-canonicalize/url"

func TestARejectedURLGoesNowhere(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "www/admin/s.txt", "www/admin/index.html", "tenants/b/s.txt")
	files := "root * " + dir + "/www\n"
	const serve = "file_server browse"
	for name, errorRoutes := range map[string]string{
		"try_files":  files + "try_files {path}\n" + serve,
		"its folder": files + "try_files {dir}index.html {dir}\n" + serve,
		"a segment":  files + "try_files /{path.0}/index.html\n" + serve,
		"a folder":   files + "@app path_regexp app ^/(\\w+)/\nrewrite @app /{re.app.1}/index.html\n" + serve,
		"a pattern":  files + "@s url_pattern /:s/*\nrewrite @s /{http.url_pattern.pathname.s}/index.html\n" + serve,
		"a suffix":   files + "uri strip_suffix " + standIn + "\nfile_server",
		"its parent": files + "try_files {dir}../index.html\n" + serve,
		"a map":      "root * " + dir + "/www/{area}\nrewrite * /index.html\n" + serve,
		"orig_uri":   files + "rewrite * {orig_uri}\n" + serve,
		"orig_path":  files + "rewrite * {orig_path}\n" + serve,
		"a variable": "root * " + dir + "/tenants\ntry_files /{vars.site}{path}\n" + serve,
		"a capture":  "root * " + dir + "/tenants/{re.t.1}\n" + serve,
		"templates":  files + "templates\nheader Content-Type text/html\nrespond `{{readFile .OriginalReq.URL.Path}}`",
	} {
		for _, options := range []string{"", "order canonicalize before redir", "order canonicalize after tracing"} {
			e.ServeWithOptions(t, options, "tracing\nmap {path} {area} {\n~^/admin/ admin\n}\n"+
				"canonicalize strict\nvars site a\nrespond 403\n"+
				"handle_errors {\n"+errorRoutes+"\n}")
			for _, target := range []string{"/admin/s.txt?%", "/admin/?%", "/b/s.txt?%", "/admin/%00/../s.txt"} {
				res := e.Get(t, target)
				if res.Status < http.StatusBadRequest || strings.Contains(res.Body, "s.txt") ||
					strings.Contains(res.Body, "index.html") {
					t.Errorf("%s, %q: %s gets %d %.80q", name, options, target, res.Status, res.Body)
				}
			}
		}
	}
}

func TestAnErrorRoutesUpstreamGetsNothingOfARejection(t *testing.T) {
	e := NewEdge(t)
	for _, site := range []string{
		"canonicalize\nrespond 403\nhandle_errors {\nreverse_proxy UPSTREAM\n}",
		"canonicalize\nhandle_errors {\nhandle {\ninvoke backup\n}\n}",
		"tracing\ncanonicalize\nhandle_errors {\nreverse_proxy UPSTREAM\n}",
		"canonicalize\nhandle_errors {\nintercept {\nhandle_response {\nreverse_proxy UPSTREAM\n}\n}\nrespond 400\n}",
		"tracing\nhandle_path /admin/* {\ncanonicalize {\nprotect /files/*\n}\n}\nhandle_errors {\nreverse_proxy UPSTREAM\n}",
	} {
		e.Move(t) // after a reload, the old config would take connections on its ports and drop them
		e.Load(t, Adapt(t, "&(backup) {\nreverse_proxy "+e.Upstream.Address+"\n}\n"+e.Caddyfile(site)))
		targets := []string{"/admin/files/%00?id=1"}
		if strings.Contains(site, "protect") {
			targets = append(targets, "/admin/files;x/a") // the gate sees nothing wrong with this one
		}
		for _, target := range targets {
			for _, method := range []string{http.MethodPut, http.MethodGet} {
				e.Send(t, Request{Method: method, Target: target, Body: "text"})
				arrived := e.Upstream.Take()
				Expect(t, site+": requests", len(arrived), 1)
				Expect(t, site, fmt.Sprint(arrived[0].Method, arrived[0].Target, arrived[0].Body), "GET"+standIn)
			}
		}
	}

	e.Serve(t, "log\ncanonicalize\nrespond 403\nhandle_errors {\nreverse_proxy UPSTREAM\n}")
	header := http.Header{"Accept-Language": {"de"}}
	actingFields := []string{"Upgrade", "Connection", "X-Original-Url", "X-Ban", "Remote-User"}
	for _, field := range actingFields {
		header.Set(field, "upgrade")
	}
	for _, method := range []string{http.MethodGet, "BAN", "PURGE", "PROPFIND"} {
		arrived := e.Proxied(t, Request{Method: method, Target: "/ws%00", Header: header})
		Expect(t, "what arrived of a "+method, arrived.Method+" "+arrived.Header.Get("Accept-Language"), "GET de")
		for _, field := range actingFields {
			Expect(t, field, arrived.Header.Get(field), "")
		}
	}
	Eventually(t, "the client's own header in the access log", func() bool {
		log, err := os.ReadFile(e.LogFile())
		return err == nil && strings.Contains(string(log), `"X-Ban":["upgrade"]`)
	})
}

func TestErrorRoutesStillAnswerARejection(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "400.html")
	const chooser = "handle /api/* {\nrespond json {err.status_code}\n}\nhandle {\nrespond html {err.status_code}\n}"
	for errorRoutes, want := range map[string]string{
		chooser: "json",
		"root * " + dir + "\nrewrite * /{err.status_code}.html\nfile_server": "400.html",
		"rewrite * /errors/{err.status_code}\nreverse_proxy UPSTREAM":        "/errors/400",
		"respond `{http.canonicalize.raw} {orig_uri}`":                       "/api/v1/a%00 /api/v1" + standIn,
	} {
		e.Serve(t, "log\ncanonicalize\nhandle_errors {\n"+errorRoutes+"\n}")
		Expect(t, errorRoutes, e.Get(t, "/api/v1/a%00").Body, want)
		Expect(t, "the access log", e.OneEntry(t, AccessLogger).Request.URI, "/api/v1/a%00")
	}

	// Another site's handle_errors routes say nothing about this one's.
	e.Move(t)
	e.Load(t, Adapt(t, fmt.Sprintf("http://example.com:%s {\ncanonicalize\nhandle_errors {\n%s\n}\n}\n"+
		"http://other.test:%[1]s {\nhandle_errors {\nreverse_proxy %[3]s\n}\n}",
		Port(e.Plain), chooser, e.Upstream.Address)))
	Expect(t, "beside a site that proxies", e.Get(t, "/api/a%00").Body+e.Get(t, "/a%00").Body, "jsonhtml")
}
