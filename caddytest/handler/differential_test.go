package handler

import (
	"cmp"
	"errors"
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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// A comparison is one generated site, served with its directive and without it.
type comparison struct {
	GeneratedSite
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
			t.Logf("%d sites: %v", *GeneratedSites, counts)
			for _, what := range []string{"protected page", "write", "own page", "link", "as canonical", "as sent", "rejected"} {
				Expect(t, what+" was put to the test", counts[what] > 10, true)
			}
		})
	}
}

func compareSites(t *testing.T, isAlone bool) map[string]int {
	const sitesInAConfig = 50
	e, kit, total := NewEdge(t), NewSiteKit(t), &tally{counts: map[string]int{}}
	kit.AddUnusualParts()
	end := *FirstSite + *GeneratedSites
	for first := *FirstSite; first < end; first += sitesInAConfig {
		var caddyfile strings.Builder
		var batch []comparison
		c := comparison{t: t, isAlone: isAlone, tally: total}
		for seed := first; seed < min(first+sitesInAConfig, end); seed++ {
			if c.GeneratedSite = kit.Site(t, seed); isAlone || seed == first {
				c.with, c.without = FreeAddress(t), FreeAddress(t)
			}
			batch = append(batch, c)
			caddyfile.WriteString(c.NamedRoute() + c.block(c.with, c.Directive()) + c.block(c.without, ""))
		}
		e.Load(t, Adapt(t, caddyfile.String()))
		InParallel(batch, comparison.run)
		kit.CloseConnections()
	}
	return total.counts
}

// block returns the site's block. Its host www. has the same pages as the bare one, and admin. has protected ones.
func (c comparison) block(address, directive string) string {
	addresses := fmt.Sprintf("http://%s:%s, http://*.%[1]s:%[2]s", c.Host(), Port(address))
	if c.isAlone {
		addresses = "http://:" + Port(address)
	}
	return addresses + " {\n" + c.Directives(directive) + "}\n"
}

func (c comparison) fail(r Request, format string, args ...any) {
	c.t.Errorf("%s %s%s %s\n-first-site %d:\n%s", r.Method, r.Host, r.Target, fmt.Sprintf(format, args...), c.Seed,
		c.NamedRoute()+c.Directives(c.Directive()))
}

// requireAnswer keeps a failed request from counting as one that a rule has stopped. Every upstream is up.
func (c comparison) requireAnswer(r Request, res Response, err error) {
	isAborted := strings.HasPrefix(c.Rule, "abort") && errors.Is(err, io.ErrUnexpectedEOF)
	if (err != nil && !isAborted) || res.Status == http.StatusBadGateway {
		c.fail(r, "gets no answer to compare: status %d, %v", res.Status, err)
	}
}

func (c comparison) send(address string, r Request) Response {
	res, err := SendHTTP1(address, r)
	c.requireAnswer(r, res, err)
	return res
}

func (c comparison) follow(address string, r Request) Visit {
	v := FollowFrom(address, r)
	c.requireAnswer(r, v.Response, v.Err)
	return v
}

func (c comparison) run() (done struct{}) {
	for _, r := range c.craftedRequests() {
		c.count("request")
		v := c.follow(c.with, r)
		c.compare(r, v)
		if strings.HasPrefix(v.Body, "PAGE OF") && !strings.Contains(v.Address, "alice") {
			if c.count("own page"); !strings.HasPrefix(v.Header.Get("Cache-Control"), "private") {
				c.fail(r, "gets a visitor's own page at %s, as %q", v.Address, v.Header["Cache-Control"])
			}
		}
	}
	for _, target := range c.Links() {
		c.count("request")
		r := Request{Target: target, Host: c.Host()}
		v := c.follow(c.with, r)
		if c.compare(r, v); c.follow(c.without, r).Status != http.StatusOK {
			continue
		}
		switch c.count("link"); {
		case v.Header.Get("Canonicalize-Error") == "" || c.isRejectedByPolicy(v.Address):
		case c.isUndoneByRewrite(target):
			c.count("exempt: an earlier rewrite decodes the canonical %3B")
		default:
			c.fail(r, "ends at %s with %d, where stock Caddy gives the page", v.Address, v.Status)
		}
	}
	for _, r := range c.Writes() {
		if c.count("request"); c.compareWrite(r) {
			c.count("write")
		}
	}
	return done
}

func (c comparison) craftedRequests() (requests []Request) {
	for i, target := range c.Reads() {
		r := Request{Target: target, Host: c.Host(), Header: http.Header{"X-Visitor": {"alice"}}}
		if requests = append(requests, r); i < 2 {
			r.Method, r.Body = http.MethodPost, "a=1"
			requests = append(requests, r)
		}
	}
	for _, host := range []string{"%61dmin.", "%77ww."} {
		requests = append(requests, Request{Target: c.Prefix + "/public/s.txt", Host: host + c.Host()})
	}
	return requests
}

// compare is the main property. A request gets what stock Caddy gives for its
// canonical URL, or for the URL as sent, or it is rejected.
func (c comparison) compare(r Request, v Visit) {
	isProtected := strings.Contains(v.Body, "PROTECTED")
	if isProtected {
		c.count("protected page")
	}
	if v.Header.Get("Canonicalize-Error") != "" && !isProtected {
		c.count("rejected")
		return
	}
	var stock []string
	isOpenInStock := false
	for _, candidate := range c.candidates(r, v) {
		other := c.follow(c.without, candidate.Request)
		if c.isSame(v, other) {
			c.count(candidate.reason)
			return
		}
		isOpenInStock = isOpenInStock || strings.Contains(other.Body, "PROTECTED")
		stock = append(stock, fmt.Sprintf("%s %s%s: %s", candidate.reason, candidate.Host, candidate.Target, summaryOf(other)))
	}
	if exemption := c.exemptionFor(v); exemption != "" && (!isProtected || isOpenInStock) {
		c.count("exempt: " + exemption)
		return
	}
	c.fail(r, "gets %s, and from stock Caddy:\n%s", summaryOf(v), strings.Join(stock, "\n"))
}

func summaryOf(v Visit) string {
	return fmt.Sprintf("%d %.20q at %s (upstream %q, loop %t)", v.Status, v.Body, v.Address, v.Header.Get("X-Got"), v.IsLoop)
}

// A candidate is a request whose response from stock Caddy is right for another one.
type candidate struct {
	Request
	reason string
}

func (c comparison) candidates(r Request, v Visit) (all []candidate) {
	d := c.decider()
	add := func(reason string, decided Request, target string) {
		if decided.Target = target; target != "" && target != c.Prefix && ReachesHandlers(HTTP1, target) {
			all = append(all, candidate{decided, reason})
		}
	}
	canonical := r
	host, _ := d.Engine.Host("http", r.Host)
	canonical.Host = cmp.Or(host.Canonical, r.Host)
	_, query := rawurl.CutQuery(r.Target)
	listed := c.listedIn(query)

	forms := c.canonicalForms(d, r.Target)
	for _, form := range forms {
		add("as canonical", canonical, form)
	}
	add("as sent", r, r.Target)
	if c.Setting == "action pass" { // next to a raw backslash, stock Caddy would decode the whole path
		add("as sent", r, strings.ReplaceAll(r.Target, `\`, "%5C"))
	}
	for _, form := range forms {
		add("as canonical, with listed parameters", canonical, withParams(form, listed))
	}
	keepingEnding, _ := d.With(config.Treat(policy.Path, policy.TrailingSlash, policy.Keep),
		config.Treat(policy.Path, policy.IndexFile, policy.Keep)) // it only takes fixes away
	if c.mayKeepEnding() {
		for _, form := range c.canonicalForms(keepingEnding, r.Target) {
			add("as canonical, with its ending", canonical, withParams(form, listed))
		}
	}

	// After a redirect the client has another address, and the same holds for that one.
	if v.Address != r.Target && v.Method == cmp.Or(r.Method, http.MethodGet) {
		redirected := r
		redirected.Target = v.Address
		// A browser sends no backslash, and takes it for a slash when it resolves a Location.
		if !c.leadsTo(r, forms, v) && !strings.Contains(r.Target, `\`) {
			return all
		}
		for _, next := range c.candidates(redirected, Visit{Address: v.Address}) {
			all = append(all, candidate{next.Request, "after a redirect"})
		}
	}
	return all
}

// leadsTo reports whether stock Caddy redirects a request, or its canonical form, to the page at which a visit ends.
func (c comparison) leadsTo(r Request, forms []string, v Visit) bool {
	ends := c.canonicalForms(c.decider(), v.Address)
	for _, r.Target = range append(forms, r.Target) {
		stock := c.follow(c.without, r)
		if slices.ContainsFunc(c.canonicalForms(c.decider(), stock.Address), func(end string) bool { return slices.Contains(ends, end) }) {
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
	if rest, ok := strings.CutPrefix(target, c.Prefix+"/"); ok && c.Prefix != "" {
		if below, err := d.Engine.Target("/" + rest); err == nil {
			forms = append(forms, c.Prefix+below.Canonical)
		}
	}
	return forms
}

// mayKeepEnding reports a directive whose block or matcher may need an ending, or that has no gate.
func (c comparison) mayKeepEnding() bool {
	return c.Place == WithAMatcher || c.Place == InHandlePath || c.Place == AfterAPlugin || c.lacksGate()
}

// isUndoneByRewrite reports a semicolon that the policy encodes, and that Caddy's {uri} decodes again.
func (c comparison) isUndoneByRewrite(target string) bool {
	res, _ := c.decider().Engine.Target(target)
	return c.Place == AfterARewrite && strings.Contains(target, ";") && strings.Contains(rawurl.Lower(res.Canonical), "%3b")
}

func (c comparison) lacksGate() bool { return c.isAlone && c.Place == InANamedRoute }

// listedIn returns the parameters of a query that drop or the tracking list removes.
func (c comparison) listedIn(query string) string {
	engine, _ := normalize.New(config.InEachLayer(c.Policy, func(p *policy.Policy) { p.Query.Only = nil })) // Caddy has loaded it
	return engine.Dropped("/" + query)
}

func withParams(target, params string) string {
	if params == "" {
		return target
	}
	return target + map[bool]string{true: "&", false: "?"}[strings.Contains(target, "?")] + params
}

// isSame compares the page, and the URL that the upstream got, but for cosmetic changes and listed parameters.
func (c comparison) isSame(a, b Visit) bool {
	page := func(v Visit) string {
		body, _, _ := strings.Cut(v.Body, "</title>") // a listing goes on with a random nonce
		return fmt.Sprint(v.IsLoop, v.Status, v.Err == nil, body, v.Header["X-Error-Route"], v.Header["X-Got-Body"])
	}
	got := func(v Visit) string {
		path, query := rawurl.CutQuery(v.Header.Get("X-Got"))
		if c.Place == AfterARewrite { // which turns "q=" into "q", unless the handler has followed a redirect there
			query = strings.TrimSuffix(query, "=")
		}
		isListed := func(param string) bool { return c.listedIn("?"+param) != "" }
		return path + "?" + strings.Join(slices.DeleteFunc(strings.Split(strings.TrimPrefix(query, "?"), "&"), isListed), "&")
	}
	return (a.IsLoop && b.IsLoop) || (page(a) == page(b) && decide.IsCosmetic(got(a), got(b)))
}

// exemptionFor names the cases that the manual allows. None excuses a protected page that stock Caddy denies.
func (c comparison) exemptionFor(v Visit) string {
	isByErrorRoute := func(header http.Header) bool { return header.Get("X-Error-Route") != "" }
	fixesSlash := c.decider().Engine.Rules().Treatment(policy.Path, policy.TrailingSlash) == policy.Fix
	switch {
	case fixesSlash && slices.ContainsFunc(v.RedirectHeaders, isByErrorRoute): // the handler cannot see that response
		return "handle_errors redirects to a trailing slash"
	case v.IsLoop && c.lacksGate():
		return "a loop without a gate"
	}
	return ""
}

func (c comparison) decider() *decide.Decider {
	settings := config.Settings{Policy: c.Policy}
	if action, ok := strings.CutPrefix(c.Setting, "action "); ok && action != "pass" {
		settings.Action = policy.Action(action)
	}
	decider, _ := decide.New(settings) // Caddy has loaded it
	return decider
}

// compareWrite reports whether a write reached an upstream, which must then have changed no other object.
func (c comparison) compareWrite(r Request) bool {
	r.Host = c.Host()
	res, stock := c.send(c.with, r), c.send(c.without, r)
	if !strings.HasPrefix(res.Body, "WROTE") {
		return false
	}
	// An upstream that takes paths literally decodes them, and resolves nothing.
	written, writtenByStock := rawurl.Decode(res.Body), rawurl.Decode(stock.Body)
	if c.hasDefaultPolicy() && written != writtenByStock {
		c.fail(r, "%s: %s, where stock Caddy gives %d %s", r.Header, res.Body, stock.Status, stock.Body)
	}
	for _, part := range []string{";v2", "index.html", "/."} {
		if strings.Contains(writtenByStock, part) && !strings.Contains(written, part) {
			c.fail(r, "%s: %s", r.Header, res.Body)
		}
	}
	return true
}

func (c comparison) hasDefaultPolicy() bool {
	return reflect.DeepEqual(c.Policy, policy.Policy{Mode: policy.Tolerant, MaxLength: c.Policy.MaxLength})
}

func (c comparison) isRejectedByPolicy(target string) bool {
	d, _ := decide.New(config.Settings{Policy: c.Policy, Action: policy.Action(strings.TrimPrefix(strings.TrimPrefix(c.Setting, "dry_run"), "action "))})
	return d.Reference(strings.TrimPrefix(target, c.Prefix)).Rejection != nil
}
