package commands

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// inBatches serves the sites of the differential test, once edit has changed them. It gives
// each batch with its Caddyfile, and with what check finds by host: the kinds, and "note".
func inBatches(t *testing.T, e *Edge, kit *SiteKit, edit func(*GeneratedSite) (directive string),
	test func(batch []GeneratedSite, caddyfile string, found map[string][]string),
) {
	const sitesInAConfig = 100
	for first := uint64(0); first < *GeneratedSites && !t.Failed(); first += sitesInAConfig {
		e.Move(t)
		var caddyfile strings.Builder
		var batch []GeneratedSite
		for seed := first; seed < min(first+sitesInAConfig, *GeneratedSites); seed++ {
			s := kit.Site(t, seed)
			if s.Setting == "dry_run" {
				s.Setting = ""
			}
			directive := edit(&s)
			batch = append(batch, s)
			fmt.Fprintf(&caddyfile, "http://%s:%s {\n%s}\n", s.Host(), Port(e.Plain), s.Directives(directive))
		}
		e.Load(t, Adapt(t, caddyfile.String()))
		report, found := checkCaddyfile(t, caddyfile.String()), map[string][]string{}
		hostOf := func(site string) string { return strings.TrimSuffix(site, ":"+Port(e.Plain)) }
		for _, p := range report.Problems {
			found[hostOf(p.Site)] = append(found[hostOf(p.Site)], p.Kind)
		}
		for _, n := range report.Notes {
			found[hostOf(n.Site)] = append(found[hostOf(n.Site)], "note")
		}
		test(batch, caddyfile.String(), found)
	}
}

// liveAnswer returns the target that gets to the upstream's block, or "" for a rejection by the
// directive. It is not known if an access rule stops the request first.
func liveAnswer(address string, r Request) (target string, isKnown bool) {
	res, _ := SendHTTP1(address, r) // a rule may abort
	if res.Status == http.StatusPermanentRedirect && res.Header.Get("X-Seen")+res.Header.Get("X-Error-Route") == "" {
		r.Target = res.Header.Get("Location")
		res, _ = SendHTTP1(address, r)
	}
	if res.Header.Get("Canonicalize-Error") != "" {
		return "", true
	}
	return res.Header.Get("X-Seen"), res.Header.Get("X-Seen") != ""
}

func TestTheFilterAgreesWithTheHandlerOnGeneratedSites(t *testing.T) {
	e, kit := NewEdge(t), NewSiteKit(t)
	for name, origin := range kit.Origins {
		kit.Origins[name] = "header X-Seen {uri}\n" + origin
	}
	directive := func(s *GeneratedSite) string {
		return Directive(s.Policy, s.Setting, "log off", "origin_redirects keep")
	}
	agreed := 0
	inBatches(t, e, kit, directive, func(batch []GeneratedSite, caddyfile string, _ map[string][]string) {
		var inputs []string
		for _, s := range batch {
			for _, target := range s.Reads() {
				inputs = append(inputs, "http://"+s.Host()+target)
			}
		}
		filtered := RunCommand(t, strings.Join(inputs, "\n"), "--config", WriteFile(t, e.Dir, "Caddyfile", caddyfile))
		outputs := strings.Split(filtered.Stdout, "\n")
		Expect(t, "lines", len(outputs), len(inputs)+1)
		for _, s := range batch {
			for _, target := range s.Reads() {
				printed, _ := rawurl.Split(outputs[0])
				outputs = outputs[1:]
				r := Request{Method: http.MethodGet, Host: s.Host(), Target: target}
				switch live, isKnown := liveAnswer(e.Plain, r); {
				case !isKnown:
				case live == printed.Target:
					agreed++
				default:
					t.Errorf("%s: the filter prints %q, and the origin gets %q\n%s",
						target, printed.Target, live, s.Directives(directive(&s)))
				}
			}
		}
	})
	t.Logf("%d requests agree", agreed)
	Expect(t, "enough requests were compared", agreed > int(*GeneratedSites), true)
}

var rulesWithoutPath = []string{
	"a gate of its own", "forward_auth on raw text", "basic_auth but a key", "basic_auth for a pair",
}

func TestNoCraftedURLGetsPastARuleOnASiteThatPassesTheCheck(t *testing.T) {
	e, kit := NewEdge(t), NewSiteKit(t)
	for _, noPathRule := range append([]string{"none", "respond by address"}, rulesWithoutPath...) {
		delete(kit.Rules, noPathRule)
	}
	// The list is right for some rules and places, and not for others.
	directive := func(s *GeneratedSite) string {
		r := rand.New(rand.NewPCG(s.Seed, 19))
		list := PickOne(r, "/admin /admin/*", "/admin /admin/* /public/* /me/*", "/admin /admin/* /public/* /me/*",
			"/admin/*", "/public/* /me/*", "/other")
		if r.IntN(2) == 0 { // the only place that can pass, since the rule stands outside the handle
			s.Place, s.Prefix = AtTheTop, ""
		}
		s.Policy.Protect = strings.Fields(list)
		return s.Directive()
	}
	spellings := PathSpellings(60, true, "admin", "s.txt")
	var clean, requests, flagged, flaggedAndOpen int
	inBatches(t, e, kit, directive, func(batch []GeneratedSite, _ string, found map[string][]string) {
		warned := warningsAtLoad(t, e)
		for i, leak := range InParallel(batch, func(s GeneratedSite) string {
			targets := s.Reads()
			for i := 0; i < len(spellings) && (found[s.Host()] == nil || i < 5); i++ {
				targets = append(targets, s.Prefix+spellings[i])
			}
			for _, target := range targets {
				if strings.Contains(FollowFrom(e.Plain, Request{Host: s.Host(), Target: target}).Body, "PROTECTED") {
					return target
				}
			}
			return ""
		}) {
			s := batch[i]
			kinds := slices.DeleteFunc(slices.Clone(found[s.Host()]), func(kind string) bool {
				return kind != "unreachable" && kind != "no_redirect"
			})
			config := s.Directives(s.Directive())
			Expect(t, "the warnings at load for "+config, fmt.Sprint(warned[s.Host()]), fmt.Sprint(kinds))
			switch {
			case found[s.Host()] != nil:
				flagged, flaggedAndOpen = flagged+1, flaggedAndOpen+min(1, len(leak))
			case leak != "":
				t.Errorf("%s gets the protected page, and check finds nothing in:\n%s", leak, config)
			default:
				clean, requests = clean+1, requests+len(s.Reads())+len(spellings)
			}
		}
	})
	t.Logf("%d sites pass the check, and hold against %d requests; of %d others, %d give the page away",
		clean, requests, flagged, flaggedAndOpen)
	Expect(t, "both sorts of site were tried", min(clean, flaggedAndOpen) > 10, true)
}
