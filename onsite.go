package canonicalize

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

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
	return caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		return next.ServeHTTP(&onSiteWriter{caddyhttp.ResponseWriterWrapper{ResponseWriter: w}, paths}, r)
	})
}

type onSiteWriter struct {
	caddyhttp.ResponseWriterWrapper
	decodedPaths []string
}

func (w *onSiteWriter) WriteHeader(status int) {
	if locations := w.Header()["Location"]; len(locations) > 0 && decide.IsRedirect(status) {
		w.Header()["Location"] = append([]string{decide.KeepOnSite(locations[0], w.decodedPaths...)}, locations[1:]...)
	}
	w.ResponseWriter.WriteHeader(status)
}
