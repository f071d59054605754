package check

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

type instance struct {
	*routes.Step
	*settings
	takenBy *instance // an earlier one that gets all its requests
}

type settings struct {
	config.Settings
	listed paths         // by protect, in every layer
	rules  *policy.Rules // without protect; nil if the policy is wrong, which loading it reports
}

// A rulesCache serves the many sites whose policies differ only in what they protect, or in the query.
type rulesCache map[string]*policy.Rules

func (c rulesCache) read(h *routes.Handler) *settings {
	var written config.Settings
	_ = json.Unmarshal(h.JSON(), &written) // loading the instance reports that
	return c.settingsOf(written)
}

func (c rulesCache) settingsOf(written config.Settings) *settings {
	s := &settings{Settings: written}
	for p := &s.Policy; p != nil; p = p.Base {
		for _, entry := range p.Protect {
			s.listed = append(s.listed, path(entry))
		}
	}
	bare := config.WithoutProtect(s.Policy)
	bare.Query = policy.QueryPolicy{} // no check reads it
	key, _ := json.Marshal(bare)      // it came from JSON
	if c[string(key)] == nil {
		c[string(key)], _ = bare.Resolve()
	}
	s.rules = c[string(key)]
	return s
}

// findInstances compares each directive with those before it, but with no more of them than reach.
func (s *site) findInstances(known rulesCache, reach int) {
	var deciding []*instance
	for _, step := range s.Steps {
		if !step.IsInstance() {
			continue
		}
		in := &instance{Step: step, settings: known.read(step.Handler)}
		s.instances = append(s.instances, in)
		takesAll := func(earlier *instance) bool { return s.AlwaysPrecedes(earlier.Position, in.Position) }
		nearest := deciding[max(len(deciding)-reach, 0):]
		if i := slices.IndexFunc(nearest, takesAll); i >= 0 {
			in.takenBy = nearest[i]
		} else if !in.DryRun {
			deciding = append(deciding, in)
		}
	}
	s.live = slices.DeleteFunc(deciding, (*instance).IsInErrorRoute)
}

var fixedByGuard = []policy.Finding{policy.PathParam, policy.RepeatedSlash, policy.DotSegment}

// guards reports whether the policy lets through none of the spellings that preset guard
// stops, other than the findings given. Under action pass, a fix stops nothing.
func (s *settings) guards(except ...policy.Finding) bool {
	if s.rules == nil {
		return false
	}
	for _, f := range policy.Findings() {
		has, needs := s.rules.Treatment(policy.Path, f), config.GuardRules().Treatment(policy.Path, f)
		isStopped := has == policy.Reject || (has != policy.Keep && s.Action != policy.ActionPass)
		isStructural := needs == policy.Reject || slices.Contains(fixedByGuard, f)
		if isStructural && !isStopped && !slices.Contains(except, f) {
			return false
		}
	}
	return true
}

// No policy changes or rejects such a path, so it needs no time spent on resolving one.
var plainPath = regexp.MustCompile(`^(/[a-z0-9_-]+){1,8}(/?\*)?$`)

// canonical returns a path as protect lists it under this policy, or an error if it cannot be listed.
func (s *settings) canonical(p path) (path, error) {
	if plainPath.MatchString(string(p)) && (s.rules == nil || len(p) <= s.rules.MaxLength()) {
		return p, nil
	}
	alone := config.WithoutProtect(s.Policy)
	alone.Protect = policy.Paths{string(p)}
	rules, err := alone.Resolve()
	if err != nil {
		return "", err
	}
	return path(rules.Protected()[0]), nil
}

// directive writes the settings with other protected paths, for the paths of a matcher.
func (s *settings) directive(matcher, protected paths) string {
	written := s.Settings
	written.Policy = config.WithoutProtect(s.Policy)
	written.Policy.Protect = protected.strings()
	text := strings.TrimSuffix(written.Directive(), "\n")
	rest := strings.TrimPrefix(text, "canonicalize")
	switch {
	case len(matcher) == 0 || matcher.contains(everyPath):
		return text
	case len(matcher) == 1:
		return line("canonicalize", matcher.strings()...) + rest
	}
	name := "@canonical" + strings.Map(keepWordCharacter, matcher.String())
	return fmt.Sprintf("%s\ncanonicalize %s%s", line(name+" path", matcher.strings()...), name, rest)
}

func keepWordCharacter(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return r
	case r == '/':
		return '_'
	}
	return -1
}

// line writes a Caddyfile line, with quotes where an argument needs them.
func line(name string, args ...string) string { return config.Line{Name: name, Args: args}.String() }
