package apps

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// An auditedSite is a real application, as an operator would audit it: from the log of a Caddy without the handler.
type auditedSite struct {
	routes   string // with HANDLER in the place of the directive
	upstream string // the application itself, if it expects a prefix to be stripped
	logIn    func(*Crawler) Visit
	links    []string // where the crawl starts; some are written as people pass links on
	limit    int

	edge     *Edge
	user     *Crawler
	targets  []string
	baseline []PageResult
	log      string
}

var auditedSites = map[string]func(t *testing.T) *auditedSite{
	"Gitea": auditedGitea,
	"Django": func(t *testing.T) *auditedSite {
		site := djangoAdminSite(t)
		return auditedDjango(site, "HANDLER\nreverse_proxy /* "+site.origin)
	},
	"Django under a sub-path": func(t *testing.T) *auditedSite {
		site := djangoAdminSiteUnderPrefix(t)
		audited := auditedDjango(site, "handle_path /site/* {\nHANDLER\nreverse_proxy "+site.origin+"\n}")
		audited.upstream = site.origin
		return audited
	},
	"DokuWiki": func(t *testing.T) *auditedSite {
		site := dokuWikiSite(t)
		return &auditedSite{routes: "HANDLER\n" + site.routes(t), logIn: site.logIn, limit: 70, links: []string{
			"/", "/c?do=edit&rev=", "/c?rev=&do=edit", "/c/", "//c", "/c?utm_source=mail",
			"/start?do=search&q=two+words",
			"/start?do=admin&page=config", "/start?do=profile&x=", "/_media//файл.pdf", "/report;v2",
		}}
	},
}

var sharedGiteaWithTiming *gitea

func auditedGitea(t *testing.T) *auditedSite {
	const repo = giteaRepository
	site := SharedSite(t, &sharedGiteaWithTiming, func(t testing.TB) *gitea {
		return setUpGitea(t, "", "[other]", "SHOW_FOOTER_TEMPLATE_LOAD_TIME = true")
	})
	routes := "HANDLER\nreverse_proxy /* " + site.origin
	return &auditedSite{routes: routes, logIn: site.logIn, limit: 70, links: []string{
		repo + "/issues?type=all&state=open", repo + "/issues?state=open&type=all", repo + "?utm_source=mail",
		repo + "/", repo + "//issues", repo + "/raw/branch/main/report;v2.txt", "/user/settings/?tab=&a=1",
		"/issues?type=assigned&q=", "/user//settings", repo, repo + "/issues",
	}}
}

func auditedDjango(site *djangoAdmin, routes string) *auditedSite {
	notes := site.prefix + "/admin/notes/note/"
	return &auditedSite{routes: routes, logIn: site.logIn, limit: 35, links: []string{
		site.prefix + "/admin/", notes + "?q=two+words&o=1", notes + "?o=1&q=two%20words", notes + "?all=",
		site.prefix + "/admin//notes/", notes + "?q=red%2Cblue",
	}}
}

func (s *auditedSite) directives(directive string) string {
	return strings.Replace(s.routes, "HANDLER", directive, 1)
}

// Crawl logs a user in, and keeps the pages and the log. It leaves the site running without the handler.
func (s *auditedSite) crawl(t *testing.T) {
	s.edge = NewEdge(t)
	s.edge.Serve(t, "log\n"+s.directives(""))
	s.user = s.newUser()
	Expect(t, "status of the login", s.logIn(s.user).Status, 200)
	s.targets = s.user.Crawl(s.limit, s.links...)
	s.user.Results(s.targets) // the crawl has found the last ones, but not opened them
	log, err := os.ReadFile(s.edge.LogFile())
	Must(t, err)
	s.log = string(log[:strings.LastIndexByte(string(log), '\n')+1])
}

func (s *auditedSite) newUser() *Crawler {
	c := NewCrawler(s.edge.Plain)
	c.Skip = regexp.MustCompile(`logout|/archive/|sectok|/notifications|/activity|/assets/|taskrunner`)
	c.Varies = regexp.MustCompile(`\d+ms`) // a footer's timing
	return c
}

// audit gives the config that the operator plans. Without an upstream it does not replay.
func (s *auditedSite) audit(t *testing.T, directive, origin string, hasSession bool) AuditReport {
	args := ConfigFlag(t, s.directives(directive))
	if origin != "" {
		args = append(args, ReplayFlags(origin)...)
	}
	var cookies []string
	for _, cookie := range s.user.Jar.Cookies(&url.URL{Scheme: "http", Host: CrawledHost, Path: s.targets[0]}) {
		cookies = append(cookies, cookie.Name+"="+cookie.Value)
	}
	if hasSession {
		args = append(args, "--header",
			"@"+WriteFile(t, t.TempDir(), "session", "Cookie: "+strings.Join(cookies, "; ")))
	}
	report := AuditOf(t, s.log, args...)
	for _, cookie := range cookies {
		_, value, _ := strings.Cut(cookie, "=")
		Expect(t, "a cookie is in the report", len(value) > 8 && strings.Contains(report.Stdout+report.Stderr, value),
			false)
	}
	return report
}

// visitUnder returns what a new user gets from the login, and then from each page.
func (s *auditedSite) visitUnder(t *testing.T, directive string) []PageResult {
	s.edge.Serve(t, s.directives(directive))
	user := s.newUser()
	login := user.Result(s.logIn(user))
	results := []PageResult{{Status: login.Status, IsLoop: login.IsLoop}}
	for _, target := range s.targets { // one at a time, since a session may remember the order
		results = append(results, user.Result(user.Open(target)))
	}
	return results
}

// brokenBy returns what a user gets otherwise once the directive is enforced. A visit without it comes
// before and after, to show what changes by itself. It leaves the site running without the handler.
func (s *auditedSite) brokenBy(t *testing.T, directive string) (broken []string) {
	if s.baseline == nil {
		s.baseline = s.visitUnder(t, "")
	}
	before, enforced, after := s.baseline, s.visitUnder(t, directive), s.visitUnder(t, "")
	s.baseline = after
	varying := 0
	for i, name := range append([]string{"the login"}, s.targets...) {
		switch {
		case enforced[i] == before[i] || enforced[i] == after[i] || before[i].Status >= http.StatusBadRequest:
		case before[i] != after[i]:
			varying++
			t.Logf("%s changes by itself", name)
		default:
			broken = append(broken, fmt.Sprintf("%.60s: %.40s, then %.40s", name, before[i], enforced[i]))
		}
	}
	Expect(t, "under a tenth of the pages change by themselves", 10*varying < len(s.targets), true)
	return broken
}

func TestAuditOfACrawledSite(t *testing.T) {
	for name, start := range auditedSites {
		t.Run(name, func(t *testing.T) {
			site := start(t)
			site.crawl(t)

			// So short a log shows too little gain for the preset, which is advised only where it is planned.
			for _, planned := range []string{"canonicalize", CachePreset} {
				advice := site.audit(t, planned, "", false).Next.Caddyfile
				t.Logf("%d pages; the advice is\n%s", len(site.targets), advice)
				Expect(t, "the advice has the preset", strings.Contains(advice, "preset cache"), planned == CachePreset)
				ExpectEqual(t, "what the advice breaks", site.brokenBy(t, advice), nil)
			}

			breaking := 0
			for _, fix := range []string{"trailing_slash", "empty_value", "path_param", "repeated_slash"} {
				if site.expectWarningOf(t, fix) {
					breaking++
				}
			}
			Expect(t, "some fix breaks the site", breaking > 0, true)
		})
	}
}

// expectWarningOf plants a fix, and reports whether it breaks the site.
func (s *auditedSite) expectWarningOf(t *testing.T, fix string) (isBroken bool) {
	directive := "canonicalize {\nfix " + fix + "\n}"
	nowhere := StartMockUpstream(t, http.NotFound).Address
	withSession := s.audit(t, directive, s.edge.Plain, true)
	withoutSession := s.audit(t, directive, s.edge.Plain, false)
	elsewhere := s.audit(t, directive, cmp.Or(s.upstream, nowhere), true)
	broken := s.brokenBy(t, directive)
	t.Logf("fix %s breaks %d %q\n  with a session: %s\n  without: %s\n  at the wrong origin: %s",
		fix, len(broken), broken[:min(len(broken), 2)], withSession.Summary(), withoutSession.Summary(),
		elsewhere.Summary())

	if len(broken) > 0 {
		Expect(t, "the verdict with a session", withSession.Verdict, "review")
		Expect(t, "it is safe without a session", withoutSession.Verdict == "safe", false)
	}
	// Unless the log or the public pages show harm, the verdict must name what kept the replay from seeing it.
	for _, blind := range []AuditReport{withoutSession, elsewhere} {
		if blind.Replay.Compared() < withSession.Replay.Compared() && blind.Verdict != "review" {
			Expect(t, "the verdict of a blind replay", blind.Verdict, "unproven")
			hasCause := func(reason string) bool { return strings.Contains(reason, "likely cause") }
			Expect(t, "it names a cause", slices.ContainsFunc(blind.Reasons, hasCause), true)
		}
	}
	return len(broken) > 0
}

// Gitea's footer says how long each page took.
func TestReplaysOfGiteaRaiseNoFalseAlarm(t *testing.T) {
	site := auditedGitea(t)
	site.crawl(t)
	footer := new(Crawler).Result(site.user.Open(giteaRepository)).Text
	Expect(t, "the footer has a timing", regexp.MustCompile(`Page: \d+ms`).MatchString(footer), true)
	for range 10 {
		report := site.audit(t, CachePreset, site.edge.Plain, true)
		t.Log(report.Summary())
		ExpectEqual(t, "differences", report.Replay.Differences, []Difference{})
		Expect(t, "at least 20 URLs are sampled", report.Replay.Sampled >= 20, true)
		Expect(t, "at least 90% are compared", 10*report.Replay.Compared() >= 9*report.Replay.Sampled, true)
	}
}
