package caddytest

import (
	"crypto/rand"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	mediaWikiHome = "/usr/share/mediawiki"

	// mediaWikiUpload is a file of the wiki, and mediaWikiUploadPath is MediaWiki's spelling of its URL.
	mediaWikiUpload     = "Tom & Jerry's (draft, 1).txt"
	mediaWikiUploadPath = "/w/images/8/89/Tom_%26_Jerry%27s_%28draft%2C_1%29.txt"
)

// mediaWikiPages lists the wiki's titles. MediaWiki's own spelling of each follows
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
	cache  string // the address of the Varnish in front of origin, which MediaWiki purges

	fastCGI    string // the address of php-fpm
	dir        string
	lastUpload time.Time
}

var sharedMediaWiki *mediaWiki

// mediaWikiSite returns the MediaWiki that all tests share.
func mediaWikiSite(t *testing.T) *mediaWiki {
	t.Helper()
	return sharedSite(t, &sharedMediaWiki, setUpMediaWiki)
}

func setUpMediaWiki(t testing.TB) *mediaWiki {
	t.Helper()
	installed(t, mediaWikiHome)
	needPHP(t, "pdo_sqlite", "intl", "curl")
	m := &mediaWiki{fastCGI: startApplicationPHP(t), dir: serverDir(t)}
	m.origin, _ = startNginxServer(t, filledIn(t, "mediawiki/nginx.conf",
		"@HOME@", mediaWikiHome, "@DIR@", m.dir,
		"@FASTCGI@", m.fastCGI, "@PARAMS@", testdataPath(t, "fastcgi.conf")))
	m.cache = startPurgingVarnish(t, m.origin)

	// The installer refuses to run once the settings exist, so they are written after it.
	m.maintain(t, "", "install.php", "--dbtype=sqlite", "--dbname=wiki", "--dbpath="+filepath.Join(m.dir, "data"),
		"--confpath="+m.dir, "--server=http://"+m.origin, "--skins=Vector", "--pass="+rand.Text(), "Example", "Admin")
	writeFile(t, m.dir, "settings.php", filledIn(t, "mediawiki/settings.php", "@CACHE@", m.cache))
	m.maintain(t, "", "importDump.php", testdataPath(t, "mediawiki/pages.xml"))
	m.upload(t, "The first version.")
	m.emptyCache(t)
	return m
}

// maintain runs one of MediaWiki's maintenance scripts, which sends its purges before it exits.
func (m *mediaWiki) maintain(t testing.TB, stdin, script string, args ...string) {
	t.Helper()
	env := []string{"MW_CONFIG_FILE=" + filepath.Join(m.dir, "settings.php")}
	args = slices.Insert(args, 0, filepath.Join(mediaWikiHome, "maintenance", script))
	runProgram(t, env, stdin, "php", args...)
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
	writeFile(t, dir, mediaWikiUpload, content)
	// MediaWiki names the old version after the current second, and refuses a name that is taken.
	time.Sleep(time.Until(m.lastUpload.Truncate(time.Second).Add(time.Second)))
	m.maintain(t, "", "importImages.php", "--user=Admin", "--overwrite", dir)
	m.lastUpload = time.Now()
}

// emptyCache removes every object from the wiki's Varnish, and starts cacheLog afresh.
func (m *mediaWiki) emptyCache(t testing.TB) {
	t.Helper()
	res, err := sendHTTP1(m.cache, request{method: "BAN", target: "/", host: "example.com"})
	must(t, err)
	expect(t, "status of BAN", res.status, http.StatusOK)
}

// cacheLog returns the log of the wiki's Varnish since the last emptyCache,
// so that a test does not see the requests of earlier ones.
func (m *mediaWiki) cacheLog(t testing.TB) string {
	t.Helper()
	log := varnishLog(t, m.cache)
	_, sinceBan, _ := strings.Cut(log[strings.LastIndex(log, `"BAN `):], "\n")
	return sinceBan
}
