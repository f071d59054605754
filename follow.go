package canonicalize

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Suppose the handler sends ?tag=a,b and the origin redirects to ?tag=a%2Cb. A
// client who followed that would be rewritten again, for ever. So the handler
// drops such a redirect, and makes a second request in the origin's spelling.

// mendsRedirects reports whether the origin's redirect could loop or lose a
// campaign. Under action redirect even a canonical request can loop, because
// the handler would send the client back from the origin's spelling.
func (h *Handler) mendsRedirects(r *http.Request, j *judgement) bool {
	if h.decider.Settings.OriginRedirects == config.KeepRedirects || h.Action == policy.ActionPass {
		return false
	}
	isRewritten := j.Forward != j.raw && !j.IsSpared
	return (isRewritten || h.Action == policy.ActionRedirect) && canBeRepeated(r)
}

// A follower sends one client's request through the later handlers, until it has an answer for the client.
type follower struct {
	*judgement
	start  *checkpoint
	scheme string
	body   *sensedBody // nil if the request surely has none

	mayEcho  bool
	followed []string
	second   *http.Request // the latest one; nil until a redirect is dropped

	// What the dropped redirects leave to the final answer.
	cookies, vary []string
	isPrivate     bool

	first attempt
}

// serveFollowing is the whole of the second request. mayEcho is as in a decide.Exchange.
func serveFollowing(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, j *judgement, mayEcho bool) error {
	f := &follower{judgement: j, scheme: scheme(r), mayEcho: mayEcho}
	if r.ContentLength < 0 {
		f.body = senseBody(r)
	}
	f.start = takeCheckpoint(w, r)
	defer f.start.release()

	last := &f.first
	err := last.serve(w, r, next, f)
	for last.isDropped() {
		f.start.rewindAnswer(w)
		if f.second, err = f.start.newRequest(w, j, last.follow); err != nil {
			return caddyhttp.Error(http.StatusInternalServerError, err)
		}
		last = new(attempt)
		err = last.serve(w, f.second, next, f)
	}
	if !last.hasStatus { // it has failed, or has left the status to the server
		f.finishHeader(w.Header())
	}
	if f.second == nil {
		return err
	}
	first := &f.start.request
	handBackPlaceholders(first, f.second, w.Header()) // again, for the answer's duration
	handBackLogSettings(first, f.second)
	if err == nil {
		return nil
	}
	if f.first.ctx.isAbandoned() { // the error routes get r, and need a context that works
		*r = *r.WithContext(first.Context())
	}
	return cmp.Or(handBackToErrorRoutes(first, f.second, j), err)
}

// judgeAnswer looks at an answer before it is sent. It returns the spelling to
// ask for instead, or nothing once it has made the header ready for the client.
func (f *follower) judgeAnswer(status int, header http.Header) (follow decide.Spelling) {
	hasBody := f.body != nil && f.body.hasBytes.Load()
	if locations := header["Location"]; len(locations) > 0 && decide.IsRedirect(status) && !hasBody {
		cookies := header["Set-Cookie"]
		cookies = slices.DeleteFunc(slices.Clone(cookies), func(cookie string) bool {
			return slices.Contains(f.start.responseHeader.get("Set-Cookie"), cookie)
		})
		mend := f.handler.decider.OriginRedirect(f.exchange(status, header, len(cookies) > 0))
		f.isPrivate = f.isPrivate || mend.IsPrivate
		if mend.Follow.Target != "" {
			f.noteDropped(mend, cookies, header["Vary"])
			return mend.Follow
		}
		if mend.IsRestored {
			f.handler.metrics.restored.Inc()
		}
		header["Location"] = append([]string{mend.Location}, locations[1:]...)
	}
	f.finishHeader(header)
	return decide.Spelling{}
}

func (f *follower) exchange(status int, header http.Header, setsCookie bool) decide.Exchange {
	r := f.start.savedRequest()
	x := decide.Exchange{
		Site:   decide.Site{Scheme: f.scheme, Host: f.Host},
		Client: f.client, Raw: f.raw, Sent: f.Forward,
		Location: header.Get("Location"), Status: status, Header: header, SetsCookie: setsCookie,
		RequestHeader: r.Header, HeaderLimit: f.handler.headerLimit(),
		Followed: f.followed, MayEcho: f.mayEcho,
	}
	if f.handler.followsRoutes() {
		x.SkipsRule = (&trials{r: r, judgement: f.judgement}).forbidSecondRequest
	}
	return x
}

func (f *follower) noteDropped(mend decide.Mend, cookies, vary []string) {
	f.cookies, f.vary = withCookies(f.cookies, cookies), append(f.vary, vary...)
	f.mayEcho = false // from now on the placeholders give the spelling that is asked for
	if !mend.IsRepeat {
		f.followed = append(f.followed, mend.Follow.Target)
		f.handler.metrics.followed.Inc()
		f.handler.logFollowed(f.judgement, mend.Follow.Target)
	}
}

// finishHeader gives the final answer what the dropped redirects have left.
func (f *follower) finishHeader(header http.Header) {
	if len(f.cookies) > 0 {
		header["Set-Cookie"] = withCookies(f.cookies, header["Set-Cookie"])
	}
	cachecontrol.AddVary(header, f.vary)
	if f.isPrivate {
		cachecontrol.MakePrivate(header)
	}
	if f.second != nil {
		handBackPlaceholders(&f.start.request, f.second, header)
	}
}

// withCookies returns two answers' Set-Cookie values, without the earlier ones that a later one replaces.
func withCookies(earlier, later []string) []string {
	identity := func(line string) string {
		cookie, err := http.ParseSetCookie(line)
		if err != nil {
			return line
		}
		return cookie.Name + ";" + cookie.Domain + ";" + cookie.Path
	}
	kept := slices.DeleteFunc(slices.Clone(earlier), func(line string) bool {
		return slices.ContainsFunc(later, func(other string) bool { return identity(other) == identity(line) })
	})
	return append(kept, later...)
}
