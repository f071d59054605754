package canonicalize

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
)

// ServeHTTP decides about the request, reports the result, and then acts on it.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !decide.NamesResource(r.Method, r.URL.Path) {
		return next.ServeHTTP(w, r)
	}
	if r.Context().Value(caddyhttp.ErrorCtxKey) != nil {
		return h.serveErrorRoute(w, r, next)
	}
	state := stateOf(r)
	if state.isDecided || (h.DryRun && state.watcher != nil) {
		return next.ServeHTTP(w, r)
	}
	state.isDecided = !h.DryRun

	res := &state.result
	*res = h.decide(r, state, false)
	form := h.readForm(r, res)

	isRerouted := res.Reroute != "" && !h.DryRun
	switch {
	case isRerouted: // the next pass has the last word
	case state.watcher != nil:
		state.watcher.conclude(res)
	default:
		res.report()
	}

	switch {
	case h.DryRun:
		return next.ServeHTTP(w, r)
	case res.Outcome == decide.Rejected:
		return h.reject(w, r, res, form != nil)
	case isRerouted:
		pass := reroute.PassOf(r)
		pass.Attach(newWatcher(r, res, true))
		pass.Abandon()                      // or an earlier intercept could send the request to an upstream
		return redirectOnce(w, res.Reroute) // the gate drops this response
	case res.IsFallback:
		return redirectOnce(w, res.Location)
	case res.Outcome == decide.Redirected:
		return h.redirect(w, res, state.watcher != nil)
	}
	form.replaceBody(r, res)
	return h.forward(w, r, next, res, state.watcher == nil)
}

// serveErrorRoute serves handle_errors. The request has failed and been counted, so this only rewrites it.
func (h *Handler) serveErrorRoute(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	state := stateOf(r)
	if state.isErrorDecided {
		return next.ServeHTTP(w, r)
	}
	state.isErrorDecided = !h.DryRun
	res := h.decide(r, new(requestState), true)
	if state.result.handler == nil {
		state.result = res
	}
	if h.DryRun || res.Outcome == decide.Rejected {
		return next.ServeHTTP(w, r)
	}
	return h.forward(w, r, next, &res, false)
}

// forward gives the canonical request to the later handlers, and has their response watched if that is needed.
// Only a client's first pass watches for redirects.
func (h *Handler) forward(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, res *result, isFirstPass bool) error {
	watcher := newWatcher(r, res, isFirstPass)
	if watcher == nil {
		res.apply(r)
		return next.ServeHTTP(w, r)
	}
	mayFollow, pass := watcher.watchesRedirects && !h.position.IsInResponse, reroute.PassOf(r)
	if mayFollow && pass == nil && !h.position.IsLate { // a first directive is its own gate
		watcher.isGate = true
		return reroute.Serve(w, r, next, watcher)
	}
	res.apply(r)
	if mayFollow && pass != nil {
		pass.Attach(watcher)
		return reroute.Watch(w, r, next, &loopMarker{watcher, watcher.exchange})
	}
	return reroute.Watch(w, r, next, watcher)
}

// redirect is action redirect. After an internal redirect the request has the canonical URL,
// under which no earlier cache may store this response. The watcher then gives it its lifetime.
func (h *Handler) redirect(w http.ResponseWriter, res *result, isAfterReroute bool) error {
	w.Header().Set("Location", res.Location) // http.Redirect would clean the path
	w.Header().Set("Cache-Control", "no-store")
	if !isAfterReroute {
		res.setRedirectLifetime(w.Header())
	}
	w.WriteHeader(cmp.Or(h.RedirectStatus, http.StatusPermanentRedirect))
	return nil
}

func (res *result) setRedirectLifetime(header http.Header) {
	// A browser keeps a permanent redirect for good, and would loop once the policy changes.
	header.Set("Cache-Control", "max-age=300")
	if status := res.handler.RedirectStatus; status == http.StatusFound || status == http.StatusTemporaryRedirect {
		header.Set("Cache-Control", "max-age=0")
	}
	if res.Location != res.Canonical { // a cache in front that ignores the campaign would give it to others
		cachecontrol.MakePrivate(header)
	}
}

// redirectOnce sends this one request to another target, with its method and body.
func redirectOnce(w http.ResponseWriter, target string) error {
	if strings.HasPrefix(target, "//") { // or its first segment would be read as a host
		target = "/." + target
	}
	w.Header().Set("Location", target)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(http.StatusPermanentRedirect)
	return nil
}
