package config

import (
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// The rules of the default policy and of preset guard, which hints, the check and the audit compare with.
var (
	DefaultRules = resolvedOnce(policy.Policy{})
	GuardRules   = resolvedOnce(policy.Policy{Preset: policy.Guard})
)

func resolvedOnce(builtIn policy.Policy) func() *policy.Rules {
	return sync.OnceValue(func() *policy.Rules {
		rules, _ := builtIn.Resolve() // it is valid
		return rules
	})
}
