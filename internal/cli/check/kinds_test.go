package check_test

import (
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
)

const admin = "basic_auth /admin* USERS; "

func TestAfterRule(t *testing.T) {
	const guard = "canonicalize { preset guard }"
	expectHints(t, check.AfterRule, map[string]string{
		admin + "handle { GUARD; APP }":          guard,
		admin + "route { canonicalize; APP }":    "canonicalize { protect /admin* }",
		admin + "route { GUARD; respond hello }": guard,
		admin + "@get method GET; handle @get { GUARD; APP }": "# This takes more requests than now, " +
			"unless you give it all its matchers again. " + guard,
		"&(app) { GUARD; APP } | " + admin + "invoke app":                 guard,
		"route { respond /a 403; GUARD; APP }":                            guard,
		"forward_auth /a* auth:80 { uri /check }; handle { GUARD; APP }":  guard,
		"handle /admin* { basic_auth USERS; APP }; handle { GUARD; APP }": guard,
		"handle /pub/* { GUARD; APP }; handle { basic_auth USERS; APP }":  "canonicalize /pub/* { preset guard }",
		"basic_auth /app/a USERS; handle_path /app/* { canonicalize { protect /b }; APP }": "canonicalize /app/* " +
			"{ protect /app/b /app/a }",

		admin + "GUARD; APP":                                                                       "",
		admin + "GUARD; handle { GUARD; APP }":                                                     "",
		admin + "handle { canonicalize { dry_run }; APP }":                                         "",
		admin + "handle /api/* { GUARD; OTHER }; handle { APP }":                                   "",
		admin + "APP; handle_errors { canonicalize; APP }":                                         "",
		"basic_auth USERS; handle { GUARD; APP }":                                                  "",
		"basic_auth /* USERS; handle { GUARD; APP }":                                               "",
		"@far not remote_ip private_ranges; abort @far; route { GUARD; APP }":                      "",
		"handle /admin* { basic_auth USERS; route { GUARD; APP } }":                                "",
		"handle_path /app/* { GUARD; " + admin + "APP }; handle { GUARD; OTHER }":                  "",
		"@a host a.test; @b host b.test; handle @a { " + admin + "APP }; handle @b { GUARD; APP }": "",
	})
}

func TestUnprotectedRuleReadsEachKindOfRule(t *testing.T) {
	hints := map[string]string{}
	for rule, want := range map[string]string{
		"basic_auth /a/* USERS":                      "/a/*",
		"forward_auth /a* auth:80 { uri /check }":    "/a*",
		"abort /a; error /b 404; respond /c 401":     "/a /b /c",
		`@a path /a "/b c" *.bak; respond @a 403`:    `/a "/b c"`,
		"@a not path /pub/*; basic_auth @a USERS":    "/pub/*",
		"handle /a/* { basic_auth USERS }":           "/a/*",
		"handle /app/* { respond /app/a 403 }":       "/app/a",
		"handle_path /app/* { abort /a/* }":          "/app/a/*",
		"uri strip_prefix /v1; respond /a 403":       "/a /v1/a",
		"rewrite * /v1{path}; respond /v1/a 403":     "/a",
		"handle /pub/* { APP }; basic_auth /a USERS": "/a",

		"handle /pub/* { APP }; handle { basic_auth USERS }":                          "/pub/*",
		"handle /pub/* { header A b }; handle { basic_auth USERS }":                   "/pub/*",
		"handle /api/* { APP }; handle { respond 404 }":                               "/api/*",
		"route { reverse_proxy /pub/* app:80; basic_auth USERS }":                     "/pub/*",
		"handle /a/pub/* { APP }; handle /b/c/* { APP }; handle /a/* { abort }":       "/a/* /a/pub/*",
		"handle_path /p/* { rewrite * /pub{path}; APP }; handle { basic_auth USERS }": "/p/*",
		"handle_errors { respond /a/* 403; OTHER }":                                   "/a/*",
		"intercept { handle_response { respond /a/* 403; OTHER } }":                   "/a/*",

		"respond /health 200; redir /old /new; error /teapot 418":    "",
		"@php path *.php; respond @php 403; handle /api/* { OTHER }": "",
		"basic_auth USERS":                                                                          "",
		"forward_auth auth:80 { uri /check }":                                                       "",
		"@put method PUT; respond @put 403":                                                         "",
		"@gone not file; error @gone 404":                                                           "",
		"handle /health { respond 200 }; handle { basic_auth USERS }":                               "",
		"handle_path /api/* { OTHER }; handle { respond 404 }":                                      "",
		"handle /robots.txt { rewrite * /r.txt; file_server }; handle { basic_auth USERS }":         "",
		"handle_errors { respond /api/* 404; rewrite * /404.html; file_server }":                    "",
		"reverse_proxy /api/* other:80 { @gone status 410; handle_response @gone { respond 404 } }": "",
	} {
		hints["canonicalize; APP; "+rule], hints["APP; "+rule] = "", ""
		if want != "" {
			hints["canonicalize; APP; "+rule] = "protect " + want
			hints["APP; "+rule] = "canonicalize { protect " + want + " }"
		}
	}
	expectHints(t, check.UnprotectedRule, hints)
}

func TestUnprotectedRuleReadsEachInstance(t *testing.T) {
	const rule, block = "respond /a/b/* 403; APP; ", "canonicalize { protect /a/b/* }"
	expectHints(t, check.UnprotectedRule, map[string]string{
		rule + "canonicalize { protect /x }":                   "protect /x /a/b/*",
		rule + "canonicalize { protect /a/* }":                 "protect /a/* /a/b/*",
		rule + "canonicalize { protect /a/b }":                 "protect /a/b /a/b/*",
		rule + "canonicalize { preset guard; action pass }":    "protect /a/b/*",
		rule + "canonicalize { preset guard; keep backslash }": "protect /a/b/*",
		rule + "GUARD; canonicalize /api/* strict":             "protect /a/b/*",
		rule + "canonicalize { protect /a/b/*; dry_run }":      block,
		rule + "canonicalize strict { dry_run }":               "canonicalize strict { protect /a/b/* }",
		rule + "canonicalize /a/* { protect /a/b/* }":          block,
		"&(r) { abort /a } | canonicalize; invoke r; APP":      "protect /a",

		"handle_path /app/* { canonicalize; abort /a; APP }":             "protect /a",
		"handle /a/* { GUARD; respond /a/b/* 403; APP }; handle { APP }": block,

		rule + "GUARD": "",
		rule + block:   "",
		rule + "canonicalize { protect /A/%62/* }":                                                   "",
		rule + "canonicalize { base { protect /a/b/* } }":                                            "",
		rule + "canonicalize strict { dry_run }; " + block:                                           "",
		rule + "GUARD; canonicalize /npm/* { preset guard; keep encoded_slash }":                     "",
		"abort /a/; abort /a; APP; canonicalize { fix trailing_slash; protect /a }":                  "",
		"handle_path /app/* { canonicalize { protect /a }; abort /a; APP }; handle { OTHER }":        "",
		"handle /a/* { GUARD; abort /a/b; APP }; handle /c/* { canonicalize; OTHER }":                "",
		"handle /admin/* { canonicalize; basic_auth USERS; APP }; handle { root /www; file_server }": "",
	})
}

func TestAPolicyThatMovesAPathOutOfItsRule(t *testing.T) {
	const noSlash, noIndex = "preset guard; fix trailing_slash", "preset guard; fix index_file"
	site := func(policy, rule string) string { return "canonicalize { " + policy + " }; APP; abort " + rule }
	matcher := func(paths string) string { return "path " + paths + " # in the matcher of abort" }
	expectHints(t, check.UnprotectedRule, map[string]string{
		site(noSlash, "/a/*"):                                matcher("/a/* /a"),
		site(noSlash, "/a/"):                                 matcher("/a/ /a"),
		site(noSlash+"; action redirect", "/a/"):             matcher("/a/ /a"),
		site(noIndex, "/a/index.html"):                       matcher("/a/index.html /a/"),
		site(noIndex, "/a/index.*"):                          matcher("/a/index.* /a/"),
		site("preset guard", "/a;b"):                         matcher("/a;b /a"),
		site("protect /a/*; fix trailing_slash", "/a/*"):     matcher("/a/* /a") + " protect /a # in the instance",
		"handle_path /x/* { " + site(noSlash, "/a/*") + " }": matcher("/a/* /a"),

		site(noSlash, "/a*"):                                                            "",
		site(noSlash, "/a/*; abort /a"):                                                 "",
		site(noSlash+"; action reject", "/a/*"):                                         "",
		site(noIndex, "/a/*"):                                                           "",
		site("protect /a/; fix trailing_slash; action pass", "/a/"):                     "",
		site("preset guard; fix path_case", "/A/*"):                                     "",
		site(noSlash, "/a/*; canonicalize /a/* { preset guard }"):                       "",
		site(noSlash, "@a; @a not path /pub/*"):                                         "",
		"canonicalize /b/* { " + noSlash + " }; GUARD; APP; abort /a/*":                 "",
		"@b not path /a/*; canonicalize @b { " + noSlash + " }; GUARD; APP; abort /a/*": "",
	})
}

func TestUndone(t *testing.T) {
	const stripsBoth = "@strip_api path /api /api/* uri @strip_api strip_prefix /api"
	const guarded, api = "GUARD; " + admin, "GUARD; basic_auth /api/admin* USERS; "
	expectHints(t, check.Undone, map[string]string{
		guarded + "route { rewrite * /v1{path}; APP }":                        "uri path_regexp ^/ /v1/",
		guarded + "route { rewrite * /v1{uri}; APP }":                         "uri path_regexp ^/ /v1/",
		guarded + "route { rewrite * {path}.html?a=b; APP }":                  `uri path_regexp $ .html rewrite * ?a=b`,
		guarded + "rewrite * {path}; APP":                                     "# no line takes its place",
		guarded + "APP { rewrite /v1{path} }":                                 "uri path_regexp ^/ /v1/",
		api + "handle_path /api/* { rewrite * {http.request.orig_uri}; APP }": "uri path_regexp ^/ /api/",
		api + "handle_path /api* { APP }":                                     "uri /api path_regexp $ /",
		api + "route { uri strip_prefix /api; APP }":                          stripsBoth,
		"GUARD; handle_path /api* { " + admin + "APP }":                       "uri /api path_regexp $ /",
		"&(r) { rewrite * /v1{path}; APP } | " + guarded + "invoke r":         "uri path_regexp ^/ /v1/",

		"GUARD; rewrite * /v1{path}; APP":                                           "",
		"GUARD; basic_auth USERS; handle_path /api* { APP }":                        "",
		"GUARD; basic_auth /api* USERS; handle_path /api* { APP }":                  "",
		"handle_path /api* { GUARD; " + admin + "APP }":                             "",
		api + "handle_path /api/* { APP }":                                          "",
		api + "route { uri /api/* strip_prefix /api; APP }":                         "",
		guarded + "handle_path /api* { OTHER }; handle { APP }":                     "",
		guarded + "try_files {path} /index.html; APP":                               "",
		guarded + "rewrite /old /new; rewrite /a /b{path}; APP":                     "",
		guarded + "rewrite * ?{query}&a=b; APP":                                     "",
		guarded + "route { uri path_regexp ^/ /v1/; APP }":                          "",
		guarded + "route { rewrite * /www{path}; file_server }":                     "",
		guarded + "route { rewrite * /index.php{path}; php_fastcgi php:9000 }":      "",
		guarded + "APP; handle_errors { rewrite * /{err.status_code}.html; OTHER }": "",
	})
}

// The hint's line runs before the rule, which then sees /api/ for /api.
func TestTheHintForACutSegmentMindsARuleForThePrefixAlone(t *testing.T) {
	for rule, isNamed := range map[string]bool{"/api": true, "/api/admin*": false} {
		eachForm(t, "GUARD; basic_auth "+rule+" USERS; handle_path /api* { APP }", func(report *check.Report) {
			if strings.Contains(oneLine(report.Text()), "Add /api/ to the rule for /api") != isNamed {
				t.Errorf("%s: got:\n%s", rule, report.Text())
			}
		})
	}
}

func TestNoRedirect(t *testing.T) {
	const redirect = "canonicalize { action redirect }"
	expectHints(t, check.NoRedirect, map[string]string{
		"handle_path /app/* { " + redirect + "; APP }":         "canonicalize /app/* { action redirect }",
		"rewrite * /v1{path}; route { " + redirect + "; APP }": redirect,
		"@x path /a/* /b/*; handle @x { route { rewrite * /c; " + redirect + " } }": "" +
			"@canonical_a__b_ path /a/* /b/* canonicalize @canonical_a__b_ { action redirect }",

		redirect + "; handle_path /app/* { APP }":                        "",
		"handle /app/* { " + redirect + "; uri strip_prefix /app; APP }": "",
		"handle_path /app/* { canonicalize; APP }":                       "",
		"handle_path /a/* { APP }; handle { " + redirect + "; APP }":     "",
		"rewrite /old /new; route { " + redirect + "; APP }":             "",
		"try_files {path} /index.html; route { " + redirect + "; APP }":  "",
	})
}

func TestNoInstance(t *testing.T) {
	const env = "php_fastcgi php:9000 { env REQUEST_URI {http.canonicalize.uri} }"
	expectHints(t, check.NoInstance, map[string]string{
		env: "canonicalize",
		"handle /a/* { canonicalize; APP }; handle { " + env + " }":               "canonicalize",
		"request_header A {http.canonicalize.policy}; route { GUARD; APP }":       "canonicalize { preset guard }",
		"handle_errors { @a vars {http.canonicalize.finding} x; respond @a 400 }": "canonicalize",
		"APP { handle_response { respond {http.canonicalize.uri} } }":             "canonicalize",

		"canonicalize; " + env:                                                            "",
		"canonicalize { dry_run }; " + env:                                                "",
		"&(php) { " + env + " } | canonicalize; invoke php":                               "",
		"log_append uri {http.canonicalize.uri}; route { canonicalize; APP }":             "",
		"header >A {http.canonicalize.uri}; route { canonicalize; APP }":                  "",
		"handle { canonicalize; APP }; handle_errors { respond {http.canonicalize.raw} }": "",
	})
}

func TestNoInstanceReadsTheInstancesMatchers(t *testing.T) {
	const env = "php_fastcgi php:9000 { env REQUEST_URI {http.canonicalize.uri} }"
	proxy := func(matcher string) string {
		return "reverse_proxy " + matcher + " app:80 { rewrite {http.canonicalize.uri} }"
	}
	expectHints(t, check.NoInstance, map[string]string{
		"canonicalize /x/*; " + proxy("/y/*"):                           "canonicalize",
		"canonicalize /x/*; " + proxy("/x*"):                            "canonicalize",
		"canonicalize /x/*; " + env:                                     "canonicalize",
		"handle /x/* { canonicalize }; " + env:                          "canonicalize",
		"@a not path /y/*; canonicalize @a; " + proxy("*"):              "canonicalize",
		"@a { path /x/*; method GET }; canonicalize @a; " + proxy("/y"): "canonicalize",

		"canonicalize /x/*; " + proxy("/x/y/*"):                                         "",
		"canonicalize /x/*; canonicalize; " + env:                                       "",
		"@a path /x/* /y; canonicalize /x/*; canonicalize /y; " + proxy("@a"):           "",
		"@a not path /x/*; canonicalize @a; canonicalize /x/* strict; " + env:           "",
		"@a not path /x/*; canonicalize @a; " + proxy("@a"):                             "",
		"@a not path /x/*; canonicalize @a; handle /x/* { file_server }; " + env:        "",
		"@a not path /x/*; canonicalize /x/*; respond @a 404; " + env:                   "",
		"canonicalize /x/*; handle_path /x/* { " + proxy("/y/*") + " }":                 "",
		"rewrite * /x/a; route { canonicalize /x/*; " + proxy("*") + " }":               "",
		"@a path_regexp ^/y/; canonicalize @a; " + proxy("/y/*"):                        "",
		"@a path_regexp ^/x/; canonicalize /x/*; " + proxy("@a"):                        "",
		"@a path *.php; canonicalize @a; " + env:                                        "",
		"@a vars isX 1; canonicalize /x/*; vars /x/* isX 1; " + proxy("@a"):             "",
		"canonicalize /x/*; log_append uri {http.canonicalize.uri}; APP":                "",
		"canonicalize /x/*; APP; handle_errors { respond {http.canonicalize.finding} }": "",
	})
}

func TestUnreachable(t *testing.T) {
	expectHints(t, check.Unreachable, map[string]string{
		"canonicalize; handle /api/* { canonicalize strict }":                   "canonicalize /api/* strict",
		"canonicalize; handle_path /x/* { canonicalize { protect /a } }":        "canonicalize /x/* { protect /x/a }",
		"canonicalize /api/*; handle /api/v1/* { canonicalize strict }":         "canonicalize /api/v1/* strict",
		"canonicalize; canonicalize strict { dry_run }":                         "canonicalize strict { dry_run }",
		"&(r) { canonicalize strict } | canonicalize; invoke /a r; invoke /a r": "canonicalize /a strict",

		"canonicalize; canonicalize /api/* strict":                                   "",
		"canonicalize; handle_errors { canonicalize }":                               "",
		"handle /a* { canonicalize }; handle { canonicalize strict }":                "",
		"canonicalize /api/*; rewrite /old /api/new; handle /api/* { canonicalize }": "",
		"intercept { handle_response { canonicalize } }; route { canonicalize }":     "",
	})
}

func TestARuleThatARewriteHidesGetsANote(t *testing.T) {
	for site, isHidden := range map[string]bool{
		admin + "rewrite * /v1{path}":                             true,
		admin + "rewrite /admin* /v1{path}":                       true,
		admin + "rewrite /old /new; rewrite * /v1{uri}":           true,
		admin + "uri path_regexp ^/ /v1/":                         true,
		admin + "rewrite * /index.php?p={path}":                   true,
		"abort /a; rewrite * {path}.html":                         true,
		"handle_path /x/* { " + admin + "rewrite * /v1{path} }":   true,
		"handle /admin* { basic_auth USERS }; rewrite * /v1{uri}": true,

		admin + "route { rewrite * /v1{path} }":                 false,
		admin + "rewrite /old/* /v1{path}":                      false,
		admin + "@get method GET; rewrite @get /v1{path}":       false,
		admin + "rewrite * /admin{path}":                        false,
		admin + "rewrite /admin* /admin/index.php":              false,
		admin + "rewrite /admin/ /admin/a; rewrite * /v1{path}": false,
		admin + "rewrite * /v1{path}; uri strip_prefix /v1":     false,
		admin + "rewrite * ?a=b; try_files {path} /index.html":  false,
		"basic_auth /v1/admin* USERS; rewrite * /v1{path}":      false,
		"basic_auth USERS; rewrite * /v1{path}":                 false,
		"basic_auth /* USERS; rewrite * /v1{path}":              false,
	} {
		eachForm(t, "GUARD; APP; "+site, func(report *check.Report) {
			if strings.Contains(oneLine(report.Text()), "never matches") != isHidden {
				t.Errorf("%s: want a note: %t, got:\n%s", site, isHidden, report.Text())
			}
		})
	}
}

func TestNotes(t *testing.T) {
	const guarded = "GUARD; APP; "
	for site, want := range map[string]string{
		guarded + "@a path_regexp ^/a; respond @a 403":                 "the path_regexp matcher",
		guarded + "@a not path_regexp ^/a; basic_auth @a USERS":        "the path_regexp matcher",
		guarded + "@a path *.php; respond @a 403":                      `express: "*.php"`,
		guarded + "@a path /a/*/b; abort @a":                           `express: "/a/*/b"`,
		guarded + "@a `{path}.startsWith('/a')`; abort @a":             "the expression matcher",
		guarded + "@a path *.css; handle @a { APP }; handle { abort }": `express: "*.css"`,
		guarded + "respond /admin/* 403":                               "/admin is not under /admin/*",
		guarded + "respond /a 403; handle { APP }":                     "No request meets respond 403",
		guarded + admin + "route { uri replace /b /c }":                "cannot follow the rewrite",
		guarded + admin + "handle_path /old/* { APP }":                 "/old/admin* leads to pages",
		guarded + admin + "handle_errors { OTHER }":                    "goes to handle_errors",
		"canonicalize { protect /a /a/* }; abort /a; APP":              "protect admits /a/*",
		"forward_auth auth:80 { uri /check }; handle { GUARD; APP }":   "runs after forward_auth",
		"canonicalize; abort /a%00; APP":                               "cannot be listed",

		"canonicalize { protect /a/; fix trailing_slash }; abort /a/; reverse_proxy /a/* app:80": "turns /a/ into /a",

		guarded + "@a path /admin /admin/*; respond @a 403": "",
		guarded + "@a not path /pub/*; basic_auth @a USERS": "",
		guarded + "@a path_regexp ^/a; header @a A b":       "",
		guarded + "@a `{query.a} == 'b'`; abort @a":         "",
		guarded + "uri replace /b /c":                       "",
		guarded + admin + "handle_errors 502 503 { OTHER }": "",
		guarded + admin + "handle_path /old/* { OTHER }":    "",
	} {
		eachForm(t, site, func(report *check.Report) {
			isRight := len(report.Notes) == 0
			if want != "" {
				isRight = len(report.Notes) == 1 && strings.Contains(report.Notes[0].Detail, want)
			}
			if !isRight {
				t.Errorf("%s: want %q, got:\n%s", site, want, report.Text())
			}
		})
	}
}
