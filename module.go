// Package canonicalize is a Caddy module that gives every request URL one
// spelling before it reaches a cache or an upstream.
//
// Importing it adds the HTTP handler http.handlers.canonicalize, the Caddyfile
// directive canonicalize, and the command "caddy canonicalize". Programs that
// need only the rules should import package normalize, which does not depend
// on Caddy.
package canonicalize

import (
	"reflect"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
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
	// The rules for the canonical form. The default changes how a URL is
	// spelled, and never what it decodes to.
	Policy policy.Policy `json:"policy,omitzero"`

	// What to do with an acceptable target that is not canonical: `rewrite`
	// it in place (the default), `redirect` the client, `reject` it with 400,
	// or `pass` it on as it was sent, as signed URLs need.
	Action policy.Action `json:"action,omitempty"`

	// The status for action `redirect`: 301, 302, 307 or 308 (the default).
	RedirectStatus int `json:"redirect_status,omitempty"`

	// Change and refuse nothing, but log and count what would have happened.
	DryRun bool `json:"dry_run,omitempty"`

	// If set, URL-encoded form bodies of up to this many bytes are buffered
	// and normalized, and larger ones get 413. At most 256 MiB.
	FormBody int `json:"form_body,omitempty"`

	// Which requests to log: `all`, `changes`, `rejections` or `off`. The default
	// is `changes` up to a rate: a burst of 100 entries, and then 20 a second.
	Log LogScope `json:"log,omitempty"`

	// Parameters whose values are hidden in logs, beside the built-in list of
	// tokens, keys and passwords: names, or prefixes that end in `*`.
	Redact policy.Names `json:"redact,omitempty"`

	// A label for this instance in metrics and logs.
	Name string `json:"name,omitempty"`

	// Request header fields whose URL is canonicalized too if it names the
	// request's host, such as `Referer`. WebDAV's `Destination` and `If` always are.
	Headers []string `json:"headers,omitempty"`

	// `mend` (the default) follows a redirect of the origin that would loop, and
	// puts removed tracking parameters back into any other. `keep` does neither.
	OriginRedirects OriginRedirects `json:"origin_redirects,omitempty"`

	// Query parameters or headers that sign the URL: names, or prefixes that end in `*`. A request
	// with one is forwarded as sent, if only cosmetic changes or tracking parameters are at stake.
	Signed policy.Names `json:"signed,omitempty"`

	decider *decide.Decider
	place   loaded.Place
	readers func() loaded.Readers // the place's; they can be known only once all routes are loaded
	logger  *zap.Logger
	metrics *handlerMetrics

	changeLimit, rejectionLimit *logLimit // apart, so that a flood of changes hides no rejection
}

// A LogScope says which requests the handler logs.
type LogScope string

// The scopes.
const (
	LogAll        LogScope = "all"
	LogChanges    LogScope = "changes" // every outcome but unchanged
	LogRejections LogScope = "rejections"
	LogOff        LogScope = "off"
)

// OriginRedirects says what the handler does about the origin's redirects:
// "mend" or "keep".
type OriginRedirects string

// CaddyModule returns the Caddy module information.
func (Handler) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{
		ID:  "http.handlers.canonicalize",
		New: func() caddy.Module { return new(Handler) },
	}
}

// Provision checks the settings and compiles the policy.
func (h *Handler) Provision(ctx caddy.Context) (err error) {
	if h.decider, err = decide.New(h.settings()); err != nil {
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
	for _, warning := range h.decider.Settings.Warnings() {
		h.logger.Warn(warning)
	}
	h.metrics, err = registerMetrics(ctx.GetMetricsRegistry(), h.Name, h.DryRun)
	return err
}

func (h *Handler) settings() (s config.Settings) {
	copySettings(&s, h)
	return s
}

// copySettings copies by the names of config.Settings, which the command shares with
// the module. A Handler cannot embed that type without breaking the literals of Go programs.
func copySettings[To, From Handler | config.Settings](to *To, from *From) {
	for field := range reflect.TypeFor[config.Settings]().Fields() {
		target := reflect.ValueOf(to).Elem().FieldByName(field.Name)
		target.Set(reflect.ValueOf(from).Elem().FieldByName(field.Name).Convert(target.Type()))
	}
}

// Interface guards
var (
	_ caddy.Provisioner           = (*Handler)(nil)
	_ caddyhttp.MiddlewareHandler = (*Handler)(nil)
)
