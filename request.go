package canonicalize

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// This file only reads the request. All changes to it are in apply.go.

// judge decides about a request, apart from its body.
func (h *Handler) judge(r *http.Request, isErrorRoute bool) judgement {
	target, isAsSent := readTarget(r)
	request := decide.Request{
		Method: r.Method, Scheme: scheme(r), Host: r.Host, Target: target,
		Header: r.Header, HeaderLimit: h.site.headerLimit,
		IsAltered: !isAsSent, IsErrorRoute: isErrorRoute,
	}
	return judgement{Decision: h.decider.Request(&request), handler: h, raw: target}
}

// originalRequest returns Caddy's copy of the request as it arrived, or r if there is none.
func originalRequest(r *http.Request) http.Request {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		return original
	}
	return *r
}

// readTarget returns the request's path and query with their spelling intact,
// and whether no earlier handler has changed them.
func readTarget(r *http.Request) (target string, isAsSent bool) {
	u, original := r.URL, originalRequest(r)
	isAsSent = original.Method == r.Method && original.URL.Path == u.Path && original.URL.RawPath == u.RawPath &&
		original.URL.RawQuery == u.RawQuery && original.URL.ForceQuery == u.ForceQuery
	switch {
	case isAsSent && strings.HasPrefix(original.RequestURI, "/"):
		return original.RequestURI, true
	case u.Path == "" && u.Scheme != "" && u.Host == "": // "x:y"
		return u.String(), isAsSent
	}
	return rawurl.TargetOf(u), isAsSent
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
