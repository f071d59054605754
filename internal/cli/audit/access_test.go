package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

const (
	finalSlashes = "GET /d# 200 size=900 times=20 | GET /d#/ 200 size=900 times=20"
	indexFiles   = "GET /d#/index.html 200 size=900 times=20 | GET /d#/ 200 size=900 times=20"
)

func TestTheAdviceOpensNoProtectedPage(t *testing.T) {
	for name, c := range map[string]struct {
		settings               testkit.Settings
		lines, want, whyNotAny string
	}{
		"a prefix's folder":   {"tolerant | protect /admin/*", finalSlashes, "", "out of protect"},
		"a listed folder":     {"tolerant | protect /admin/", finalSlashes, "", "out of protect"},
		"a listed index":      {"tolerant | protect /secret/index.html", indexFiles, "", "out of protect"},
		"a login":             {"", finalSlashes + " | GET /admin/ 401", "", "was blocked"},
		"a login that passed": {"", finalSlashes + " | GET /admin/ 401 | GET /admin/ 200", "", "was blocked"},
		"a forbidden index":   {"", indexFiles + " | GET /secret/index.html 403", "", "was blocked"},
		"a preset":            {"", "GET /a,b 200 | GET /a%2Cb 200 | GET /%40x 403", "", ""},

		"both are listed":     {"tolerant | protect /admin /admin/*", finalSlashes, "fix trailing_slash", ""},
		"the path stays":      {"", finalSlashes + " | GET /admin/x 401", "fix trailing_slash", ""},
		"only a query moves":  {"", "GET /#?a&b 200 times=10 | GET /#?b&a 200 times=10 | GET /admin?b&a 401", "preset cache", ""},
		"the config moves it": {noSlash + " | protect /admin/*", finalSlashes, "keep trailing_slash", ""},
	} {
		t.Run(name, func(t *testing.T) {
			next := auditLines(t, c.settings, c.lines).Next
			got, _, _ := strings.Cut(strings.Trim(fmt.Sprint(next.Settings), "[{}] 0123456789"), " #")
			if got != c.want || !strings.Contains(fmt.Sprint(next.OtherFixes), c.whyNotAny) {
				t.Errorf("got %v and %v, want %q and %q", next.Settings, next.OtherFixes, c.want, c.whyNotAny)
			}
		})
	}
}

func TestAPolicyThatMovesAProtectedPathIsNotSafe(t *testing.T) {
	for settings, want := range map[testkit.Settings]string{
		noSlash + " | protect /admin/*":                          "turns /admin/ into /admin,",
		"tolerant | fix index_file | protect /secret/index.html": "turns /secret/index.html into /secret/,",
	} {
		r := auditLines(t, settings, "GET / 200")
		if r.Verdict != audit.Review || !strings.Contains(r.Reasons[0], want) {
			t.Errorf("%s: got %s, %q", settings, r.Verdict, r.Reasons)
		}
	}
	if r := auditLines(t, noSlash+" | protect /admin /admin/*", "GET / 200"); r.Verdict != audit.Safe {
		t.Errorf("with both listed: got %s, %q", r.Verdict, r.Reasons)
	}
}
