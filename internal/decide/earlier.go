package decide

import (
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// These are for an instance that runs after an access rule, which has judged the URL as it was sent.

// KeepingEnding returns the Decider that leaves a final slash and an index file alone.
func (d *Decider) KeepingEnding() *Decider { return d.keepingEnding() }

func (d *Decider) newKeepingEnding() *Decider {
	keep := func(f policy.Finding) config.Line { return config.Treat(policy.Path, f, policy.Keep) }
	return d.milder(d.Settings.With(keep(policy.TrailingSlash), keep(policy.IndexFile)))
}

func (d *Decider) milder(s config.Settings) *Decider {
	milder, err := New(s)
	if err != nil { // as if a protected path is too long without a fix
		return d
	}
	return milder
}

// rewriting is for a request that has passed the action's own check, and is not to be blamed for what now stays.
func rewriting(s config.Settings) config.Settings {
	s.Action, s.RedirectStatus = policy.ActionRewrite, 0
	return s
}

// KeepingPath returns the Decider that rewrites, and only escapes in the path what may not stand raw.
func (d *Decider) KeepingPath() *Decider { return d.keepingPath() }

func (d *Decider) newKeepingPath() *Decider {
	var lines []config.Line
	for _, f := range policy.Findings() {
		found := normalize.Found{Treatment: d.Engine.Rules().Treatment(policy.Path, f)}
		if IsChange(found) && slices.Contains(f.Treatments(), policy.Keep) {
			lines = append(lines, config.Treat(policy.Path, f, policy.Keep))
		}
	}
	return d.milder(rewriting(d.Settings.With(lines...)))
}

// KeepingPairs returns the Decider that rewrites, and removes pairs only by their names.
func (d *Decider) KeepingPairs() *Decider { return d.keepingPairs() }

// WithNamedPairs gives canonical the pairs of the client's target that drop or the tracking list removes. The
// operator has named those, so a rule may admit a visitor by ?key=1, and "drop key" then hide that from the origin.
func (d *Decider) WithNamedPairs(canonical, client string) string {
	return withPairs(canonical, d.keepingPairs().Engine.Dropped(client))
}

func (d *Decider) newKeepingPairs() *Decider {
	s := d.Settings.With(config.Treat(policy.Query, policy.EmptyValue, policy.Keep))
	s.Policy = config.InEachLayer(s.Policy, func(p *policy.Policy) { p.Query.Only = nil })
	s.Policy = config.WithoutParamRules(s.Policy, func(rule policy.ParamRule) bool {
		return rule.Finding == policy.DefaultValue
	})
	return d.milder(rewriting(s))
}

// TurnAway is for a request whose canonical form has a rule that it has not met. Whatever the action,
// the client is sent to that form, where it meets the rule. If that cannot be done, it is refused.
func (d *Decider) TurnAway(decision *Decision, r *Request, isNewPath bool) {
	in := policy.Query
	if isNewPath {
		in = policy.Path
		d.redirect(decision, r)
	}
	if decision.Outcome == Redirected {
		return
	}
	cause := normalize.Found{Component: in, Finding: policy.Disguised} // if handle_path has cleaned the path
	for f := range decision.TargetFindings.All() {
		if f.Component == in && IsChange(f) { // the findings about spelling come first
			cause = f
		}
	}
	cause.Treatment = policy.Reject
	decision.refuse(&Refusal{
		Cause: normalize.Error{Found: cause},
		Hint:  "move the instance to the top of the site; the canonical form has an access rule that runs before it",
	})
}
