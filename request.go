package canonicalize

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// This file only reads the request.

// judge fills j with the decision about a request, apart from its body.
func (h *Handler) judge(r *http.Request, j *judgement, isErrorRoute bool) {
	*j = judgement{handler: h, decider: h.decider, clientHost: r.Host}
	var isAsSent bool
	j.raw, j.client, isAsSent = readTargets(r, isErrorRoute)
	request := decide.Request{
		Method: r.Method, Scheme: scheme(r), Host: r.Host, Target: j.raw, Sent: j.client,
		Header: r.Header, HeaderLimit: h.headerLimit(),
		IsAltered: !isAsSent, IsErrorRoute: isErrorRoute,
	}
	j.Decision = h.decider.Request(&request)
	if h.Action != policy.ActionPass {
		h.heedEarlierRules(r, &request, j)
	}
}

// readTargets returns the request's target and the client's, with their spelling
// intact, and whether no earlier handler has changed the request.
func readTargets(r *http.Request, isErrorRoute bool) (raw, client string, isAsSent bool) {
	u, original := r.URL, originalRequest(r)
	client = original.RequestURI
	if isErrorRoute || !strings.HasPrefix(client, "/") { // by then an instance may have changed the original URL
		client = rawurl.TargetOf(original.URL)
	}
	isAsSent = original.Method == r.Method && original.URL.Path == u.Path && original.URL.RawPath == u.RawPath &&
		original.URL.RawQuery == u.RawQuery && original.URL.ForceQuery == u.ForceQuery
	switch {
	case u.Path == "" && u.Scheme != "" && u.Host == "": // "x:y"
		return u.String(), client, isAsSent
	case isAsSent:
		return client, client, true
	}
	return rawurl.TargetOf(u), client, false
}

func serverOf(r *http.Request) *caddyhttp.Server {
	server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	return server
}

func (h *Handler) headerLimit() int {
	if h.place.Server == nil {
		return 0
	}
	return h.place.Server.MaxHeaderBytes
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

func isInErrorRoute(r *http.Request) bool { return r.Context().Value(caddyhttp.ErrorCtxKey) != nil }

// canBeRepeated reports a request that may be sent to the origin twice. Over
// HTTP/3 a GET without a body has an unknown length, so there only reading tells.
func canBeRepeated(r *http.Request) bool {
	hasNoBody := r.ContentLength == 0 || (r.ContentLength < 0 && r.ProtoMajor == 3)
	upgrade := r.Header["Upgrade"]
	isUpgrade := len(upgrade) > 0 && upgrade[0] != "h2c" // which curl and Java offer on an ordinary GET
	return decide.IsRetrieval(r.Method) && hasNoBody && !isUpgrade
}
