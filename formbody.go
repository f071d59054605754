package canonicalize

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// hasFormBody reads the media type as loosely as PHP does. With
// mime.ParseMediaType, a malformed parameter would hide a form from us alone.
func hasFormBody(r *http.Request) bool {
	isForm := func(contentType string) bool {
		mediaType, _ := rawurl.CutBefore(contentType, ";, \t")
		return strings.EqualFold(mediaType, "application/x-www-form-urlencoded")
	}
	return r.Body != nil && r.ContentLength != 0 && r.Header.Get("Content-Encoding") == "" &&
		slices.ContainsFunc(r.Header["Content-Type"], isForm)
}

// A formBody is a request body that has been read, wholly or up to a rejection.
// Read from it gives the body as it would have been had nobody looked.
type formBody struct {
	sent, canonical chunks
	readErr         error // net/http reports a cut-off body once, and then a clean end
	rest            io.ReadCloser
}

// readForm adds a form body to a result, and returns nil if there is none to check. It reads
// the body before the upstream gets any of it, so that a rejected one sends it nothing.
func (h *Handler) readForm(r *http.Request, res *result) *formBody {
	isDue := res.IsForwarded() && (res.Reroute == "" || h.DryRun) // after an internal redirect, that pass reads it
	if h.FormBody == 0 || !isDue || !hasFormBody(r) {
		return nil
	}
	form := &formBody{rest: r.Body}
	canonical := io.Discard
	if !h.DryRun && h.Action != policy.ActionPass {
		canonical = &form.canonical
	}
	pass := reroute.PassOf(r)
	couldRepeat := pass != nil && pass.CanRepeat()
	h.decider.Form(&res.Decision, canonical, readerFunc(form.record), r.ContentLength)
	r.Body = form
	if h.DryRun && couldRepeat { // a dry run must not cost a later directive its internal redirect
		r.Body = pass.ReplaceBody(form)
	}
	return form
}

var digestHeaders = []string{"Content-Digest", "Repr-Digest", "Digest", "Content-Md5"}

// replaceBody gives the request the canonical form body, if there is one to forward.
func (f *formBody) replaceBody(r *http.Request, res *result) {
	if f == nil || res.handler.Action == policy.ActionPass || (res.IsSpared && f.isCosmetic()) {
		return
	}
	canonical := f.canonical // a copy, so that the body as it was sent can be freed
	r.Body = io.NopCloser(&canonical.parts)
	r.ContentLength, r.TransferEncoding = int64(canonical.size), nil
	r.Header.Set("Content-Length", strconv.Itoa(canonical.size))
	if res.ChangesForm() {
		for _, name := range digestHeaders {
			r.Header.Del(name)
			r.Trailer.Del(name)
		}
	}
}

// isCosmetic reports a form whose changes are cosmetic. A signature may cover its bytes.
func (f *formBody) isCosmetic() bool {
	const largestCompared = 1 << 20 // comparing takes a copy of each
	asQuery := func(c chunks) string { return "?" + string(bytes.Join(c.parts, nil)) }
	return f.sent.size <= largestCompared && decide.IsCosmetic(asQuery(f.sent), asQuery(f.canonical))
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

func (f *formBody) record(p []byte) (n int, err error) {
	n, f.readErr = f.rest.Read(p)
	_, _ = f.sent.Write(p[:n]) // it cannot fail
	return n, f.readErr
}

func (f *formBody) Read(p []byte) (int, error) {
	switch {
	case len(f.sent.parts) > 0:
		n, _ := f.sent.parts.Read(p) // its only error is the end of the parts
		return n, nil
	case f.readErr != nil:
		return 0, f.readErr
	}
	return f.rest.Read(p)
}

func (f *formBody) Close() error { return f.rest.Close() }

// chunks is a buffer that grows without copying, so it takes little more memory
// than it holds. A bytes.Buffer would leave as much again as garbage.
type chunks struct {
	parts net.Buffers
	size  int
}

func (c *chunks) Write(p []byte) (int, error) {
	const smallest, largest = 512, 32 << 10
	for rest := p; len(rest) > 0; {
		last := len(c.parts) - 1
		if last < 0 || len(c.parts[last]) == cap(c.parts[last]) {
			c.parts, last = append(c.parts, make([]byte, 0, min(max(c.size, smallest), largest))), last+1
		}
		n := min(len(rest), cap(c.parts[last])-len(c.parts[last]))
		c.parts[last], rest, c.size = append(c.parts[last], rest[:n]...), rest[n:], c.size+n
	}
	return len(p), nil
}
