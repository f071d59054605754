package apps

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const (
	mediaWikiHome = "/usr/share/mediawiki"

	// mediaWikiUpload is a file of the wiki, and mediaWikiUploadPath is MediaWiki's form of its URL.
	mediaWikiUpload     = "Tom & Jerry's (draft, 1).txt"
	mediaWikiUploadPath = "/w/images/8/89/Tom_%26_Jerry%27s_%28draft%2C_1%29.txt"
)

// mediaWikiPages lists the wiki's titles. MediaWiki's own form of each follows
// "/wiki/" in the page's URL, and "title=" in that of its history.
var mediaWikiPages = []struct{ title, spelling string }{
	{"Main Page", "Main_Page"},
	{"AT&T", "AT%26T"},
	{"Murphy's law", "Murphy%27s_law"},
	{"E=mc2", "E%3Dmc2"},
	{"Москва", "%D0%9C%D0%BE%D1%81%D0%BA%D0%B2%D0%B0"},
	{"Dune: Part Two (film, 2024)", "Dune:_Part_Two_(film,_2024)"},
	{"C++", "C%2B%2B"},
	{"Who? Me; yes! ~$5 *@/home", "Who%3F_Me;_yes!_~$5_*@/home"},
}

// A mediaWiki is a real MediaWiki for http://example.com, with pages under /wiki/,
// scripts under /w/ and uploads under /w/images/.
type mediaWiki struct {
	origin string // the address of nginx, which passes requests to php-fpm
	cache  string // the address of the Varnish in front of upstream, which MediaWiki purges

	fastCGI    string // the address of php-fpm
	dir        string
	lastUpload time.Time
}

var sharedMediaWiki *mediaWiki

// mediaWikiSite returns the MediaWiki that all tests share.
func mediaWikiSite(t *testing.T) *mediaWiki {
	t.Helper()
	return SharedSite(t, &sharedMediaWiki, setUpMediaWiki)
}

func setUpMediaWiki(t testing.TB) *mediaWiki {
	t.Helper()
	Installed(t, mediaWikiHome)
	NeedPHP(t, "pdo_sqlite", "intl", "curl")
	m := &mediaWiki{fastCGI: StartApplicationPHP(t), dir: ServerDir(t)}
	m.origin, _ = StartNginxServer(t, FilledIn(t, "mediawiki/nginx.conf",
		"@HOME@", mediaWikiHome, "@DIR@", m.dir,
		"@FASTCGI@", m.fastCGI, "@PARAMS@", TestdataPath(t, "fastcgi.conf")))
	m.cache = StartPurgingVarnish(t, m.origin)

	// The installer rejects to run once the settings exist, so they are written after it.
	m.maintain(t, "", "install.php", "--dbtype=sqlite", "--dbname=wiki", "--dbpath="+filepath.Join(m.dir, "data"),
		"--confpath="+m.dir, "--server=http://"+m.origin, "--skins=Vector", "--pass="+rand.Text(), "Example", "Admin")
	WriteFile(t, m.dir, "settings.php", FilledIn(t, "mediawiki/settings.php", "@CACHE@", m.cache))
	m.maintain(t, "", "importDump.php", TestdataPath(t, "mediawiki/pages.xml"))
	m.upload(t, "The first version.")
	m.emptyCache(t)
	return m
}

// maintain runs one of MediaWiki's maintenance scripts, which sends its purges before it exits.
func (m *mediaWiki) maintain(t testing.TB, stdin, script string, args ...string) {
	t.Helper()
	env := []string{"MW_CONFIG_FILE=" + filepath.Join(m.dir, "settings.php")}
	args = slices.Insert(args, 0, filepath.Join(mediaWikiHome, "maintenance", script))
	RunProgram(t, env, stdin, "php", args...)
}

// edit saves a page, and returns once MediaWiki has purged it and its history.
func (m *mediaWiki) edit(t testing.TB, title, text string) {
	t.Helper()
	m.maintain(t, text, "edit.php", "--user=Admin", title)
}

// upload stores a version of mediaWikiUpload, and returns once MediaWiki has purged the URL of the old one.
func (m *mediaWiki) upload(t testing.TB, content string) {
	t.Helper()
	dir := t.TempDir()
	WriteFile(t, dir, mediaWikiUpload, content)
	// MediaWiki names the old version after the current second, and rejects a name that is taken.
	time.Sleep(time.Until(m.lastUpload.Truncate(time.Second).Add(time.Second)))
	m.maintain(t, "", "importImages.php", "--user=Admin", "--overwrite", dir)
	m.lastUpload = time.Now()
}

// emptyCache removes every object from the wiki's Varnish, and starts cacheLog afresh.
func (m *mediaWiki) emptyCache(t testing.TB) {
	t.Helper()
	res, err := SendHTTP1(m.cache, Request{Method: "BAN", Target: "/", Host: "example.com"})
	Must(t, err)
	Expect(t, "status of BAN", res.Status, http.StatusOK)
}

// cacheLog returns the log of the wiki's Varnish since the last emptyCache,
// so that a test does not see the requests of earlier ones.
func (m *mediaWiki) cacheLog(t testing.TB) string {
	t.Helper()
	log := VarnishLog(t, m.cache)
	_, sinceBan, _ := strings.Cut(log[strings.LastIndex(log, `"BAN `):], "\n")
	return sinceBan
}

// titleSpellings returns MediaWiki's own form of a title, and then those of other clients.
func titleSpellings(own string) []string {
	title := rawurl.Decode(own)
	// MediaWiki reads %2F as another page's name, so the slash stays.
	allEscaped := strings.ReplaceAll(url.QueryEscape(title), "%2F", "/")
	inAddressBar := AsBrowserSends(strings.ReplaceAll(title, "?", "%3F"))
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
	var all [][]string // the forms of each page and each history page
	for _, page := range mediaWikiPages {
		all = append(all, pageSpellings(page.spelling), historySpellings(page.spelling))
	}
	upload := []string{mediaWikiUploadPath, rawurl.Decode(mediaWikiUploadPath), strings.Replace(mediaWikiUploadPath, "%2C", "%2c", 1)}

	// editAll returns how many forms show the edit, once MediaWiki has sent its purges.
	editAll := func() (fresh, total int) {
		for _, target := range slices.Concat(append(all, upload)...) {
			e.ExpectPage(t, target)
		}
		text := rand.Text()
		for i, page := range mediaWikiPages {
			wiki.maintain(t, text, "edit.php", "--user=Admin", "--summary="+text, page.title)
			fresh += countFresh(t, e.Edge, text, all[2*i]) + countFresh(t, e.Edge, text, all[2*i+1])
		}
		wiki.upload(t, text)
		return fresh + countFresh(t, e.Edge, text, upload), len(slices.Concat(all...)) + len(upload)
	}

	wiki.emptyCache(t)
	e.Serve(t, "reverse_proxy /* "+wiki.cache)
	var lifetimes []string
	for _, spellings := range all {
		lifetimes = append(lifetimes, e.Get(t, spellings[0]).Header.Get("Cache-Control"))
	}
	withoutHandler, total := editAll()

	wiki.emptyCache(t)
	e.Serve(t, CachePreset+"reverse_proxy /* "+wiki.cache)
	underCache, _ := editAll()

	wiki.emptyCache(t)
	e.TakeLog(t, HandlerLogger)
	e.run(t, "127.0.0.1:6081", wiki.cache)
	for i, spellings := range all {
		Expect(t, spellings[1], e.Get(t, spellings[1]).Header.Get("Cache-Control"), lifetimes[i])
		Expect(t, "a long lifetime", strings.Contains(lifetimes[i], "s-maxage=18000"), true)
		expectOneObject(t, e.Edge, spellings...)
	}
	expectOneObject(t, e.Edge, upload...)
	underPreset, _ := editAll()
	for _, entry := range e.TakeLog(t, HandlerLogger) {
		Expect(t, "a followed redirect", entry.Location, "")
	}

	t.Logf("of %d spellings, an edit shows in %d without the handler, %d under preset cache, and %d with the example",
		total, withoutHandler, underCache, underPreset)
	Expect(t, "fresh spellings", underPreset, total)
	Expect(t, "some are stale otherwise", withoutHandler < total && underCache < total, true)
}
