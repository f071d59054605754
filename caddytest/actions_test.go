package caddytest

import (
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestRefusalsNameTheirCause(t *testing.T) {
	e := startEdge(t, "canonicalize strict {\nmax_length 30\n}\nhandle_errors {\nrespond \"{http.canonicalize.finding}|{err.message}\" {err.status_code}\n}")
	for _, over := range protocols {
		res := e.expectRefused(t, request{over: over, target: "/a%00<b>"}, "path.nul")
		expect(t, "header", res.header.Get("Canonicalize-Error"), "path.nul; offset=2")
		expect(t, "page", res.body, "path.nul|path.nul at offset 2: byte 0, which ends a string in C")
		res = e.expectRefused(t, request{over: over, target: "/a?b=1&c=%"}, "query.bad_escape")
		expect(t, "header", res.header.Get("Canonicalize-Error"), "query.bad_escape; offset=9")
		e.expectRefused(t, request{over: over, target: "/" + strings.Repeat("a", 30)}, "too_long")
	}
}

func TestActionReject(t *testing.T) {
	e := startEdge(t, "canonicalize {\naction reject\nquery {\nfix tracking_param\ndrop cb\n}\n}")
	e.expectForwarded(t, "/a%2F?b=%", "/a%2F?b=%", "/a?utm_id=%7e&b=%&cb=1", "/a?b=%")
	expect(t, "host", e.proxied(t, request{target: "/", host: "Example.com"}).host, "example.com")
	e.takeLog(t, handlerLogger)

	res := e.expectRefused(t, request{target: "/a;?utm_id=1&b=%7e"}, "query.needless_escape")
	expect(t, "header", res.header.Get("Canonicalize-Error"), "query.needless_escape; offset=15")
	entry := e.oneEntry(t, handlerLogger)
	expect(t, "hint", entry.Hint, "action rewrite")
	expect(t, "canonical", entry.Canonical, "/a;?b=~")
}

func TestActionPass(t *testing.T) {
	e := startEdge(t, `canonicalize {
		action pass
		preset cache
		fix encoded_slash backslash repeated_slash tracking_param
		query {
			drop cb
			reject control
		}
	}`)
	for _, same := range []string{"/%7e//a/./b%2f[]?z=%41+|é#&&utm_id=1&cb&a", "/a?"} {
		e.expectForwarded(t, same, same)
	}
	e.expectForwarded(t, "/a%2fb|é\"#<>\\^`{}", "/a%2fb%7C%C3%A9%22%23%3C%3E%5C%5E%60%7B%7D")
	expect(t, "spaces", e.proxied(t, request{over: http2, target: "/a%2f b?c d"}).target, "/a%2f%20b?c%20d")

	// The fixes would hide these from the verdict, but not from the upstream.
	for target, finding := range map[string]string{
		"/a/..%2Fb":    "path.ambiguous_traversal",
		`/a/..\b`:      "path.ambiguous_traversal",
		"/a//../b":     "path.ambiguous_traversal",
		"/?cb=%0a":     "query.control",
		"/?utm_id=%0a": "query.control",
	} {
		e.expectRefused(t, request{target: target}, finding)
	}
}

func TestTheFirstInstanceDecides(t *testing.T) {
	e := startEdge(t, `canonicalize
		canonicalize /signed/* {
			action pass
		}
		handle /nested/* {
			canonicalize strict {
				preset cache
			}
		}`)
	e.expectForwarded(t, "/%61", "/a", "/signed/%61", "/signed/%61", "/nested/%61?b=%&a", "/nested/a?b=%&a")
	expect(t, "log entries", len(e.takeLog(t, handlerLogger)), 3)
}

func TestDryRunChangesNothing(t *testing.T) {
	e := newEdge(t)
	testkit.Check(t, 25, func(t *rapid.T) {
		var requests []request
		for _, target := range admittedTargets(t, 15) {
			requests = append(requests, request{
				method: rapid.SampledFrom([]string{http.MethodGet, http.MethodPost}).Draw(t, "method"),
				target: target, host: "Example.COM.:80",
				header: http.Header{"Content-Type": {formType}, "Destination": {"http://Example.COM.:80/"}},
				body:   testkit.Queries().Draw(t, "body"), isChunked: rapid.Bool().Draw(t, "chunked"),
			})
		}
		replay := func(directives string) (arrived []received) {
			e.serve(t, directives)
			for _, r := range requests {
				arrived = append(arrived, e.proxied(t, r))
			}
			return arrived
		}
		action := rapid.SampledFrom([]string{"action rewrite", "action reject", "action pass"}).Draw(t, "action")
		dryRun := directive(testkit.Policies().Draw(t, "policy"), action, "dry_run", "form_body 20")
		expectEqual(t, "what the upstream got", replay(dryRun), replay(""))
	})
}

func TestDryRunReportsWhatWouldHaveHappened(t *testing.T) {
	e := startEdge(t, metricsRoute+"canonicalize @counted {\ndry_run\naction redirect\nfix tracking_param\n}\n"+
		`header X-Report "{http.canonicalize.outcome} {http.canonicalize.uri}{http.canonicalize.dropped}{http.canonicalize.finding}"`)
	before := e.counters(t)
	for target, outcome := range map[string]string{"/%61?gclid": "redirected", "/%00": "rejected"} {
		res := e.get(t, target)
		expect(t, "upstream", res.body, target)
		expect(t, "placeholders", res.header.Get("X-Report"), outcome+" "+target)
		entry := e.oneEntry(t, handlerLogger)
		expect(t, "outcome", entry.Outcome, outcome)
		expect(t, "dry_run", entry.DryRun, true)
	}
	expectEqual(t, "metrics", e.countedSince(t, before), map[string]int{
		"requests_total{dry_run=true,outcome=redirected}":                      1,
		"requests_total{dry_run=true,outcome=rejected}":                        1,
		"findings_total{component=path,finding=needless_escape,treatment=fix}": 1,
		"findings_total{component=query,finding=tracking_param,treatment=fix}": 1,
		"findings_total{component=path,finding=nul,treatment=reject}":          1,
	})
}

func TestInHandleErrorsAnInstanceOnlyRewrites(t *testing.T) {
	for _, action := range []string{"rewrite", "redirect", "reject"} {
		t.Run(action, func(t *testing.T) {
			e := startEdge(t, metricsRoute+`
				canonicalize @counted
				error /fail* 503
				handle_errors {
					canonicalize strict {
						action `+action+`
						form_body 2
					}
					handle {
						canonicalize {
							preset cache
						}
					}
					reverse_proxy UPSTREAM {
						header_up X-Outcome {http.canonicalize.outcome}
					}
				}`)
			before := e.counters(t)
			e.expectForwarded(t, "/fail/%61?b&a", "/fail/a?b&a", "/fail/%61?b=%", "/fail/a?b=%")
			arrived := e.proxied(t, form("/%00", "a=%zz%61"))
			expect(t, "target and body", arrived.target+arrived.body, standIn)
			expect(t, "the first outcome", arrived.header.Get("X-Outcome"), "rejected")

			counted := e.countedSince(t, before)
			expect(t, "rewritten", counted["requests_total{dry_run=false,outcome=rewritten}"], 2)
			expect(t, "rejected", counted["requests_total{dry_run=false,outcome=rejected}"], 1)
			expect(t, "log entries", len(e.takeLog(t, handlerLogger)), 3)
		})
	}
}
