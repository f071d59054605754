package caddytest

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// inBatches serves the sites of the differential test, once edit has changed them. It gives
// each batch with its Caddyfile, and with what check finds by host: the kinds, and "note".
func inBatches(t *testing.T, e *edge, kit *siteKit, edit func(*generatedSite) (instance string),
	test func(batch []generatedSite, caddyfile string, found map[string][]string),
) {
	const sitesInAConfig = 100
	for first := uint64(0); first < *generatedSites && !t.Failed(); first += sitesInAConfig {
		e.move(t)
		var caddyfile strings.Builder
		var batch []generatedSite
		for seed := first; seed < min(first+sitesInAConfig, *generatedSites); seed++ {
			s := kit.site(t, seed)
			if s.setting == "dry_run" {
				s.setting = ""
			}
			instance := edit(&s)
			batch = append(batch, s)
			fmt.Fprintf(&caddyfile, "http://%s:%s {\n%s}\n", s.host(), port(e.plain), s.directives(instance))
		}
		e.load(t, adapt(t, caddyfile.String()))
		report, found := checkCaddyfile(t, caddyfile.String()), map[string][]string{}
		hostOf := func(site string) string { return strings.TrimSuffix(site, ":"+port(e.plain)) }
		for _, p := range report.Problems {
			found[hostOf(p.Site)] = append(found[hostOf(p.Site)], p.Kind)
		}
		for _, n := range report.Notes {
			found[hostOf(n.Site)] = append(found[hostOf(n.Site)], "note")
		}
		test(batch, caddyfile.String(), found)
	}
}

// liveAnswer returns the target that gets to the origin's block, or "" for a refusal by the
// instance. It is not known if an access rule stops the request first.
func liveAnswer(address string, r request) (target string, isKnown bool) {
	res, _ := sendHTTP1(address, r) // a rule may abort
	if res.status == http.StatusPermanentRedirect && res.header.Get("X-Seen")+res.header.Get("X-Error-Route") == "" {
		r.target = res.header.Get("Location")
		res, _ = sendHTTP1(address, r)
	}
	if res.header.Get("Canonicalize-Error") != "" {
		return "", true
	}
	return res.header.Get("X-Seen"), res.header.Get("X-Seen") != ""
}

func TestTheFilterAgreesWithTheHandlerOnGeneratedSites(t *testing.T) {
	e, kit := newEdge(t), newSiteKit(t)
	for name, origin := range kit.origins {
		kit.origins[name] = "header X-Seen {uri}\n" + origin
	}
	instance := func(s *generatedSite) string {
		return directive(s.policy, s.setting, "log off", "origin_redirects keep")
	}
	agreed := 0
	inBatches(t, e, kit, instance, func(batch []generatedSite, caddyfile string, _ map[string][]string) {
		var inputs []string
		for _, s := range batch {
			for _, target := range s.reads() {
				inputs = append(inputs, "http://"+s.host()+target)
			}
		}
		filtered := runCommand(t, strings.Join(inputs, "\n"), "--config", writeFile(t, e.dir, "Caddyfile", caddyfile))
		outputs := strings.Split(filtered.stdout, "\n")
		expect(t, "lines", len(outputs), len(inputs)+1)
		for _, s := range batch {
			for _, target := range s.reads() {
				printed, _ := rawurl.Split(outputs[0])
				outputs = outputs[1:]
				r := request{method: http.MethodGet, host: s.host(), target: target}
				switch live, isKnown := liveAnswer(e.plain, r); {
				case !isKnown:
				case live == printed.Target:
					agreed++
				default:
					t.Errorf("%s: the filter prints %q, and the origin gets %q\n%s",
						target, printed.Target, live, s.directives(instance(&s)))
				}
			}
		}
	})
	t.Logf("%d requests agree", agreed)
	expect(t, "enough requests were compared", agreed > int(*generatedSites), true)
}

var rulesWithoutPath = []string{
	"a gate of its own", "forward_auth on raw text", "basic_auth but a key", "basic_auth for a pair",
}

func TestNoSpellingGetsPastARuleOnASiteThatPassesTheCheck(t *testing.T) {
	e, kit := newEdge(t), newSiteKit(t)
	for _, noPathRule := range append([]string{"none", "respond by address"}, rulesWithoutPath...) {
		delete(kit.rules, noPathRule)
	}
	// The list is right for some rules and places, and not for others.
	instance := func(s *generatedSite) string {
		r := rand.New(rand.NewPCG(s.seed, 19))
		list := pickOne(r, "/admin /admin/*", "/admin /admin/* /public/* /me/*", "/admin /admin/* /public/* /me/*",
			"/admin/*", "/public/* /me/*", "/other")
		if r.IntN(2) == 0 { // the only place that can pass, since the rule stands outside the handle
			s.place, s.prefix = atTheTop, ""
		}
		s.policy.Protect = strings.Fields(list)
		return s.instance()
	}
	spellings := pathSpellings(60, true, "admin", "s.txt")
	var clean, requests, flagged, flaggedAndOpen int
	inBatches(t, e, kit, instance, func(batch []generatedSite, _ string, found map[string][]string) {
		warned := e.warningsAtLoad(t)
		for i, leak := range inParallel(batch, func(s generatedSite) string {
			targets := s.reads()
			for i := 0; i < len(spellings) && (found[s.host()] == nil || i < 5); i++ {
				targets = append(targets, s.prefix+spellings[i])
			}
			for _, target := range targets {
				if strings.Contains(followFrom(e.plain, request{host: s.host(), target: target}).body, "PROTECTED") {
					return target
				}
			}
			return ""
		}) {
			s := batch[i]
			kinds := slices.DeleteFunc(slices.Clone(found[s.host()]), func(kind string) bool {
				return kind != "unreachable" && kind != "no_redirect"
			})
			config := s.directives(s.instance())
			expect(t, "the warnings at load for "+config, fmt.Sprint(warned[s.host()]), fmt.Sprint(kinds))
			switch {
			case found[s.host()] != nil:
				flagged, flaggedAndOpen = flagged+1, flaggedAndOpen+min(1, len(leak))
			case leak != "":
				t.Errorf("%s gets the protected page, and check finds nothing in:\n%s", leak, config)
			default:
				clean, requests = clean+1, requests+len(s.reads())+len(spellings)
			}
		}
	})
	t.Logf("%d sites pass the check, and hold against %d requests; of %d others, %d give the page away",
		clean, requests, flagged, flaggedAndOpen)
	expect(t, "both sorts of site were tried", min(clean, flaggedAndOpen) > 10, true)
}
