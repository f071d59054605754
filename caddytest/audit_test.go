package caddytest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

type auditCounts struct {
	Requests, Skipped, Rejected, Changed int
	Before                               int `json:"distinct_before"`
	After                                int `json:"distinct_after"`
}

func audit(t *testing.T, stdin string, args ...string) (counts auditCounts) {
	t.Helper()
	got := runCommand(t, stdin, append([]string{"audit", "--json"}, args...)...)
	expect(t, "messages", got.stderr, "")
	must(t, json.Unmarshal([]byte(got.stdout), &counts))
	return counts
}

func waitForLines(t *testing.T, file, marker string, count int) {
	t.Helper()
	eventually(t, file, func() bool {
		text, _ := os.ReadFile(file)
		return strings.Count(string(text), marker) == count
	})
}

// The keys are those that TestOriginFetchesThroughVarnish counts in a real cache.
func TestAuditOfRealLogs(t *testing.T) {
	e := newEdge(t)
	nginx, nginxLog := startNginx(t, "return 200;")
	e.serve(t, "log\nreverse_proxy /* "+nginx)
	e.replaySpellings(t)
	waitForLines(t, nginxLog, "\n", 272)
	waitForLines(t, e.logFile(), accessLogger, 272)
	changed := 0 // as a real upstream sees it
	live := newEdge(t)
	live.serve(t, "canonicalize {\npreset cache\n}")
	for _, target := range spellings(t) {
		if live.proxied(t, request{target: target}).target != target {
			changed++
		}
	}
	for _, log := range []string{e.logFile(), nginxLog} {
		expect(t, log, audit(t, "", "--preset", "cache", log),
			auditCounts{Requests: 272, Changed: changed, Before: 62, After: 10})
		expect(t, log, audit(t, "", log).After, 46)
	}
	expect(t, "both logs", audit(t, "", e.logFile(), nginxLog).Requests, 544)

	// nginx writes these bytes as \xHH.
	_, err := sendHTTP1(nginx, request{method: "GET", host: "a", target: "/\"é\\"})
	must(t, err)
	waitForLines(t, nginxLog, "\n", 273)
	report := runCommand(t, "", "audit", "--json", nginxLog).stdout
	expect(t, "the decoded line is reported", strings.Contains(report, `"/%22%C3%A9%5C"`), true)
}

func TestAuditSaysWhenTheGainIsSmall(t *testing.T) {
	var log strings.Builder
	for line := range strings.Lines(testkit.Corpus(t, "apache-requests.tsv")) {
		f := strings.Fields(line)
		fmt.Fprintf(&log, "127.0.0.1 - - [17/May/2015:10:05:03 +0000] \"%s %s %s\" %s 0\n", f[0], f[1], f[2], f[3])
	}
	counts := audit(t, log.String(), "--preset", "cache")
	expect(t, "requests", counts.Requests, 10000)
	expect(t, "under 1% fewer keys", 100*(counts.Before-counts.After) < counts.Before, true)
	text := runCommand(t, log.String(), "audit", "--preset", "cache").stdout
	expect(t, "says so", strings.Contains(text, "The gain is small: under 1%"), true)
	expect(t, "fits a screen", strings.Count(text, "\n") <= 45, true)
}

func TestTheProposedBlockIsReadyToPaste(t *testing.T) {
	dir := t.TempDir()
	const log = "/p?id=1&a\n/p?a&id=1\n/p?a&id=2&utm_id=1\n/p?a&id=2&utm_id=2\n/p?a&id=3\n/p?a&id=3&cb=1\n"
	current := ":80\ncanonicalize strict {\nquery {\ndrop cb \"a b\"\n}\n" +
		"action redirect 301\nform_body 1KiB\nlog off\ndry_run\nredact pin\n}"
	text := runCommand(t, log, "audit", "--config", writeFile(t, dir, "Caddyfile", current)).stdout
	_, block, _ := strings.Cut(text, "\ncanonicalize ")
	proposed := ":80\ncanonicalize " + block
	expect(t, "keys", audit(t, log, "--config", writeFile(t, dir, "Caddyfile", proposed)).After, 3)
	want := strings.Replace(current, "query {", "preset cache\nquery {\nfix tracking_param", 1)
	expect(t, "the config", string(adapt(t, proposed)), string(adapt(t, want)))

	for handler, hasMatcher := range map[string]bool{"1": true, "3": false} {
		text := runCommand(t, log, "audit", "--config", testkit.Path(t, releaseDir+"signed-urls.Caddyfile"),
			"--handler", handler).stdout
		expect(t, "a note on the matcher", strings.Contains(text, "# Keep the matcher"), hasMatcher)
	}
}

func TestAuditErrorsNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	good := writeFile(t, dir, "good.log", "/a\n")
	for cause, file := range map[string]string{
		"missing.log: no such file":                dir + "/missing.log",
		"is a directory":                           dir,
		"prose.txt: ":                              writeFile(t, dir, "prose.txt", "dear diary\n"),
		"cut.gz: the compressed data is truncated": writeFile(t, dir, "cut.gz", "\x1f\x8b\x08\x00\x00"),
		"a.xz: it is compressed with xz":           writeFile(t, dir, "a.xz", "\xfd7zXZ\x00\x00/a\n/b\n"),
		"line 1: 10.0.0.1|GET|/a?token=REDACTED\n": writeFile(t, dir, "pipes.log",
			"10.0.0.1|GET|/a?token=hunter2|200\n"),
	} {
		got := runCommand(t, "", "audit", good, file)
		expectFailure(t, got, cause)
		expect(t, "output", got.stdout, "")
	}
}

// A rotation leaves an empty file.
func TestAnEmptyFileAmongOthers(t *testing.T) {
	dir := t.TempDir()
	empty := writeFile(t, dir, "access.log", "")
	expect(t, "requests", audit(t, "", empty, writeFile(t, dir, "access.log.1", "/a\n"), empty).Requests, 1)
	expectFailure(t, runCommand(t, "", "audit", empty), "access.log: it holds no request")
}

func TestAuditRemembersTheScheme(t *testing.T) {
	for _, log := range []string{
		"http://h:443/\nhttps://h:443/\nhttps://h:443/\n", "https://h:443/\nhttps://h:443/\nhttp://h:443/\n",
	} {
		expect(t, log, audit(t, log).Changed, 2)
	}
}

// A real S3 server checks the signatures.
func TestTheSignatureHazardHoldsOnARealServer(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	s3 := startRcloneS3(t, dir)
	e := startEdge(t, cachePreset+"\nreverse_proxy /* "+s3)
	var log string
	for _, name := range awkwardNames {
		expectShown(t, newCrawler(s3).send(signS3(http.MethodPut, "/bucket/"+name, nil, "in "+name)), "")
		link := presignS3(http.MethodGet, "/bucket/"+name, url.Values{"x-id": {"a b,c"}})
		expectShown(t, newCrawler(e.plain).open(link), "in "+name)
		log += combinedLine(http.MethodGet, link)
	}
	report := auditOf(t, log, "--preset", "cache")
	expect(t, "URLs that are changed", audit(t, log, "--preset", "cache").Changed, len(awkwardNames))
	expectEqual(t, "hazards of presigned URLs", report.hazardKinds(), nil)

	// nginx signs the URL as it is spelled, so there the advice must spare it.
	signer, sign := startSigner(t, "md5", e.upstream.address)
	link := sign("/files/a%2Cb?z=1+2&a")
	e.serve(t, cachePreset+"\nreverse_proxy /* "+signer)
	expect(t, "status without the advice", newCrawler(e.plain).open(link).status, http.StatusForbidden)
	report = auditOf(t, combinedLine(http.MethodGet, link), "--preset", "cache")
	expect(t, "the hint", report.Hazards[0].Hint, "signed md5")
	e.serve(t, report.Next.Caddyfile+"reverse_proxy /* "+signer)
	expect(t, "status with it", newCrawler(e.plain).open(link).status, http.StatusOK)
}

func TestAuditOfATableAsASpreadsheetSavesIt(t *testing.T) {
	const table = "\uFEFFTop pages;;\r\n;;\r\nHits;URL;Status\r\n" +
		"1.500;\"https://a.test/%61;b?c=1,2\";200\r\n3;https://a.test/%00;404\r\n"
	expect(t, "counts", audit(t, table), auditCounts{Requests: 2, Rejected: 1, Changed: 1, Before: 1, After: 1})
	expect(t, "verdict", auditOf(t, table).Verdict, "safe")
	expectFailure(t, runCommand(t, strings.Replace(table, "URL", "What", 1), "audit"), "names the column of URLs")
}

func TestAuditFollowsTheConfig(t *testing.T) {
	config := configFlag(t, "handle_path /site/* {\ncanonicalize {\nfix trailing_slash\n}\nrespond page\n}")
	report := auditOf(t, combinedLine(http.MethodGet, "/other/%00"), config...)
	expect(t, "verdict of a log that meets no handler", report.Verdict, "unproven")
	expect(t, "it names the flag", strings.Contains(report.stdout, "--handler N"), true)

	const redirect = `{"request":{"uri":"/site/admin"},"status":301,"resp_headers":{"Location":["/site/admin/"]}}`
	report = auditOf(t, redirect, config...)
	expectEqual(t, "hazards", report.hazardKinds(), []string{"origin_redirect"})
	expect(t, "the example", report.Hazards[0].Examples[0].Raw, "/site/admin")
}
