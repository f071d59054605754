package commands

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestTheAuditOfALiveSiteKnowsOurOwnRejections(t *testing.T) {
	const link = "/npm/@secret%2fcore"
	for _, c := range []struct{ name, site, setting string }{
		{"the access log", "log", "log off"}, {"the handler's log", "", ""}, {"both", "log", ""},
		{"a dry run's access log", "log", "dry_run\nlog off"}, {"a dry run's own log", "", "dry_run"},
	} {
		t.Run(c.name, func(t *testing.T) {
			e := NewEdge(t)
			audit := func(line string, withConfig bool) AuditReport {
				directive := "canonicalize {\nprotect /npm/@secret/*\n" + c.setting + "\n" + line + "\n}\n"
				e.Serve(t, directive+c.site)
				Must(t, os.Truncate(e.LogFile(), 0))
				e.Get(t, "/%61")
				e.Get(t, link)
				var log []byte
				Eventually(t, "the log", func() bool {
					log, _ = os.ReadFile(e.LogFile()) // it is tried again
					return c.site == "" || strings.Count(string(log), "handled request") == 2
				})
				if !withConfig {
					return AuditOf(t, string(log))
				}
				return AuditOf(t, string(log), ConfigFlag(t, directive)...)
			}
			Expect(t, "without the config", audit("", false).Verdict, "review")

			report := audit("", true)
			Expect(t, report.Stdout, fmt.Sprint(report.Verdict, report.Requests, len(report.Refusals)), "review2 1")
			rejection := report.Refusals[0]
			Expect(t, "the URL", rejection.Examples[0].Raw, link)
			Expect(t, rejection.Hint, strings.HasPrefix(rejection.Hint, "protect /npm/@secret%2F* #"), true)
			isEnforced := !strings.Contains(c.setting, "dry_run")
			Expect(t, report.Reasons[0], strings.Contains(report.Reasons[0], "got 400 from canonicalize"), isEnforced)

			Expect(t, "with the line", audit(rejection.Hint, true).Verdict, "safe")
			Expect(t, link, e.Get(t, link).Status, http.StatusOK)
		})
	}
}

func TestTheHTMLReportInABrowser(t *testing.T) {
	dir := t.TempDir()
	const hostile = `/%61"><script>document.title='RAN'</script><img/src=/fetched>?token=hunter2`
	log := CombinedLine("GET", "/a%00<b>bold</b>") + fmt.Sprintf(`{"request":{"client_ip":"203.0.113.77","method":"GET",`+
		`"host":"<img src=/fetched>","uri":%q},"status":200,"size":1}`+"\n", hostile)
	RunCommand(t, log, "audit", "--html", dir+"/report.html")
	server := StartMockUpstream(t, http.FileServer(http.Dir(dir)).ServeHTTP)

	// Without its own policy, the page must be as harmless: that shows the escaping, and not the browser, at work.
	page, err := os.ReadFile(dir + "/report.html")
	Must(t, err)
	WriteFile(t, dir, "lax.html", strings.Replace(string(page), "Content-Security-Policy", "None", 1))
	for _, name := range []string{"/report.html", "/lax.html"} {
		dom := RunProgram(t, []string{"HOME=" + t.TempDir()}, "", "chromium", "--headless", "--no-sandbox", "--disable-gpu",
			"--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
			"--dump-dom", "http://"+server.Address+name)
		ExpectEqual(t, "requests", server.TakeTargets(), []string{name})
		for _, want := range []string{"<title>URL audit: review</title>", "&lt;script&gt;", "&lt;img src=/fetched&gt;", "<mark>"} {
			Expect(t, want, strings.Contains(dom, want), true)
		}
		unwanted := []string{"<script", "<img", "<b>bold", "hunter2", "203.0.113"}
		ExpectEqual(t, "unwanted text", slices.DeleteFunc(unwanted, func(text string) bool { return !strings.Contains(dom, text) }), []string{})
	}
}
