package canonicalize

import (
	"io"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// keepingOnSite returns next, with a watch on its redirects if a browser would read the
// request's path as another site. file_server and "redir {path}" copy /\evil.test into a Location.
// clientPath is decoded.
func keepingOnSite(next caddyhttp.Handler, r *http.Request, j *judgement, clientPath string) caddyhttp.Handler {
	mayLeave := decide.MayPassForHost(clientPath) || decide.MayPassForHost(r.URL.Path)
	if !mayLeave || j.handler.Action == policy.ActionPass {
		return next
	}
	paths := []string{clientPath, r.URL.Path}
	return editingHeader(next, func(status int, header http.Header) {
		if locations := header["Location"]; len(locations) > 0 && decide.IsRedirect(status) {
			header["Location"] = append([]string{decide.KeepOnSite(locations[0], paths...)}, locations[1:]...)
		}
	})
}

// keepingPrivate returns next, with its response marked private if a cache in front could take it
// for another page's. That cache sees /account;x.css, and may store anything that ends in .css.
func keepingPrivate(next caddyhttp.Handler, r *http.Request, j *judgement) caddyhttp.Handler {
	if !j.ShortensPath() || !cachecontrol.HasCredentials(r.Header) {
		return next
	}
	return editingHeader(next, func(_ int, header http.Header) { cachecontrol.MakePrivateUnlessShared(header) })
}

// editingHeader returns next, with a change to its response's header just before that is sent.
func editingHeader(next caddyhttp.Handler, edit func(status int, header http.Header)) caddyhttp.Handler {
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		editor := &headerEditor{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, edit: edit}
		defer editor.begin(http.StatusOK) // after an error, handle_errors adds to this header
		return next.ServeHTTP(editor, r)
	})
}

type headerEditor struct {
	caddyhttp.ResponseWriterWrapper
	edit     func(status int, header http.Header)
	hasBegun bool
}

func (w *headerEditor) begin(status int) {
	if !w.hasBegun && status >= http.StatusOK {
		w.hasBegun = true
		w.edit(status, w.Header())
	}
}

func (w *headerEditor) WriteHeader(status int) {
	w.begin(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *headerEditor) Write(p []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(p)
}

func (w *headerEditor) ReadFrom(r io.Reader) (int64, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriterWrapper.ReadFrom(r)
}

func (w *headerEditor) FlushError() error {
	w.begin(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}
