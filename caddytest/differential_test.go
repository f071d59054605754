package caddytest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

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

// A comparison is one generated site, served with its directive and without it.
type comparison struct {
	generatedSite
	t             *testing.T
	with, without string // addresses
	isAlone       bool   // it has no host name, and a server of its own
	tally         *tally
}

// A tally counts how often each property was put to the test, and each exemption used.
type tally struct {
	sync.Mutex
	counts map[string]int
}

func (c comparison) count(what string) {
	c.tally.Lock()
	defer c.tally.Unlock()
	c.tally.counts[what]++
}

func TestASiteIsNeverWorseOffThanWithoutTheHandler(t *testing.T) {
	for name, isAlone := range map[string]bool{"sites that share a server": false, "one site for each server": true} {
		t.Run(name, func(t *testing.T) {
			counts := compareSites(t, isAlone)
			t.Logf("%d sites: %v", *generatedSites, counts)
			for _, what := range []string{"protected page", "write", "own page", "link", "as canonical", "as sent", "rejected"} {
				expect(t, what+" was put to the test", counts[what] > 10, true)
			}
		})
	}
}

func compareSites(t *testing.T, isAlone bool) map[string]int {
	const sitesInAConfig = 50
	e, kit, total := newEdge(t), newSiteKit(t), &tally{counts: map[string]int{}}
	kit.addUnusualParts()
	end := *firstSite + *generatedSites
	for first := *firstSite; first < end; first += sitesInAConfig {
		var caddyfile strings.Builder
		var batch []comparison
		c := comparison{t: t, isAlone: isAlone, tally: total}
		for seed := first; seed < min(first+sitesInAConfig, end); seed++ {
			if c.generatedSite = kit.site(t, seed); isAlone || seed == first {
				c.with, c.without = freeAddress(t), freeAddress(t)
			}
			batch = append(batch, c)
			caddyfile.WriteString(c.namedRoute() + c.block(c.with, c.instance()) + c.block(c.without, ""))
		}
		e.load(t, adapt(t, caddyfile.String()))
		inParallel(batch, comparison.run)
		kit.closeConnections()
	}
	return total.counts
}

// block returns the site's block. Its host www. has the same pages as the bare one, and admin. has protected ones.
func (c comparison) block(address, instance string) string {
	addresses := fmt.Sprintf("http://%s:%s, http://*.%[1]s:%[2]s", c.host(), port(address))
	if c.isAlone {
		addresses = "http://:" + port(address)
	}
	return addresses + " {\n" + c.directives(instance) + "}\n"
}

func (c comparison) fail(r request, format string, args ...any) {
	c.t.Errorf("%s %s%s %s\n-first-site %d:\n%s", r.method, r.host, r.target, fmt.Sprintf(format, args...), c.seed,
		c.namedRoute()+c.directives(c.instance()))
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

func (c comparison) run() (done struct{}) {
	for _, r := range c.craftedRequests() {
		c.count("request")
		v := c.follow(c.with, r)
		c.compare(r, v)
		if strings.HasPrefix(v.body, "PAGE OF") && !strings.Contains(v.address, "alice") {
			if c.count("own page"); !strings.HasPrefix(v.header.Get("Cache-Control"), "private") {
				c.fail(r, "gets a visitor's own page at %s, as %q", v.address, v.header["Cache-Control"])
			}
		}
	}
	for _, target := range c.links() {
		c.count("request")
		r := request{target: target, host: c.host()}
		v := c.follow(c.with, r)
		if c.compare(r, v); c.follow(c.without, r).status != http.StatusOK {
			continue
		}
		if c.count("link"); v.header.Get("Canonicalize-Error") != "" && !c.isRejectedByPolicy(v.address) {
			c.fail(r, "ends at %s with %d, where stock Caddy gives the page", v.address, v.status)
		}
	}
	for _, r := range c.writes() {
		if c.count("request"); c.compareWrite(r) {
			c.count("write")
		}
	}
	return done
}

func (c comparison) craftedRequests() (requests []request) {
	for i, target := range c.reads() {
		r := request{target: target, host: c.host(), header: http.Header{"X-Visitor": {"alice"}}}
		if requests = append(requests, r); i < 2 {
			r.method, r.body = http.MethodPost, "a=1"
			requests = append(requests, r)
		}
	}
	for _, host := range []string{"%61dmin.", "%77ww."} {
		requests = append(requests, request{target: c.prefix + "/public/s.txt", host: host + c.host()})
	}
	return requests
}

// compare is the main property. A request gets what stock Caddy gives for its
// canonical URL, or for the URL as sent, or it is rejected.
func (c comparison) compare(r request, v visit) {
	isProtected := strings.Contains(v.body, "PROTECTED")
	if isProtected {
		c.count("protected page")
	}
	if v.header.Get("Canonicalize-Error") != "" && !isProtected {
		c.count("rejected")
		return
	}
	var stock []string
	isOpenInStock := false
	for _, candidate := range c.candidates(r, v) {
		other := c.follow(c.without, candidate.request)
		if c.isSame(v, other) {
			c.count(candidate.reason)
			return
		}
		isOpenInStock = isOpenInStock || strings.Contains(other.body, "PROTECTED")
		stock = append(stock, fmt.Sprintf("%s %s%s: %s", candidate.reason, candidate.host, candidate.target, summaryOf(other)))
	}
	if exemption := c.exemptionFor(v); exemption != "" && (!isProtected || isOpenInStock) {
		c.count("exempt: " + exemption)
		return
	}
	c.fail(r, "gets %s, and from stock Caddy:\n%s", summaryOf(v), strings.Join(stock, "\n"))
}

func summaryOf(v visit) string {
	return fmt.Sprintf("%d %.20q at %s (upstream %q, loop %t)", v.status, v.body, v.address, v.header.Get("X-Got"), v.isLoop)
}

// A candidate is a request whose response from stock Caddy is right for another one.
type candidate struct {
	request
	reason string
}

func (c comparison) candidates(r request, v visit) (all []candidate) {
	d := c.decider()
	add := func(reason string, decided request, target string) {
		if decided.target = target; target != "" && target != c.prefix && reachesHandlers(http1, target) {
			all = append(all, candidate{decided, reason})
		}
	}
	canonical := r
	host, _ := d.Engine.Host("http", r.host)
	canonical.host = cmp.Or(host.Canonical, r.host)
	_, query := rawurl.CutQuery(r.target)
	listed := c.listedIn(query)

	forms := c.canonicalForms(d, r.target)
	for _, form := range forms {
		add("as canonical", canonical, form)
	}
	add("as sent", r, r.target)
	if c.setting == "action pass" { // next to a raw backslash, stock Caddy would decode the whole path
		add("as sent", r, strings.ReplaceAll(r.target, `\`, "%5C"))
	}
	for _, form := range forms {
		add("as canonical, with listed parameters", canonical, withParams(form, listed))
	}
	keepingEnding, _ := d.With(config.Treat(policy.Path, policy.TrailingSlash, policy.Keep),
		config.Treat(policy.Path, policy.IndexFile, policy.Keep)) // it only takes fixes away
	if c.mayKeepEnding() {
		for _, form := range c.canonicalForms(keepingEnding, r.target) {
			add("as canonical, with its ending", canonical, withParams(form, listed))
		}
	}

	// After a redirect the client has another address, and the same holds for that one.
	if v.address != r.target && v.method == cmp.Or(r.method, http.MethodGet) {
		redirected := r
		redirected.target = v.address
		// A browser sends no backslash, and takes it for a slash when it resolves a Location.
		if !c.leadsTo(r, forms, v) && !strings.Contains(r.target, `\`) {
			return all
		}
		for _, next := range c.candidates(redirected, visit{address: v.address}) {
			all = append(all, candidate{next.request, "after a redirect"})
		}
	}
	return all
}

// leadsTo reports whether stock Caddy redirects a request, or its canonical form, to the page at which a visit ends.
func (c comparison) leadsTo(r request, forms []string, v visit) bool {
	ends := c.canonicalForms(c.decider(), v.address)
	for _, r.target = range append(forms, r.target) {
		stock := c.follow(c.without, r)
		if slices.ContainsFunc(c.canonicalForms(c.decider(), stock.address), func(end string) bool { return slices.Contains(ends, end) }) {
			return true
		}
	}
	return false
}

// canonicalForms has two forms under handle_path, because the policy may apply to the whole path or to the rest of it.
func (c comparison) canonicalForms(d *decide.Decider, target string) (forms []string) {
	if whole, err := d.Engine.Target(target); err == nil {
		forms = append(forms, whole.Canonical)
	}
	if rest, ok := strings.CutPrefix(target, c.prefix+"/"); ok && c.prefix != "" {
		if below, err := d.Engine.Target("/" + rest); err == nil {
			forms = append(forms, c.prefix+below.Canonical)
		}
	}
	return forms
}

// mayKeepEnding reports a directive whose block or matcher may need an ending, or that has no gate.
func (c comparison) mayKeepEnding() bool {
	return c.place == withAMatcher || c.place == inHandlePath || c.lacksGate()
}

func (c comparison) lacksGate() bool { return c.isAlone && c.place == inANamedRoute }

// listedIn returns the parameters of a query that drop or the tracking list removes.
func (c comparison) listedIn(query string) string {
	engine, _ := normalize.New(config.InEachLayer(c.policy, func(p *policy.Policy) { p.Query.Only = nil })) // Caddy has loaded it
	return engine.Dropped("/" + query)
}

func withParams(target, params string) string {
	if params == "" {
		return target
	}
	return target + map[bool]string{true: "&", false: "?"}[strings.Contains(target, "?")] + params
}

// isSame compares the page, and the URL that the upstream got, but for cosmetic changes and listed parameters.
func (c comparison) isSame(a, b visit) bool {
	page := func(v visit) string {
		body, _, _ := strings.Cut(v.body, "</title>") // a listing goes on with a random nonce
		return fmt.Sprint(v.isLoop, v.status, v.err == nil, body, v.header["X-Error-Route"], v.header["X-Got-Body"])
	}
	got := func(v visit) string {
		path, query := rawurl.CutQuery(v.header.Get("X-Got"))
		isListed := func(param string) bool { return c.listedIn("?"+param) != "" }
		return path + "?" + strings.Join(slices.DeleteFunc(strings.Split(strings.TrimPrefix(query, "?"), "&"), isListed), "&")
	}
	return (a.isLoop && b.isLoop) || (page(a) == page(b) && decide.IsCosmetic(got(a), got(b)))
}

// exemptionFor names the cases that the manual admits. None excuses a protected page that stock Caddy denies.
func (c comparison) exemptionFor(v visit) string {
	isByErrorRoute := func(header http.Header) bool { return header.Get("X-Error-Route") != "" }
	fixesSlash := c.decider().Engine.Rules().Treatment(policy.Path, policy.TrailingSlash) == policy.Fix
	switch {
	case fixesSlash && slices.ContainsFunc(v.redirectHeaders, isByErrorRoute): // the handler cannot see that response
		return "handle_errors redirects to a trailing slash"
	case v.isLoop && c.lacksGate():
		return "a loop without a gate"
	}
	return ""
}

func (c comparison) decider() *decide.Decider {
	settings := config.Settings{Policy: c.policy}
	if action, ok := strings.CutPrefix(c.setting, "action "); ok && action != "pass" {
		settings.Action = policy.Action(action)
	}
	decider, _ := decide.New(settings) // Caddy has loaded it
	return decider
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

func (c comparison) isRejectedByPolicy(target string) bool {
	d, _ := decide.New(config.Settings{Policy: c.policy, Action: policy.Action(strings.TrimPrefix(strings.TrimPrefix(c.setting, "dry_run"), "action "))})
	return d.Reference(strings.TrimPrefix(target, c.prefix)).Rejection != nil
}
