package apps

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// A new application is a row here, its set-up function, and a row in docs/recipes.md.
var applications = []struct {
	name  string
	setUp func(*testing.T) application
}{
	{"WordPress", wordPressApplication},
	{"MediaWiki", mediaWikiApplication},
	{"DokuWiki", dokuWikiApplication},
	{"Gitea", giteaApplication},
	{"Django", djangoApplication},
	{"Next.js", nextJSApplication},
	{"JupyterLab", jupyterApplication},
	{"Tomcat", tomcatApplication},
	{"S3", s3Application},
	{"WebDAV", webDAVApplication},
}

// An application is running, with content that is named after AwkwardNames.
type application struct {
	version string // text that holds the version
	routes  string // the site's directives, without the handler

	logIn    func(*Crawler) Visit
	loggedIn string // text on the page that logIn ends at

	links        []string // where the crawl starts, besides that page; the first also gets a campaign's query
	skip, varies string   // patterns for the crawler
	isSerial     bool     // parallel requests can disturb each other

	// act does what a user does after logging in: upload, search, download and delete something with this name.
	act func(j *journey, name string)
}

const (
	// crawlLimit is how many pages and assets of each application are compared.
	crawlLimit = 100

	// campaignQuery has something to change for every policy.
	campaignQuery = "utm_source=mail&from=%7eann%2c"

	cacheBlock = "preset cache\nfix tracking_param"
)

// TestApplications compares what a user gets with and without the handler, as docs/recipes.md describes.
func TestApplications(t *testing.T) {
	manual := readApplicationsPage(t)
	Expect(t, "rows in the manual", len(manual), len(applications))
	for _, row := range applications {
		t.Run(row.name, func(t *testing.T) {
			documented, isDocumented := manual[row.name]
			Expect(t, "a row in the manual", isDocumented, true)
			app := row.setUp(t)
			if !strings.Contains(app.version, documented.version) {
				t.Run("version", func(t *testing.T) {
					testkit.Missing(t, "the manual is about version "+documented.version+", and this is "+app.version)
				})
			}
			compareApplication(t, app, trialsFor(documented))
		})
	}
}

// A policyTrial is the inside of a canonicalize block, and what the manual says of it.
type policyTrial struct {
	name, block string
	breaks      bool
	refuses     string // a target that shows that the block is in force
}

func (p policyTrial) directive() string { return "canonicalize {\n" + p.block + "\n}" }

func trialsFor(row applicationRow) []policyTrial {
	trials := []policyTrial{
		{name: "default"},
		{name: "protect", block: "protect " + row.protect, refuses: disguise(row.protect)},
		{name: "cache", block: cacheBlock, breaks: row.isBrokenByCache},
		{name: "redirect", block: "action redirect"},
	}
	if row.cacheBlock != cacheBlock {
		trials = append(trials, policyTrial{name: "its own block for a cache", block: row.cacheBlock})
	}
	// A redirect moves the address bar too, and so affects more than a rewrite does.
	redirected := cacheBlock
	if row.isBrokenByCache {
		redirected = row.cacheBlock
	}
	return append(trials, policyTrial{name: "redirect for a cache", block: "action redirect\n" + redirected})
}

// disguise returns the first of some paths in capitals.
func disguise(paths string) string {
	return strings.ToUpper(strings.TrimSuffix(strings.Fields(paths)[0], "*"))
}

func compareApplication(t *testing.T, app application, trials []policyTrial) {
	e := NewEdge(t)
	serve := func(directive string) string {
		// A link that leaves the application's sub-path must not get a page from the edge's own upstream.
		e.Serve(t, directive+"\nroute {\n"+app.routes+"\nrespond 404\n}")
		return e.Plain
	}
	reader := NewCrawler(serve(""))
	reader.Skip, reader.Varies = optionalPattern(app.skip), optionalPattern(app.varies)
	reader.IsSerial = app.isSerial
	targets := app.crawl(t, reader)
	want := reader.Results(targets)
	expectMostlyPages(t, targets, want)

	// All pages are read before anything is written, since a write changes lists and histories.
	differences := make([][]string, len(trials))
	for i, trial := range trials {
		reader.Address = serve(trial.directive())
		for j, got := range reader.Results(targets) {
			if got != want[j] {
				differences[i] = append(differences[i], describeDifference(targets[j], got, want[j]))
			}
		}
		Expect(t, trial.name+" changed some URL", slices.ContainsFunc(e.TakeLog(t, HandlerLogger), isChange), true)
		if trial.refuses != "" {
			e.ExpectRejected(t, Request{Target: trial.refuses}, "path.disguised")
		}
	}

	plain := app.travel(t, serve(""), 0)
	if plain.failures != nil {
		t.Fatalf("without the handler:\n%s", strings.Join(plain.failures, "\n"))
	}
	for i, trial := range trials {
		found := slices.Concat(differences[i], app.travel(t, serve(trial.directive()), i+1).failures)
		t.Logf("%s: %d of %d links and %d steps differ", trial.name, len(found), len(targets), plain.steps)
		switch report := strings.Join(found, "\n"); {
		case trial.breaks && found == nil:
			t.Errorf("%s: the manual says that it breaks something, but nothing differs", trial.name)
		case trial.breaks:
			t.Logf("%s, as the manual says:\n%s", trial.name, report)
		case found != nil:
			t.Errorf("%s:\n%s", trial.name, report)
		}
	}
}

func isChange(entry LogEntry) bool {
	return entry.Outcome == "rewritten" || entry.Outcome == "redirected"
}

func optionalPattern(pattern string) *regexp.Regexp {
	if pattern == "" {
		return nil
	}
	return regexp.MustCompile(pattern)
}

// Crawl logs in, and returns the targets to compare.
func (app application) crawl(t *testing.T, c *Crawler) []string {
	t.Helper()
	home := app.logIn(c)
	ExpectShown(t, home, app.loggedIn)
	separator := "?"
	if strings.Contains(app.links[0], "?") {
		separator = "&"
	}
	links := append([]string{app.links[0] + separator + campaignQuery}, app.links...)
	return c.Crawl(crawlLimit, append(links, home.Address)...)
}

// expectMostlyPages makes sure that the comparison is not one of error pages.
func expectMostlyPages(t *testing.T, targets []string, results []PageResult) {
	t.Helper()
	var others []string
	for i, result := range results {
		if result.Status != http.StatusOK {
			others = append(others, fmt.Sprintf("%s: %s", targets[i], result))
		}
	}
	if len(others) > len(targets)/5 {
		t.Fatalf("without the handler, %d of %d links fail:\n%s", len(others), len(targets), strings.Join(others, "\n"))
	}
}

func describeDifference(target string, got, want PageResult) string {
	same := 0
	for same < min(len(got.Text), len(want.Text)) && got.Text[same] == want.Text[same] {
		same++
	}
	from := max(0, same-30)
	return fmt.Sprintf("%s: got %s, %.100q; want %s, %.100q", target, got, got.Text[from:], want, want.Text[from:])
}

// An applicationRow is what docs/recipes.md says of one application.
type applicationRow struct {
	version, protect, cacheBlock string
	isBrokenByCache              bool
}

// readApplicationsPage reads the table. Its cell for a cache names a preset,
// or links to a section that has a block.
func readApplicationsPage(t *testing.T) map[string]applicationRow {
	t.Helper()
	page, rows := testkit.Read(t, "docs/recipes.md"), map[string]applicationRow{}
	row := regexp.MustCompile("(?m)^\\| (\\S+) \\| [a-z ]*([\\d.]+) \\| `(.*?)` \\| " +
		"(?:`(preset \\w+)`|\\[.*?#(.*?)\\)) \\|")
	for _, cells := range row.FindAllStringSubmatch(page, -1) {
		r := applicationRow{version: cells[2], protect: cells[3], cacheBlock: cells[4] + "\nfix tracking_param"}
		if cells[4] == "" {
			heading := regexp.MustCompile("(?is)\n## " + strings.NewReplacer("-", " ", "js", `\.js`).Replace(cells[5]) + "\n.*")
			section := heading.FindString(page)
			block := regexp.MustCompile("(?s)```caddyfile\ncanonicalize {\n(.*?)\n}\n```").FindStringSubmatch(section)
			Expect(t, "a block for "+cells[1], block != nil, true)
			r.cacheBlock, r.isBrokenByCache = block[1], true
		}
		rows[cells[1]] = r
	}
	return rows
}
