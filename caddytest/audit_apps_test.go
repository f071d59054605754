package caddytest

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

type auditReport struct {
	Verdict string
	Reasons []string
	Hazards []struct {
		Kind, Hint string
		Examples   []struct{ Raw, Canonical, Other string }
	}
	Next   struct{ Caddyfile string }
	Replay replayResult

	commandResult
}

type replayResult struct {
	Sampled, Same, Unstable, Mismatched, Skipped int
	Incomplete                                   bool
	Mismatches                                   []struct{ Cause, Raw string }
	Differences                                  []difference
}

func (r replayResult) compared() int { return r.Same + len(r.Differences) }

func (r auditReport) summary() string {
	return fmt.Sprintf("%s %q, with %d of %d compared %v", r.Verdict, r.Reasons, r.Replay.compared(), r.Replay.Sampled,
		r.Replay.Differences[:min(len(r.Replay.Differences), 1)])
}

type difference struct {
	Kind, Raw, Canonical, Detail, Excerpt, Hint string
	Findings                                    []string
}

func auditOf(t *testing.T, log string, args ...string) (report auditReport) {
	t.Helper()
	report.commandResult = runCommand(t, log, append([]string{"audit", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(report.stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, report.commandResult)
	}
	return report
}

func (r auditReport) hazardKinds() (kinds []string) {
	for _, h := range r.Hazards {
		kinds = append(kinds, h.Kind)
	}
	return kinds
}

func configFlag(t *testing.T, directive string) []string {
	return []string{"--config", writeFile(t, t.TempDir(), "Caddyfile", ":80\n"+directive)}
}

// withHint writes a hint's lines into the blocks that they name.
func withHint(directive, hint string) string {
	for line := range strings.Lines(hint + "\n") {
		for _, block := range []string{"path", "query"} {
			if strings.HasSuffix(line, "# in the "+block+" block\n") {
				line = block + " {\n" + line + "}\n"
			}
		}
		directive = strings.TrimSuffix(strings.TrimSpace(directive), "}") + line + "}"
	}
	return directive
}

// logOfVisits returns the log of a Caddy without the handler, in front of a cache.
func logOfVisits(t *testing.T, cache string, links []string) string {
	e := newEdge(t)
	e.serve(t, "log\nreverse_proxy /* "+cache)
	requests := 0
	for _, link := range links { // one at a time, or MediaWiki's SQLite would be locked
		requests += 1 + e.expectPage(t, link).redirects
	}
	waitForLines(t, e.logFile(), accessLogger, requests)
	log, err := os.ReadFile(e.logFile())
	must(t, err)
	return string(log)
}

func replayFlags(origin string) []string {
	return []string{"--replay", "http://" + origin, "--rate", "1000"}
}

func expectNoDifference(t *testing.T, report auditReport) {
	t.Helper()
	t.Logf("%+v", report.Replay)
	expectEqual(t, "differences", report.Replay.Differences, []difference{})
	expect(t, "at least 100 URLs are the same", report.Replay.Same >= 100, true)
	expect(t, "verdict and status", fmt.Sprint(report.Verdict, report.status), "safe0")
}

func TestAuditOfWordPress(t *testing.T) {
	site, e := wordPressSite(t), newEdge(t)
	cache := startPurgingVarnish(t, site.origin)
	caddyLog := logOfVisits(t, cache, site.links())
	site.retitleWithCurl(t, wordPressPostSlug, "A new title", cache)
	logs := caddyLog + varnishLog(t, cache)

	report := auditOf(t, logs, "--preset", "cache")
	expectEqual(t, "hazards", report.hazardKinds(), []string{"origin_redirect", "purge"})
	text := runCommand(t, logs, "audit", "--preset", "cache").stdout
	t.Log(text)
	expect(t, "it fits a screen", strings.Count(text, "\n") <= 55, true)
	expectEqual(t, "hazards under its own preset", auditOf(t, logs, "--preset", "wordpress").hazardKinds(), nil)

	// The advice must hold on the real site, without help from the handler.
	advice := report.Next.Caddyfile
	expect(t, "the preset stays", strings.Contains(advice, "preset cache\n"), true)
	expectEqual(t, "hazards under the advice", auditOf(t, logs, configFlag(t, advice)...).hazardKinds(), nil)
	e.serve(t, withHint(advice, "origin_redirects keep")+"\nreverse_proxy /* "+cache)
	for _, link := range site.links() {
		e.expectPage(t, link)
	}
	site.retitleWithCurl(t, wordPressPostSlug, "A newer title", cache)
	expect(t, "the page is fresh", e.countFresh(t, "A newer title", []string{"/" + wordPressPostSlug + "/"}), 1)

	replayed := auditOf(t, caddyLog, append(replayFlags(site.origin), "--preset", "cache", "--sample", "20")...)
	isLoop := func(d difference) bool {
		return d.Kind == "status" && strings.Contains(d.Detail, "301 to another spelling")
	}
	expect(t, "the replay finds the redirect", slices.ContainsFunc(replayed.Replay.Differences, isLoop), true)
	expect(t, "status", replayed.status, 1)

	var shared []string // links as people pass them on
	for _, link := range site.links() {
		if !strings.Contains(link, "?") {
			shared = append(shared, link+"?z=1&a=x,y", link+"?via=a:b", link+"?q=%c3%a9")
		}
	}
	caddyLog += logOfVisits(t, cache, shared)
	expectNoDifference(t, auditOf(t, caddyLog, append(replayFlags(site.origin), "--preset", "wordpress")...))
}

func TestAuditOfMediaWiki(t *testing.T) {
	wiki := mediaWikiSite(t)
	wiki.emptyCache(t)
	var links []string
	for _, page := range mediaWikiPages {
		links = slices.Concat(links, pageSpellings(page.spelling), historySpellings(page.spelling))
		for _, target := range pageSpellings(page.spelling) {
			links = append(links, target+"?from=a%2Cb", target+"?from=a+b", target+"?from=%c3%a9", target+"?to=a'b",
				target+"?")
		}
	}
	caddyLog := logOfVisits(t, wiki.cache, append(links, mediaWikiUploadPath))
	for _, page := range mediaWikiPages[1:4] {
		wiki.edit(t, page.title, t.Name())
	}
	wiki.upload(t, t.Name())
	logs := caddyLog + wiki.cacheLog(t)

	report := auditOf(t, logs, "--preset", "cache")
	t.Log(runCommand(t, caddyLog, append([]string{"audit", "--preset", "cache", "--sample", "20"},
		replayFlags(wiki.origin)...)...).stdout)
	expect(t, "the missed purges are named", slices.Contains(report.hazardKinds(), "purge"), true)
	expectEqual(t, "hazards under the advice",
		auditOf(t, logs, configFlag(t, report.Next.Caddyfile)...).hazardKinds(), nil)
	example := []string{"--config", testkit.Path(t, "examples/mediawiki.Caddyfile")}
	expectEqual(t, "hazards under the example", auditOf(t, logs, example...).hazardKinds(), nil)

	e := startEdge(t, withHint(report.Next.Caddyfile, "origin_redirects keep")+"\nreverse_proxy /* "+wiki.cache)
	page := []string{"/wiki/" + mediaWikiPages[1].spelling}
	e.countFresh(t, "", page)
	wiki.edit(t, mediaWikiPages[1].title, "Purged under the advice")
	expect(t, "the page is fresh", e.countFresh(t, "Purged under the advice", page), 1)

	replayed := auditOf(t, caddyLog, append(replayFlags(wiki.origin), "--preset", "cache", "--sample", "20")...)
	turnsPrivate := func(d difference) bool {
		return d.Kind == "caching" && strings.Contains(d.Raw, "action=history") &&
			strings.Contains(d.Hint, "keep unsorted")
	}
	expect(t, "the history page turns private", slices.ContainsFunc(replayed.Replay.Differences, turnsPrivate), true)
	expectNoDifference(t, auditOf(t, caddyLog, append(replayFlags(wiki.origin), "--preset", "mediawiki")...))
}
