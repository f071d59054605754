package canonicalize

import (
	"io"
	"net/http"
	"net/url"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// mendsRedirects reports whether the origin's redirect could loop or lose a
// campaign. Under action redirect even a canonical request can loop, because
// the handler would send the client back from the origin's spelling.
func (h *Handler) mendsRedirects(r *http.Request, j *judgement) bool {
	if h.decider.Settings.OriginRedirects == config.KeepRedirects || h.Action == policy.ActionPass {
		return false
	}
	return (j.Forward != j.raw || h.Action == policy.ActionRedirect) && canBeRepeated(r)
}

// serveWatched calls next, and watches its answer if a redirect in it may need work.
func serveWatched(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, j *judgement, mends bool) error {
	original := originalRequest(r).URL
	guards := j.handler.Action != policy.ActionPass &&
		(decide.MayPassForHost(original.Path) || decide.MayPassForHost(r.URL.Path))
	if j.RemovesFinalSlash() && !isInErrorRoute(r) {
		// A rule for /admin/* does not match /admin. file_server would serve that folder all the
		// same if the client had sent its slash. This way it redirects, and the rule meets /admin/.
		prefix := decide.StrippedPrefix(rawurl.TargetOf(original), j.raw)
		undo, err := replaceOriginal(r, prefix+j.Forward)
		if err != nil {
			return j.handler.fail(r, http.StatusInternalServerError, err)
		}
		defer undo()
	}
	if !mends && !guards {
		return next.ServeHTTP(w, r)
	}
	watched := &watchedResponse{judgement: j, original: original, scheme: scheme(r), mends: mends, guards: guards}
	watched.repl, _ = r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	watched.ResponseWriter, watched.cookiesBefore = w, len(w.Header()["Set-Cookie"])
	if !mends {
		return next.ServeHTTP(watched, r)
	}
	if r.ContentLength < 0 {
		watched.body = senseBody(r)
	}
	start := takeCheckpoint(w, r)
	defer start.release()
	if err := next.ServeHTTP(watched, r); err != nil || watched.dropped == nil {
		if watched.dropped != nil { // the error routes must not inherit its Location
			start.responseHeader.restore(w.Header())
		}
		return err
	}
	return watched.askAgain(r, next, start)
}

// A watchedResponse looks at the status and the Location before they are sent.
// It buffers nothing, so streams and hijacked connections work through it.
type watchedResponse struct {
	caddyhttp.ResponseWriterWrapper
	judgement     *judgement
	original      *url.URL // as the client sent it
	scheme        string
	repl          *caddy.Replacer
	body          *sensedBody // nil if the request surely has none
	cookiesBefore int

	mends, guards bool
	isSecond      bool
	hasStatus     bool
	dropped       *decide.Mend // set while the answer is being thrown away
}

// askAgain sends the request through the later handlers once more, with the origin's spelling.
func (w *watchedResponse) askAgain(r *http.Request, next caddyhttp.Handler, start *checkpoint) error {
	j, mend, header := w.judgement, w.dropped, w.Header()
	j.handler.metrics.followed.Inc()
	j.handler.logFollowed(j, mend.Follow)

	cookies := header["Set-Cookie"]
	start.responseHeader.restore(header)
	if len(cookies) > w.cookiesBefore {
		header["Set-Cookie"] = cookies
	}
	done, err := rewind(r, start, mend.Follow, mend.FollowAsClient)
	if err != nil {
		return caddyhttp.Error(http.StatusInternalServerError, err)
	}
	defer done()

	// Configs hand {http.canonicalize.uri} to the origin, as FastCGI's REQUEST_URI.
	j.secondTarget = mend.Follow
	w.isSecond, w.hasStatus, w.dropped = true, false, nil
	return next.ServeHTTP(w, r)
}

func (w *watchedResponse) WriteHeader(status int) {
	if !w.hasStatus && status >= http.StatusOK { // 1xx answers come before the real one
		w.hasStatus = true
		if locations := w.Header()["Location"]; len(locations) > 0 && decide.IsRedirect(status) {
			w.Header()["Location"] = append([]string{w.mendLocation(locations[0])}, locations[1:]...)
		}
	}
	if w.dropped == nil {
		w.ResponseWriter.WriteHeader(status)
	}
}

// mendLocation returns the Location for the client, unless it sets w.dropped.
func (w *watchedResponse) mendLocation(location string) string {
	j := w.judgement
	if w.guards {
		sentPath, _ := rawurl.CutQuery(j.Forward)
		location = decide.KeepOnSite(location, w.original.Path, rawurl.Decode(sentPath))
	}
	if !w.mends || (w.body != nil && w.body.hasBytes.Load()) {
		return location
	}
	_, wasProxied := w.repl.Get("http.reverse_proxy.upstream.hostport")
	mend := j.handler.decider.OriginRedirect(decide.Exchange{
		Site:   decide.Site{Scheme: w.scheme, Host: j.Host},
		Client: rawurl.TargetOf(w.original), Raw: j.raw, Sent: j.Forward,
		Location:   location,
		SetsCookie: len(w.Header()["Set-Cookie"]) > w.cookiesBefore,
		WasProxied: wasProxied,
		IsSecond:   w.isSecond,
	})
	if mend.Follow != "" {
		w.dropped = &mend
	}
	if mend.IsRestored {
		j.handler.metrics.restored.Inc()
	}
	return mend.Location
}

// A dropped answer must not reach the client by any way. A flush alone would
// commit a 200 with the redirect's header fields.

func (w *watchedResponse) Write(p []byte) (int, error) {
	w.hasStatus = true
	if w.dropped != nil {
		return len(p), nil
	}
	return w.ResponseWriter.Write(p)
}

func (w *watchedResponse) ReadFrom(r io.Reader) (int64, error) {
	w.hasStatus = true
	if w.dropped != nil {
		return io.Copy(io.Discard, r)
	}
	return w.ResponseWriterWrapper.ReadFrom(r)
}

func (w *watchedResponse) FlushError() error {
	w.hasStatus = true
	if w.dropped != nil {
		return nil
	}
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Interface guard
var _ io.ReaderFrom = (*watchedResponse)(nil)
