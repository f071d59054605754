package caddytest

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnEarlierForwardAuthIsAskedOnceForEachPass(t *testing.T) {
	auth := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.Header.Get("X-Forwarded-Uri"), "/app")
		if strings.HasPrefix(path, "/admin/") && r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	expectQuestions := func(want string) {
		t.Helper()
		var asked []string
		for _, r := range auth.take() {
			asked = append(asked, r.Header.Get("X-Forwarded-Method")+" "+r.Header.Get("X-Forwarded-Uri"))
		}
		expect(t, "the questions", strings.Join(asked, "; "), want)
	}
	site := func(block, lines string) string {
		return "forward_auth " + auth.address + " {\nuri /\n}\n" + block + " {\ncanonicalize {\n" + lines + "\n}\n}"
	}
	e := startEdge(t, site("handle", "fix trailing_slash tracking_param"))
	e.answered(t, request{method: http.MethodPost, target: "/./admin/a", body: "a=1"}, http.StatusUnauthorized)
	expectQuestions("POST /./admin/a; POST /admin/a")

	signedIn := http.Header{"Cookie": {"a=1"}}
	got := e.proxied(t, request{method: http.MethodPost, target: "/%61dmin/a/?utm_id=1", header: signedIn, body: "a=1"})
	expect(t, "a visitor whom the server allows", got.target+" "+got.body, "/admin/a a=1")
	expectQuestions("POST /%61dmin/a/?utm_id=1; POST /admin/a?utm_id=1")

	e.expectForwarded(t, "/a", "/a", "/%c3%a9?utm_id=1", "/%C3%A9")
	expectQuestions("GET /a; GET /%c3%a9?utm_id=1")

	e.serve(t, site("handle_path /app/*", ""))
	e.answered(t, request{target: "/app/%61dmin/a"}, http.StatusUnauthorized)
	e.answered(t, request{target: "/app/./admin/a"}, http.StatusUnauthorized)
	auth.take()
	e.expectForwarded(t, "/app/./docs/a", "/docs/a", "/app/docs/a", "/docs/a")
	expectQuestions("GET /app/./docs/a; GET /app/docs/a; GET /app/docs/a")

	e.serve(t, site("handle", "dry_run"))
	e.expectForwarded(t, "/%61dmin/a", "/%61dmin/a")
	expectQuestions("GET /%61dmin/a")
}

func TestAFreshRequestHasTheClientsOwnCredentials(t *testing.T) {
	auth := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Authorization", "Bearer internal"); r.Header.Get("Authorization") == "Bearer internal" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	e := startEdge(t, "forward_auth "+auth.address+" {\nuri /\ncopy_headers Authorization\n}\n"+
		"handle {\ncanonicalize {\npreset guard\n}\n}")
	got := e.proxied(t, request{method: http.MethodPost, target: "/%61;jsessionid=1", header: asAnn()})
	expect(t, "what arrived", got.target+" "+got.header.Get("Authorization"), "/a Bearer internal")
}

func TestNoEarlierRuleIsBypassed(t *testing.T) {
	e, kit := newEdge(t), newSiteKit(t)
	deniesStaff := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Forwarded-Uri"), "view=staff") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	allowsPublic := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("X-Original-Uri"), "/public/") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	inHandle := func(lines string) string { return "\nhandle {\ncanonicalize {\n" + lines + "\n}\n}" }
	onOriginal := "forward_auth " + allowsPublic.address + " {\nuri /\nheader_up X-Original-URI {orig_uri}\n}"
	for _, c := range []struct {
		site, target string
		status       int
	}{
		{"canonicalize\n" + onOriginal, "/public/../admin/users", 403},
		{onOriginal + inHandle(""), "/public/../admin/users", 403},
		{
			"rewrite * /app{uri}\nbasic_auth /app/admin/* {\nann " + kit.hash + "\n}" + inHandle("preset guard"),
			"/admin%3Bx/a", 400,
		},
		{
			"forward_auth " + kit.rawPrefixAuth + " {\nuri /\n@denied status 403\nhandle_response @denied {\ncopy_response\n}\n}" +
				inHandle(""),
			"/%61dmin/x", 403,
		},
		{
			"forward_auth " + deniesStaff.address + " {\nuri /\n}" + inHandle("query {\nparam view any_case\n}"),
			"/?VIEW=staff", 403,
		},
		{
			"route {\n@outside {\npath /admin/*\nnot header X-Inside 1\n}\nrespond @outside 403\n" +
				"request_header X-Inside 1\ncanonicalize {\npreset guard\n}\n}",
			"/admin;x/a", 403,
		},
		{"@admin url_pattern /admin/*\nrespond @admin 403\ntracing\ncanonicalize {\npreset guard\n}", "/admin;x/a", 403},
	} {
		e.serve(t, c.site)
		e.answered(t, request{target: c.target}, c.status)
	}
}
