package canonicalize

import (
	"cmp"
	"net/http"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// An instance inside handle or route runs after basic_auth, which has then judged
// the URL as it was sent. So it must not change that URL into one which has a rule.

// heedEarlierRules takes back as much of a decision as would lead round a rule, or into a loop.
func (h *Handler) heedEarlierRules(r *http.Request, request *decide.Request, j *judgement) {
	isAsSent := j.Forward == j.raw && j.raw == j.client
	if j.Refusal != nil || isAsSent || !h.followsRoutes() {
		return
	}
	t := &trials{r: r, judgement: j}
	risk := t.riskOfChange()
	if j.FixesEnding() && (risk != none || t.riskOfLoop() != none) {
		// A folder's final slash is no trick, so it can stay.
		if kept := t.decidedBy(j.decider.KeepingEnding(), request); !kept.hidesFromLaterRule(j) {
			*j = *kept.judgement
			risk = t.riskOfChange()
		}
	}
	if t.riskOfLoop() == certain {
		j.Outcome, j.Location = decide.Rewritten, ""
		risk = t.riskOfChange()
	}
	switch risk {
	case none:
		return
	case possible:
		// The origin gets the path that the server has admitted, as it does without the handler.
		if kept := t.decidedBy(j.decider.KeepingPath(), request); !kept.hidesFromLaterRule(j) {
			*j = *kept.judgement
			return
		}
	case certain:
		// A rule may have admitted ?preview=1, which "only page" would turn into the whole page.
		kept := t.decidedBy(j.decider.KeepingPairs(), request)
		if kept.GoesOn() && kept.Forward != j.Forward && kept.riskOfChange() == none {
			*j = *kept.judgement
			return
		}
	}
	j.decider.TurnAway(&j.Decision, request, t.isNewPath())
}

// decidedBy returns the trials of a milder decision about the same request.
func (t *trials) decidedBy(milder *decide.Decider, request *decide.Request) *trials {
	j := *t.judgement
	j.decider, j.Decision = milder, milder.Request(request)
	return &trials{t.r, &j, t.place()}
}

// hidesFromLaterRule reports whether a milder decision would get past a rule that the full one meets.
func (t *trials) hidesFromLaterRule(full *judgement) bool {
	return t.Refusal == nil && t.of(t.client, t.Forward).SkipsRuleOf(t.of(t.client, full.Forward))
}

// canonicalAsClient returns what the client would have sent in place of its target, with any stripped prefix.
func (t *trials) canonicalAsClient() string { return t.decider.Original(t.client, t.raw, t.Forward) }

// isNewPath is also true for /app/./a inside handle_path, which makes /a of it, because PHP then gets /app/a.
func (t *trials) isNewPath() bool {
	return decide.IsNewPath(t.raw, t.Forward) || decide.IsNewPath(t.client, t.canonicalAsClient())
}

// riskOfChange says whether a client who had sent the canonical form would meet more rules than this one.
func (t *trials) riskOfChange() risk {
	if !t.GoesOn() {
		return none
	}
	isNewPath := t.isNewPath()
	if !isNewPath && (!t.handler.readers().OfQuery || decide.IsCosmetic(t.Forward, t.raw)) {
		return none
	}
	canonical := t.canonicalAsClient()
	if _, isStripped := decide.StrippedPrefix(t.client, t.raw); isNewPath && !isStripped {
		// A rewrite has hidden what the client would have to send.
		canonical = cmp.Or(t.decider.Reference(t.client).Canonical, canonical)
	}
	canonical = t.handler.decider.WithNamedPairs(canonical, t.client)
	switch actual, direct := t.of(t.client, t.Forward), t.of(canonical, t.Forward); {
	case actual.SkipsRuleOf(direct), isNewPath && actual.SkipsGateOf(direct):
		return certain
	case isNewPath && actual.HasReached && actual.WasRead:
		return t.askForwardAuth(canonical)
	}
	return none
}

// riskOfSecondRequest is for a client who has sent one target, and whose origin wants another spelling.
func (t *trials) riskOfSecondRequest(sent string, wanted decide.Spelling) risk {
	switch actual := t.of(sent, wanted.Target); {
	case !actual.HasReached:
		return possible
	case actual.SkipsGateOf(t.of(wanted.AsClient, wanted.Target)):
		return certain
	case actual.WasRead:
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
		return t.askForwardAuth(wanted.AsClient) == certain
	}
	return risk != none
}
