// Package canonicalize is a Caddy module that gives every request URL one
// spelling before it reaches a cache or an upstream.
//
// Importing it adds the HTTP handler http.handlers.canonicalize, the Caddyfile
// directive canonicalize, and the command "caddy canonicalize". Programs that
// need only the rules should import package normalize, which does not depend
// on Caddy.
package canonicalize

import (
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
)

func init() {
	caddy.RegisterModule(Handler{})
}

// Handler normalizes the percent escapes, dot segments and host of a request
// under a policy, then rewrites, redirects, refuses or passes the request, and
// logs its raw and canonical forms. Put it before authentication and caches.
//
// The first instance that a request reaches decides, and later ones stand
// aside. An instance with dry_run does not count as the first.
//
// It sets these placeholders:
//
// Placeholder | Description
// ------------|-------------
// `{http.canonicalize.uri}` | The target that goes on, still escaped
// `{http.canonicalize.path}` | Its path
// `{http.canonicalize.query}` | Its query, without the `?`
// `{http.canonicalize.raw}` | The target as it reached the handler
// `{http.canonicalize.outcome}` | `unchanged`, `rewritten`, `redirected`, `passed` or `rejected`
// `{http.canonicalize.findings}` | What was found, separated by commas
// `{http.canonicalize.dropped}` | The query pairs that were removed
// `{http.canonicalize.policy}` | The policy id, for use as a cache-key prefix
// `{http.canonicalize.finding}` | The cause of a refusal
type Handler struct {
	config.Settings

	decider *decide.Decider
	place   loaded.Place
	readers func() loaded.Readers // the place's; they can be known only once all routes are loaded
	logger  *zap.Logger
	metrics *handlerMetrics

	changeLimit, rejectionLimit *logLimit // apart, so that a flood of changes hides no rejection
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.canonicalize",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision checks the settings and compiles the policy.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.decider, err = decide.New(h.Settings); err != nil {
		return err
	}
	h.logger = ctx.Logger()
	if h.Log == "" {
		h.changeLimit, h.rejectionLimit = newLogLimit(), newLogLimit()
	}
	h.readers = sync.OnceValue(func() loaded.Readers { return h.place.Readers() })
	if server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server); ok {
		h.place = loaded.Place{Server: server, Instance: h}
		surveySite(server, h.logger)
	}
	if h.Name != "" {
		h.logger = h.logger.With(zap.String("name", h.Name))
	}
	for _, warning := range h.Warnings() {
		h.logger.Warn(warning)
	}
	h.metrics, err = registerMetrics(ctx.GetMetricsRegistry(), h.Name, h.DryRun)
	return err
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
