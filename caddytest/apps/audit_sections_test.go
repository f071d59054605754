package apps

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// Tomcat's pages, behind Varnish, gain from sorted parameters. The Express application shows them in their order.
func TestTheAdviceLeavesOutTheSectionThatBreaks(t *testing.T) {
	e, root := NewEdge(t), ProtectedRoot(t)
	site := "log\n@admin path /app/admin/* /extended/admin/*\nrespond @admin 403\n" +
		"reverse_proxy /app/* " + StartVarnish(t, StartTomcat(t, root)) + "\nreverse_proxy /extended/* " + StartExpress(t, root) + "\n"
	targets := []string{"/extended/echo?second=1&first=2"}
	for i := range 12 {
		targets = append(targets, fmt.Sprintf("/app/public/page.txt?a=%d&b=1", i), fmt.Sprintf("/app/public/page.txt?b=1&a=%d", i))
	}
	pages := func() (bodies []string) {
		for _, target := range targets {
			bodies = append(bodies, e.ExpectPage(t, target).Body)
		}
		return bodies
	}
	e.Serve(t, site)
	stock := pages()
	WaitForLines(t, e.LogFile(), "handled request", len(targets))
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)

	const protect = "protect /app/admin/* /extended/admin/*\n"
	for setting, differences := range map[string]int{"preset cache": 1, "": 0} {
		directive := "canonicalize {\n" + protect + setting + "\n}\n"
		e.Serve(t, site+directive)
		Expect(t, setting+" breaks Express", pages()[0] != stock[0], differences > 0)

		e.Serve(t, site)
		report := AuditOf(t, string(log), append(ConfigFlag(t, directive), ReplayFlags(e.Plain)...)...)
		for _, s := range report.Sections {
			Expect(t, "differences in "+s.Prefix, s.Differences, map[string]int{"/extended/": differences}[s.Prefix])
		}
		advice := report.Next.Caddyfile
		Expect(t, advice, strings.HasPrefix(advice, "@") && strings.Count(advice, protect) == 2, true)

		e.Serve(t, site+advice)
		ExpectEqual(t, "the pages under\n"+advice, pages(), stock)
		e.Get(t, "/app/public/page.txt?d&c")
		ids := strings.Fields(e.Get(t, "/app/public/page.txt?c&d").Header.Get("X-Varnish"))
		Expect(t, "Varnish has one object for both orders", len(ids), 2)
		for _, target := range []string{"/app/admin;x/page.txt", "/extended/Admin/x", "/extended/admin;x/y"} {
			e.Answered(t, Request{Target: target}, http.StatusBadRequest)
		}
	}
}
