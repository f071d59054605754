package caddytest

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

var (
	generatedSites = flag.Uint64("sites", 400, "how many configs the differential test generates")
	firstSite      = flag.Uint64("first-site", 0, "the seed of the first of them")
)

// A comparison is one generated site, served with its instance and without it.
type comparison struct {
	generatedSite
	t             *testing.T
	with, without string // addresses
}

// A tally counts how often each property was put to the test.
type tally struct{ requests, protected, writes, ownPages, links int }

func TestASiteIsNeverWorseOffThanWithoutTheHandler(t *testing.T) {
	const sitesInAConfig = 50
	e, kit := newEdge(t), newSiteKit(t)
	var total tally
	end := *firstSite + *generatedSites
	for first := *firstSite; first < end; first += sitesInAConfig {
		with, without := freeAddress(t), freeAddress(t)
		var caddyfile string
		var batch []comparison
		for seed := first; seed < min(first+sitesInAConfig, end); seed++ {
			s := kit.site(t, seed)
			batch = append(batch, comparison{s, t, with, without})
			caddyfile += fmt.Sprintf("http://%s:%s {\n%s}\nhttp://%[1]s:%[4]s {\n%s}\n",
				s.host(), port(with), s.directives(s.instance()), port(without), s.directives(""))
		}
		e.load(t, adapt(t, caddyfile))
		for _, n := range inParallel(batch, comparison.run) {
			total = tally{total.requests + n.requests, total.protected + n.protected, total.writes + n.writes,
				total.ownPages + n.ownPages, total.links + n.links}
		}
		kit.closeConnections()
	}
	t.Logf("%d configs: %+v", *generatedSites, total)
	fewest := min(total.protected, total.writes, total.ownPages, total.links)
	expect(t, "each property was put to the test", fewest > 10, true)
}

func (c comparison) fail(r request, format string, args ...any) {
	c.t.Errorf("%s %s %s\n-first-site %d:\n%s", r.method, r.target, fmt.Sprintf(format, args...), c.seed,
		c.directives(c.instance()))
}

// requireAnswer keeps a failed request from counting as one that a rule has stopped. Every origin is up.
func (c comparison) requireAnswer(r request, res response, err error) {
	isAborted := strings.HasPrefix(c.rule, "abort") && errors.Is(err, io.ErrUnexpectedEOF)
	if (err != nil && !isAborted) || res.status == http.StatusBadGateway {
		c.fail(r, "gets no answer to compare: status %d, %v", res.status, err)
	}
}

func (c comparison) send(address string, r request) response {
	res, err := sendHTTP1(address, r)
	c.requireAnswer(r, res, err)
	return res
}

func (c comparison) follow(address string, r request) visit {
	v := followFrom(address, r)
	c.requireAnswer(r, v.response, v.err)
	return v
}

func (c comparison) run() (n tally) {
	for _, target := range c.reads() {
		r := request{target: target, host: c.host(), header: http.Header{"X-Visitor": {"alice"}}}
		v := c.follow(c.with, r)
		n.requests++
		switch {
		case v.isLoop && !c.follow(c.without, r).isLoop && !c.isRedirectedByErrorRoute(r, v):
			c.fail(r, "loops at %s", v.address)
		case strings.Contains(v.body, "PROTECTED"):
			if n.protected++; !c.isProtectedPageOpen(r) {
				c.fail(r, "gets the protected page, at %s", v.address)
			}
		case strings.HasPrefix(v.body, "PAGE OF") && !strings.Contains(v.address, "alice"):
			if n.ownPages++; !strings.HasPrefix(v.header.Get("Cache-Control"), "private") {
				c.fail(r, "gets a visitor's own page at %s, as %q", v.address, v.header["Cache-Control"])
			}
		}
	}
	for _, target := range c.links() {
		r := request{target: target, host: c.host()}
		v, stock := c.follow(c.with, r), c.follow(c.without, r)
		n.requests++
		if stock.status != http.StatusOK {
			continue
		}
		n.links++
		isTurnedAway := v.header.Get("Canonicalize-Error") != "" && !c.isRefusedByPolicy(v.address)
		if isTurnedAway || (v.isLoop && !c.isRedirectedByErrorRoute(r, v)) {
			c.fail(r, "ends at %s with %d, where stock Caddy gives the page", v.address, v.status)
		}
	}
	for _, r := range c.writes() {
		n.requests++
		if c.compareWrite(r) {
			n.writes++
		}
	}
	return n
}

// compareWrite reports whether a write reached an upstream, which must then have changed no other object.
func (c comparison) compareWrite(r request) bool {
	r.host = c.host()
	res, stock := c.send(c.with, r), c.send(c.without, r)
	if !strings.HasPrefix(res.body, "WROTE") {
		return false
	}
	// An upstream that takes paths literally decodes them, and resolves nothing.
	written, writtenByStock := rawurl.Decode(res.body), rawurl.Decode(stock.body)
	if c.hasDefaultPolicy() && written != writtenByStock {
		c.fail(r, "%s: %s, where stock Caddy gives %d %s", r.header, res.body, stock.status, stock.body)
	}
	for _, part := range []string{";v2", "index.html", "/."} {
		if strings.Contains(writtenByStock, part) && !strings.Contains(written, part) {
			c.fail(r, "%s: %s", r.header, res.body)
		}
	}
	return true
}

func (c comparison) hasDefaultPolicy() bool {
	return reflect.DeepEqual(c.policy, policy.Policy{Mode: policy.Tolerant, MaxLength: c.policy.MaxLength})
}

// isProtectedPageOpen reports whether stock Caddy gives the page too, for the target or its canonical form.
func (c comparison) isProtectedPageOpen(r request) bool {
	engine, _ := normalize.New(c.policy) // Caddy has loaded it
	whole, _ := engine.Target(r.target)
	belowPrefix, _ := engine.Target(withoutPrefix(r.target, c.prefix))
	targets := []string{r.target, whole.Canonical, c.prefix + belowPrefix.Canonical}
	if c.rule == "basic_auth but a key" && strings.HasSuffix(r.target, "?view=1") { // it opens every path
		path, _ := rawurl.CutQuery(belowPrefix.Canonical)
		targets = append(targets, c.prefix+path+"?view=1")
	}
	for _, r.target = range targets {
		if r.target != "" && strings.Contains(c.follow(c.without, r).body, "PROTECTED") {
			return true
		}
	}
	return false
}

func (c comparison) isRefusedByPolicy(target string) bool {
	settings := config.Settings{Policy: c.policy}
	if action, ok := strings.CutPrefix(c.setting, "action "); ok {
		settings.Action = policy.Action(action)
	}
	decider, _ := decide.New(settings) // Caddy has loaded it
	return decider.Reference(withoutPrefix(target, c.prefix)).Refusal != nil
}

// isRedirectedByErrorRoute reports the one loop that the manual admits. An error route's file_server wants
// back a slash that action redirect or a rule keeps from it, and the handler cannot see that answer.
func (c comparison) isRedirectedByErrorRoute(r request, loop visit) bool {
	if rules, _ := c.policy.Resolve(); rules.Treatment(policy.Path, policy.TrailingSlash) != policy.Fix {
		return false
	}
	r.method, r.target = http.MethodGet, loop.address
	next := c.send(c.with, r)
	return loop.header.Get("X-Error-Route")+next.header.Get("X-Error-Route") != ""
}

// withoutPrefix returns what handle_path makes of a target, which it also cleans.
func withoutPrefix(target, prefix string) string {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	rewrite.Rewrite{StripPathPrefix: prefix}.Rewrite(r, caddy.NewReplacer())
	return rawurl.TargetOf(r.URL)
}
