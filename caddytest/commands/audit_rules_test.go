package commands

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const fixFinalSlash = "canonicalize {\nfix trailing_slash\n}"

// logWithFinalSlashes shows a gain from fix trailing_slash, and no request that a rule has blocked.
func logWithFinalSlashes(prefix string) string {
	var log strings.Builder
	for i := range 40 {
		fmt.Fprintf(&log, `{"request":{"method":"GET","host":"a.test","uri":"%s/d%d%s"},"status":200,"size":900}`+"\n",
			prefix, i/2, strings.Repeat("/", i%2))
	}
	return log.String()
}

// Neither protect nor the log tells of these rules. A real Caddy shows whether the fix opens the page.
func TestAuditHeedsTheRulesOfTheConfig(t *testing.T) {
	e := NewEdge(t)
	for name, c := range map[string]struct {
		site, prefix string
		isOpened     bool
	}{
		"a rule for a folder": {"HANDLER\nerror /admin/* 403\nPROXY", "", true},
		"a rule under a prefix": {
			"HANDLER\nhandle_path /x/* {\nerror /admin/* 403\nPROXY\n}", "/x", true,
		},
		"a rule for both paths": {"HANDLER\n@admin path /admin /admin/*\nerror @admin 403\nPROXY", "", false},
		"an earlier rule":       {"route {\nerror /admin/* 403\nHANDLER\nPROXY\n}", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			site := func(directive string) string {
				return strings.NewReplacer("HANDLER", directive, "PROXY", "reverse_proxy /* "+e.Upstream.Address).
					Replace(c.site)
			}
			isOpen := func(directive string) bool {
				e.Serve(t, site(directive))
				return e.Get(t, c.prefix+"/admin/").Status != http.StatusForbidden
			}
			auditUnder := func(directive string) AuditReport {
				return AuditOf(t, logWithFinalSlashes(c.prefix), ConfigFlag(t, site(directive))...)
			}
			Expect(t, "the fix opens the page", isOpen(fixFinalSlash), c.isOpened)

			for _, directive := range []string{fixFinalSlash, WithHint(fixFinalSlash, "dry_run")} {
				Expect(t, "review of "+directive, auditUnder(directive).Verdict == "review", c.isOpened)
			}
			Expect(t, "the remedy opens it", isOpen(auditUnder(fixFinalSlash).Next.Caddyfile), false)

			advice := auditUnder("canonicalize").Next.Caddyfile
			Expect(t, "the advice opens it", isOpen(advice), false)
			Expect(t, "the advice has the fix", strings.Contains(advice, "fix trailing_slash"), !c.isOpened)
		})
	}
}

// The audit takes directives that are alike for one, so it must heed the rules of each.
func TestAuditHeedsTheRulesOfEachSite(t *testing.T) {
	const origin = "\nreverse_proxy 127.0.0.1:1\n}\n"
	file := WriteFile(t, t.TempDir(), "Caddyfile", "http://a.test {\n"+fixFinalSlash+origin+
		"http://b.test {\n"+fixFinalSlash+"\nerror /admin/* 403"+origin)
	verdict := func(args ...string) string {
		return AuditOf(t, logWithFinalSlashes(""), append(args, "--config", file)...).Verdict
	}
	Expect(t, "both sites", verdict(), "review")
	Expect(t, "the site without a rule", verdict("--handler", "1"), "unproven")
	Expect(t, "the site with it", verdict("--handler", "2"), "review")
}
