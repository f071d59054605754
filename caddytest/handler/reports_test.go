package handler

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

func TestLogEntries(t *testing.T) {
	e := StartEdge(t, "canonicalize")
	const target = "/%7e\\\xff?q=%c3%a9"
	e.Send(t, Request{Target: target, Host: "Example.com"})
	entry := e.OneEntry(t, HandlerLogger)
	ExpectEqual(t, "a rewrite", entry, LogEntry{
		Level: "info", Logger: HandlerLogger, Outcome: "rewritten",
		Raw: `/%7e\x5C\xFF?q=%c3%a9`, Canonical: "/%7E%5C%FF?q=%C3%A9",
		Findings: []string{"path.hex_case", "path.unescaped", "path.bad_utf8", "query.hex_case", "host.host_spelling"},
		Policy:   DefaultPolicyID, Method: "GET", Host: "Example.com", ClientIP: "127.0.0.1",
	})
	Expect(t, "the recovered target", rawurl.DecodeByteEscapes(entry.Raw), target)

	e.Get(t, "/%61%00")
	ExpectEqual(t, "a refusal", e.OneEntry(t, HandlerLogger), LogEntry{
		Level: "warn", Logger: HandlerLogger, Outcome: "rejected", Raw: "/%61%00", Findings: []string{"path.nul"},
		Policy: DefaultPolicyID, Method: "GET", Host: "example.com", ClientIP: "127.0.0.1",
		Finding: "path.nul", Offset: 4, Hint: "keep nul # in the path block",
	})
}

func TestLogScopes(t *testing.T) {
	e := NewEdge(t)
	for setting, want := range map[string]string{
		"log all": "unchanged rewritten rejected ", "": "rewritten rejected ", "log changes": "rewritten rejected ",
		"action pass": "passed rejected ", "log rejections": "rejected ", "log off": "",
	} {
		e.Serve(t, "canonicalize {\n"+setting+"\n}")
		for _, target := range []string{"/a", "/%61", "/%00"} {
			e.Get(t, target)
		}
		var got strings.Builder
		for _, entry := range e.TakeLog(t, HandlerLogger) {
			got.WriteString(entry.Outcome + " ")
		}
		Expect(t, setting, got.String(), want)
	}
}

func TestSecretsReachTheUpstreamButNotTheLog(t *testing.T) {
	e := StartEdge(t, "canonicalize strict {\nredact iban x_*\n}")
	e.ExpectForwarded(t, "/%61?%74oken=hunter2&IBAN=hunter2&x_1=hunter2&b=1", "/a?token=hunter2&IBAN=hunter2&x_1=hunter2&b=1")
	entry := e.OneEntry(t, HandlerLogger)
	Expect(t, "raw", entry.Raw, "/%61?%74oken=REDACTED&IBAN=REDACTED&x_1=REDACTED&b=1")
	Expect(t, "canonical", entry.Canonical, "/a?token=REDACTED&IBAN=REDACTED&x_1=REDACTED&b=1")

	e.ExpectForwarded(t, "/%61/hunter2@a.test?to=hunter2%40a.test", "/a/hunter2@a.test?to=hunter2%40a.test")
	Expect(t, "e-mail addresses", e.OneEntry(t, HandlerLogger).Canonical, "/a/REDACTED?to=REDACTED")

	e.ExpectRejected(t, Request{Target: "/?password=hunter2%"}, "query.bad_escape")
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	Expect(t, "the log holds the secret", strings.Contains(string(log), "hunter2"), false)
}

func TestAccessLog(t *testing.T) {
	e := StartEdge(t, "log\ncanonicalize strict {\ndry_run\nlog off\n}\ncanonicalize {\nlog off\n}")
	for target, want := range map[string]LogEntry{
		"/a":             {Outcome: "unchanged", Canonical: "/a", Findings: []string{}},
		"/%61?key=1&b=%": {Outcome: "rewritten", Canonical: "/a?key=REDACTED&b=%", Findings: []string{"path.needless_escape", "query.bad_escape"}},
		"/%00":           {Outcome: "rejected", Findings: []string{"path.nul"}},
	} {
		e.Get(t, target)
		ExpectEqual(t, target, e.OneEntry(t, AccessLogger).Canonicalize, &want)
	}
}

func TestPlaceholders(t *testing.T) {
	var shown string
	for name := range strings.FieldsSeq("uri path query raw outcome findings dropped finding") {
		shown += "{http.canonicalize." + name + "} "
	}
	// The dry run comes first, and must not be the one that answers.
	e := StartEdge(t, `canonicalize /* strict {
			dry_run
		}
		canonicalize /signed* {
			action pass
		}
		canonicalize {
			fix tracking_param
		}
		respond "`+shown+`" 202
		handle_errors {
			respond "`+shown+`" 202
		}`)
	for target, want := range map[string]string{
		"/a":                              "/a /a  /a unchanged    ",
		"/%2fé?utm_id=%7e|&b={env.HOME}%": `/%2F%C3%A9?b=%7Benv.HOME%7D% /%2F%C3%A9 b=%7Benv.HOME%7D% /%2f\xC3\xA9?utm_id=%7e|&b={env.HOME}% rewritten path.hex_case,path.unescaped,query.unescaped,query.bad_escape,query.tracking_param utm_id=%7E%7C  `,
		"/signed?%61":                     "/signed?%61 /signed %61 /signed?%61 passed query.needless_escape   ",
		"/%00":                            "   /%00 rejected path.nul  path.nul ",
	} {
		Expect(t, target, e.Answered(t, Request{Target: target}, http.StatusAccepted).Body, want)
	}
	e.Serve(t, "canonicalize tolerant {\nhex upper\n}\nrespond {http.canonicalize.policy}")
	Expect(t, "policy", e.Get(t, "/").Body, DefaultPolicyID)
}

func TestMetricsAcrossDirectivesAndReloads(t *testing.T) {
	const site = MetricsRoute + "canonicalize /signed* {\naction pass\n}\ncanonicalize @counted lossy"
	e := StartEdge(t, site)
	before := e.Counters(t)
	for range 2 {
		for _, target := range []string{"/a", "/%61%62?%", "/signed?%2f", "/%00", "x:y"} {
			e.Get(t, target)
		}
		e.Serve(t, site)
	}
	ExpectEqual(t, "metrics", e.CountedSince(t, before), map[string]int{
		"requests_total{dry_run=false,outcome=unchanged}":                      2,
		"requests_total{dry_run=false,outcome=rewritten}":                      2,
		"requests_total{dry_run=false,outcome=passed}":                         2,
		"requests_total{dry_run=false,outcome=rejected}":                       4,
		"findings_total{component=path,finding=needless_escape,treatment=fix}": 2,
		"findings_total{component=query,finding=bad_escape,treatment=replace}": 2,
		"findings_total{component=query,finding=hex_case,treatment=fix}":       2,
		"findings_total{component=path,finding=nul,treatment=reject}":          2,
		"findings_total{component=target,finding=bad_target,treatment=reject}": 2,
	})
}

func TestAFloodWritesABoundedLog(t *testing.T) {
	const flood = 600
	origin := StartMockUpstream(t, WantsEscapedCommas)
	e := NewEdge(t)
	for target, entriesEach := range map[string]int{"/%61": 1, "/%00": 1, "/?a=%2C": 2} {
		e.Serve(t, MetricsRoute+"log\ncanonicalize @counted {\npreset cache\n}"+origin.Proxy())
		before, began := e.Counters(t), time.Now()
		for range flood {
			e.Send(t, Request{Over: HTTP2, Target: target})
		}
		entries := e.TakeLog(t, HandlerLogger)
		allowed := 100 + 20*time.Since(began).Seconds()
		Expect(t, fmt.Sprint(len(entries), " entries for ", target), len(entries) >= 100 && float64(len(entries)) <= allowed, true)
		counted := e.CountedSince(t, before)
		Expect(t, "counted", counted["requests_total{dry_run=false,outcome=rewritten}"]+
			counted["requests_total{dry_run=false,outcome=rejected}"], flood)

		// The next entry accounts for all that were left out.
		time.Sleep(150 * time.Millisecond)
		e.Send(t, Request{Over: HTTP2, Target: target})
		total := 0
		for _, entry := range append(entries, e.TakeLog(t, HandlerLogger)...) {
			total += 1 + entry.Skipped
		}
		Expect(t, "written and skipped for "+target, total, entriesEach*(flood+1))
	}
}

func TestWhatAFloodDoesNotHide(t *testing.T) {
	const flood = 300
	e := NewEdge(t)
	for setting, want := range map[string]int{"log changes": flood + 1, "log all": flood + 1, "log rejections": 1, "": 0} {
		e.Serve(t, "log\ncanonicalize {\n"+setting+"\n}")
		for range flood {
			e.Send(t, Request{Over: HTTP2, Target: "/%61"})
		}
		e.Send(t, Request{Over: HTTP2, Target: "/%00"})
		var ours []LogEntry
		accessed := 0
		Eventually(t, "every request in the access log", func() bool {
			for _, entry := range e.TakeLog(t, "http.") {
				if entry.Logger == HandlerLogger {
					ours = append(ours, entry)
				} else if entry.Canonicalize != nil {
					accessed++
				}
			}
			return accessed == flood+1
		})
		Expect(t, "the last entry under "+setting, ours[len(ours)-1].Outcome, "rejected")
		if setting != "" {
			Expect(t, "entries under "+setting, len(ours), want)
		}
	}
}
