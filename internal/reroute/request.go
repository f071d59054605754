package reroute

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Original returns Caddy's copy of the request as it arrived, or r if there is none. FastCGI's
// REQUEST_URI, file_server's redirects, handle_errors and the {orig_uri} placeholders go by it.
func Original(r *http.Request) http.Request {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		return original
	}
	return *r
}

// Replacer returns the request's placeholders.
func Replacer(r *http.Request) *caddy.Replacer {
	return r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
}

// LogFields returns what handlers add to the request's entry in the access log.
func LogFields(r *http.Request) *caddyhttp.ExtraLogFields {
	return r.Context().Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields)
}

func vars(r *http.Request) map[string]any {
	return r.Context().Value(caddyhttp.VarsCtxKey).(map[string]any)
}

// SetHost changes the request's host.
func SetHost(r *http.Request, host string) {
	if r.URL.Host == r.Host {
		r.URL.Host = host
	}
	r.Host = host
}

// SetTarget makes a request for current look as if target had been sent. It changes
// the URL in place, because placeholders and forward_auth would not see a copy.
func SetTarget(r *http.Request, current, target string) {
	r.RequestURI = target
	setTarget(r.URL, current, target)
}

// SetOriginal is SetTarget for Caddy's copy of the request.
func SetOriginal(r *http.Request, current, target string) {
	Replacer(r).Set("http.request.orig_uri", target) // this placeholder alone does not read the URL
	setTarget(Original(r).URL, current, target)
}

func setTarget(u *url.URL, current, target string) {
	currentPath, _ := rawurl.CutQuery(current)
	path, query := rawurl.CutQuery(target)
	if path != currentPath || u.Path == "" {
		u.Path, u.RawPath, u.Opaque = rawurl.Decode(path), "", ""
		if u.EscapedPath() != path { // as in net/url, RawPath is set only where it is needed
			u.RawPath = path
		}
	}
	u.RawQuery, u.ForceQuery = query[min(len(query), 1):], query == "?"
}

// headersForAnErrorPage say how to present a page, and to whom. Any other may name a URL or an action,
// as X-Original-URL and Upgrade do, and the site's request_header lines have not removed it yet.
var headersForAnErrorPage = strings.Fields(`Accept Accept-Encoding Accept-Language Authorization Content-Type Cookie
	Forwarded Origin Referer Sec-Fetch-Dest Sec-Fetch-Mode Sec-Fetch-Site Traceparent Tracestate User-Agent Via
	X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Request-Id X-Requested-With`)

const rejectedVar = "http.handlers.canonicalize.rejected"

// Disarm turns a rejected request into a plain GET or HEAD, so that an upstream has nothing to act on.
func Disarm(r *http.Request) {
	vars(r)[rejectedVar] = true
	disarmIfRejected(r)
}

func disarmIfRejected(r *http.Request) {
	if vars(r)[rejectedVar] == nil {
		return
	}
	r.Body, r.ContentLength, r.TransferEncoding, r.Trailer = http.NoBody, 0, nil, nil
	r.Header = maps.Clone(r.Header) // a cache may be reading it in the background
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return !slices.Contains(headersForAnErrorPage, name) })
	if original := Original(r); original.Method != http.MethodGet && original.Method != http.MethodHead {
		r.Method, original.Method = http.MethodGet, http.MethodGet // Caddy restores the method for handle_errors
		*r = *r.WithContext(context.WithValue(r.Context(), caddyhttp.OriginalRequestCtxKey, original))
	}
}
