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

// Settings is the configuration of one handler. It has the JSON of the module's
// Handler, where each field is documented.
type Settings struct {
	Policy          policy.Policy   `json:"policy,omitzero"`
	Action          policy.Action   `json:"action,omitempty"`
	RedirectStatus  int             `json:"redirect_status,omitempty"`
	DryRun          bool            `json:"dry_run,omitempty"`
	FormBody        int             `json:"form_body,omitempty"`
	Log             LogScope        `json:"log,omitempty"`
	Redact          policy.Names    `json:"redact,omitempty"`
	Name            string          `json:"name,omitempty"`
	Headers         []string        `json:"headers,omitempty"`
	OriginRedirects OriginRedirects `json:"origin_redirects,omitempty"`
	Signed          policy.Names    `json:"signed,omitempty"`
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

// OriginRedirects says what the handler does about the origin's redirects.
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

// Validate is the one check of a config, so a Caddyfile, JSON and the command
// all give the same errors.
func (s Settings) Validate() error {
	_, err := s.Resolve()
	return err
}

// Resolve is Validate for a caller that goes on to use the policy's rules.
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
