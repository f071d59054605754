package config

import "github.com/caddycanonicalize/caddy-canonicalize/policy"

// InEachLayer returns a copy of p, with a change to it and to each of its bases.
// The copy is shallow, so the change must replace a list, and not edit it.
func InEachLayer(p policy.Policy, change func(*policy.Policy)) policy.Policy {
	change(&p)
	if p.Base != nil {
		p.Base = new(InEachLayer(*p.Base, change))
	}
	return p
}

// WithoutProtect returns a copy of p in which no layer protects a path.
func WithoutProtect(p policy.Policy) policy.Policy {
	return InEachLayer(p, func(p *policy.Policy) { p.Protect = nil })
}
