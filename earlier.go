package canonicalize

import (
	"cmp"
	"net/http"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// An instance inside handle or route runs after basic_auth, which has then judged
// the URL as it was sent. So it must not change that URL into one which has a rule.

// heedEarlierRules takes back the part of a decision that would lead round a rule, or into a loop.
func (h *Handler) heedEarlierRules(r *http.Request, request *decide.Request, j *judgement) {
	if j.Refusal != nil || j.Forward == j.raw || h.isFirst() {
		return
	}
	if j.Outcome == decide.Redirected && !decide.IsCosmetic(j.Location, j.raw) {
		// The origin may redirect from there to here, and the client would be given that redirect.
		back := h.skippedRules(r, j, j.Location, decide.Spelling{Target: j.raw, AsClient: j.client})
		if back == (loaded.Skipped{}) {
			return
		}
		request.CannotRedirect = true
		j.Decision = h.decider.Request(request)
	}
	rawPath, _ := rawurl.CutQuery(j.raw)
	path, _ := rawurl.CutQuery(j.Forward)
	if j.Outcome == decide.Rewritten && !decide.IsCosmetic(path, rawPath) {
		canonical := decide.Spelling{Target: j.Forward, AsClient: h.decider.Original(j.client, j.raw, j.Forward)}
		if h.skippedRules(r, j, j.client, canonical).ByMatcher {
			request.KeepsPath = true
			j.Decision = h.decider.Request(request)
		}
	}
}

// skippedRules returns what a client who has sent one target gets round, if the instance sends on another.
func (h *Handler) skippedRules(r *http.Request, j *judgement, sent string, other decide.Spelling) loaded.Skipped {
	if h.isFirst() {
		return loaded.Skipped{}
	}
	trial := func(target string) (*http.Request, error) {
		clone := r.Clone(r.Context())
		clone.Method, clone.Host = originalRequest(r).Method, j.clientHost
		return prepareAs(clone, target, caddy.NewReplacer(), nil)
	}
	asSent, sentErr := trial(sent)
	asOther, otherErr := trial(other.AsClient)
	if cmp.Or(sentErr, otherErr) != nil {
		return loaded.Skipped{ByMatcher: true}
	}
	respell := func(r *http.Request) { _ = writeTarget(r, "", other.Target) } // applying the decision reports that
	return h.place.Skips(asSent, respell, asOther)
}
