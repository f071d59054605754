package canonicalize

import (
	"context"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
)

func (h *Handler) logs(outcome decide.Outcome) bool {
	switch h.Log {
	case LogAll:
		return true
	case LogRejections:
		return outcome == decide.Rejected
	case LogOff:
		return false
	default:
		return outcome != decide.Unchanged
	}
}

func (h *Handler) log(r *http.Request, j *judgement) {
	if !h.logs(j.Outcome) {
		return
	}
	level := zapcore.InfoLevel
	if j.Refusal != nil {
		level = zapcore.WarnLevel
	}
	entry := h.logger.Check(level, "judged request URL")
	if entry == nil {
		return
	}
	raw, canonical := h.decider.Shown(j.raw, j.Canonical)
	clientIP, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	// Strings, not byte strings, which a log's regexp filter would pass by.
	fields := []zap.Field{
		zap.String("outcome", j.Outcome.String()),
		zap.String("raw", raw),
		zap.String("canonical", canonical),
		zap.Strings("findings", j.FindingNames()),
		zap.String("policy", h.decider.PolicyID),
		zap.Bool("dry_run", h.DryRun),
		zap.String("method", logtext.Short(r.Method)),
		zap.String("host", logtext.Short(r.Host)),
		zap.String("client_ip", clientIP),
	}
	entry.Write(append(fields, refusalFields(j.Refusal)...)...)
}

func refusalFields(refusal *decide.Refusal) []zap.Field {
	switch {
	case refusal == nil:
		return nil
	case refusal.ReadErr != nil:
		return []zap.Field{zap.String("error", logtext.Short(refusal.ReadErr.Error())), zap.String("hint", refusal.Hint)}
	}
	return []zap.Field{
		zap.String("finding", refusal.Cause.Found.String()),
		zap.Int("offset", refusal.Cause.Offset),
		zap.String("hint", refusal.Hint),
	}
}

// logFollowed reports a second request, and the setting that would save it.
func (h *Handler) logFollowed(j *judgement, location string) {
	entry := h.logger.Check(zapcore.WarnLevel, "followed the origin's redirect to another spelling")
	if h.Log == LogOff || entry == nil {
		return
	}
	_, canonical := h.decider.Shown(j.raw, j.Canonical)
	shownLocation := h.decider.Redactor.URL(location)
	if canonical != h.decider.Redactor.URL(j.Canonical) {
		shownLocation = logtext.Redacted // the policy has moved a secret, and the origin has copied that
	}
	head := location[:min(len(location), logtext.MaxShown)] // Changes is slow
	entry.Write(
		zap.String("canonical", canonical),
		zap.String("location", shownLocation),
		zap.String("policy", h.decider.PolicyID),
		zap.String("host", logtext.Short(j.Host)),
		zap.String("hint", config.Hint(config.LinesToSpare(h.decider.Engine.Rules(), h.decider.Changes(head)))),
	)
}

// addToAccessLog does nothing on a server without access logs, because adding
// a field allocates.
func addToAccessLog(ctx context.Context, j *judgement) {
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if server == nil || server.Logs == nil {
		return
	}
	if extra, ok := ctx.Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields); ok {
		extra.Add(zap.Object("canonicalize", j))
	}
}

// MarshalLogObject writes the access log's fields, once the request is over.
func (j *judgement) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	_, canonical := j.handler.decider.Shown(j.raw, j.Canonical)
	enc.AddString("outcome", j.Outcome.String())
	enc.AddString("canonical", canonical)
	zap.Strings("findings", j.FindingNames()).AddTo(enc)
	enc.AddBool("dry_run", j.handler.DryRun)
	if j.handler.Name != "" {
		enc.AddString("name", j.handler.Name)
	}
	return nil
}
