package handler

import (
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestRejectionsNameTheirCause(t *testing.T) {
	e := StartEdge(t, "canonicalize strict {\nmax_length 30\n}\nhandle_errors {\nrespond \"{http.canonicalize.finding}|{err.message}\" {err.status_code}\n}")
	for _, over := range Protocols {
		res := e.ExpectRejected(t, Request{Over: over, Target: "/a%00<b>"}, "path.nul")
		Expect(t, "header", res.Header.Get("Canonicalize-Error"), "path.nul; offset=2")
		Expect(t, "page", res.Body, "path.nul|path.nul at offset 2: byte 0, which ends a string in C")
		res = e.ExpectRejected(t, Request{Over: over, Target: "/a?b=1&c=%"}, "query.bad_escape")
		Expect(t, "header", res.Header.Get("Canonicalize-Error"), "query.bad_escape; offset=9")
		e.ExpectRejected(t, Request{Over: over, Target: "/" + strings.Repeat("a", 30)}, "too_long")
	}
}

func TestActionReject(t *testing.T) {
	e := StartEdge(t, "canonicalize {\naction reject\nquery {\nfix tracking_param\ndrop cb\n}\n}")
	e.ExpectForwarded(t, "/a%2F?b=%", "/a%2F?b=%", "/a?utm_id=%7e&b=%&cb=1", "/a?b=%")
	Expect(t, "host", e.Proxied(t, Request{Target: "/", Host: "Example.com"}).Host, "example.com")
	e.TakeLog(t, HandlerLogger)

	res := e.ExpectRejected(t, Request{Target: "/a;?utm_id=1&b=%7e"}, "query.needless_escape")
	Expect(t, "header", res.Header.Get("Canonicalize-Error"), "query.needless_escape; offset=15")
	entry := e.OneEntry(t, HandlerLogger)
	Expect(t, "hint", entry.Hint, "action rewrite")
	Expect(t, "canonical", entry.Canonical, "/a;?b=~")
}

func TestActionPass(t *testing.T) {
	e := StartEdge(t, `canonicalize {
		action pass
		preset cache
		fix encoded_slash backslash repeated_slash tracking_param
		query {
			drop cb
			reject control
		}
	}`)
	for _, same := range []string{"/%7e//a/./b%2f[]?z=%41+|é#&&utm_id=1&cb&a", "/a?"} {
		e.ExpectForwarded(t, same, same)
	}
	e.ExpectForwarded(t, "/a%2fb|é\"#<>\\^`{}", "/a%2fb%7C%C3%A9%22%23%3C%3E%5C%5E%60%7B%7D")
	Expect(t, "spaces", e.Proxied(t, Request{Over: HTTP2, Target: "/a%2f b?c d"}).Target, "/a%2f%20b?c%20d")

	// The fixes would hide these from the verdict, but not from the upstream.
	for target, finding := range map[string]string{
		"/a/..%2Fb":    "path.ambiguous_traversal",
		`/a/..\b`:      "path.ambiguous_traversal",
		"/a//../b":     "path.ambiguous_traversal",
		"/?cb=%0a":     "query.control",
		"/?utm_id=%0a": "query.control",
	} {
		e.ExpectRejected(t, Request{Target: target}, finding)
	}
}

func TestTheFirstDirectiveDecides(t *testing.T) {
	e := StartEdge(t, `canonicalize
		canonicalize /signed/* {
			action pass
		}
		handle /nested/* {
			canonicalize strict {
				preset cache
			}
		}`)
	e.ExpectForwarded(t, "/%61", "/a", "/signed/%61", "/signed/%61", "/nested/%61?b=%&a", "/nested/a?b=%&a")
	Expect(t, "log entries", len(e.TakeLog(t, HandlerLogger)), 3)
}

func TestDryRunChangesNothing(t *testing.T) {
	e := NewEdge(t)
	testkit.Check(t, 25, func(t *rapid.T) {
		var requests []Request
		for _, target := range AllowedTargets(t, 15) {
			requests = append(requests, Request{
				Method: rapid.SampledFrom([]string{http.MethodGet, http.MethodPost}).Draw(t, "method"),
				Target: target, Host: "Example.COM.:80",
				Header: http.Header{"Content-Type": {FormType}, "Destination": {"http://Example.COM.:80/"}},
				Body:   testkit.Queries().Draw(t, "body"), IsChunked: rapid.Bool().Draw(t, "chunked"),
			})
		}
		replay := func(directives string) (arrived []Received) {
			e.Serve(t, directives)
			for _, r := range requests {
				arrived = append(arrived, e.Proxied(t, r))
			}
			return arrived
		}
		action := rapid.SampledFrom([]string{"action rewrite", "action reject", "action pass"}).Draw(t, "action")
		dryRun := Directive(testkit.Policies().Draw(t, "policy"), action, "dry_run", "form_body 20")
		ExpectEqual(t, "what the upstream got", replay(dryRun), replay(""))
	})
}

func TestDryRunReportsWhatWouldHaveHappened(t *testing.T) {
	e := StartEdge(t, MetricsRoute+"canonicalize @counted {\ndry_run\naction redirect\nfix tracking_param\n}\n"+
		`header X-Report "{http.canonicalize.outcome} {http.canonicalize.uri}{http.canonicalize.dropped}{http.canonicalize.finding}"`)
	before := e.Counters(t)
	for target, outcome := range map[string]string{"/%61?gclid": "redirected", "/%00": "rejected"} {
		res := e.Get(t, target)
		Expect(t, "upstream", res.Body, target)
		Expect(t, "placeholders", res.Header.Get("X-Report"), outcome+" "+target)
		entry := e.OneEntry(t, HandlerLogger)
		Expect(t, "outcome", entry.Outcome, outcome)
		Expect(t, "dry_run", entry.DryRun, true)
	}
	ExpectEqual(t, "metrics", e.CountedSince(t, before), map[string]int{
		"requests_total{dry_run=true,outcome=redirected}":                      1,
		"requests_total{dry_run=true,outcome=rejected}":                        1,
		"findings_total{component=path,finding=needless_escape,treatment=fix}": 1,
		"findings_total{component=query,finding=tracking_param,treatment=fix}": 1,
		"findings_total{component=path,finding=nul,treatment=reject}":          1,
	})
}

func TestInHandleErrorsADirectiveOnlyRewrites(t *testing.T) {
	for _, action := range []string{"rewrite", "redirect", "reject"} {
		t.Run(action, func(t *testing.T) {
			e := StartEdge(t, MetricsRoute+`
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
			before := e.Counters(t)
			e.ExpectForwarded(t, "/fail/%61?b&a", "/fail/a?b&a", "/fail/%61?b=%", "/fail/a?b=%")
			arrived := e.Proxied(t, Form("/%00", "a=%zz%61"))
			Expect(t, "target and body", arrived.Target+arrived.Body, standIn)
			Expect(t, "the first outcome", arrived.Header.Get("X-Outcome"), "rejected")

			counted := e.CountedSince(t, before)
			Expect(t, "rewritten", counted["requests_total{dry_run=false,outcome=rewritten}"], 2)
			Expect(t, "rejected", counted["requests_total{dry_run=false,outcome=rejected}"], 1)
			Expect(t, "log entries", len(e.TakeLog(t, HandlerLogger)), 3)
		})
	}
}
