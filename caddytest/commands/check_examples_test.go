package commands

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

var (
	// A directive's block ends at the first brace that starts a line, since the generator indents its inner ones.
	directiveText   = regexp.MustCompile(`(?ms)^(canonicalize[^\n{]*?)(?: \{\n(.*?)^\})?$`)
	ruleWithMatcher = regexp.MustCompile(`(basic_auth|respond) [/@]\S+`)
)

// pasteHint edits a site as a problem's detail says. It reports false for a hint that starts with a comment.
func pasteHint(site string, p problem) (_ string, ok bool) {
	switch {
	case strings.HasPrefix(strings.TrimPrefix(p.Hint, "route {\n\t"), "#"):
		return "", false
	case strings.Contains(p.Detail, "Add this line to"):
		old := directiveText.FindAllString(site, -1)
		i := len(old) - 1 // an added directive stands above the one that the site had
		if strings.Contains(p.Detail, "the site's canonicalize") && strings.Contains(old[0], "\tname ") {
			i = 0
		}
		edited := directiveText.ReplaceAllString(old[i], "$1 {\n${2}\t"+p.Hint+"\n}")
		return strings.Replace(site, old[i], strings.Replace(edited, "dry_run", "", 1), 1), true
	case strings.Contains(p.Detail, "or replace the"):
		return strings.Replace(site, directiveText.FindString(site), p.Hint, 1), true
	case strings.Contains(p.Detail, "this matcher in place of its own"):
		return p.Hint + "\n" + ruleWithMatcher.ReplaceAllString(site, "$1 "+strings.Fields(p.Hint)[0]), true
	}
	return p.Hint + "\n" + site, true
}

// pageAt returns what the upstream got for an example, or the file's ETag, or "" if the request gets no page.
func pageAt(e *Edge, p problem) string {
	r := Request{Method: p.Method, Host: p.Host, Target: p.Example}
	if strings.Contains(p.Detail, "who passes basic_auth") {
		r.Header = AsAnn()
	}
	if v := FollowFrom(e.Plain, r); v.Status == http.StatusOK && v.Header.Get("X-Error-Route") == "" {
		return v.Header.Get("X-Got") + v.Header.Get("Etag")
	}
	return ""
}

// expectRealExamples sends each example, pastes the hints, and sends it again. A hint that brings a rule
// to life can lead to another, so it does that until nothing is left. It returns the size of the first round.
func expectRealExamples(t *testing.T, e *Edge, sites map[string]string) (count int) {
	t.Helper()
	pasted := map[problem]string{}
	for round := range 4 {
		e.Move(t)
		var caddyfile strings.Builder
		for host, site := range sites {
			fmt.Fprintf(&caddyfile, "http://%s:%s {\n%s\n}\n", host, Port(e.Plain), site)
		}
		e.Load(t, Adapt(t, caddyfile.String()))
		problems := slices.DeleteFunc(checkCaddyfile(t, caddyfile.String()).Problems, func(p problem) bool { return p.Example == "" })
		for p, page := range pasted {
			isSame := func(other problem) bool { return other.Host == p.Host && other.Example == p.Example }
			if sites[p.Host] != "" && (pageAt(e, p) == page || slices.ContainsFunc(problems, isSame)) {
				t.Errorf("%s is not stopped by its hint in:\n%s", p.Example, sites[p.Host])
			}
		}
		if clear(pasted); round == 0 {
			count = len(problems)
		}
		for _, p := range problems {
			if pasted[p] = pageAt(e, p); pasted[p] == "" {
				t.Errorf("this gets no page: %s\n%s", p.Detail, sites[p.Host])
			}
		}
		for _, p := range problems {
			if site, ok := pasteHint(sites[p.Host], p); ok && sites[p.Host] != "" {
				sites[p.Host] = site
			} else {
				delete(sites, p.Host)
			}
		}
		if len(problems) == 0 {
			return count
		}
	}
	t.Errorf("the hints do not come to an end: %v", pasted)
	return count
}

func TestEveryExampleOfTheTestSitesIsReal(t *testing.T) {
	e, kit, root := NewEdge(t), NewSiteKit(t), t.TempDir()
	WriteTree(t, root, "index.php", "xmlrpc.php", "up/somepage.php", "a/index.html")
	servers := strings.NewReplacer("USERS", "{\nann "+kit.Hash+"\n}", "APP", "reverse_proxy "+kit.Lenient, "app:80", kit.Lenient,
		"OTHER", "reverse_proxy "+kit.Redirecting, "auth:80", kit.DenyingAuth, "php:9000", kit.FastCGI)
	sites, want := map[string]string{}, 0
	for i, c := range testkit.CheckedSites(t) {
		if want += len(c.Problems); c.Problems != nil {
			sites[fmt.Sprintf("s%d.test", i)] = "root * " + root + "\n" + servers.Replace(testkit.OnSeveralLines.Replace(c.Site))
		}
	}
	Expect(t, "examples", expectRealExamples(t, e, sites), want)
}

func TestEveryExampleOfTheGeneratedSitesIsReal(t *testing.T) {
	e, kit, count := NewEdge(t), NewSiteKit(t), 0
	kit.AddUnusualParts()
	kit.Origins["redirecting"] = kit.Origins["lenient"] // its redirects would lead back to the rule
	const sitesInAConfig = 100
	for first := *FirstSite; first < *FirstSite+*GeneratedSites && !t.Failed(); first += sitesInAConfig {
		sites := map[string]string{}
		for seed := first; seed < first+sitesInAConfig; seed++ {
			if s := kit.Site(t, seed); s.Place != InANamedRoute && s.Rule != "a host" {
				sites[s.Host()] = s.Directives(s.Directive())
			}
		}
		count += expectRealExamples(t, e, sites)
		kit.CloseConnections()
	}
	t.Logf("%d examples", count)
	Expect(t, "enough examples", count > int(*GeneratedSites)/10, true)
}
