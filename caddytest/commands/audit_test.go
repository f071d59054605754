package commands

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// The keys are those that TestUpstreamFetchesThroughVarnish counts in a real cache.
func TestAuditOfRealLogs(t *testing.T) {
	e := NewEdge(t)
	nginx, nginxLog := StartNginx(t, "return 200;")
	e.Serve(t, "log\nreverse_proxy /* "+nginx)
	e.ReplaySpellings(t)
	WaitForLines(t, nginxLog, "\n", 272)
	WaitForLines(t, e.LogFile(), AccessLogger, 272)
	changed := 0 // as a real upstream sees it
	live := NewEdge(t)
	live.Serve(t, "canonicalize {\npreset cache\n}")
	for _, target := range Spellings(t) {
		if live.Proxied(t, Request{Target: target}).Target != target {
			changed++
		}
	}
	for _, log := range []string{e.LogFile(), nginxLog} {
		Expect(t, log, Audit(t, "", "--preset", "cache", log),
			AuditCounts{Requests: 272, Changed: changed, Before: 62, After: 10})
		Expect(t, log, Audit(t, "", log).After, 46)
	}
	Expect(t, "both logs", Audit(t, "", e.LogFile(), nginxLog).Requests, 544)

	// nginx writes these bytes as \xHH.
	_, err := SendHTTP1(nginx, Request{Method: "GET", Host: "a", Target: "/\"é\\"})
	Must(t, err)
	WaitForLines(t, nginxLog, "\n", 273)
	report := RunCommand(t, "", "audit", "--json", nginxLog).Stdout
	Expect(t, "the decoded line is reported", strings.Contains(report, `"/%22%C3%A9%5C"`), true)
}

func TestAuditSaysWhenTheGainIsSmall(t *testing.T) {
	var log strings.Builder
	for line := range strings.Lines(testkit.Corpus(t, "apache-requests.tsv")) {
		f := strings.Fields(line)
		fmt.Fprintf(&log, "127.0.0.1 - - [17/May/2015:10:05:03 +0000] \"%s %s %s\" %s 0\n", f[0], f[1], f[2], f[3])
	}
	counts := Audit(t, log.String(), "--preset", "cache")
	Expect(t, "requests", counts.Requests, 10000)
	Expect(t, "under 1% fewer keys", 100*(counts.Before-counts.After) < counts.Before, true)
	text := RunCommand(t, log.String(), "audit", "--preset", "cache").Stdout
	Expect(t, "says so", strings.Contains(text, "The gain is small."), true)
	Expect(t, "fits a screen", strings.Count(text, "\n") <= 45, true)
}

func TestTheProposedBlockIsReadyToPaste(t *testing.T) {
	dir := t.TempDir()
	log := "/p?a&id=x&utm_id=1\n/p?a&id=x&utm_id=2\n/p?a&id=y\n/p?a&id=y&cb=1\n"
	for i := range 10 {
		log += fmt.Sprintf("/p?id=%d&a\n/p?a&id=%[1]d\n", i)
	}
	current := ":80\ncanonicalize strict {\nquery {\ndrop cb \"a b\"\n}\n" +
		"action redirect 301\nform_body 1KiB\nlog off\ndry_run\nredact pin\n}"
	text := RunCommand(t, log, "audit", "--config", WriteFile(t, dir, "Caddyfile", current)).Stdout
	_, block, _ := strings.Cut(text, "\ncanonicalize ")
	proposed := ":80\ncanonicalize " + block
	Expect(t, "keys", Audit(t, log, "--config", WriteFile(t, dir, "Caddyfile", proposed)).After, 12)
	want := strings.Replace(current, "query {", "preset cache\nquery {\nfix tracking_param", 1)
	Expect(t, "the config", string(Adapt(t, proposed)), string(Adapt(t, want)))

	for handler, hasMatcher := range map[string]bool{"1": true, "3": false} {
		text := RunCommand(t, log, "audit", "--config", testkit.Path(t, ReleaseDir+"signed-urls.Caddyfile"),
			"--handler", handler).Stdout
		Expect(t, "a note on the matcher", strings.Contains(text, "# Keep the matcher"), hasMatcher)
	}
}

func TestAuditErrorsNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	good := WriteFile(t, dir, "good.log", "/a\n")
	for cause, file := range map[string]string{
		"missing.log: no such file":                dir + "/missing.log",
		"is a directory":                           dir,
		"prose.txt: ":                              WriteFile(t, dir, "prose.txt", "dear diary\n"),
		"cut.gz: the compressed data is truncated": WriteFile(t, dir, "cut.gz", "\x1f\x8b\x08\x00\x00"),
		"a.xz: it is compressed with xz":           WriteFile(t, dir, "a.xz", "\xfd7zXZ\x00\x00/a\n/b\n"),
		"line 1: 10.0.0.1|GET|/a?token=REDACTED\n": WriteFile(t, dir, "pipes.log",
			"10.0.0.1|GET|/a?token=hunter2|200\n"),
	} {
		got := RunCommand(t, "", "audit", good, file)
		expectFailure(t, got, cause)
		Expect(t, "output", got.Stdout, "")
	}
}

// A rotation leaves an empty file.
func TestAnEmptyFileAmongOthers(t *testing.T) {
	dir := t.TempDir()
	empty := WriteFile(t, dir, "access.log", "")
	Expect(t, "requests", Audit(t, "", empty, WriteFile(t, dir, "access.log.1", "/a\n"), empty).Requests, 1)
	expectFailure(t, RunCommand(t, "", "audit", empty), "access.log: it holds no request")
}

func TestAuditRemembersTheScheme(t *testing.T) {
	for _, log := range []string{
		"http://h:443/\nhttps://h:443/\nhttps://h:443/\n", "https://h:443/\nhttps://h:443/\nhttp://h:443/\n",
	} {
		Expect(t, log, Audit(t, log).Changed, 2)
	}
}

// A real S3 server checks the signatures.
func TestTheSignatureHazardHoldsOnARealServer(t *testing.T) {
	dir := t.TempDir()
	Must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	s3 := StartRcloneS3(t, dir)
	e := StartEdge(t, CachePreset+"\nreverse_proxy /* "+s3)
	var log string
	for _, name := range AwkwardNames {
		ExpectShown(t, NewCrawler(s3).Send(SignS3(http.MethodPut, "/bucket/"+name, nil, "in "+name)), "")
		link := PresignS3(http.MethodGet, "/bucket/"+name, url.Values{"x-id": {"a b,c"}})
		ExpectShown(t, NewCrawler(e.Plain).Open(link), "in "+name)
		log += CombinedLine(http.MethodGet, link)
	}
	report := AuditOf(t, log, "--preset", "cache")
	Expect(t, "URLs that are changed", Audit(t, log, "--preset", "cache").Changed, len(AwkwardNames))
	ExpectEqual(t, "hazards of presigned URLs", report.HazardKinds(), nil)

	// nginx signs the URL as it is written, so there the advice must spare it.
	signer, sign := StartSigner(t, "md5", e.Upstream.Address)
	link := sign("/files/a%2Cb?z=1+2&a")
	e.Serve(t, CachePreset+"\nreverse_proxy /* "+signer)
	Expect(t, "status without the advice", NewCrawler(e.Plain).Open(link).Status, http.StatusForbidden)
	report = AuditOf(t, CombinedLine(http.MethodGet, link), "--preset", "cache")
	Expect(t, "the hint", report.Hazards[0].Hint, "signed md5")
	e.Serve(t, report.Next.Caddyfile+"reverse_proxy /* "+signer)
	Expect(t, "status with it", NewCrawler(e.Plain).Open(link).Status, http.StatusOK)
}

func TestAuditOfATableAsASpreadsheetSavesIt(t *testing.T) {
	const table = "\uFEFFTop pages;;\r\n;;\r\nHits;URL;Status\r\n" +
		"1.500;\"https://a.test/%61;b?c=1,2\";200\r\n3;https://a.test/%00;404\r\n"
	Expect(t, "counts", Audit(t, table), AuditCounts{Requests: 2, Rejected: 1, Changed: 1, Before: 1, After: 1})
	Expect(t, "verdict", AuditOf(t, table).Verdict, "safe")
	expectFailure(t, RunCommand(t, strings.Replace(table, "URL", "What", 1), "audit"), "names the column of URLs")
}

func TestAuditFollowsTheConfig(t *testing.T) {
	config := ConfigFlag(t, "handle_path /site/* {\ncanonicalize {\nfix trailing_slash\n}\nrespond page\n}")
	report := AuditOf(t, CombinedLine(http.MethodGet, "/other/%00"), config...)
	Expect(t, "verdict of a log that meets no handler", report.Verdict, "unproven")
	Expect(t, "it names the flag", strings.Contains(report.Stdout, "--handler N"), true)

	const redirect = `{"request":{"uri":"/site/admin"},"status":301,"resp_headers":{"Location":["/site/admin/"]}}`
	report = AuditOf(t, redirect, config...)
	ExpectEqual(t, "hazards", report.HazardKinds(), []string{"origin_redirect"})
	Expect(t, "the example", report.Hazards[0].Examples[0].Raw, "/site/admin")
}
