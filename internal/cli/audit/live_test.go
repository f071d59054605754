package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func caddyEntry(host, target string, status int, more string) string {
	return fmt.Sprintf(`{"logger":"http.log.access","msg":"handled request","request":{"client_ip":"192.0.2.1","method":"GET",`+
		`"host":%q,"uri":%q,"headers":{%s}},"status":%d,"size":0,"resp_headers":{}}`+"\n", host, target, more, status)
}

func ownEntry(host, target, more string) string {
	return fmt.Sprintf(`{"logger":"http.handlers.canonicalize","msg":"m","outcome":"rewritten","raw":%q,"policy":"p",`+
		`"dry_run":false,"method":"GET","host":%q%s}`+"\n", target, host, more)
}

func TestTheHandlersOwnLog(t *testing.T) {
	const rejected = `,"finding":"path.encoded_slash","hint":"keep encoded_slash"`
	for log, want := range map[string]string{
		ownEntry("a.test", "/%61", ""):                                                         "safe 1",
		ownEntry("a.test", "/%61", `,"skipped":7`):                                             "unproven 1",
		ownEntry("a.test", "/a%2Fb", rejected):                                                 "review 1",
		ownEntry("a.test", "/%61", `,"skipped":7`) + caddyEntry("A.test:443", "/%61", 200, ""): "safe 1",
		ownEntry("b.test", "/a%2Fb", rejected) + caddyEntry("a.test", "/%61", 200, ""):         "review 2",
	} {
		if r := report(t, log); fmt.Sprint(r.Verdict, " ", r.Requests) != want {
			t.Errorf("want %s for\n%s\ngot:\n%s", want, log, r.Text())
		}
	}
}

func TestA400OfUnknownSourceProvesNothing(t *testing.T) {
	log := `- - - [now] "GET / HTTP/1.1" 200 0` + "\n" + `- - - [now] "GET /a%2Fb HTTP/1.1" 400 0`
	if r := reportOf(t, policy.Policy{Preset: policy.Guard}, strings.NewReader(log)); r.Verdict != audit.Unproven {
		t.Error(r.Text())
	}
}

func TestARedactedAuthorizationIsASignatureNextToItsDate(t *testing.T) {
	const credentials = `"Authorization":["REDACTED"]`
	for headers, want := range map[string]audit.Verdict{credentials: audit.Safe, credentials + `,"X-Amz-Date":["1"]`: audit.Review} {
		if r := report(t, caddyEntry("a.test", "/bucket/a/./b", 200, headers)); r.Verdict != want {
			t.Errorf("%s:\n%s", headers, r.Text())
		}
	}
}

func TestScannersAreSetApart(t *testing.T) {
	const visitors, probe = "GET /p# 200 from=v# times=30 | ", "GET /css/..%2fconsole 301 from=s"
	for lines, want := range map[string]string{
		probe + " | GET /x# 404 from=s times=20":                                     "safe 21",
		probe + " | GET /x# 404 from=s times=19":                                     "review 0",
		probe + " | GET /x?# 404 from=s times=40":                                    "review 0",
		probe + " | GET /x# 404 from=s times=20 | GET /y 302 from=s times=30":        "review 0",
		probe + " | GET /x# 404 from=s times=20 | GET /y 200 from=s times=4":         "review 0",
		probe + " | GET /x# 404 from=s times=20 | GET /css/..%2fconsole 301 from=v1": "review 21",
		"GET /css/..%2fconsole 200 from=s | GET /x# 404 from=s times=20":             "review 20",
	} {
		r := auditLines(t, "", visitors+lines)
		if fmt.Sprint(r.Verdict, " ", r.Probes.Requests) != want || (r.Verdict == audit.Safe && strings.Contains(r.Text(), "to allow")) {
			t.Errorf("want %s for %s, got:\n%s", want, lines, r.Text())
		}
	}
}

func TestAProtectedPathThatWorkedMayBeAnAttack(t *testing.T) {
	text := auditLines(t, "tolerant | protect /xmlrpc.php", "POST //xmlrpc.php 200 times=50").Text()
	if !strings.Contains(strings.Join(strings.Fields(text), " "), "either an attack that is now stopped, or a legitimate link") {
		t.Error(text)
	}
}

func TestAnOutageIsNoBlock(t *testing.T) {
	const working = "GET /?gclid=a 200 | GET /?gclid=b 200 | GET / 200 | GET /?gclid=c 403"
	if next := auditLines(t, "", working+" | GET / 403").Next; !strings.Contains(next.Caddyfile, "fix tracking_param") {
		t.Errorf("%+v", next)
	}
	r := auditLines(t, "tolerant | fix tracking_param", working)
	if strings.Contains(r.Next.Caddyfile, "fix tracking_param") || !strings.Contains(r.Next.Caddyfile, "keep tracking_param") {
		t.Errorf("a block must not both fix and keep a finding:\n%s", r.Next.Caddyfile)
	}
	if text := auditLines(t, "", working).Text(); !strings.Contains(text, `"fix tracking_param" would save 2 keys`) {
		t.Error(text)
	}
}

func TestAdviceBySection(t *testing.T) {
	const shop = "GET /shop2/#?a&b 200 times=12 | GET /shop2/#?b&a 200 times=12 | "
	for lines, want := range map[string]string{
		shop + "GET /docs/a 200":                 "canonicalize { preset cache }",
		shop + "GET /data/a?temp&distinct() 200": "@shop2_section path /shop2/* canonicalize @shop2_section { preset cache } canonicalize",
		shop + "GET /data/a?temp&distinct() 200 | GET /?gclid=# 200 times=2": "@shop2_section path /shop2/* canonicalize @shop2_section " +
			"{ preset cache query { fix tracking_param } } canonicalize { query { fix tracking_param } }",
		"GET /a?x&y 200 | GET /a?y&x 200 | GET /p# 200 times=4000": "canonicalize",
		"GET /#?a&b 200 times=12 | GET /#?b&a 200 times=12 | GET /data/a?temp&distinct() 200": "" +
			"@data_section path /data/* canonicalize @data_section canonicalize { preset cache }",
	} {
		if got := strings.Join(strings.Fields(auditLines(t, "", lines).Next.Caddyfile), " "); got != want {
			t.Errorf("%s\n got %s\nwant %s", lines, got, want)
		}
	}
}

func TestSectionsAreBounded(t *testing.T) {
	r := auditLines(t, "", "GET /s#/a 200 times=1500 | GET /last/a%00 200")
	if len(r.Sections) != 1000 || r.Sections[0].Prefix != "/last/" || !strings.Contains(r.Text(), "over 1,000 sections") {
		t.Errorf("%d sections:\n%s", len(r.Sections), r.Text())
	}
}

func TestASectionIsNamedAsInAURL(t *testing.T) {
	if got := auditLines(t, "", "GET /CAF%c3%a9/a 200").Sections[0].Prefix; got != "/caf%C3%A9/" {
		t.Error(got)
	}
}

func TestScannersAreBounded(t *testing.T) {
	r := auditLines(t, "", "GET / 200 from=c# times=201000")
	if !r.Probes.IsIncomplete || !strings.Contains(r.Text(), "too many clients") {
		t.Error(r.Text())
	}
}
