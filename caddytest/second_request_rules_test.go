package caddytest

import (
	"net/http"
	"strings"
	"testing"
)

func TestASecondRequestMeetsNoRuleBeforeTheInstance(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "admin/index.html", "admin/s.txt", "docs/index.html")
	files := "root * " + dir + "\nfile_server\n"
	auth := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Forwarded-Uri"), "/admin/") && r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	forwardAuth := auth.address + " {\nuri /\n}\n"
	for _, rule := range []string{"forward_auth /admin/* " + forwardAuth, "forward_auth " + forwardAuth} {
		for _, action := range []string{"action redirect", "action rewrite"} {
			e.serve(t, rule+"handle {\ncanonicalize {\n"+action+"\nfix trailing_slash\n}\n"+files+"}")
			for _, link := range []string{"/admin", "/admin/", "/%61dmin?a=%7e"} {
				expect(t, action+" "+link, e.browse(link).status, http.StatusUnauthorized)
				signedIn := followFrom(e.plain, request{target: link, header: http.Header{"Cookie": {"a=1"}}})
				expect(t, action+" "+link+", signed in", signedIn.body, "admin/index.html")
			}
			expect(t, "a folder with no rule", e.expectPage(t, "/docs").body, "docs/index.html")
		}
	}

	e.serve(t, "redir /admin/* /docs/\nhandle {\ncanonicalize {\naction redirect\nfix trailing_slash\n}\n"+files+"}")
	expect(t, "a rule that redirects to a login", e.expectPage(t, "/admin").body, "docs/index.html")
}

func TestAnOriginMayNeedTwoRedirectsAfterARule(t *testing.T) {
	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	origin := startMockOrigin(t, routeWithRedirects)
	e := startEdge(t, "forward_auth "+auth.address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix trailing_slash\nquery {\ndrop lang\n}\n}"+origin.proxy()+"}")
	expect(t, "a slash, then lower-case hex", e.expectPage(t, "/public?%ff").body, "public")

	origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
		if next, ok := map[string]string{"/a": "/a/", "/a/": "/a/?lang=en"}[r.RequestURI]; ok {
			redirectTo(w, next)
		}
	})
	expect(t, "a slash, then a pair", e.expectPage(t, "/a/").redirects, 0)
	expectEqual(t, "what the upstream got", origin.takeTargets(), []string{"/a", "/a/", "/a/?lang=en"})

	origin.setAnswer(routeWithRedirects)
	e.serve(t, "forward_auth "+auth.address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix path_param\naction redirect\n}"+origin.proxy()+"}")
	v := followFrom(e.plain, request{target: "/me/session", header: http.Header{"X-Visitor": {"alice"}}})
	expect(t, "a session in the path", v.body, "PAGE OF alice")
}

func TestActionRedirectAfterARuleSendsNoVisitorInCircles(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	auth := startMockOrigin(t, nil)
	for _, c := range []struct{ lines, link, wanted, matcher string }{
		{"fix empty_value", "/s", "/s?q=", "query q=*"},
		{"fix path_case", "/wiki/foo", "/wiki/Foo", "path_regexp Foo"},
		{"fix repeated_slash", "/a/b", "/a//b", "expression {uri}.contains('//')"},
		{"preset guard", "/b", "/b;v=1", "path *;v=1"},
		{"query {\nparam page default 1\n}", "/l", "/l?page=1", "query page=1"},
		{"", "/a-b", "/a%2Db", "expression {uri}.contains('%')"},
	} {
		origin.setAnswer(insisting(func(string) string { return c.wanted }, false))
		auth.setAnswer(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Forwarded-Uri") == c.wanted && r.Header.Get("Cookie") == "" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		for _, matcher := range []string{"*", "@own"} {
			e.serve(t, "@own "+c.matcher+"\nforward_auth "+matcher+" "+auth.address+" {\nuri /\n}\n"+
				"handle {\ncanonicalize {\naction redirect\n"+c.lines+"\n}"+origin.proxy()+"}")
			what := c.link + " after a rule for " + matcher
			expect(t, what, e.browse(c.link).status, http.StatusUnauthorized)
			for _, link := range []string{c.link, c.wanted} {
				signedIn := followFrom(e.plain, request{target: link, header: http.Header{"Cookie": {"a=1"}}})
				expect(t, what+", signed in", signedIn.body, c.wanted)
			}
		}
	}
}

func TestASecondRequestGetsPastNoRuleForAValue(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	for _, c := range []struct{ lines, link, wanted, matcher string }{
		{"query {\nonly page\n}", "/me?view=x", "/me?view=staff", "query view=staff"},
		{"preset guard", "/doc;v=x", "/doc;v=draft", "path /doc;v=draft"},
	} {
		origin.setAnswer(insisting(func(string) string { return c.wanted }, false))
		e.serve(t, "@own "+c.matcher+"\nbasic_auth @own {\nann "+passwordHash(t)+"\n}\n"+
			"handle {\ncanonicalize {\n"+c.lines+"\n}"+origin.proxy()+"}")
		expect(t, c.link, e.browse(c.link).status, http.StatusUnauthorized)
		expect(t, c.link+", signed in", followFrom(e.plain, request{target: c.link, header: asAnn()}).body, c.wanted)
	}

	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	origin.setAnswer(insisting(habits["a tracking parameter"], true))
	e.serve(t, "forward_auth "+auth.address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix tracking_param\n}"+origin.proxy()+"}")
	e.expectPage(t, "/a?utm_term=1") // the value is new each time
}
