package config_test

import (
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestWarnings(t *testing.T) {
	for line, want := range map[string]string{
		"only page q filter[a] *":         "",
		"only page, q":                    "separate names with spaces",
		"only page,q":                     "separate names with spaces",
		"only filter%5Ba%5D":              `write "filter[a]"`,
		"only {env.KEEP}":                 "{$NAME}",
		"drop cb=1":                       "the name alone",
		"tracking add ref|src":            "separate names with spaces",
		"tracking remove ?utm_id":         "the name alone",
		"}\nprotect /a, /b\nquery {":      "separate paths with spaces",
		"}\nredact a,b\nquery {":          "separate names with spaces",
		"}\nbase {\nquery {\ndrop a,b\n}": "separate names with spaces",
	} {
		t.Run(line, func(t *testing.T) {
			s, err := parse("canonicalize {\nquery {\n" + line + "\n}\n}")
			got := strings.Join(s.Warnings(), "\n")
			if err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("got %q, %v; want %q", got, err, want)
			}
		})
	}
}

func TestLinesToSpare(t *testing.T) {
	rules, _ := policy.Policy{Preset: policy.Cache}.Resolve()
	change := func(c policy.Component, f policy.Finding, b byte) config.Change {
		return config.Change{Found: normalize.Found{Component: c, Finding: f, Treatment: policy.Fix}, Byte: b}
	}
	for want, changes := range map[string][]config.Change{
		`decode "!$&'()*,=" # in the path block`: {
			change(policy.Path, policy.NeedlessEscape, ':'), change(policy.Path, policy.NeedlessEscape, '@'),
		},
		"keep needless_escape # in the path block": {change(policy.Path, policy.NeedlessEscape, 'a')},
		`encode "!$'()*:?@" # in the query block` + "\nkeep unsorted # in the query block": {
			change(policy.Query, policy.Unescaped, '/'), change(policy.Query, policy.Unsorted, 'a'),
			change(policy.Query, policy.Unsorted, 'b'),
		},
		"action pass # in a directive whose matcher takes only these paths": {
			change(policy.Query, policy.Unsorted, 'a'), change(policy.Query, policy.Unescaped, '|'),
		},
	} {
		t.Run(want, func(t *testing.T) {
			if got := config.Hint(config.LinesToSpare(rules, changes)); got != want {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestWithLeavesTheOriginalAlone(t *testing.T) {
	s, _ := parse("canonicalize {\npreset guard\nquery {\nfix unsorted\n}\n}")
	before := toJSON(s)
	changed := s.With(config.Treat(policy.Query, policy.Unsorted, policy.Keep), config.AddPreset(s.Policy, policy.Cache))
	const want = `{"policy":{"presets":["guard","cache"],"query":{"findings":{"unsorted":"keep"}}}}`
	if toJSON(changed) != want || toJSON(s) != before {
		t.Errorf("got %s, and the original is %s", toJSON(changed), toJSON(s))
	}
}
