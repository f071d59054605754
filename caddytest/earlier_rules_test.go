package caddytest

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnInstanceAfterARuleLeadsRoundNoRule(t *testing.T) {
	e, kit := newEdge(t), newSiteKit(t)
	inHandle := func(matcher, lines, rest string) string {
		return "\nhandle " + matcher + " {\ncanonicalize {\n" + lines + "\n}\n" + rest + "\n}\n"
	}
	password, app := "basic_auth /admin/* {\nann "+kit.hash+"\n}\n", "reverse_proxy "+kit.redirecting
	gate := "handle /admin/* {\nreverse_proxy " + kit.denyingAuth + "\n}"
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
			"forward_auth " + kit.rawPrefixAuth + " {\nuri /\n}" + inHandle("", slashless, app),
			"/%61dmin/a /x/../admin/a/",
		},
		"a map": {
			"map {path} {area} {\n~^/admin/ locked\n}" +
				inHandle("", "fix trailing_slash", "@locked vars {area} locked\nrespond @locked 403\n"+app),
			"/admin/ /%61dmin",
		},
		"a harmless redirect before a rule": {
			"@slash path_regexp ^(.+)/$\nredir @slash {re.1}" +
				inHandle("", "preset guard", "respond /admin/* 403\nreverse_proxy "+kit.lenient),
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
		"the query": {
			"@full not query preview=1\nforward_auth @full " + kit.denyingAuth + " {\nuri /\n}" +
				inHandle("", "query {\nonly page\n}", app),
			"/admin/a?preview=1",
		},
	} {
		e.serve(t, c.site)
		for link := range strings.FieldsSeq(c.links) {
			if v := e.browse(link); v.isLoop || v.status < http.StatusBadRequest {
				t.Errorf("%s: %s ends at %s with %d %q", name, link, v.address, v.status, v.body)
			}
		}
	}
}

func TestAnInstanceAfterARuleServesHonestLinks(t *testing.T) {
	e := startEdge(t, "basic_auth /admin/* {\nann "+passwordHash(t)+"\n}\nredir /blog /blog/\n"+
		"@bare {\npath /\nquery \"\"\n}\nredir @bare /en\n@css path *.css\nhandle @css {\nfile_server\n}\n"+
		"handle {\ncanonicalize {\nfix path_param trailing_slash tracking_param\n}\n}")
	e.expectForwarded(t, "/docs/", "/docs", "/%62log/?utm_id=1", "/blog/", "/?utm_id=1", "/",
		"/a.css;jsessionid=1", "/a.css")
	expect(t, "Location", e.get(t, "/admin;jsessionid=1/a").header.Get("Location"), "/admin/a")

	e.takeLog(t, handlerLogger)
	e.expectRefused(t, request{method: http.MethodPost, target: "/admin;jsessionid=1/a"}, "path.path_param")
	expect(t, "the hint", strings.HasPrefix(e.oneEntry(t, handlerLogger).Hint, "move the instance"), true)
}

func TestAnInstanceAfterARuleInAnErrorRoute(t *testing.T) {
	e := startEdge(t, "error 500\nhandle_errors 500 {\nhandle /admin/* {\nrespond 403\n}\n"+
		"handle {\ncanonicalize {\npreset guard\n}\nreverse_proxy UPSTREAM\n}\n}")
	e.expectForwarded(t, "/admin;x/a", "/admin;x/a", "/public;x/a", "/public/a")
}
