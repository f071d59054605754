// Package canonicalize is a Caddy module that gives every request URL one
// canonical form before it reaches a cache, an access rule or an upstream.
//
// Importing it adds the HTTP handler http.handlers.canonicalize, the Caddyfile
// directive canonicalize, and the command "caddy canonicalize". Programs that
// need only the rules should import package normalize, which does not depend
// on Caddy.
package canonicalize

import (
	"weak"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/shared"
)

func init() {
	caddy.RegisterModule(Handler{})
	caddycmd.RegisterCommand(cli.Canonicalize)
}

// Handler normalizes the percent-encoding, dot segments and host of a request
// under a policy. It then rewrites, redirects, rejects or passes the request,
// and logs its raw and canonical forms.
//
// It works best as the first handler of its site. Anywhere else, a changed URL
// is routed again from the top of the site, so that earlier handlers see it too.
//
// The first canonicalize handler that a request reaches decides, and later
// ones do nothing. One with dry_run does not count as the first.
//
// It sets these placeholders:
//
// Placeholder | Description
// ------------|-------------
// `{http.canonicalize.uri}` | The target that is forwarded, percent-encoded
// `{http.canonicalize.path}` | Its path
// `{http.canonicalize.query}` | Its query, without the `?`
// `{http.canonicalize.raw}` | The target as it reached the handler
// `{http.canonicalize.outcome}` | `unchanged`, `rewritten`, `redirected`, `passed` or `rejected`
// `{http.canonicalize.findings}` | What was found, separated by commas
// `{http.canonicalize.dropped}` | The query parameters that were removed
// `{http.canonicalize.policy}` | The policy id, for use as a cache-key prefix
// `{http.canonicalize.finding}` | The cause of a rejection
type Handler struct {
	config.Settings

	decider     *decide.Decider
	position    *reroute.Position
	headerLimit int // the server's max_header_size
	logger      *zap.Logger
	metrics     *handlerMetrics

	changeLimit, rejectionLimit *logLimit // apart, so that a flood of changes hides no rejection
}

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.canonicalize",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision checks the settings, compiles the policy, and finds the handler's position among the routes.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.decider, err = decide.New(h.Settings); err != nil {
		return err
	}
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		server = new(caddyhttp.Server)
	}
	h.logger, h.headerLimit = ctx.Logger(), server.MaxHeaderBytes
	isFirstInServer := false
	layout := layouts.Get(weak.Make(server), func() *reroute.Layout {
		model := routes.FromLoading(server)
		warnOfProblems(model, h.logger)
		isFirstInServer = true
		return reroute.NewLayout(server, model)
	})
	if isFirstInServer {
		if err := registerCollectors(ctx.GetMetricsRegistry()); err != nil {
			return err
		}
	}
	if h.Name != "" {
		h.logger = h.logger.With(zap.String("name", h.Name))
	}
	if h.Log == "" {
		h.changeLimit, h.rejectionLimit = newLogLimit(), newLogLimit()
	}
	for _, warning := range h.Warnings() {
		h.logger.Warn(warning)
	}
	h.metrics = newMetrics(h.Name, h.DryRun)
	if h.position, err = layout.Locate(ctx, h.decider); err == nil && h.position.LacksGate {
		h.logger.Warn("a canonicalize directive in a named route is not first in a site without a host name, so it " +
			"can neither reroute a request nor follow a redirect, and a client may be redirected in a loop; " +
			"move it to the top of the site")
	}
	return err
}

var layouts shared.Cache[weak.Pointer[caddyhttp.Server], reroute.Layout]

func warnOfProblems(model *routes.Server, logger *zap.Logger) {
	for _, p := range check.AtLoad(model) {
		message := "caddy canonicalize check finds a problem in this config"
		fields := []zap.Field{
			zap.String("kind", string(p.Kind)), zap.String("site", p.Site),
			zap.String("detail", p.Detail), zap.String("hint", p.Hint),
		}
		if p.Kind == check.Unreachable {
			message = "a canonicalize directive can never run, because an earlier one takes all its requests"
			fields = append(fields, zap.String("instance", p.Directive), zap.String("earlier", p.Earlier))
		}
		logger.Warn(message, fields...)
	}
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
