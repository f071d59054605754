package handler

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestADirectiveAfterARuleBypassesNoRule(t *testing.T) {
	e, kit := NewEdge(t), NewSiteKit(t)
	inHandle := func(matcher, lines, rest string) string {
		return "\nhandle " + matcher + " {\ncanonicalize {\n" + lines + "\n}\n" + rest + "\n}\n"
	}
	password, app := "basic_auth /admin/* {\nann "+kit.Hash+"\n}\n", "reverse_proxy "+kit.Redirecting
	gate := "handle /admin/* {\nreverse_proxy " + kit.DenyingAuth + "\n}"
	const slashless = "action redirect\nfix trailing_slash"
	for name, c := range map[string]struct{ site, links string }{
		"a password": {password + inHandle("", "fix path_param backslash", app), `/admin;x/a /x%5C..%5Cadmin/a`},
		"a later handle": {
			inHandle("/public/*", "fix backslash", app) + "handle {\n" + password + app + "\n}",
			"/public/x%5C..%5C..%5Cadmin/a",
		},
		"a proxy as the gate, and a slash": {gate + inHandle("", slashless, app), "/admin /admin/"},
		"a proxy as the gate, and guard":   {gate + inHandle("", "preset guard", app), "/admin;x/a"},
		"the raw text": {
			"forward_auth " + kit.RawPrefixAuth + " {\nuri /\n}" + inHandle("", slashless, app),
			"/%61dmin/a /x/../admin/a/",
		},
		"a map": {
			"map {path} {area} {\n~^/admin/ locked\n}" +
				inHandle("", "fix trailing_slash", "@locked vars {area} locked\nrespond @locked 403\n"+app),
			"/admin/ /%61dmin",
		},
		"a harmless redirect before a rule": {
			"@slash path_regexp ^(.+)/$\nredir @slash {re.1}" +
				inHandle("", "preset guard", "respond /admin/* 403\nreverse_proxy "+kit.Lenient),
			"/admin;x/a/;y",
		},
		"a rewrite that adds a prefix": {
			"rewrite * /app{uri}\n" + strings.Replace(password, "/admin", "/app/admin", 1) +
				inHandle("", "preset guard", app),
			"/admin;x/a",
		},
		"a field that is made of the query": {
			"route {\nrequest_header X-View {query.view}\n@staff header X-View staff\nrespond @staff 403\n" +
				"canonicalize {\nquery {\nparam view any_case\n}\n}\n" + app + "\n}",
			"/admin/a?VIEW=staff",
		},
	} {
		e.Serve(t, c.site)
		for link := range strings.FieldsSeq(c.links) {
			if v := e.Browse(link); v.IsLoop || v.Status < http.StatusBadRequest {
				t.Errorf("%s: %s ends at %s with %d %q", name, link, v.Address, v.Status, v.Body)
			}
		}
	}
}

func TestADirectiveAfterARuleThatNeedsMoreThanTheURL(t *testing.T) {
	password := " {\nann " + PasswordHash(t) + "\n}\n"
	e := StartEdge(t, "basic_auth"+password+
		"route {\n@ann {\npath /admin/*\nvars {http.auth.user.id} ann\n}\nrespond @ann 403\n"+Guard+"}")
	e.Answered(t, Request{Target: "/admin;x/a", Header: AsAnn()}, http.StatusForbidden)

	// By the time of the directive, the site has changed what led the request there.
	const keyless, hideKey = "@keyless not header X-Key 1\n", "request_header -X-Key\n"
	rule, keyHidden := "basic_auth /admin/*"+password, " {\nroute {\n"+hideKey+Guard+"}\n}"
	for name, site := range map[string]string{
		"a refusal": "route {\n" + keyless + "respond @keyless 403\n" + hideKey + rule + Guard + "}",
		"a login":   keyless + "redir @keyless /login\n" + hideKey + rule + "handle {\n" + Guard + "}",
		"a matcher": rule + "@key header X-Key 1\nhandle @key" + keyHidden,
		"a handle":  rule + keyless + "handle @keyless {\nfile_server\n}\nhandle" + keyHidden,
		"the host":  "request_header Host backend.test\n" + rule + "handle {\n" + Guard + "}",
	} {
		e.Move(t)
		e.Load(t, Adapt(t, fmt.Sprintf("http://example.com:%s {\n%s\nreverse_proxy %s\n}\nhttp://:%[1]s {\nabort\n}",
			Port(e.Plain), site, e.Upstream.Address)))
		key := http.Header{"X-Key": {"1"}}
		Expect(t, name, FollowFrom(e.Plain, Request{Target: "/admin;x/a", Header: key}).Status, http.StatusUnauthorized)
		Expect(t, name, e.Proxied(t, Request{Target: "/public;x/a", Header: key}).Target, "/public/a")
	}
}

func TestADirectiveAfterARuleServesLegitimateLinks(t *testing.T) {
	e := StartEdge(t, "basic_auth /admin/* {\nann "+PasswordHash(t)+"\n}\nredir /blog /blog/\n"+
		"@bare {\npath /\nquery \"\"\n}\nredir @bare /en\n@css path *.css\nhandle @css {\nfile_server\n}\n"+
		"handle {\ncanonicalize {\nfix path_param trailing_slash tracking_param\n}\n}")
	e.ExpectForwarded(t, "/docs/", "/docs", "/%62log/?utm_id=1", "/blog/", "/?utm_id=1", "/")
	e.Answered(t, Request{Target: "/a.css;jsessionid=1"}, http.StatusNotFound) // from file_server, as for /a.css
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		r := Request{Method: method, Target: "/admin;jsessionid=1/a"}
		e.Answered(t, r, http.StatusUnauthorized)
		r.Header = AsAnn()
		Expect(t, method, e.Proxied(t, r).Target, "/admin/a")
	}
}

func TestALateDirectiveInAnErrorRouteMakesNoSubstantialChange(t *testing.T) {
	e := StartEdge(t, "error 500\nhandle_errors 500 {\nhandle /admin/* {\nrespond 403\n}\n"+
		"handle {\ncanonicalize {\npreset guard\n}\nreverse_proxy UPSTREAM\n}\n}")
	e.ExpectForwarded(t, "/admin;x/a", "/admin;x/a", "/%c3%a9", "/%C3%A9")
}

func TestADirectiveInHandleResponseAsksNoUpstreamTwice(t *testing.T) {
	e, first := NewEdge(t), StartMockUpstream(t, RouteLiterally)
	proxy := "reverse_proxy " + first.Address + " {\nhandle_response {\n" +
		"canonicalize {\npreset guard\n}\nreverse_proxy UPSTREAM\n}\n}"
	for earlier, want := range map[string]string{"": "/admin/a", "respond /admin/* 403\n": "/admin;jsessionid=1/a"} {
		e.Serve(t, earlier+proxy)
		arrived := e.Proxied(t, Request{Method: http.MethodDelete, Target: "/admin;jsessionid=1/a"})
		Expect(t, "after "+earlier, arrived.Target, want)
		Expect(t, "requests to the first upstream", len(first.Take()), 1)
	}
}

func TestAParameterThatAnEarlierRuleHasRead(t *testing.T) {
	e := NewEdge(t)
	site := func(admitted, lines string) string {
		return "@others not query " + admitted + "\nbasic_auth @others {\nann " + PasswordHash(t) + "\n}\n" +
			"handle {\ncanonicalize {\n" + lines + "\n}\n}"
	}
	e.Serve(t, site("key=s3", "query {\ndrop key\n}"))
	e.ExpectForwarded(t, "/a?key=s3", "/a", "/%61?b=1&key=s3", "/a?b=1")
	e.Serve(t, site("utm_source=*", "fix tracking_param"))
	e.ExpectForwarded(t, "/a?utm_source=ad", "/a")

	// Any other change to the query is substantial, so the rule decides about the canonical form.
	for lines, target := range map[string]string{
		"query {\nonly page\n}":               "/a?view=1&page=2",
		"query {\nparam * default 1\n}":       "/a?view=1",
		"query {\nparam view repeats last\n}": "/a?view=1&view=staff",
	} {
		e.Serve(t, site("view=1", lines))
		e.Answered(t, Request{Target: target}, http.StatusUnauthorized)
	}
	e.Serve(t, site("preview=1", "query {\nonly page preview\ndrop debug\n}"))
	e.ExpectForwarded(t, "/a?preview=1&debug=1&x=1&page=2", "/a?preview=1&page=2")
}
