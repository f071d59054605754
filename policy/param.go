package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// ParamPolicy holds the settings for single query parameters. They apply in the
// order of the fields. Where two give a parameter the same setting, the more specific
// name wins, and then the outer layer.
type ParamPolicy struct {
	// The parameters: decoded names, or prefixes that end in `*`.
	Names Names `json:"names,omitempty"`

	// Match the name in any ASCII case, and write it as it stands here. Under
	// a prefix it is written in lowercase.
	AnyCase bool `json:"any_case,omitempty"`

	// What to do about several parameters of the name: leave the `first` or the
	// `last`, or `reject` the request.
	Repeats Repeats `json:"repeats,omitempty"`

	// Write the value's ASCII capitals small.
	Lower bool `json:"lower,omitempty"`

	// The separator of the items in a value, which are sorted, without repeated
	// and empty ones. With the empty string, the items are the name's parameters.
	List *string `json:"list,omitempty"`

	// Remove the parameter if it has this decoded value, and is the only one of its name.
	Default *string `json:"default,omitempty"`
}

// Repeats says what becomes of several parameters of one name.
type Repeats string

// The choices.
const (
	RepeatsFirst  Repeats = "first"
	RepeatsLast   Repeats = "last"
	RepeatsReject Repeats = "reject"
)

// A ParamRule is one setting of a [ParamPolicy], for one of its names.
type ParamRule struct {
	Name string

	// The finding that the setting raises: [NameCase], [RepeatedName],
	// [ValueCase], [UnsortedList] or [DefaultValue].
	Finding Finding

	// The setting's argument: a [Repeats], a separator or a default.
	Value string
}

// Rules returns each setting for each name.
func (p ParamPolicy) Rules() (rules []ParamRule) {
	for _, name := range p.Names {
		add := func(f Finding, value string) { rules = append(rules, ParamRule{name, f, value}) }
		if p.AnyCase {
			add(NameCase, "")
		}
		if p.Repeats != "" {
			add(RepeatedName, string(p.Repeats))
		}
		if p.Lower {
			add(ValueCase, "")
		}
		if p.List != nil {
			add(UnsortedList, *p.List)
		}
		if p.Default != nil {
			add(DefaultValue, *p.Default)
		}
	}
	return rules
}

// A paramSlot is what a layer's rule takes over from the layers before it.
type paramSlot struct {
	finding Finding
	name    string
}

// settled returns the slot of a rule, and what the rule says for it. Both are the same however the name is written.
func (r ParamRule) settled() (slot paramSlot, meaning string) {
	isPrefix := strings.HasSuffix(r.Name, "*")
	switch {
	case r.Finding == NameCase && isPrefix:
		return paramSlot{r.Finding, rawurl.Lower(r.Name)}, ""
	case r.Finding == NameCase:
		return paramSlot{r.Finding, rawurl.Lower(r.Name)}, r.Name
	case r.Finding == RepeatedName && isPrefix:
		return paramSlot{r.Finding, nameset.KeyOfEntry(r.Name) + "*"}, r.Value
	case r.Finding == RepeatedName:
		return paramSlot{r.Finding, nameset.KeyOfEntry(r.Name)}, r.Value
	}
	return paramSlot{r.Finding, r.Name}, r.Value
}

func (r *Rules) applyParams(params []ParamPolicy) {
	for _, param := range params {
		for _, rule := range param.Rules() {
			if r.params == nil {
				r.params = map[paramSlot]ParamRule{}
			}
			slot, _ := rule.settled()
			r.params[slot] = rule
		}
	}
}

// ParamRules returns the rules for single parameters that no outer layer overrides, sorted by name.
func (r *Rules) ParamRules() []ParamRule {
	return slices.SortedFunc(maps.Values(r.params), func(a, b ParamRule) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Finding, b.Finding))
	})
}

func (r *Rules) paramIDLines() (lines []string) {
	for _, rule := range r.params {
		slot, meaning := rule.settled()
		lines = append(lines, fmt.Sprintf("param %x %s %x", slot.name, slot.finding, meaning))
	}
	return lines
}

// listSeparators leaves out what cuts a query, the two forms of + that differ in
// meaning, and the ' that browsers would escape again after a redirect.
const listSeparators = ",;:|/ !$*@^-._~"

func (p ParamPolicy) validate() error {
	switch {
	case len(p.Names) == 0:
		return errors.New("needs at least one name")
	case len(p.Rules()) == 0:
		return p.lackOfSetting()
	case p.List != nil && (len(*p.List) > 1 || !strings.Contains(listSeparators, *p.List)):
		return fmt.Errorf("list cannot have the separator %q; valid choices: one character of %q",
			*p.List, listSeparators)
	}
	return cmp.Or(p.Names.Validate(), checkOptional("repeats setting", p.Repeats, Choices[Repeats]()))
}

// lackOfSetting shows the other names, since a Caddyfile's misspelled setting is among them.
func (p ParamPolicy) lackOfSetting() error {
	others := ""
	if rest := p.Names[1:]; len(rest) == 1 {
		others = fmt.Sprintf(" (%q is taken as a name)", rest[0])
	} else if len(rest) > 1 {
		others = fmt.Sprintf(" (%q are taken as names)", []string(rest))
	}
	return fmt.Errorf("%q has no setting%s; valid choices: any_case, repeats, lower, list, default", p.Names[0], others)
}

// checkParams checks the lines of one layer, alone and against each other.
func checkParams(params []ParamPolicy) error {
	seen := map[paramSlot]ParamRule{}
	for _, param := range params {
		if err := param.validate(); err != nil {
			return err
		}
		for _, rule := range param.Rules() {
			slot, meaning := rule.settled()
			if earlier, isSet := seen[slot]; isSet {
				if _, earlierMeaning := earlier.settled(); earlierMeaning != meaning {
					return contradiction(earlier, rule)
				}
			}
			seen[slot] = rule
		}
	}
	for _, param := range params {
		for _, rule := range param.Rules() {
			slot, _ := ParamRule{Name: rule.Name, Finding: RepeatedName}.settled()
			if repeats, isSet := seen[slot]; isSet && rule.Finding == UnsortedList && rule.Value == "" &&
				!strings.HasSuffix(rule.Name, "*") {
				return fmt.Errorf("%q has list without a separator, which sorts a repeated parameter, and repeats %s, "+
					"which allows only one; remove one, or give list a separator", rule.Name, repeats.Value)
			}
		}
	}
	return nil
}

func contradiction(a, b ParamRule) error {
	if a.Finding == NameCase {
		return fmt.Errorf("any_case would write one name as both %q and %q; choose one", a.Name, b.Name)
	}
	subject := fmt.Sprintf("%q has", b.Name)
	if a.Name != b.Name {
		subject = fmt.Sprintf("%q and %q count as one name, which has", a.Name, b.Name)
	}
	return fmt.Errorf("%s %s twice at one level, as %q and %q; choose one",
		subject, a.Finding.Setting(), a.Value, b.Value)
}
