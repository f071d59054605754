package handler

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestASecondRequestMeetsNoRuleBeforeTheDirective(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "admin/index.html", "admin/s.txt", "docs/index.html")
	files := "root * " + dir + "\nfile_server\n"
	auth := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Forwarded-Uri"), "/admin/") && r.Header.Get("Cookie") == "" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	forwardAuth := auth.Address + " {\nuri /\n}\n"
	for _, rule := range []string{"forward_auth /admin/* " + forwardAuth, "forward_auth " + forwardAuth} {
		for _, action := range []string{"action redirect", "action rewrite"} {
			e.Serve(t, rule+"handle {\ncanonicalize {\n"+action+"\nfix trailing_slash\n}\n"+files+"}")
			for _, link := range []string{"/admin", "/admin/", "/%61dmin?a=%7e"} {
				Expect(t, action+" "+link, e.Browse(link).Status, http.StatusUnauthorized)
				signedIn := FollowFrom(e.Plain, Request{Target: link, Header: http.Header{"Cookie": {"a=1"}}})
				Expect(t, action+" "+link+", signed in", signedIn.Body, "admin/index.html")
			}
			Expect(t, "a folder with no rule", e.ExpectPage(t, "/docs").Body, "docs/index.html")
		}
	}

	e.Serve(t, "redir /admin/* /docs/\nhandle {\ncanonicalize {\naction redirect\nfix trailing_slash\n}\n"+files+"}")
	Expect(t, "a rule that redirects to a login", e.ExpectPage(t, "/admin").Body, "docs/index.html")
}

func TestAnUpstreamMayNeedTwoRedirectsAfterARule(t *testing.T) {
	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	origin := StartMockUpstream(t, RouteWithRedirects)
	e := StartEdge(t, "forward_auth "+auth.Address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix trailing_slash\nquery {\ndrop lang\n}\n}"+origin.Proxy()+"}")
	Expect(t, "a slash, then lower-case hex", e.ExpectPage(t, "/public?%ff").Body, "public")

	origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
		if next, ok := map[string]string{"/a": "/a/", "/a/": "/a/?lang=en"}[r.RequestURI]; ok {
			RedirectTo(w, next)
		}
	})
	Expect(t, "a slash, then a pair", e.ExpectPage(t, "/a/").Redirects, 0)
	ExpectEqual(t, "what the upstream got", origin.TakeTargets(), []string{"/a", "/a/", "/a/?lang=en"})

	origin.SetAnswer(RouteWithRedirects)
	e.Serve(t, "forward_auth "+auth.Address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix path_param\naction redirect\n}"+origin.Proxy()+"}")
	v := FollowFrom(e.Plain, Request{Target: "/me/session", Header: http.Header{"X-Visitor": {"alice"}}})
	Expect(t, "a session in the path", v.Body, "PAGE OF alice")
}

func TestActionRedirectAfterARuleSendsNoVisitorInCircles(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	auth := StartMockUpstream(t, nil)
	for _, c := range []struct{ lines, link, wanted, matcher string }{
		{"fix empty_value", "/s", "/s?q=", "query q=*"},
		{"fix path_case", "/wiki/foo", "/wiki/Foo", "path_regexp Foo"},
		{"fix repeated_slash", "/a/b", "/a//b", "expression {uri}.contains('//')"},
		{"preset guard", "/b", "/b;v=1", "path *;v=1"},
		{"query {\nparam page default 1\n}", "/l", "/l?page=1", "query page=1"},
		{"", "/a-b", "/a%2Db", "expression {uri}.contains('%')"},
	} {
		origin.SetAnswer(insisting(func(string) string { return c.wanted }, false))
		auth.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Forwarded-Uri") == c.wanted && r.Header.Get("Cookie") == "" {
				w.WriteHeader(http.StatusUnauthorized)
			}
		})
		for _, matcher := range []string{"*", "@own"} {
			e.Serve(t, "@own "+c.matcher+"\nforward_auth "+matcher+" "+auth.Address+" {\nuri /\n}\n"+
				"handle {\ncanonicalize {\naction redirect\n"+c.lines+"\n}"+origin.Proxy()+"}")
			what := c.link + " after a rule for " + matcher
			Expect(t, what, e.Browse(c.link).Status, http.StatusUnauthorized)
			for _, link := range []string{c.link, c.wanted} {
				signedIn := FollowFrom(e.Plain, Request{Target: link, Header: http.Header{"Cookie": {"a=1"}}})
				Expect(t, what+", signed in", signedIn.Body, c.wanted)
			}
		}
	}
}

func TestASecondRequestGetsPastNoRuleForAValue(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	for _, c := range []struct{ lines, link, wanted, matcher string }{
		{"query {\nonly page\n}", "/me?view=x", "/me?view=staff", "query view=staff"},
		{"preset guard", "/doc;v=x", "/doc;v=draft", "path /doc;v=draft"},
	} {
		origin.SetAnswer(insisting(func(string) string { return c.wanted }, false))
		e.Serve(t, "@own "+c.matcher+"\nbasic_auth @own {\nann "+PasswordHash(t)+"\n}\n"+
			"handle {\ncanonicalize {\n"+c.lines+"\n}"+origin.Proxy()+"}")
		Expect(t, c.link, e.Browse(c.link).Status, http.StatusUnauthorized)
		Expect(t, c.link+", signed in", FollowFrom(e.Plain, Request{Target: c.link, Header: AsAnn()}).Body, c.wanted)
	}

	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	origin.SetAnswer(insisting(Habits["a tracking parameter"], true))
	e.Serve(t, "forward_auth "+auth.Address+" {\nuri /\n}\n"+
		"handle {\ncanonicalize {\nfix tracking_param\n}"+origin.Proxy()+"}")
	e.ExpectPage(t, "/a?utm_term=1") // the value is new each time
}
