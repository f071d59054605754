package canonicalize

import (
	"cmp"
	"net/http"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
)

// An instance inside handle or route runs after basic_auth, which has then judged
// the URL as it was sent. So it must not change that URL into one which has a rule.

// heedEarlierRules takes back a decision that would lead round a rule, or into a loop.
func (h *Handler) heedEarlierRules(r *http.Request, request *decide.Request, j *judgement) {
	isAsSent := j.Forward == j.raw && j.raw == j.client
	if j.Refusal != nil || isAsSent || h.readers() == (loaded.Readers{}) {
		return
	}
	t := trials{r, j}
	leadsRound := t.leadsRoundRule()
	if j.FixesEnding() && (leadsRound || t.redirectMayLoop()) {
		// A folder's final slash is no trick, so it can stay, unless it hides the path from a later rule.
		kept := h.decider.KeepingEnding().Request(request)
		if kept.Refusal != nil || !t.of(j.client, kept.Forward).SkipsRuleOf(t.of(j.client, j.Forward)) {
			j.Decision = kept
			leadsRound = t.leadsRoundRule()
		}
	}
	if decide.EndsInSessionID(j.raw) && t.redirectMayLoop() {
		j.Outcome, j.Location = decide.Rewritten, ""
		leadsRound = t.leadsRoundRule()
	}
	if leadsRound {
		h.decider.TurnAway(&j.Decision, request, t.isNewPath())
	}
}

// trials asks the routes about a request's other URLs.
type trials struct {
	r *http.Request
	*judgement
}

// sending returns the request of a client who has sent another target, or nil if no client can.
func (t trials) sending(target string) *http.Request {
	clone := t.r.Clone(t.r.Context())
	clone.Method, clone.Host = originalRequest(t.r).Method, t.clientHost
	repl := caddy.NewReplacer()
	// A trial has no error and checks no password, but its routes may read their results.
	copyPlaceholders(repl, replacerOf(t.r), []string{"http.error.status_code", authenticatedUser})
	r, _ := prepareAs(clone, target, repl, nil)
	return r
}

// of returns the way of a client who has sent one target, of which the instance makes another.
func (t trials) of(sent, forwarded string) loaded.Trial {
	r := t.sending(sent)
	if r == nil {
		return loaded.Trial{}
	}
	return t.handler.place.Try(r, func(r *http.Request) {
		_ = writeTarget(r, "", forwarded) // applying the decision reports that
	})
}

// forwardAuthStops costs the server a second question, so a dry run leaves it out.
func (t trials) forwardAuthStops(target string) bool {
	r := t.sending(target)
	return r != nil && !t.handler.DryRun && t.handler.place.ForwardAuthStops(r)
}

// canonicalAsClient returns what the client would have sent in place of its target, with any stripped prefix.
func (t trials) canonicalAsClient() string {
	return t.handler.decider.Original(t.client, t.raw, t.Forward)
}

// isNewPath is also true for /app//a inside handle_path, which makes /a of it, because PHP then gets /app/a.
func (t trials) isNewPath() bool {
	return decide.IsNewPath(t.raw, t.Forward) || decide.IsNewPath(t.client, t.canonicalAsClient())
}

// leadsRoundRule reports whether a client who had sent the canonical form would meet more rules than this one.
func (t trials) leadsRoundRule() bool {
	if !t.GoesOn() {
		return false
	}
	isNewPath := t.isNewPath()
	if !isNewPath && (!t.handler.readers().OfQuery || decide.IsCosmetic(t.Forward, t.raw)) {
		return false
	}
	canonical := t.canonicalAsClient()
	if _, isStripped := decide.StrippedPrefix(t.client, t.raw); isNewPath && !isStripped {
		// A rewrite has hidden what the client would have to send.
		canonical = cmp.Or(t.handler.decider.Reference(t.client).Canonical, canonical)
	}
	actual, direct := t.of(t.client, t.Forward), t.of(canonical, t.Forward)
	if !isNewPath {
		return actual.SkipsRuleOf(direct)
	}
	return actual.SkipsGateOf(direct) || (actual.HasReached && actual.WasRead && t.forwardAuthStops(canonical))
}

// redirectMayLoop is about a redirect of our own. If the origin redirected
// from there back to here, the client would have to be given that redirect.
func (t trials) redirectMayLoop() bool {
	asSent := decide.Spelling{Target: t.raw, AsClient: t.client}
	return t.Outcome == decide.Redirected && t.forbidSecondRequest(t.Location, asSent)
}

// forbidSecondRequest reports whether a client who has sent one target has to send the origin's spelling itself.
func (t trials) forbidSecondRequest(sent string, wanted decide.Spelling) bool {
	if t.handler.readers() == (loaded.Readers{}) {
		return false
	}
	actual := t.of(sent, wanted.Target)
	return !actual.HasReached || actual.WasRead || actual.SkipsGateOf(t.of(wanted.AsClient, wanted.Target))
}

// rebindEarlierMaps makes the map handlers before the instance read a second request, and not the first.
func (t trials) rebindEarlierMaps(second *http.Request) {
	if t.handler.readers() == (loaded.Readers{}) {
		return
	}
	for _, h := range t.of(t.client, t.Forward).Maps {
		loaded.RunAlone(h, second) // a map only adds its placeholders, and cannot fail
	}
}
