package canonicalize

import (
	"cmp"
	"net/http"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// An instance inside handle or route runs after basic_auth, which has then judged
// the URL as it was sent. So it must not change that URL into one which has a rule.

// heedEarlierRules takes back a decision that would lead round a rule, or into a loop.
func (h *Handler) heedEarlierRules(r *http.Request, request *decide.Request, j *judgement) {
	isAsSent := j.Forward == j.raw && j.raw == j.client
	if j.Refusal != nil || isAsSent || !h.followsRoutes() {
		return
	}
	t, decider := &trials{r: r, judgement: j}, h.decider
	leadsRound := t.leadsRoundRule()
	if j.FixesEnding() && (leadsRound || t.riskOfLoop() != none) {
		// A folder's final slash is no trick, so it can stay, unless it hides the path from a later rule.
		kept := decider.KeepingEnding().Request(request)
		if kept.Refusal != nil || !t.of(j.client, kept.Forward).SkipsRuleOf(t.of(j.client, j.Forward)) {
			j.Decision, decider = kept, decider.KeepingEnding()
			leadsRound = t.leadsRoundRule()
		}
	}
	if t.riskOfLoop() == certain {
		j.Outcome, j.Location = decide.Rewritten, ""
		leadsRound = t.leadsRoundRule()
	}
	if !leadsRound {
		return
	}
	// A rule may have admitted ?preview=1, which "only page" would turn into the whole page.
	withPairs := *j
	withPairs.Decision = decider.KeepingPairs().Request(request)
	if withPairs.GoesOn() && withPairs.Forward != j.Forward && !(&trials{r, &withPairs, t.retraced}).leadsRoundRule() {
		j.Decision = withPairs.Decision
		return
	}
	decider.TurnAway(&j.Decision, request, t.isNewPath())
}

// canonicalAsClient returns what the client would have sent in place of its target, with any stripped prefix.
func (t *trials) canonicalAsClient() string {
	return t.handler.decider.Original(t.client, t.raw, t.Forward)
}

// isNewPath is also true for /app/./a inside handle_path, which makes /a of it, because PHP then gets /app/a.
func (t *trials) isNewPath() bool {
	return decide.IsNewPath(t.raw, t.Forward) || decide.IsNewPath(t.client, t.canonicalAsClient())
}

// leadsRoundRule reports whether a client who had sent the canonical form would meet more rules than this one.
func (t *trials) leadsRoundRule() bool {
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
	canonical = t.handler.decider.WithNamedPairs(canonical, t.client)
	actual, direct := t.of(t.client, t.Forward), t.of(canonical, t.Forward)
	if !isNewPath {
		return actual.SkipsRuleOf(direct)
	}
	return actual.SkipsGateOf(direct) || (actual.HasReached && actual.WasRead && t.forwardAuthStops(canonical))
}

// A risk says whether a second request would get round a rule.
type risk uint8

const (
	none     risk = iota
	possible      // an earlier rule may have read the URL, as forward_auth and plugins do
	certain
)

// riskOfSecondRequest is for a client who has sent one target, and whose origin wants another spelling.
func (t *trials) riskOfSecondRequest(sent string, wanted decide.Spelling) risk {
	switch actual := t.of(sent, wanted.Target); {
	case actual.SkipsGateOf(t.of(wanted.AsClient, wanted.Target)):
		return certain
	case actual.WasRead || !actual.HasReached:
		return possible
	}
	return none
}

// riskOfLoop is about a redirect of our own. If the origin redirected from there back to
// here, and no second request could be made, the client would have to be given that redirect.
func (t *trials) riskOfLoop() risk {
	if t.Outcome != decide.Redirected {
		return none
	}
	return t.riskOfSecondRequest(t.Location, decide.Spelling{Target: t.raw, AsClient: t.client})
}

// forbidSecondRequest is the SkipsRule of a decide.Exchange.
func (t *trials) forbidSecondRequest(wanted decide.Spelling, isOnlyWay bool) bool {
	risk := t.riskOfSecondRequest(t.client, wanted)
	if risk == possible && isOnlyWay {
		return t.forwardAuthStops(wanted.AsClient)
	}
	return risk != none
}
