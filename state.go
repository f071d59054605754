package canonicalize

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
)

// requestState is shared by the directives that one pass of a request reaches.
type requestState struct {
	result result // of the directive that has decided, or else of the last dry run

	isDecided      bool // a directive without dry_run has run
	isErrorDecided bool // the same, in handle_errors

	// These are set in a pass that a watcher has started.
	watcher    *watcher
	isFollowed bool   // its URL is the one that the upstream has redirected to
	carried    string // as in a decide.Request
}

const stateVar = "http.handlers.canonicalize"

func stateOf(r *http.Request) *requestState {
	if state, ok := caddyhttp.GetVar(r.Context(), stateVar).(*requestState); ok {
		return state
	}
	return newState(r)
}

// newState hooks the state into placeholders and the access log. That happens
// once, because the first provider of a placeholder wins, and a dry run must not be that.
func newState(r *http.Request) *requestState {
	state := new(requestState)
	caddyhttp.SetVar(r.Context(), stateVar, state)
	reroute.Replacer(r).Map(state.result.placeholder)
	if server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); server != nil && server.Logs != nil {
		reroute.LogFields(r).Add(zap.Object("canonicalize", &state.result)) // this allocates
	}
	return state
}

// placeholder is a caddy.ReplacerFunc. Values are made when they are asked for.
// Configs act on uri, dropped and finding, so in a dry run these tell what
// happened, and only outcome and findings tell what would have.
func (res *result) placeholder(key string) (any, bool) {
	name, ok := strings.CutPrefix(key, "http.canonicalize.")
	if !ok {
		return nil, false
	}
	uri := res.uri()
	path, query, _ := strings.Cut(uri, "?")
	switch name {
	case "uri":
		return uri, true
	case "path":
		return path, true
	case "query":
		return query, true
	case "raw":
		return logtext.Printable(res.raw), true
	case "outcome":
		return res.Outcome.String(), true
	case "findings":
		return strings.Join(res.FindingNames(), ","), true
	case "dropped":
		if res.handler.DryRun {
			return "", true
		}
		return res.handler.decider.Engine.Dropped(res.raw), true
	case "policy":
		return res.handler.decider.PolicyID, true
	case "finding":
		if res.Rejection == nil || res.Rejection.ReadErr != nil || res.handler.DryRun {
			return "", true
		}
		return res.Rejection.Cause.Found.String(), true
	}
	return nil, false
}

// uri is the target that is forwarded. Configs hand it to the upstream, as FastCGI's
// REQUEST_URI, so a dry run and action pass must leave it as it was sent.
func (res *result) uri() string {
	if res.handler.DryRun {
		return res.raw
	}
	return res.Forward
}
