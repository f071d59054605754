package canonicalize

import (
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A watcher sees the responses to a client's request before they are sent. It makes an internal
// redirect, follows an upstream's redirect that would loop, and corrects the final response's header.
type watcher struct {
	first    *result // of the client's first pass
	exchange decide.Exchange
	isGate   bool // the directive is first, and runs the loop itself

	watchesRedirects bool
	hasBody          bool
	mayLeaveSite     bool // a Location that is made of the path could leave the site
	mayDeceiveCache  bool // a cache in front may take the response for another page's

	// The result that was reported after an internal redirect. A cache may run a pass in the background.
	concluded atomic.Pointer[result]
	hop       reroute.Hop // of the current pass
	carried   string
	unmarked  atomic.Pointer[http.Header] // a redirect's header before a loopMarker changed it

	// What the dropped redirects leave to the final response.
	cookies, vary []string
	isPrivate     bool
}

// newWatcher returns nil if the response needs no watching.
func newWatcher(r *http.Request, res *result, isFirstPass bool) *watcher {
	h := res.handler
	if h.Action == policy.ActionPass {
		return nil
	}
	// Under action redirect even a canonical request can loop: we would send the client back from the upstream's form.
	isChanged := (res.Forward != res.target || res.AsRequested != res.sent) && !res.IsSpared
	mayLoop := isChanged || h.Action == policy.ActionRedirect
	mayRepeat := isPlainRetrieval(r) || res.FixesEnding() // Caddy asks for a folder's slash before it reads a body
	watchesRedirects := mayLoop && mayRepeat && isFirstPass && h.OriginRedirects != config.KeepRedirects
	mayLeaveSite := decide.MayPassForHost(res.sent) || (isChanged && decide.MayPassForHost(res.Forward))
	if !watchesRedirects && !mayLeaveSite && !res.ShortensPath() && res.Reroute == "" {
		return nil
	}

	w := &watcher{first: res, watchesRedirects: watchesRedirects, mayLeaveSite: mayLeaveSite, hasBody: r.ContentLength > 0}
	w.exchange = decide.NewExchange(decide.Address{Scheme: scheme(r), Host: res.Host}, res.sent, res.target, &res.Decision)
	w.exchange.RequestHeader, w.exchange.HeaderLimit = r.Header, h.headerLimit
	if pass := reroute.PassOf(r); pass != nil {
		w.exchange.RequestHeader = pass.ClientHeader()
	}
	w.mayDeceiveCache = res.ShortensPath() && cachecontrol.HasCredentials(w.exchange.RequestHeader)
	return w
}

// isPlainRetrieval reports a request that may be sent to the upstream twice. Over
// HTTP/3 a GET without a body has an unknown length, so there only reading tells.
func isPlainRetrieval(r *http.Request) bool {
	hasNoBody := r.ContentLength == 0 || (r.ContentLength < 0 && r.ProtoMajor == 3)
	upgrade := r.Header["Upgrade"]
	isUpgrade := len(upgrade) > 0 && upgrade[0] != "h2c" // which curl and Java offer on an ordinary GET
	return decide.IsRetrieval(r.Method) && hasNoBody && !isUpgrade
}

// Prepare gives a fresh request the placeholders and the access log's fields of the first pass.
func (w *watcher) Prepare(r *http.Request) {
	state := newState(r)
	state.result, state.watcher = *w.first, w
	res := &state.result
	if res.Reroute != "" { // a client is redirected only if the fresh request reaches the directive
		res.Outcome = decide.Rewritten
	}
	state.isDecided, state.isFollowed, state.carried = w.isGate, len(w.exchange.Followed) > 0, w.carried
	if state.isFollowed {
		res.target, res.sent, res.Forward, res.AsRequested = w.hop.Target, w.hop.Target, w.hop.Target, w.hop.Target
	}
	if w.isGate {
		res.apply(r)
	}
}

// conclude joins the result of a later pass to the first one's. It reports that, unless the request has been reported.
func (w *watcher) conclude(res *result) {
	first := w.first
	res.Continue(&first.Decision)
	res.raw, res.method, res.host = first.raw, first.method, first.host
	if first.Reroute == "" || w.concluded.Load() != nil {
		return
	}
	if first.Outcome == decide.Redirected && res.handler == first.handler && res.IsForwarded() {
		res.Outcome, res.Location = decide.Redirected, first.Location
	}
	w.reportOnce(res)
}

func (w *watcher) reportOnce(res *result) {
	if w.concluded.CompareAndSwap(nil, res) {
		res.report()
	}
}

// Inspect implements reroute.Guide.
func (w *watcher) Inspect(status int, header http.Header, canRepeat bool) reroute.Hop {
	if isRerouted, isFirstPass := w.first.Reroute != "", w.hop.Target == ""; isRerouted && isFirstPass {
		w.hop.Target = w.first.Reroute
		if decide.IsNewHost(w.first.host, w.first.Host) {
			w.hop.Host = w.first.Host
		}
		return w.hop
	} else if isRerouted { // in case the fresh request has reached no directive
		res := *w.first
		res.Outcome = decide.Rewritten
		w.reportOnce(&res)
	}
	if isRedirect(status, header) && w.inspectRedirect(status, header, canRepeat) {
		return w.hop
	}
	if len(w.cookies) > 0 {
		header["Set-Cookie"] = withCookies(w.cookies, header["Set-Cookie"])
	}
	cachecontrol.AddVary(header, w.vary)
	if w.isPrivate {
		cachecontrol.MakePrivate(header)
	} else if w.mayDeceiveCache {
		cachecontrol.MakePrivateUnlessShared(header)
	}
	return reroute.Hop{}
}

func isRedirect(status int, header http.Header) bool {
	return decide.IsRedirect(status) && len(header["Location"]) > 0
}

func (w *watcher) inspectRedirect(status int, header http.Header, canRepeat bool) (isFollowed bool) {
	h, x := w.first.handler, &w.exchange
	location := header.Get("Location")
	if w.mayLeaveSite {
		location = decide.KeepOnSite(location, w.first.sent, w.first.Forward, w.first.AsRequested)
	}
	switch res := w.concluded.Load(); {
	case res != nil && res.Location == location: // it is our own
		if !res.IsFallback {
			res.setRedirectLifetime(header)
		}
	case w.watchesRedirects:
		x.Status, x.Header, x.Location = status, header, location
		if unmarked := w.unmarked.Swap(nil); unmarked != nil {
			x.Header = *unmarked
		}
		// A write is repeated only if the client would repeat it too, or if its unread body shows that nobody has acted on it.
		keepsMethod := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
		x.CanRepeat = canRepeat && (decide.IsRetrieval(w.first.method) || keepsMethod || w.hasBody)
		reaction := h.decider.UpstreamRedirect(*x)
		w.isPrivate, location = w.isPrivate || reaction.IsPrivate, reaction.Location
		if reaction.Follow != "" {
			w.follow(reaction.Follow, header)
			return true
		}
		if reaction.IsRestored {
			h.metrics.restored.Inc()
		}
	}
	header["Location"] = append([]string{location}, header["Location"][1:]...)
	return false
}

func (w *watcher) follow(target string, dropped http.Header) {
	h := w.first.handler
	w.exchange.Followed, w.hop.Target = append(w.exchange.Followed, target), target
	if !w.isGate {
		w.hop.Target, w.carried = h.decider.CarryForRules(target, w.first.sent)
	}
	w.cookies, w.vary = withCookies(w.cookies, dropped["Set-Cookie"]), append(w.vary, dropped["Vary"]...)
	h.metrics.followed.Inc()
	h.logFollowed(w.first, target)
}

// A loopMarker keeps a cache between the gate and the directive from storing a redirect that
// loops. On a hit that cache would give it to the client, without the directive there to follow it.
type loopMarker struct {
	*watcher
	exchange decide.Exchange // a copy, because the cache may run this in the background
}

func (m *loopMarker) Inspect(status int, header http.Header, _ bool) reroute.Hop {
	m.exchange.Location = header.Get("Location")
	if isRedirect(status, header) && m.first.handler.decider.UpstreamRedirect(m.exchange).IsLoop {
		m.unmarked.Store(new(header.Clone()))
		header.Set("Cache-Control", "no-store")
	}
	return reroute.Hop{}
}

// withCookies returns two responses' Set-Cookie values, without the earlier ones that a later one replaces.
func withCookies(earlier, later []string) []string {
	identity := func(line string) string {
		cookie, err := http.ParseSetCookie(line)
		if err != nil {
			return line
		}
		return cookie.Name + ";" + cookie.Domain + ";" + cookie.Path
	}
	kept := slices.DeleteFunc(slices.Clone(earlier), func(line string) bool {
		return slices.ContainsFunc(later, func(other string) bool { return identity(other) == identity(line) })
	})
	return append(kept, later...)
}
