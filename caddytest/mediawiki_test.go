package caddytest

import (
	"crypto/rand"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// titleSpellings returns MediaWiki's own spelling of a title, and then those of other clients.
func titleSpellings(own string) []string {
	title := rawurl.Decode(own)
	// MediaWiki reads %2F as another page's name, so the slash stays.
	allEscaped := strings.ReplaceAll(url.QueryEscape(title), "%2F", "/")
	inAddressBar := asBrowserSends(strings.ReplaceAll(title, "?", "%3F"))
	lowerHex := regexp.MustCompile(`%..`).ReplaceAllStringFunc(allEscaped, strings.ToLower)
	return []string{own, allEscaped, lowerHex, inAddressBar}
}

func pageSpellings(own string) (targets []string) {
	for _, spelling := range titleSpellings(own) {
		targets = append(targets, "/wiki/"+spelling)
	}
	return targets
}

// historySpellings leaves a semicolon as MediaWiki writes it, because no policy may decode one in a query.
func historySpellings(own string) (targets []string) {
	for _, spelling := range titleSpellings(own)[:3] {
		spelling = strings.NewReplacer("%3B", ";", "%3b", ";").Replace(spelling)
		targets = append(targets, "/w/index.php?title="+spelling+"&action=history")
	}
	return targets
}

func testMediaWikiExample(t *testing.T, e example) {
	wiki := mediaWikiSite(t)
	var all [][]string // the spellings of each page and each history page
	for _, page := range mediaWikiPages {
		all = append(all, pageSpellings(page.spelling), historySpellings(page.spelling))
	}
	upload := []string{mediaWikiUploadPath, rawurl.Decode(mediaWikiUploadPath), strings.Replace(mediaWikiUploadPath, "%2C", "%2c", 1)}

	// editAll returns how many spellings show the edit, once MediaWiki has sent its purges.
	editAll := func() (fresh, total int) {
		for _, target := range slices.Concat(append(all, upload)...) {
			e.expectPage(t, target)
		}
		text := rand.Text()
		for i, page := range mediaWikiPages {
			wiki.maintain(t, text, "edit.php", "--user=Admin", "--summary="+text, page.title)
			fresh += e.countFresh(t, text, all[2*i]) + e.countFresh(t, text, all[2*i+1])
		}
		wiki.upload(t, text)
		return fresh + e.countFresh(t, text, upload), len(slices.Concat(all...)) + len(upload)
	}

	wiki.emptyCache(t)
	e.serve(t, "reverse_proxy /* "+wiki.cache)
	var lifetimes []string
	for _, spellings := range all {
		lifetimes = append(lifetimes, e.get(t, spellings[0]).header.Get("Cache-Control"))
	}
	withoutHandler, total := editAll()

	wiki.emptyCache(t)
	e.serve(t, cachePreset+"reverse_proxy /* "+wiki.cache)
	underCache, _ := editAll()

	wiki.emptyCache(t)
	e.takeLog(t, handlerLogger)
	e.run(t, "127.0.0.1:6081", wiki.cache)
	for i, spellings := range all {
		expect(t, spellings[1], e.get(t, spellings[1]).header.Get("Cache-Control"), lifetimes[i])
		expect(t, "a long lifetime", strings.Contains(lifetimes[i], "s-maxage=18000"), true)
		e.expectOneObject(t, spellings...)
	}
	e.expectOneObject(t, upload...)
	underPreset, _ := editAll()
	for _, entry := range e.takeLog(t, handlerLogger) {
		expect(t, "a followed redirect", entry.Location, "")
	}

	t.Logf("of %d spellings, an edit shows in %d without the handler, %d under preset cache, and %d with the example",
		total, withoutHandler, underCache, underPreset)
	expect(t, "fresh spellings", underPreset, total)
	expect(t, "some are stale otherwise", withoutHandler < total && underCache < total, true)
}
