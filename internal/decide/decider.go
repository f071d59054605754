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

	// Engine judges under the policy, less what the action does not apply.
	Engine *normalize.Normalizer

	// campaign is Engine without drop and only, so that all it removes by name
	// is tracking parameters. It is built when a redirect or a signature first needs it.
	campaign func() *normalize.Normalizer

	// forFiles decides about the names that PUT, DELETE and Destination give to files.
	forFiles *Decider

	// asForwarded judges a signed request, whose tracking parameters go on. Few sites ever need it.
	asForwarded func() *normalize.Normalizer

	signedNames, signedHeaders *nameset.Set // what the signed setting lists

	// These are for an instance after an access rule.
	keepingEnding, keepingPath, keepingPairs func() *Decider

	urlFields []string // the request header fields that hold URLs
}

// New checks the settings and compiles them.
func New(s config.Settings) (*Decider, error) {
	rules, err := s.Resolve()
	if err != nil {
		return nil, err
	}
	d := &Decider{
		Settings:  s,
		PolicyID:  rules.ID(),
		Action:    cmp.Or(s.Action, policy.ActionRewrite),
		Redactor:  logtext.NewRedactor(s.Redact),
		urlFields: []string{destinationField, ifField},
	}
	d.signedNames, d.asForwarded = nameset.New(s.Signed), sync.OnceValue(d.newForwardingEngine)
	d.signedHeaders = nameset.NewIgnoringCase(s.Signed)
	d.keepingEnding = sync.OnceValue(d.newKeepingEnding)
	d.keepingPath, d.keepingPairs = sync.OnceValue(d.newKeepingPath), sync.OnceValue(d.newKeepingPairs)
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
	d.campaign = sync.OnceValue(func() *normalize.Normalizer {
		engine, _ := normalize.New(withoutDrops(p)) // it only takes settings away
		return engine
	})
	d.forFiles, err = d.newFileDecider()
	return d, err
}

// asForwarded returns the policy that judges under action pass. There the
// upstream gets the raw URL, so the raw structure must be judged. With fix
// encoded_slash, /a/..%2Fb would be judged as /b and accepted, but forwarded
// unchanged.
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
