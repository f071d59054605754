package apps

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// logOfVisits returns the log of a Caddy without the handler, in front of a cache.
func logOfVisits(t *testing.T, cache string, links []string) string {
	e := NewEdge(t)
	e.Serve(t, "log\nreverse_proxy /* "+cache)
	requests := 0
	for _, link := range links { // one at a time, or MediaWiki's SQLite would be locked
		requests += 1 + e.ExpectPage(t, link).Redirects
	}
	WaitForLines(t, e.LogFile(), AccessLogger, requests)
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	return string(log)
}

func expectNoDifference(t *testing.T, report AuditReport) {
	t.Helper()
	t.Logf("%+v", report.Replay)
	ExpectEqual(t, "differences", report.Replay.Differences, []Difference{})
	Expect(t, "at least 100 URLs are the same", report.Replay.Same >= 100, true)
	Expect(t, "verdict and status", fmt.Sprint(report.Verdict, report.Status), "safe0")
}

func TestAuditOfWordPress(t *testing.T) {
	site, e := wordPressSite(t), NewEdge(t)
	cache := StartPurgingVarnish(t, site.origin)
	caddyLog := logOfVisits(t, cache, site.links())
	site.retitleWithCurl(t, wordPressPostSlug, "A new title", cache)
	logs := caddyLog + VarnishLog(t, cache)

	report := AuditOf(t, logs, "--preset", "cache")
	ExpectEqual(t, "hazards", report.HazardKinds(), []string{"origin_redirect", "purge"})
	text := RunCommand(t, logs, "audit", "--preset", "cache").Stdout
	t.Log(text)
	Expect(t, "it fits a screen", strings.Count(text, "\n") <= 55, true)
	ExpectEqual(t, "hazards under its own preset", AuditOf(t, logs, "--preset", "wordpress").HazardKinds(), nil)

	// The advice must hold on the real site, without help from the handler.
	advice := report.Next.Caddyfile
	Expect(t, "the preset stays", strings.Contains(advice, "preset cache\n"), true)
	ExpectEqual(t, "hazards under the advice", AuditOf(t, logs, ConfigFlag(t, advice)...).HazardKinds(), nil)
	e.Serve(t, WithHint(advice, "origin_redirects keep")+"\nreverse_proxy /* "+cache)
	for _, link := range site.links() {
		e.ExpectPage(t, link)
	}
	site.retitleWithCurl(t, wordPressPostSlug, "A newer title", cache)
	Expect(t, "the page is fresh", countFresh(t, e, "A newer title", []string{"/" + wordPressPostSlug + "/"}), 1)

	replayed := AuditOf(t, caddyLog, append(ReplayFlags(site.origin), "--preset", "cache", "--sample", "20")...)
	isLoop := func(d Difference) bool {
		return d.Kind == "status" && strings.Contains(d.Detail, "301 to another form")
	}
	Expect(t, "the replay finds the redirect", slices.ContainsFunc(replayed.Replay.Differences, isLoop), true)
	Expect(t, "status", replayed.Status, 1)

	var shared []string // links as people pass them on
	for _, link := range site.links() {
		if !strings.Contains(link, "?") {
			shared = append(shared, link+"?z=1&a=x,y", link+"?via=a:b", link+"?q=%c3%a9")
		}
	}
	caddyLog += logOfVisits(t, cache, shared)
	expectNoDifference(t, AuditOf(t, caddyLog, append(ReplayFlags(site.origin), "--preset", "wordpress")...))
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

	report := AuditOf(t, logs, "--preset", "cache")
	t.Log(RunCommand(t, caddyLog, append([]string{"audit", "--preset", "cache", "--sample", "20"},
		ReplayFlags(wiki.origin)...)...).Stdout)
	Expect(t, "the missed purges are named", slices.Contains(report.HazardKinds(), "purge"), true)
	ExpectEqual(t, "hazards under the advice",
		AuditOf(t, logs, ConfigFlag(t, report.Next.Caddyfile)...).HazardKinds(), nil)
	example := []string{"--config", testkit.Path(t, "examples/mediawiki.Caddyfile")}
	ExpectEqual(t, "hazards under the example", AuditOf(t, logs, example...).HazardKinds(), nil)

	e := StartEdge(t, WithHint(report.Next.Caddyfile, "origin_redirects keep")+"\nreverse_proxy /* "+wiki.cache)
	page := []string{"/wiki/" + mediaWikiPages[1].spelling}
	countFresh(t, e, "", page)
	wiki.edit(t, mediaWikiPages[1].title, "Purged under the advice")
	Expect(t, "the page is fresh", countFresh(t, e, "Purged under the advice", page), 1)

	replayed := AuditOf(t, caddyLog, append(ReplayFlags(wiki.origin), "--preset", "cache", "--sample", "20")...)
	turnsPrivate := func(d Difference) bool {
		return d.Kind == "caching" && strings.Contains(d.Raw, "action=history") &&
			strings.Contains(d.Hint, "keep unsorted")
	}
	Expect(t, "the history page turns private", slices.ContainsFunc(replayed.Replay.Differences, turnsPrivate), true)
	expectNoDifference(t, AuditOf(t, caddyLog, append(ReplayFlags(wiki.origin), "--preset", "mediawiki")...))
}
