package check

import (
	"encoding/json"
	"regexp"
	"slices"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// anyName ends an example of a prefix's paths. No matcher is likely to name it.
const anyName = "…"

// pathPast returns a path that gets to a step without meeting any of the instances. Wherever
// a matcher leaves that in doubt, it takes the path to meet one, or not to get there.
func (s *site) pathPast(instances []*instance, step *routes.Step) (example path, ok bool) {
	if step.IsInErrorRoute() || !isOpenToItsPaths(step) {
		return "", false
	}
	scope := s.scope(step.Position)
	tried := scope
	for _, in := range instances {
		for b := range in.Around() {
			tried = tried.with(scope.intersect(conditionsOf(b).skips)...)
		}
	}
	for _, p := range tried {
		if p.isPrefix() {
			p = path(p.stem() + anyName)
		}
		mayMeet := func(in *instance) bool { return !s.keepsOut(in, p) }
		mayTake := func(b *routes.Block) bool {
			return isInsteadOf(b, step) && !needsMoreThanPath(b.Match) && s.mayEnter(b.Inside(), p)
		}
		if s.mayEnter(step.Position, p) && !slices.ContainsFunc(instances, mayMeet) &&
			!slices.ContainsFunc(s.Blocks, mayTake) {
			return p, true
		}
	}
	return "", false
}

// A pattern such as the *.php of php_fastcgi takes some path under every prefix.
var suffixPattern = regexp.MustCompile(`^"\*\.\w+"$`)

// isOpenToItsPaths is false under a matcher that may follow the instance's own, such as a variable.
func isOpenToItsPaths(step *routes.Step) bool {
	isInDoubt := func(matcher string) bool { return !suffixPattern.MatchString(matcher) }
	for b := range step.Around() {
		if slices.ContainsFunc(conditionsOf(b).unreadable, isInDoubt) || hasMatcher(b.Match, mayStandForPath) {
			return false
		}
	}
	return true
}

// keepsOut reports a path that the instance's matchers exclude for certain.
func (s *site) keepsOut(in *instance, sent path) bool {
	for b := range in.Around() {
		isRewritten := slices.ContainsFunc(s.Rewrites, func(r *routes.Step) bool { return r.MayPrecede(b.Start) })
		c := conditionsOf(b)
		isExcluded := (c.isLimited && !c.takes.contains(sent)) || (len(b.Match) == 1 && c.skips.contains(sent))
		if isExcluded && !isRewritten {
			return true
		}
	}
	return false
}

func mayStandForPath(matcher string) bool {
	return slices.Contains([]string{"expression", "vars", "vars_regexp", "file"}, matcher)
}

// needsMoreThanPath reports matchers that leave some requests for each path, such as those of another method.
func needsMoreThanPath(sets []caddy.ModuleMap) bool {
	return hasMatcher(sets, func(matcher string) bool {
		return slices.Contains([]string{"method", "header", "query", "remote_ip", "client_ip", "file"}, matcher)
	})
}

// hasMatcher looks inside not, too.
func hasMatcher(sets []caddy.ModuleMap, isMeant func(name string) bool) bool {
	for _, set := range sets {
		for name := range set {
			if isMeant(name) {
				return true
			}
		}
		var negated []caddy.ModuleMap
		if json.Unmarshal(set["not"], &negated) == nil && hasMatcher(negated, isMeant) {
			return true
		}
	}
	return false
}
