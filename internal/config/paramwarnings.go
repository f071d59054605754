package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// paramWarnings describes the param settings that can do nothing. It asks the engine what
// becomes of a parameter that each is about, and so needs no rules of its own for that.
func (s Settings) paramWarnings() (warnings []string) {
	hasParams := false
	for p := &s.Policy; p != nil; p = p.Base {
		hasParams = hasParams || len(p.Query.Params) > 0
	}
	if !hasParams {
		return nil
	}
	engine, err := normalize.New(s.Policy)
	if err != nil {
		return nil // Validate reports it
	}
	_, _, only := engine.Rules().Params()
	for _, rule := range engine.Rules().ParamRules() {
		if why := s.whyIdle(engine, only, rule); why != "" {
			warnings = append(warnings, fmt.Sprintf("%s does nothing: %s", ParamLine(rule), why))
		}
	}
	return warnings
}

func (s Settings) whyIdle(engine *normalize.Normalizer, only policy.Names, rule policy.ParamRule) string {
	isRejecting := rule.Finding == policy.RepeatedName && rule.Value == string(policy.RepeatsReject)
	stem, isPrefix := strings.CutSuffix(rule.Name, "*")
	switch {
	case s.Action == policy.ActionPass && isRejecting:
		return "" // nothing is dropped there
	case s.Action == policy.ActionPass:
		return "under action pass only repeats reject acts"
	case rule.Finding == policy.NameCase && !isPrefix && rawurl.Lower(stem) == strings.ToUpper(stem):
		return "the name has no letter"
	case rule.Finding == policy.NameCase:
		return "" // it makes drop match in any case, too
	}
	name, value := stem, "x"
	if isPrefix {
		name += "\u2603" // a name that no longer entry is likely to have
	}
	if rule.Finding == policy.DefaultValue {
		value = rule.Value
	}
	// Under "only filter_size", a rule for "filter*" still has that name to act on.
	mayKeepSome := isPrefix && slices.ContainsFunc(only, nameset.NewIgnoringCase([]string{rule.Name}).Covers)
	for _, mark := range engine.Explain("/?" + escapeAll(name) + "=" + escapeAll(value)) {
		switch {
		case mark.Treatment == policy.Keep:
		case mark.Finding == policy.TrackingParam && !isPrefix, mark.Finding == policy.DroppedParam && !mayKeepSome:
			return "the parameter is removed first, as " + mark.Finding.String()
		case rule.Finding != policy.DefaultValue:
		case mark.Finding == policy.EmptyValue:
			return "an empty value is handled first, as empty_value"
		case mark.Finding == policy.ValueCase, mark.Finding == policy.UnsortedList && changesItems(mark.Param, value):
			return ParamLine(mark.Param) + " applies first, and changes that value; write the default as it comes out"
		}
	}
	return ""
}

// changesItems reports whether a list rule would do more to a value than normalize its separators.
func changesItems(list policy.ParamRule, value string) bool {
	if list.Value == "" {
		return value == ""
	}
	items := strings.Split(value, list.Value)
	return !slices.IsSorted(items) || items[0] == "" || len(slices.Compact(slices.Clone(items))) < len(items)
}

func escapeAll(s string) string {
	return rawurl.Escape(s, rawurl.UpperHex, func(byte) bool { return true })
}
