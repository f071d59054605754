package canonicalize

import (
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// requestState is shared by the instances that one request reaches.
type requestState struct {
	isDecided      bool // an instance without dry_run has run
	isErrorDecided bool // the same, in handle_errors

	// The deciding instance's, or else the last dry run's.
	judgement judgement
}

// A judgement is a decision, with the instance that made it and the target that it is about.
type judgement struct {
	decide.Decision
	handler *Handler
	decider *decide.Decider // the handler's, or a milder one after an access rule

	raw                string // as it reached the handler
	client, clientHost string // as they were sent
}

const stateVar = "http.handlers.canonicalize"

// stateOf hooks the state into placeholders and the access log once, because
// the first provider of a placeholder wins and a dry run must not be that.
func stateOf(r *http.Request) *requestState {
	ctx := r.Context()
	if state, ok := caddyhttp.GetVar(ctx, stateVar).(*requestState); ok {
		return state
	}
	state := new(requestState)
	caddyhttp.SetVar(ctx, stateVar, state)
	replacerOf(r).Map(state.judgement.placeholder)
	addToAccessLog(ctx, &state.judgement)
	return state
}
