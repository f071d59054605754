package canonicalize

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// The request is changed in place, before any later handler has it. With a
// clone, placeholders and forward_auth would go on seeing the old URL.

// apply gives the request the host, header fields and target of a decision.
func apply(r *http.Request, j *judgement) error {
	if j.Host != r.Host {
		applyHost(r, j.Host)
	}
	for _, edit := range j.HeaderEdits() {
		r.Header[edit.Field][edit.Index] = edit.Value
	}
	if j.Forward == j.raw {
		return nil
	}
	return writeTarget(r, j.raw, j.Forward)
}

// applyToOriginal gives FastCGI, file_server and the error routes the path that the rules judge.
// It reports whether the placeholders still hold something that the policy has taken out.
func applyToOriginal(r *http.Request, j *judgement) (mayEcho bool, err error) {
	if j.handler.Action == policy.ActionPass {
		return false, nil
	}
	original := j.decider.Original(j.client, j.raw, j.Forward)
	if original == j.client {
		return false, nil
	}
	return !j.RemovesFinalSlash(), moveOriginal(r, j, j.client, original)
}

func applyHost(r *http.Request, host string) {
	labels := strings.Count(r.Host, ".") + 1
	if r.URL.Host == r.Host {
		r.URL.Host = host
	}
	r.Host = host

	// Placeholders read the server's own request, of which tracing hands on a copy.
	repl := replacerOf(r)
	if seen, _ := repl.GetString("http.request.hostport"); seen != host {
		ofCopy := caddy.NewEmptyReplacer()
		caddyhttp.PrepareRequest(r, ofCopy, nil, nil)
		copyPlaceholders(repl, ofCopy, []string{"http.request.host", "http.request.hostport", "http.request.port"})
		copyPlaceholders(repl, ofCopy, numbered("http.request.host.labels.", labels))
	}
}

// writeTarget makes a request for current look as if target had been sent.
func writeTarget(r *http.Request, current, target string) error {
	r.RequestURI = target
	return setTarget(r.URL, current, target)
}

func setTarget(u *url.URL, current, target string) error {
	currentPath, _ := rawurl.CutQuery(current)
	path, query := rawurl.CutQuery(target)
	if path != currentPath || u.Path == "" {
		parsed, err := url.ParseRequestURI(path)
		if err != nil {
			return errors.Unwrap(err) // without the client's text
		}
		u.Path, u.RawPath, u.Opaque = parsed.Path, parsed.RawPath, ""
	}
	u.RawQuery, u.ForceQuery = query[min(len(query), 1):], query == "?"
	return nil
}

// applyFormBody gives the request the body that goes on.
func applyFormBody(r *http.Request, form *formBody, j *judgement) {
	if !j.GoesOn() || !j.handler.rewritesBodies() || (j.IsSpared && form.isOnlyRespelled()) {
		r.Body = form
		return
	}
	canonical := form.canonical // a copy, so that the body as it was sent can be freed
	r.Body = io.NopCloser(&canonical.parts)
	r.ContentLength, r.TransferEncoding = int64(canonical.size), nil
	r.Header.Set("Content-Length", strconv.Itoa(canonical.size))
	if j.ChangesForm() {
		for _, name := range digestHeaders {
			r.Header.Del(name)
			r.Trailer.Del(name)
		}
	}
}

var digestHeaders = []string{"Content-Digest", "Repr-Digest", "Digest", "Content-Md5"}
