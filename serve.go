package canonicalize

import (
	"cmp"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// ServeHTTP judges the request, reports the outcome, and then acts on it.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	if !decide.NamesResource(r.Method, r.URL.Path) {
		return next.ServeHTTP(w, r)
	}
	if isInErrorRoute(r) {
		return h.serveErrorRoute(w, r, next)
	}
	state := stateOf(r)
	if state.isDecided {
		return next.ServeHTTP(w, r)
	}
	state.isDecided = !h.DryRun

	j := &state.judgement
	h.judge(r, j, false)
	var form *formBody
	if h.FormBody > 0 && j.GoesOn() && hasFormBody(r) {
		form = h.judgeFormBody(r, j)
	}

	h.metrics.count(j)
	h.log(r, j)

	if form != nil {
		applyFormBody(r, form, j)
	}
	switch {
	case h.DryRun:
		return next.ServeHTTP(w, r)
	case j.Outcome == decide.Rejected:
		return h.refuse(w, r, j, form != nil)
	case j.Outcome == decide.Redirected:
		h.redirect(w, j)
		return nil
	}
	clientPath := originalRequest(r).URL.Path
	mayEcho, err := applyToOriginal(r, j)
	if err = cmp.Or(err, apply(r, j)); err != nil {
		return h.fail(w, r, j, http.StatusInternalServerError, err)
	}
	next = keepingPrivate(keepingOnSite(next, r, j, clientPath), r, j)
	if h.mendsRedirects(r, j) {
		err = serveFollowing(w, r, next, j, mayEcho)
	} else {
		err = next.ServeHTTP(w, r)
	}
	if err != nil && j.FixesEnding() {
		return cmp.Or(keepEndingForErrorRoutes(r, j, err), err)
	}
	return err
}

// redirect sets the Location itself, because http.Redirect would clean the path.
func (h *Handler) redirect(w http.ResponseWriter, j *judgement) {
	status := cmp.Or(h.RedirectStatus, http.StatusPermanentRedirect)
	// A browser keeps a permanent redirect for good, and would loop once the policy changes.
	lifetime := "max-age=300"
	if status == http.StatusFound || status == http.StatusTemporaryRedirect {
		lifetime = "max-age=0"
	}
	w.Header().Set("Cache-Control", lifetime)
	if j.Location != j.Canonical { // a cache in front that ignores the campaign would give it to others
		cachecontrol.MakePrivate(w.Header())
	}
	w.Header().Set("Location", j.Location)
	w.WriteHeader(status)
}
