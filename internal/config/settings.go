// Package config knows the handler's settings as a Caddyfile writes them. One
// table (table.go) serves the parser, the writer and the hints.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Settings is the configuration of one handler. Caddy's JSON docs show these comments.
type Settings struct {
	// The rules for the canonical form. The default normalizes percent-encoding
	// and the host, and resolves dot segments.
	Policy policy.Policy `json:"policy,omitzero"`

	// What to do with an acceptable target that is not canonical: `rewrite`
	// it in place (the default), `redirect` the client, `reject` it with 400,
	// or `pass` it on as it was sent, as signed URLs need.
	Action policy.Action `json:"action,omitempty"`

	// The status for action `redirect`: 301, 302, 307 or 308 (the default).
	RedirectStatus int `json:"redirect_status,omitempty"`

	// Change and reject nothing, but log and count what would have happened.
	DryRun bool `json:"dry_run,omitempty"`

	// If set, URL-encoded form bodies of up to this many bytes are buffered
	// and normalized, and larger ones get 413. At most 256 MiB.
	FormBody int `json:"form_body,omitempty"`

	// Which requests to log: `all`, `changes`, `rejections` or `off`. The default
	// is `changes` up to a rate: a burst of 100 entries, and then 20 a second.
	Log LogScope `json:"log,omitempty"`

	// Parameters whose values are hidden in logs, in addition to the built-in list of
	// tokens, keys and passwords: names, or prefixes that end in `*`.
	Redact policy.Names `json:"redact,omitempty"`

	// A label for this handler in metrics and logs.
	Name string `json:"name,omitempty"`

	// Request header fields whose URL is canonicalized too if it names the
	// request's host, such as `Referer`. WebDAV's `Destination` and `If` always are.
	Headers []string `json:"headers,omitempty"`

	// `mend` (the default) follows an upstream's redirect that would loop, and
	// puts removed tracking parameters back into any other. `keep` does neither.
	OriginRedirects OriginRedirects `json:"origin_redirects,omitempty"`

	// Query parameters or headers that sign the URL: names, or prefixes that end in `*`. A request
	// with one is forwarded as sent, if only cosmetic changes or tracking parameters are at stake.
	Signed policy.Names `json:"signed,omitempty"`
}

// A LogScope says which requests the handler logs.
type LogScope string

// The scopes.
const (
	LogAll        LogScope = "all"
	LogChanges    LogScope = "changes"
	LogRejections LogScope = "rejections"
	LogOff        LogScope = "off"
)

// OriginRedirects says what the handler does about the upstream's redirects.
type OriginRedirects string

// The choices.
const (
	MendRedirects OriginRedirects = "mend"
	KeepRedirects OriginRedirects = "keep"
)

var (
	logScopes        = []LogScope{LogAll, LogChanges, LogRejections, LogOff}
	originRedirects  = []OriginRedirects{MendRedirects, KeepRedirects}
	redirectStatuses = []int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}
)

const largestFormBody = 256 << 20

// Check is the one check of a config, so a Caddyfile, JSON and the command all give the
// same errors. If it were named Validate, Caddy would run it again on the module that embeds it.
func (s Settings) Check() error {
	_, err := s.Resolve()
	return err
}

// Resolve is Check for a caller that goes on to use the policy's rules.
func (s Settings) Resolve() (*policy.Rules, error) {
	rules, err := s.Policy.Resolve()
	if err != nil {
		return nil, err
	}
	return rules, s.checkBesidePolicy(rules)
}

func (s Settings) checkBesidePolicy(rules *policy.Rules) error {
	if err := s.Redact.Validate(); err != nil {
		return fmt.Errorf("redact: %w", err)
	}
	if err := s.Signed.Validate(); err != nil {
		return fmt.Errorf("signed: %w", err)
	}
	return cmp.Or(
		s.Action.Validate(rules),
		s.checkRedirectStatus(),
		s.checkFormBody(),
		checkChoice("log setting", s.Log, logScopes),
		checkChoice("origin_redirects setting", s.OriginRedirects, originRedirects),
		s.checkName(),
		s.checkHeaders(),
	)
}

func checkChoice[T comparable](kind string, value T, choices []T) error {
	var unset T
	if value == unset || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("unknown %s %#v; valid choices: %s", kind, value, List(choices))
}

// List joins choices for a message.
func List[T any](choices []T) string { return strings.Join(words(choices...), ", ") }

func words[T any](values ...T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = fmt.Sprint(value)
	}
	return texts
}

func (s Settings) checkRedirectStatus() error {
	if s.RedirectStatus != 0 && s.Action != policy.ActionRedirect {
		return errors.New("a redirect status needs action redirect")
	}
	return checkChoice("redirect status", s.RedirectStatus, redirectStatuses)
}

func (s Settings) checkFormBody() error {
	if s.FormBody < 0 || s.FormBody > largestFormBody {
		return fmt.Errorf("form_body %d is out of range; valid choices: 1 byte to %dMiB",
			s.FormBody, largestFormBody>>20)
	}
	return nil
}

func (s Settings) checkName() error {
	if !utf8.ValidString(s.Name) || strings.ContainsFunc(s.Name, unicode.IsControl) {
		return fmt.Errorf("name %q cannot be a metric's label; use printable text", s.Name)
	}
	return nil
}

func (s Settings) checkHeaders() error {
	for _, field := range s.Headers {
		if !httpguts.ValidHeaderFieldName(field) {
			return fmt.Errorf("%q is not the name of a header field; give names such as Referer, with spaces between",
				field)
		}
	}
	return nil
}
