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
	case config.LogAll:
		return true
	case config.LogRejections:
		return outcome == decide.Rejected
	case config.LogOff:
		return false
	default:
		return outcome != decide.Unchanged
	}
}

func (h *Handler) log(r *http.Request, j *judgement) {
	if !h.logs(j.Outcome) {
		return
	}
	level, limit := zapcore.InfoLevel, h.changeLimit
	if j.Refusal != nil {
		level, limit = zapcore.WarnLevel, h.rejectionLimit
	}
	if entry, skipped := h.checkLog(level, limit, "judged request URL"); entry != nil {
		entry.Write(zap.Inline(loggedRequest{r, j}), skipped)
	}
}

// checkLog returns nil if the entry is not to be written. The field counts the entries that were left out.
func (h *Handler) checkLog(level zapcore.Level, limit *logLimit, message string) (*zapcore.CheckedEntry, zap.Field) {
	if !h.logger.Core().Enabled(level) {
		return nil, zap.Skip()
	}
	switch skipped, ok := limit.allow(); {
	case !ok:
		return nil, zap.Skip()
	case skipped > 0:
		return h.logger.Check(level, message), zap.Int64("skipped", skipped)
	}
	return h.logger.Check(level, message), zap.Skip()
}

// A loggedRequest writes its own fields, which saves building a list of them.
type loggedRequest struct {
	r *http.Request
	*judgement
}

// MarshalLogObject writes strings, not byte strings, which a log's regexp filter would pass by.
func (l loggedRequest) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	h := l.handler
	raw, canonical := h.decider.Shown(l.raw, l.Canonical)
	clientIP, _ := caddyhttp.GetVar(l.r.Context(), caddyhttp.ClientIPVarKey).(string)
	enc.AddString("outcome", l.Outcome.String())
	enc.AddString("raw", raw)
	enc.AddString("canonical", canonical)
	err := enc.AddArray("findings", (*loggedFindings)(l.judgement))
	enc.AddString("policy", h.decider.PolicyID)
	enc.AddBool("dry_run", h.DryRun)
	enc.AddString("method", logtext.Short(l.r.Method))
	enc.AddString("host", logtext.Short(l.r.Host))
	enc.AddString("client_ip", clientIP)
	if l.Refusal == nil {
		return err
	}
	if l.Refusal.ReadErr != nil {
		enc.AddString("error", logtext.Short(l.Refusal.ReadErr.Error()))
	} else {
		enc.AddString("finding", l.Refusal.Cause.Found.String())
		enc.AddInt("offset", l.Refusal.Cause.Offset)
	}
	enc.AddString("hint", l.Refusal.Hint)
	return err
}

type loggedFindings judgement

func (l *loggedFindings) MarshalLogArray(enc zapcore.ArrayEncoder) error {
	for f := range l.Findings() {
		enc.AppendString(f.String())
	}
	return nil
}

// logFollowed reports a second request, and the setting that would save it.
func (h *Handler) logFollowed(j *judgement, location string) {
	if h.Log == config.LogOff {
		return
	}
	entry, skipped := h.checkLog(zapcore.WarnLevel, h.changeLimit, "followed the origin's redirect to another spelling")
	if entry == nil {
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
		skipped,
	)
}

// addToAccessLog does nothing on a server without access logs, because adding
// a field allocates.
func addToAccessLog(ctx context.Context, j *judgement) {
	server, _ := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if server == nil || server.Logs == nil {
		return
	}
	logFieldsOf(ctx).Add(zap.Object("canonicalize", j))
}

// MarshalLogObject writes the access log's fields, once the request is over.
func (j *judgement) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	_, canonical := j.handler.decider.Shown(j.raw, j.Canonical)
	enc.AddString("outcome", j.Outcome.String())
	enc.AddString("canonical", canonical)
	err := enc.AddArray("findings", (*loggedFindings)(j))
	enc.AddBool("dry_run", j.handler.DryRun)
	if j.handler.Name != "" {
		enc.AddString("name", j.handler.Name)
	}
	return err
}
