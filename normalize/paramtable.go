package normalize

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A paramTable finds the most specific rule of one param setting for a name.
type paramTable struct {
	rules          []policy.ParamRule
	names, anyCase *nameset.Set
}

// newParamTable returns nil if no rule raises the finding.
func newParamTable(all []policy.ParamRule, f policy.Finding) *paramTable {
	t := new(paramTable)
	var names []string
	for _, rule := range all {
		if rule.Finding == f {
			t.rules, names = append(t.rules, rule), append(names, rule.Name)
		}
	}
	if names == nil {
		return nil
	}
	t.names, t.anyCase = nameset.New(names), nameset.NewIgnoringCase(names)
	return t
}

// find returns nil if there is no rule for a decoded name, or no table.
func (t *paramTable) find(name []byte, inAnyCase bool) *policy.ParamRule {
	if t == nil {
		return nil
	}
	set := t.names
	if inAnyCase {
		set = t.anyCase
	}
	if i, ok := nameset.MostSpecific(set, name); ok {
		return &t.rules[i]
	}
	return nil
}

// A repeatsTable is the paramTable of repeats, which goes by a name's key.
type repeatsTable struct {
	rules []repeatsRule
	keys  *nameset.Set
}

type repeatsRule struct {
	policy.ParamRule
	key      string
	isPrefix bool
}

func newRepeatsTable(all []policy.ParamRule) *repeatsTable {
	t := new(repeatsTable)
	var exact []repeatsRule
	for _, rule := range all {
		if rule.Finding != policy.RepeatedName {
			continue
		}
		if r := (repeatsRule{rule, nameset.KeyOfEntry(rule.Name), strings.HasSuffix(rule.Name, "*")}); r.isPrefix {
			t.rules = append(t.rules, r)
		} else {
			exact = append(exact, r)
		}
	}
	if t.rules = slices.Concat(t.rules, exact); len(t.rules) == 0 { // f has the key of f[*, and must win
		return nil
	}
	prefixes := make([]string, len(t.rules))
	for i, rule := range t.rules {
		prefixes[i] = rule.key + "*"
	}
	t.keys = nameset.New(prefixes)
	return t
}

// paramTables holds a policy's param lines.
type paramTables struct {
	anyCase, lower, list, defaults *paramTable
	repeats                        *repeatsTable
}

// newParamTables returns nil for a policy without param.
func newParamTables(all []policy.ParamRule) *paramTables {
	if len(all) == 0 {
		return nil
	}
	return &paramTables{
		anyCase:  newParamTable(all, policy.NameCase),
		lower:    newParamTable(all, policy.ValueCase),
		list:     newParamTable(all, policy.UnsortedList),
		defaults: newParamTable(all, policy.DefaultValue),
		repeats:  newRepeatsTable(all),
	}
}

// isAnyCase reports a name that every list and table matches in any case.
func (t *paramTables) isAnyCase(name []byte) bool {
	return t != nil && t.anyCase.find(name, true) != nil
}
