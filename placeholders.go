package canonicalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
)

// placeholder is a caddy.ReplacerFunc. Values are made when they are asked for.
// Configs act on uri, dropped and finding, so in a dry run these tell what
// happened, and only outcome and findings tell what would have.
func (j *judgement) placeholder(key string) (any, bool) {
	name, ok := strings.CutPrefix(key, "http.canonicalize.")
	if !ok {
		return nil, false
	}
	uri := j.uri()
	path, query, _ := strings.Cut(uri, "?")
	switch name {
	case "uri":
		return uri, true
	case "path":
		return path, true
	case "query":
		return query, true
	case "raw":
		return logtext.Printable(j.raw), true
	case "outcome":
		return j.Outcome.String(), true
	case "findings":
		return strings.Join(j.FindingNames(), ","), true
	case "dropped":
		if j.handler.DryRun {
			return "", true
		}
		return j.decider.Engine.Dropped(j.raw), true
	case "policy":
		return j.handler.decider.PolicyID, true
	case "finding":
		if j.Refusal == nil || j.Refusal.ReadErr != nil || j.handler.DryRun {
			return "", true
		}
		return j.Refusal.Cause.Found.String(), true
	}
	return nil, false
}

// uri is the target that goes on. Configs hand it to the upstream, as FastCGI's
// REQUEST_URI, so a dry run and action pass must leave it as it was sent.
func (j *judgement) uri() string {
	if j.handler.DryRun {
		return j.raw
	}
	return j.Forward
}
