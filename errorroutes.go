package canonicalize

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// serveErrorRoute serves handle_errors, where Caddy has restored the original
// URL. The request has failed and been counted, so it only rewrites.
func (h *Handler) serveErrorRoute(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	state := stateOf(r)
	if state.isErrorDecided {
		return next.ServeHTTP(w, r)
	}
	state.isErrorDecided = !h.DryRun
	j := new(judgement)
	h.judge(r, j, true)
	if state.judgement.handler == nil {
		state.judgement = *j
	}
	if h.DryRun || j.Outcome == decide.Rejected {
		return next.ServeHTTP(w, r)
	}
	if err := apply(r, j); err != nil {
		return caddyhttp.Error(http.StatusInternalServerError, err)
	}
	return keepingOnSite(next, r, j, originalRequest(r).URL.Path).ServeHTTP(w, r)
}

// keepEndingForErrorRoutes gives a failed request its final slash or index file back. The handler
// cannot follow an error route's redirect, so a backup server that asked for them would loop.
func keepEndingForErrorRoutes(r *http.Request, j *judgement, failure error) error {
	status := caddyhttp.Error(http.StatusInternalServerError, failure).StatusCode
	isDenied := status == http.StatusUnauthorized || status == http.StatusForbidden
	if server := j.handler.place.Server; isDenied || server == nil || server.Errors == nil {
		return nil
	}
	t, original := &trials{r: r, judgement: j}, originalRequest(r)
	request := decide.Request{Method: original.Method, Target: j.raw, IsErrorRoute: true}
	if decide.IsNewPath(j.Forward, j.decider.Request(&request).Forward) {
		return nil // a second request has failed, in the spelling that the origin wanted
	}
	kept := t.decidedBy(j.decider.KeepingEnding(), &request)
	if !kept.GoesOn() {
		return nil
	}
	// Error routes run without the site's rules, and those have judged /admin, not /admin/.
	if way := t.of(j.client, kept.Forward); way.MeetsReader() || t.of(j.client, j.Forward).SkipsGateOf(way) {
		return nil
	}
	j.Forward = kept.Forward
	return moveOriginal(r, j, rawurl.TargetOf(original.URL), kept.canonicalAsClient())
}
