package canonicalize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, j *judgement, isForForm bool) error {
	w.Header().Set("Cache-Control", "no-store")
	if isForForm && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or net/http would wait for the rest of the body first
	}
	status := http.StatusBadRequest
	if err := j.Refusal.ReadErr; err != nil {
		if earlier, ok := errors.AsType[caddyhttp.HandlerError](err); ok { // such as request_body's 413
			return h.fail(w, r, j, earlier.StatusCode, earlier)
		}
		return h.fail(w, r, j, status, fmt.Errorf("reading the form body: %w", err))
	}
	cause := &j.Refusal.Cause
	w.Header().Set("Canonicalize-Error", fmt.Sprintf("%s; offset=%d", cause.Found, cause.Offset))
	switch {
	case cause.Finding == policy.TooLong && cause.Component == policy.Form:
		status = http.StatusRequestEntityTooLarge
	case cause.Finding == policy.TooLong && cause.Component == policy.Target:
		status = http.StatusRequestURITooLong
	}
	return h.fail(w, r, j, status, cause)
}

// nowhere is a folder that cannot exist.
const nowhere = os.DevNull + "/not-set-before-canonicalize"

// fail hands the request to the error routes. They run without the site's access
// rules, so they get a URL that names nothing in place of the client's.
func (h *Handler) fail(w http.ResponseWriter, r *http.Request, j *judgement, status int, err error) error {
	routes := loaded.ErrorRoutesFor(h.place.Server, r)
	if routes.MayForward && !makeHarmless(r) {
		w.WriteHeader(status)
		return nil
	}
	standIn := decide.StandIn(j.client, routes == loaded.ErrorRoutes{})
	if err := cmp.Or(applyOriginalAndPlaceholders(r, standIn), writeTarget(r, "", standIn)); err != nil {
		panic(err) // a stand-in always parses, and the client's URL must not go on
	}
	// The handler runs before root does, and to file_server an unset root means the working directory.
	if caddyhttp.GetVar(r.Context(), "root") == nil {
		caddyhttp.SetVar(r.Context(), "root", nowhere)
	}
	// Unwrapped: handle_errors does not look inside a wrapped error for its status.
	return caddyhttp.Error(status, err)
}

// fieldsForAnErrorPage say how to present a page, and to whom. Any other may name a URL or an action,
// as X-Original-URL and Upgrade do, and the site's request_header lines have not removed it yet.
var fieldsForAnErrorPage = strings.Fields(`Accept Accept-Encoding Accept-Language Authorization Content-Type Cookie
	Forwarded Origin Referer Sec-Fetch-Dest Sec-Fetch-Mode Sec-Fetch-Site Traceparent Tracestate User-Agent Via
	X-Forwarded-For X-Forwarded-Host X-Forwarded-Proto X-Request-Id X-Requested-With`)

// makeHarmless turns a refused request into a plain GET or HEAD, so that an upstream has nothing to act on.
// That fails if r is a copy, as after tracing, because the error routes get the server's own request.
func makeHarmless(r *http.Request) (ok bool) {
	r.Body, r.ContentLength, r.TransferEncoding = http.NoBody, 0, nil
	maps.DeleteFunc(r.Header, func(name string, _ []string) bool { return !slices.Contains(fieldsForAnErrorPage, name) })
	if original := originalRequest(r); !decide.IsRetrieval(original.Method) {
		r.Method, original.Method = http.MethodGet, http.MethodGet // Caddy restores the method for the error routes
		*r = *r.WithContext(context.WithValue(r.Context(), caddyhttp.OriginalRequestCtxKey, original))
	}
	method, _ := replacerOf(r).GetString("http.request.orig_method")
	return decide.IsRetrieval(method)
}
