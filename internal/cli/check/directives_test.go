package check_test

import (
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
)

func TestNoRedirect(t *testing.T) {
	const redirect = "canonicalize { action redirect }"
	expectHints(t, check.NoRedirect, map[string]string{
		"handle_path /app/* { " + redirect + "; APP }":         "canonicalize /app/* { action redirect }",
		"rewrite * /v1{path}; route { " + redirect + "; APP }": redirect,
		"@x path /a/* /b/*; handle @x { route { rewrite * /c; " + redirect + " } }": "" +
			"@canonical path /a/* /b/* canonicalize @canonical { action redirect }",

		redirect + "; handle_path /app/* { APP }":                        "",
		"handle /app/* { " + redirect + "; uri strip_prefix /app; APP }": "",
		"handle_path /app/* { canonicalize; APP }":                       "",
		"handle_path /a/* { APP }; handle { " + redirect + "; APP }":     "",
		"rewrite /old /new; route { " + redirect + "; APP }":             "",
		"try_files {path} /index.html; route { " + redirect + "; APP }":  "",
	})
}

func TestNoDirective(t *testing.T) {
	const env = "php_fastcgi php:9000 { env REQUEST_URI {http.canonicalize.uri} }"
	expectHints(t, check.NoDirective, map[string]string{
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

func TestNoDirectiveReadsTheDirectivesMatchers(t *testing.T) {
	const env = "php_fastcgi php:9000 { env REQUEST_URI {http.canonicalize.uri} }"
	proxy := func(matcher string) string {
		return "reverse_proxy " + matcher + " app:80 { rewrite {http.canonicalize.uri} }"
	}
	expectHints(t, check.NoDirective, map[string]string{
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
