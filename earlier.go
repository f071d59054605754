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

// heedEarlierRules takes back a decision that would lead round a rule, or into a loop.
func (h *Handler) heedEarlierRules(r *http.Request, request *decide.Request, j *judgement) {
	if j.Refusal != nil || j.Forward == j.raw || h.readers() == (loaded.Readers{}) {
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
		h.decider.TurnAway(&j.Decision, request)
	}
}

// trials asks the routes about a request's other URLs.
type trials struct {
	r *http.Request
	*judgement
}

// of returns the way of a client who has sent one target, of which the instance makes another.
func (t trials) of(sent, forwarded string) loaded.Trial {
	clone := t.r.Clone(t.r.Context())
	clone.Method, clone.Host = originalRequest(t.r).Method, t.clientHost
	repl := caddy.NewReplacer()
	copyPlaceholders(repl, replacerOf(t.r), []string{"http.error.status_code"}) // which chooses among error routes
	r, err := prepareAs(clone, sent, repl, nil)
	if err != nil { // no client can send it
		return loaded.Trial{}
	}
	return t.handler.place.Try(r, func(r *http.Request) {
		_ = writeTarget(r, "", forwarded) // applying the decision reports that
	})
}

// leadsRoundRule reports whether a client who had sent the canonical form would meet more rules than this one.
func (t trials) leadsRoundRule() bool {
	rawPath, _ := rawurl.CutQuery(t.raw)
	path, _ := rawurl.CutQuery(t.Forward)
	isNewPath := !decide.IsCosmetic(path, rawPath)
	if !t.GoesOn() || (!isNewPath && (!t.handler.readers().OfQuery || decide.IsCosmetic(t.Forward, t.raw))) {
		return false
	}
	canonical := t.handler.decider.Original(t.client, t.raw, t.Forward)
	if _, isStripped := decide.StrippedPrefix(t.client, t.raw); isNewPath && !isStripped {
		// A rewrite has hidden what the client would have to send.
		canonical = cmp.Or(t.handler.decider.Reference(t.client).Canonical, canonical)
	}
	actual, direct := t.of(t.client, t.Forward), t.of(canonical, t.Forward)
	return actual.SkipsRuleOf(direct) || (isNewPath && actual.SkipsGateOf(direct))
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
func (t trials) rebindEarlierMaps(second *http.Request) error {
	if t.handler.readers() == (loaded.Readers{}) {
		return nil
	}
	for _, h := range t.of(t.client, t.Forward).Maps {
		if err := loaded.RunAlone(h, second); err != nil {
			return err
		}
	}
	return nil
}
