package caddytest

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnEarlierForwardAuthIsAskedAboutANewPath(t *testing.T) {
	auth := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.Header.Get("X-Forwarded-Uri"), "/app")
		if isLocked := strings.HasPrefix(path, "/admin/") || path == "/open"; isLocked && r.Header.Get("Cookie") == "" {
			w.Header().Set("X-Login", "1")
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	questions := func() (asked string) {
		for _, r := range auth.take() {
			asked += r.Header.Get("X-Forwarded-Method") + " " + r.Header.Get("X-Forwarded-Uri") + "; "
		}
		return asked
	}
	site := func(block, lines string) string {
		return "forward_auth " + auth.address + " {\nuri /\n}\n" + block + " {\ncanonicalize {\n" + lines + "\n}\n}"
	}
	e := startEdge(t, site("handle", "fix trailing_slash tracking_param"))

	res := e.answered(t, request{target: "/%61dmin/a"}, http.StatusPermanentRedirect)
	expect(t, "Location", res.header.Get("Location"), "/admin/a")
	expect(t, "a field of the server's second answer", res.header.Get("X-Login"), "")
	questions()
	e.expectRefused(t, request{method: http.MethodPost, target: "/./admin/a", body: "a=1"}, "path.dot_segment")
	expect(t, "the questions", questions(), "POST /./admin/a; POST /admin/a; POST /./admin/a; ")

	signedIn := http.Header{"Cookie": {"a=1"}}
	got := e.proxied(t, request{method: http.MethodPost, target: "/%61dmin/a", header: signedIn, body: "a=1"})
	expect(t, "a visitor whom the server admits", got.target+" "+got.body, "/admin/a a=1")
	e.expectForwarded(t, "/docs/", "/docs", "/open/", "/open/")

	questions()
	e.expectForwarded(t, "/a", "/a", "/%c3%a9?utm_id=1", "/%C3%A9")
	expect(t, "the questions where the path stays", questions(), "GET /a; GET /%c3%a9?utm_id=1; ")

	e.serve(t, site("handle_path /app/*", ""))
	e.expectRefused(t, request{target: "/app/%61dmin/a"}, "path.needless_escape")
	e.expectRefused(t, request{target: "/app/./admin/a"}, "path.disguised")
	questions()
	e.expectForwarded(t, "/app/./docs/a", "/docs/a", "/app/docs/a", "/docs/a")
	expect(t, "the questions below a prefix", questions(), "GET /app/./docs/a; GET /app/docs/a; GET /app/docs/a; ")

	e.serve(t, site("handle", "dry_run"))
	e.expectForwarded(t, "/%61dmin/a", "/%61dmin/a")
	expect(t, "the questions of a dry run", questions(), "GET /%61dmin/a; ")
}

func TestThePathStaysIfAnEarlierForwardAuthCannotBeAskedAgain(t *testing.T) {
	e, auth := newEdge(t), startMockOrigin(t, nil)
	forwardAuth := "forward_auth " + auth.address + " {\nuri /\ncopy_headers Authorization\n}\n"
	const instance = "canonicalize {\npreset guard\nfix tracking_param\n}\n"
	failsOnNewPath := func(fail http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if !strings.ContainsAny(r.Header.Get("X-Forwarded-Uri"), "%;") {
				fail(w, r)
			}
		}
	}
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	swapsCredentials := func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Authorization", "Bearer internal"); r.Header.Get("Authorization") == "Bearer internal" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
	for name, answer := range map[string]http.HandlerFunc{
		"it has swapped the credentials": swapsCredentials,
		"it is gone":                     failsOnNewPath(hangsUp),
		"it breaks off": failsOnNewPath(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "9")
			w.WriteHeader(http.StatusUnauthorized)
		}),
	} {
		auth.setAnswer(answer)
		e.serve(t, forwardAuth+"handle {\n"+instance+"}")
		got := e.proxied(t, request{method: http.MethodPost, target: "/%61;jsessionid=1?utm_id=1", header: asAnn()})
		expect(t, name, got.target, "/%61;jsessionid=1")
	}

	// The path as it was sent must not get past protect, or past a later rule.
	auth.setAnswer(swapsCredentials)
	e.serve(t, forwardAuth+"handle {\ncanonicalize {\npreset guard\nprotect /admin/*\n}\n}")
	e.expectRefused(t, request{target: "/admin;x/a", header: asAnn()}, "path.disguised")
	e.serve(t, forwardAuth+"handle {\n"+instance+"respond /admin/* 403\n}")
	e.expectRefused(t, request{target: "/admin;x/a", header: asAnn()}, "path.path_param")

	php, root := startPHP(t, printsRequestURI)
	e.serve(t, forwardAuth+"handle_path /app/* {\n"+instance+"root * "+root+"\nphp_fastcgi "+php+"\n}")
	expect(t, "PHP", e.send(t, request{target: "/app/./admin//a", header: asAnn()}).body, "/app/./admin//a")
}
