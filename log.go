package canonicalize

import (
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

// report counts and logs a result, once for each request.
func (res *result) report() {
	h := res.handler
	h.metrics.count(&res.Decision)
	if !h.logs(res.Outcome) {
		return
	}
	level, limit := zapcore.InfoLevel, h.changeLimit
	if res.Rejection != nil {
		level, limit = zapcore.WarnLevel, h.rejectionLimit
	}
	if entry, skipped := h.checkLog(level, limit, "checked request URL"); entry != nil {
		entry.Write(zap.Inline((*loggedRequest)(res)), skipped)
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
type loggedRequest result

// MarshalLogObject writes strings, not byte strings, which a log's regexp filter would pass by.
func (l *loggedRequest) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	h := l.handler
	raw, canonical := h.decider.Shown(l.raw, l.Canonical)
	enc.AddString("outcome", l.Outcome.String())
	enc.AddString("raw", raw)
	enc.AddString("canonical", canonical)
	err := enc.AddArray("findings", (*loggedFindings)(l))
	enc.AddString("policy", h.decider.PolicyID)
	enc.AddBool("dry_run", h.DryRun)
	enc.AddString("method", logtext.Short(l.method))
	enc.AddString("host", logtext.Short(l.host))
	enc.AddString("client_ip", l.clientIP)
	if l.Rejection == nil {
		return err
	}
	if l.Rejection.ReadErr != nil {
		enc.AddString("error", logtext.Short(l.Rejection.ReadErr.Error()))
	} else {
		enc.AddString("finding", l.Rejection.Cause.Found.String())
		enc.AddInt("offset", l.Rejection.Cause.Offset)
	}
	enc.AddString("hint", l.Rejection.Hint)
	return err
}

type loggedFindings result

func (l *loggedFindings) MarshalLogArray(enc zapcore.ArrayEncoder) error {
	for f := range l.Findings() {
		enc.AppendString(f.String())
	}
	return nil
}

// logFollowed reports a second request, and the setting that would save it.
func (h *Handler) logFollowed(res *result, location string) {
	if h.Log == config.LogOff {
		return
	}
	entry, skipped := h.checkLog(zapcore.WarnLevel, h.changeLimit, "followed the upstream's redirect to another form of the URL")
	if entry == nil {
		return
	}
	_, canonical := h.decider.Shown(res.raw, res.Canonical)
	shownLocation := h.decider.Redactor.URL(location)
	if canonical != h.decider.Redactor.URL(res.Canonical) {
		shownLocation = logtext.Redacted // the policy has moved a secret, and the upstream has copied that
	}
	head := location[:min(len(location), logtext.MaxShown)] // Changes is slow
	entry.Write(
		zap.String("canonical", canonical),
		zap.String("location", shownLocation),
		zap.String("policy", h.decider.PolicyID),
		zap.String("host", logtext.Short(res.Host)),
		zap.String("hint", config.Hint(config.LinesToSpare(h.decider.Engine.Rules(), h.decider.Changes(head)))),
		skipped,
	)
}

// MarshalLogObject writes the access log's fields, once the request is over.
func (res *result) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	_, canonical := res.handler.decider.Shown(res.raw, res.Canonical)
	enc.AddString("outcome", res.Outcome.String())
	enc.AddString("canonical", canonical)
	err := enc.AddArray("findings", (*loggedFindings)(res))
	enc.AddBool("dry_run", res.handler.DryRun)
	if res.handler.Name != "" {
		enc.AddString("name", res.handler.Name)
	}
	return err
}
