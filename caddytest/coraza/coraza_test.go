// Package coraza tests the handler behind a real firewall. It is a Go module of its own, so that users do not inherit Coraza.
package coraza

import (
	"net/http"
	"strings"
	"testing"

	_ "github.com/corazawaf/coraza-caddy/v2"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestMain(m *testing.M) { Main(m) }

const (
	order    = "order coraza_waf first"
	firewall = "coraza_waf {\nload_owasp_crs\ndirectives `\nInclude @coraza.conf-recommended\n" +
		"Include @crs-setup.conf.example\nInclude @owasp_crs/*.conf\nSecRuleEngine On\nSecAuditEngine Off\n`\n}\n"
)

var browser = http.Header{"User-Agent": {"Mozilla/5.0"}, "Accept": {"text/html"}}

func TestGuardGetsNothingPastTheFirewall(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, ".git/config", "public/page.txt")
	files := "handle {\nroot * " + dir + "\nfile_server\n}"
	leaks := func() (targets []string) {
		for _, target := range append(PathSpellings(500, false, ".git", "config"), "/.git;x/config") {
			if e.Send(t, Request{Target: target, Header: browser}).Body == ".git/config" {
				targets = append(targets, target)
			}
		}
		return targets
	}
	e.ServeWithOptions(t, order, Guard+files)
	Expect(t, "without the firewall, the file is served", len(leaks()) > 50, true)

	e.ServeWithOptions(t, order, firewall+Guard+files)
	ExpectEqual(t, "what gets past", leaks(), nil)
	Expect(t, "the firewall's status", e.Send(t, Request{Target: "/.git;x/config", Header: browser}).Status, http.StatusForbidden)
	Expect(t, "a legitimate link", e.Send(t, Request{Target: "/%70ublic;v=1/page.txt", Header: browser}).Body, "public/page.txt")
}

func TestAPostsBodyArrivesWhole(t *testing.T) {
	e, body := NewEdge(t), "text="+strings.Repeat("some+words+", 5000)
	for options, redirects := range map[string]int{order: 1, order + "\norder canonicalize first": 0} {
		e.ServeWithOptions(t, options, firewall+Guard)
		for target, want := range map[string]int{"/save": 0, "/save?%c3%a9": 0, "/%73ave;jsessionid=1": redirects} {
			r := Form(target, body)
			r.Header["User-Agent"], r.Header["Accept"] = browser["User-Agent"], browser["Accept"]
			v := FollowFrom(e.Plain, r)
			Expect(t, "the status for "+target, v.Status, http.StatusOK)
			Expect(t, "redirects for "+target, v.Redirects, want)
			arrived := e.Upstream.Take()
			Expect(t, "one whole body for "+target, len(arrived) == 1 && arrived[0].Body == body, true)
		}
	}
}
