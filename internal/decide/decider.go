// Package decide says what becomes of a request under a handler's settings. It
// changes nothing and needs no running Caddy. The handler, the filter and the
// audit all go through it, which keeps them in agreement.
package decide

import (
	"cmp"
	"net/http"
	"slices"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Decider is one handler's settings, compiled. It is immutable.
type Decider struct {
	Settings config.Settings
	PolicyID string
	Action   policy.Action // never empty
	Redactor logtext.Redactor

	// Engine applies the policy, less what the action does not apply.
	Engine *normalize.Normalizer

	// These apply a part of the policy. Few sites need them, so each is built on first use.
	campaign      engine // removes only tracking parameters by name
	listed        engine // removes those and what drop lists, but ignores only
	asSent        engine // for a signed request, which keeps its tracking parameters
	keepingIndex  engine // keeps an index file, which is a name like any other to PUT and DELETE
	keepingEnding engine // keeps a trailing slash too
	keepingSlash  engine // keeps repeated slashes too

	signedParams, signedHeaders *nameset.Set // what the signed setting lists
	urlFields                   []string     // the request headers that hold URLs
}

type engine func() *normalize.Normalizer

// New checks the settings and compiles them.
func New(s config.Settings) (*Decider, error) {
	rules, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	d := &Decider{
		Settings:     s,
		PolicyID:     rules.ID(),
		Action:       cmp.Or(s.Action, policy.ActionRewrite),
		Redactor:     logtext.NewRedactor(s.Redact),
		signedParams: nameset.New(s.Signed), signedHeaders: nameset.NewIgnoringCase(s.Signed),
		urlFields: []string{destinationField, ifField},
	}
	for _, field := range s.Headers {
		if field = http.CanonicalHeaderKey(field); !slices.Contains(d.urlFields, field) {
			d.urlFields = append(d.urlFields, field)
		}
	}
	p := s.Policy
	if d.Action == policy.ActionPass {
		p = asForwarded(s, rules)
	}
	if d.Engine, err = normalize.New(p); err != nil {
		return nil, err
	}
	d.campaign = d.variant(func() policy.Policy { return withoutDrops(p) })
	d.listed = d.variant(func() policy.Policy {
		return config.InEachLayer(p, func(p *policy.Policy) { p.Query.Only = nil })
	})
	d.asSent = d.variant(func() policy.Policy { return config.WithoutProtect(asForwarded(d.Settings, d.Engine.Rules())) })
	d.keepingIndex = d.keeping(p, policy.IndexFile)
	d.keepingEnding = d.keeping(p, policy.TrailingSlash, policy.IndexFile)
	d.keepingSlash = d.keeping(p, policy.TrailingSlash, policy.IndexFile, policy.RepeatedSlash)
	return d, nil
}

func (d *Decider) variant(p func() policy.Policy) engine {
	return sync.OnceValue(func() *normalize.Normalizer {
		variant, _ := normalize.New(p()) // it is nil if a protected path is too long without a fix
		return cmp.Or(variant, d.Engine)
	})
}

// keeping returns the engine that does not fix these findings in the path. It still rejects them if the policy does.
func (d *Decider) keeping(p policy.Policy, findings ...policy.Finding) engine {
	return d.variant(func() policy.Policy {
		s := config.Settings{Policy: p}
		for _, f := range findings {
			if d.Engine.Rules().Treatment(policy.Path, f) == policy.Fix {
				s = s.With(config.Treat(policy.Path, f, policy.Keep))
			}
		}
		return s.Policy
	})
}

// asForwarded returns the policy for action pass. There the upstream gets the raw URL, so the raw structure
// must be checked. With fix encoded_slash, /a/..%2Fb would be accepted as /b, but forwarded unchanged.
func asForwarded(s config.Settings, rules *policy.Rules) policy.Policy {
	var lines []config.Line
	for _, c := range []policy.Component{policy.Path, policy.Query} {
		for _, f := range policy.Findings() {
			canBeKept := f.Setting() == "" // the others go with their lists, below
			if f.HidesInput() && rules.Treatment(c, f) == policy.Fix && canBeKept {
				lines = append(lines, config.Treat(c, f, policy.Keep))
			}
		}
	}
	// Of the param settings only repeats reject acts. First and last stay, to make their exceptions from it.
	return config.WithoutParamRules(withoutDrops(s.With(lines...).Policy), func(rule policy.ParamRule) bool {
		return rule.Finding != policy.RepeatedName
	})
}

func withoutDrops(p policy.Policy) policy.Policy {
	return config.InEachLayer(p, func(p *policy.Policy) { p.Query.Drop, p.Query.Only = nil, nil })
}

// Shown returns a target and its canonical form as a log or a report may show them.
func (d *Decider) Shown(raw, canonical string) (shownRaw, shownCanonical string) {
	return d.Redactor.Pair(raw, canonical, d.Engine)
}
