package handler

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestAnEarlierForwardAuthIsAskedOnceForEachPass(t *testing.T) {
	auth := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		path := strings.TrimPrefix(r.Header.Get("X-Forwarded-Uri"), "/app")
		if strings.HasPrefix(path, "/admin/") && r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	expectQuestions := func(want string) {
		t.Helper()
		var asked []string
		for _, r := range auth.Take() {
			asked = append(asked, r.Header.Get("X-Forwarded-Method")+" "+r.Header.Get("X-Forwarded-Uri"))
		}
		Expect(t, "the questions", strings.Join(asked, "; "), want)
	}
	site := func(block, lines string) string {
		return "forward_auth " + auth.Address + " {\nuri /\n}\n" + block + " {\ncanonicalize {\n" + lines + "\n}\n}"
	}
	e := StartEdge(t, site("handle", "fix trailing_slash tracking_param"))
	e.Answered(t, Request{Method: http.MethodPost, Target: "/./admin/a", Body: "a=1"}, http.StatusUnauthorized)
	expectQuestions("POST /./admin/a; POST /admin/a")

	signedIn := http.Header{"Cookie": {"a=1"}}
	got := e.Proxied(t, Request{Method: http.MethodPost, Target: "/%61dmin/a/?utm_id=1", Header: signedIn, Body: "a=1"})
	Expect(t, "a visitor whom the server allows", got.Target+" "+got.Body, "/admin/a a=1")
	expectQuestions("POST /%61dmin/a/?utm_id=1; POST /admin/a?utm_id=1")

	e.ExpectForwarded(t, "/a", "/a", "/%c3%a9?utm_id=1", "/%C3%A9")
	expectQuestions("GET /a; GET /%c3%a9?utm_id=1")

	e.Serve(t, site("handle_path /app/*", ""))
	e.Answered(t, Request{Target: "/app/%61dmin/a"}, http.StatusUnauthorized)
	e.Answered(t, Request{Target: "/app/./admin/a"}, http.StatusUnauthorized)
	auth.Take()
	e.ExpectForwarded(t, "/app/./docs/a", "/docs/a", "/app/docs/a", "/docs/a")
	expectQuestions("GET /app/./docs/a; GET /app/docs/a; GET /app/docs/a")

	e.Serve(t, site("handle", "dry_run"))
	e.ExpectForwarded(t, "/%61dmin/a", "/%61dmin/a")
	expectQuestions("GET /%61dmin/a")
}

func TestAFreshRequestHasTheClientsOwnCredentials(t *testing.T) {
	auth := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Authorization", "Bearer internal"); r.Header.Get("Authorization") == "Bearer internal" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	e := StartEdge(t, "forward_auth "+auth.Address+" {\nuri /\ncopy_headers Authorization\n}\n"+
		"handle {\ncanonicalize {\npreset guard\n}\n}")
	got := e.Proxied(t, Request{Method: http.MethodPost, Target: "/%61;jsessionid=1", Header: AsAnn()})
	Expect(t, "what arrived", got.Target+" "+got.Header.Get("Authorization"), "/a Bearer internal")
}

func TestNoEarlierRuleIsBypassed(t *testing.T) {
	e, kit := NewEdge(t), NewSiteKit(t)
	deniesStaff := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Forwarded-Uri"), "view=staff") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	allowsPublic := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("X-Original-Uri"), "/public/") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	inHandle := func(lines string) string { return "\nhandle {\ncanonicalize {\n" + lines + "\n}\n}" }
	onOriginal := "forward_auth " + allowsPublic.Address + " {\nuri /\nheader_up X-Original-URI {orig_uri}\n}"
	for _, c := range []struct {
		site, target string
		status       int
	}{
		{"canonicalize\n" + onOriginal, "/public/../admin/users", 403},
		{onOriginal + inHandle(""), "/public/../admin/users", 403},
		{
			"rewrite * /app{uri}\nbasic_auth /app/admin/* {\nann " + kit.Hash + "\n}" + inHandle("preset guard"),
			"/admin%3Bx/a", 400,
		},
		{
			"forward_auth " + kit.RawPrefixAuth + " {\nuri /\n@denied status 403\nhandle_response @denied {\ncopy_response\n}\n}" +
				inHandle(""),
			"/%61dmin/x", 403,
		},
		{
			"forward_auth " + deniesStaff.Address + " {\nuri /\n}" + inHandle("query {\nparam view any_case\n}"),
			"/?VIEW=staff", 403,
		},
		{
			"route {\n@outside {\npath /admin/*\nnot header X-Inside 1\n}\nrespond @outside 403\n" +
				"request_header X-Inside 1\ncanonicalize {\npreset guard\n}\n}",
			"/admin;x/a", 403,
		},
		{"@admin url_pattern /admin/*\nrespond @admin 403\ntracing\ncanonicalize {\npreset guard\n}", "/admin;x/a", 403},
	} {
		e.Serve(t, c.site)
		e.Answered(t, Request{Target: c.target}, c.status)
	}
}
