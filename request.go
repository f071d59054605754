package canonicalize

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A result is a directive's decision, with the request that it is about.
type result struct {
	decide.Decision
	handler *Handler

	target string // as it reached the directive
	sent   string // the same, before any earlier handler changed it

	// For reports. After an internal redirect these stay those of the first pass.
	raw, method, host, clientIP string
}

// decide reads the request, and changes nothing.
func (h *Handler) decide(r *http.Request, state *requestState, isErrorRoute bool) result {
	res := result{handler: h, method: r.Method, host: r.Host}
	res.clientIP, _ = caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	request := decide.Request{
		Method: r.Method, Scheme: scheme(r), Host: r.Host, Header: r.Header, HeaderLimit: h.headerLimit,
		IsErrorRoute: isErrorRoute, Carried: state.carried,
	}
	request.Target, request.Sent, request.IsAltered = readTargets(r, isErrorRoute)
	request.Routing = h.routing(r, state, isErrorRoute)
	res.target, res.sent, res.raw = request.Target, request.Sent, request.Target

	res.Decision = h.decider.Request(&request)
	if h.position.IsLate && res.FixesEnding() && !h.position.StaysInBlocks(r, res.AsRequested, res.Forward) {
		request.KeepsEnding = true // or /api/ would leave "handle /api/*" for another upstream
		res.Decision = h.decider.Request(&request)
	}
	if res.Rejection == nil && decide.IsNewHost(r.Host, res.Host) && !h.position.StaysInSite(r, res.Host) {
		res.RejectHost()
	}
	return res
}

// routing says what the earlier handlers still allow.
func (h *Handler) routing(r *http.Request, state *requestState, isErrorRoute bool) decide.Routing {
	switch {
	case state.isFollowed:
		return decide.Followed
	case !h.position.IsLate:
		return decide.NotRouted
	case isErrorRoute || h.position.IsInResponse:
		return decide.Answered
	}
	if pass := reroute.PassOf(r); h.DryRun || (pass != nil && pass.CanRepeat() && state.watcher == nil) {
		return decide.CanReroute
	}
	return decide.CannotReroute
}

// readTargets returns the request's target and the client's with their encoding
// intact, and whether an earlier handler has changed the URL or the method.
func readTargets(r *http.Request, isErrorRoute bool) (target, sent string, isAltered bool) {
	u, original := r.URL, reroute.Original(r)
	sent = original.RequestURI
	if isErrorRoute || !strings.HasPrefix(sent, "/") { // by then a directive may have changed the original URL
		sent = rawurl.TargetOf(original.URL)
	}
	isAltered = original.Method != r.Method || original.URL.Path != u.Path || original.URL.RawPath != u.RawPath ||
		original.URL.RawQuery != u.RawQuery || original.URL.ForceQuery != u.ForceQuery
	switch {
	case u.Path == "" && u.Scheme != "" && u.Host == "": // "x:y"
		return u.String(), sent, isAltered
	case isAltered:
		return rawurl.TargetOf(u), sent, true
	}
	return sent, sent, false
}

// scheme returns the one that the client used, which a trusted proxy that ends TLS reports.
func scheme(r *http.Request) string {
	if forwarded := r.Header["X-Forwarded-Proto"]; len(forwarded) > 0 {
		isTrusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
		// The last field, as reverse_proxy reads it. In a list, the client's own hop is first.
		first, _, _ := strings.Cut(forwarded[len(forwarded)-1], ",")
		if first = strings.ToLower(strings.TrimSpace(first)); isTrusted && (first == "http" || first == "https") {
			return first
		}
	}
	if r.TLS != nil {
		return "https"
	}
	return "http"
}

// apply gives the request the host, headers and target of a result. After a
// cosmetic change the original URL stays as sent, because a signature may cover it.
func (res *result) apply(r *http.Request) {
	if res.Host != r.Host {
		reroute.SetHost(r, res.Host)
		// After tracing, r is a copy, and the placeholders read the request before it.
		repl := reroute.Replacer(r)
		if seen, _ := repl.GetString("http.request.hostport"); seen != res.Host {
			host := &url.URL{Host: res.Host}
			repl.Set("http.request.hostport", res.Host)
			repl.Set("http.request.host", host.Hostname())
			repl.Set("http.request.port", host.Port())
		}
	}
	for _, edit := range res.HeaderEdits {
		r.Header[edit.Field][edit.Index] = edit.Value
	}
	if res.Forward != res.target {
		reroute.SetTarget(r, res.target, res.Forward)
	}
	isChanged := res.AsRequested != res.sent && res.handler.Action != policy.ActionPass
	if isChanged && !decide.IsCosmetic(res.sent, res.AsRequested) {
		reroute.SetOriginal(r, res.sent, res.AsRequested)
	}
}
