package canonicalize

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Every change to the http.Request is made here, and in place. With a clone,
// placeholders and forward_auth would go on seeing the old URL.

// apply gives the request the host, header fields and target of a decision.
func apply(r *http.Request, j *judgement) error {
	if r.URL.Host == r.Host {
		r.URL.Host = j.Host
	}
	r.Host = j.Host
	for _, edit := range j.HeaderEdits() {
		r.Header[edit.Field][edit.Index] = edit.Value
	}
	if j.Forward == j.raw {
		return nil
	}
	return writeTarget(r, j.raw, j.Forward)
}

// writeTarget makes a request for current look as if target had been sent.
func writeTarget(r *http.Request, current, target string) error {
	currentPath, _ := rawurl.CutQuery(current)
	path, query := rawurl.CutQuery(target)
	if path != currentPath || r.URL.Path == "" {
		u, err := url.ParseRequestURI(path)
		if err != nil {
			return errors.Unwrap(err) // without the client's text
		}
		r.URL.Path, r.URL.RawPath = u.Path, u.RawPath
	}
	r.URL.RawQuery, r.URL.ForceQuery = query[min(len(query), 1):], query == "?"
	r.RequestURI = target
	return nil
}

// applyFormBody gives the request the body that goes on, to the upstream or to an error route.
func applyFormBody(r *http.Request, form *formBody, j *judgement) {
	if !j.GoesOn() || !j.handler.rewritesBodies() {
		r.Body = form
		return
	}
	canonical := form.canonical // a copy, so that the body as it was sent can be freed
	r.Body = io.NopCloser(&canonical.parts)
	r.ContentLength, r.TransferEncoding = int64(canonical.size), nil
	r.Header.Set("Content-Length", strconv.Itoa(canonical.size))
}

// A sensedBody notices whether a body of unknown length has any bytes.
type sensedBody struct {
	io.ReadCloser
	hasBytes atomic.Bool // the proxy reads on a goroutine of its own
}

func senseBody(r *http.Request) *sensedBody {
	body := &sensedBody{ReadCloser: r.Body}
	r.Body = body
	return body
}

func (b *sensedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.hasBytes.Store(true)
	}
	return n, err
}

// rewind takes the request back to a checkpoint, and gives it the origin's
// spelling. It returns a function to call when the second request is over.
func rewind(r *http.Request, to *checkpoint, target, asClient string) (done func(), err error) {
	first := r.Context()
	r.Method, r.Host, r.RemoteAddr, *r.URL = to.method, to.host, to.remoteAddr, to.url
	r.Body, r.ContentLength = http.NoBody, 0
	to.requestHeader.restore(r.Header)
	to.restoreRouting(first)

	if err := writeTarget(r, "", target); err != nil {
		return nil, err
	}
	// log_append and tracing have added their fields to the one access log entry already.
	*r = *r.WithContext(context.WithValue(first, caddyhttp.ExtraLogFieldsCtxKey, new(caddyhttp.ExtraLogFields)))
	_, err = replaceOriginal(r, asClient)
	return func() { *r = *r.WithContext(first) }, err
}

// replaceOriginal makes target the URL that the client is taken to have sent,
// which file_server and FastCGI go by. It returns a function that undoes this.
func replaceOriginal(r *http.Request, target string) (undo func(), err error) {
	before, original := r.Context(), originalRequest(r)
	original.URL = new(*original.URL)
	if err := writeTarget(&original, "", target); err != nil {
		return nil, err
	}
	*r = *r.WithContext(context.WithValue(before, caddyhttp.OriginalRequestCtxKey, original))
	return func() { *r = *r.WithContext(before) }, nil
}
