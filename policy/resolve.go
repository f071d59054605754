package policy

import (
	"cmp"
	"slices"
	"strings"
)

// Resolve checks the policy and applies its settings in order of precedence.
// An error names the cause and the valid choices.
func (p Policy) Resolve() (*Rules, error) {
	if err := p.validate(); err != nil {
		return nil, err
	}
	r := new(defaultRules)
	for _, layer := range p.layers() {
		r.apply(layer)
	}
	r.settle()
	if err := r.settleProtected(); err != nil {
		return nil, within("protect", err)
	}
	r.id = r.computeID()
	return r, nil
}

// layers returns the policies that make up p, lowest first. In each of them
// only the plain settings count, and not its base, mode or presets.
func (p Policy) layers() []Policy {
	var layers []Policy
	if p.Base != nil {
		layers = p.Base.layers()
	}
	if p.Mode != "" {
		layers = append(layers, p.Mode.policy())
	}
	if p.Preset != "" {
		layers = append(layers, p.Preset.policy())
	}
	for _, preset := range p.Presets {
		layers = append(layers, preset.policy())
	}
	return append(layers, p)
}

var defaultRules = func() Rules {
	r := Rules{version: 1, maxLength: defaultMaxLength}
	for c := range Component(len(componentNames)) {
		r.hex[c] = Upper
		for _, f := range Findings() {
			r.treatments[c][f] = defaultTreatment(c, f)
		}
	}
	return r
}()

// apply lets whatever a layer sets win over the layers before it.
func (r *Rules) apply(layer Policy) {
	r.version = cmp.Or(layer.Version, r.version)
	r.maxLength = cmp.Or(layer.MaxLength, r.maxLength)
	for c := range Component(len(componentNames)) {
		r.applyIn(c, PathPolicy{Findings: layer.Findings, Hex: layer.Hex})
	}
	r.applyIn(Path, layer.Path)
	r.applyIn(Query, layer.Query.spelling())
	r.applyIn(Form, layer.Query.spelling())

	r.applyParams(layer.Query.Params)
	r.protected = append(r.protected, layer.Protect...)
	r.drop = append(r.drop, layer.Query.Drop...)
	r.tracking.names = append(r.tracking.names, layer.Query.Tracking.Add...)
	r.tracking.spared = append(r.tracking.spared, layer.Query.Tracking.Remove...)
	switch only := layer.Query.Only; {
	// An "only *" that lifts nothing stays in the rules, because it is part of released ids.
	case slices.Contains(only, "*") && len(r.only) > 0:
		r.only = nil
	case len(only) > 0:
		r.only = only
	}
}

// spelling returns the settings that the query has in common with the path.
func (q QueryPolicy) spelling() PathPolicy {
	return PathPolicy{Findings: q.Findings, Hex: q.Hex, Decode: q.Decode, Encode: q.Encode}
}

func (r *Rules) applyIn(c Component, settings PathPolicy) {
	for f, t := range settings.Findings {
		if f.occursIn(c) {
			r.treatments[c][f] = t
		}
	}
	r.hex[c] = cmp.Or(settings.Hex, r.hex[c])
	r.lists[c] = r.lists[c].override(settings.Decode, settings.Encode)
}

// settle does what needs all the layers.
func (r *Rules) settle() {
	// A decoded %3B would be a path parameter the next time, and the result not idempotent.
	if r.treatments[Path][PathParam] != Keep {
		r.lists[Path].decode = without(r.lists[Path].decode, ";")
	}
	builtIn := trackingByVersion[r.version]
	r.tracking.names = append(slices.Clip(builtIn.names), r.tracking.names...) // a copy only if names are added
	r.tracking.ignoresCase = builtIn.ignoresCase
	r.drop, r.only = r.drop.simplified(), r.only.simplified()
}

// charLists is a component's parameter of decode and encode lists.
type charLists struct{ decode, encode string }

// override replaces the lists that are set, and takes their characters out of
// the other list.
func (l charLists) override(decode, encode *string) charLists {
	if decode != nil {
		l = charLists{decode: sortedSet(*decode), encode: without(l.encode, *decode)}
	}
	if encode != nil {
		l = charLists{decode: without(l.decode, *encode), encode: sortedSet(*encode)}
	}
	return l
}

func without(chars, unwanted string) string {
	return string(slices.DeleteFunc([]byte(chars), func(c byte) bool { return strings.IndexByte(unwanted, c) >= 0 }))
}

func sortedSet(chars string) string {
	return string(slices.Compact(slices.Sorted(slices.Values([]byte(chars)))))
}
