package audit

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// One host often has several applications, and a setting that helps one can break another. So before the advice is
// worked out, sections that need other settings get a copy of the site's directive. The copy is then advised by itself.

// A role is what a section asks of the settings. Sections with one role share a directive.
type role uint8

const (
	indifferent role = iota // the settings in question change nothing there
	gains                   // from preset cache
	needsCare               // it is harmed, or a common setting would harm it or change it for nothing
)

const mostPrefixes = 30 // in one matcher

// splitBySection returns the view with more directives, and a function that takes them away again.
func (a *Audit) splitBySection(current, withCache, withTracking *view) (v *view, undo func()) {
	directives, used, oldHeads := a.directives, a.used, map[int32]int32{}
	v = new(*current)
	for _, directive := range used {
		if directives[directive].HasMatcher {
			continue
		}
		if prefixes := a.prefixesApart(directive, current, withCache, withTracking); prefixes != nil {
			copied := directives[directive]
			copied.sections = prefixes
			a.directives, a.used = append(slices.Clip(a.directives), copied), append(slices.Clip(a.used), len(a.directives))
			v.deciders = append(slices.Clip(v.deciders), copied.Decider)
			for i := range int32(len(a.entries)) {
				key, section := a.headAt(i).headKey, a.sections.keys[a.sections.of[i]]
				if key.directive == directive && slices.Contains(prefixes, section.prefix) {
					key.directive, oldHeads[i] = len(a.directives)-1, a.entries[i].head
					a.entries[i].head = a.headOf(key)
				}
			}
		}
	}
	return v, func() {
		a.directives, a.used = directives, used
		for i, head := range oldHeads {
			a.entries[i].head = head
		}
	}
}

// prefixesApart returns those that get a directive of their own, if any do.
func (a *Audit) prefixesApart(directive int, current, withCache, withTracking *view) []string {
	before, after := a.pagesBySection(current), a.pagesBySection(withCache)
	roles, saved := map[string]role{}, map[string]int{}
	isCounted := map[uint16]bool{}
	for i := range int32(len(a.entries)) {
		e, id := &a.entries[i], a.sections.of[i]
		if a.headAt(i).directive != directive {
			continue
		}
		if e.isAltered { // a matcher would see another path than the log has
			return nil
		}
		prefix := a.sections.keys[id].prefix
		if !isPlainName(strings.Trim(prefix, "/")) || id == 0 {
			prefix = "/" // it stays with the site
		}
		if !isCounted[id] {
			isCounted[id], saved[prefix] = true, saved[prefix]+before[id]-after[id]
		}
		switch hazards := (current.effects[i] | withCache.effects[i] | withTracking.effects[i]) & everyHazard; {
		case a.harmIn(i, hazards) != 0:
			roles[prefix] = needsCare
		case withCache.keys[i] != current.keys[i] && e.statuses&served != 0:
			roles[prefix] = max(roles[prefix], gains)
		default:
			roles[prefix] = max(roles[prefix], indifferent)
		}
	}
	byRole, gain := map[role][]string{}, 0
	for prefix, r := range roles {
		if r == gains {
			gain += saved[prefix]
		}
	}
	isWorthIt := isWorthTheRisk(gain, current.keyCount())
	for _, prefix := range slices.Sorted(maps.Keys(roles)) {
		switch r := roles[prefix]; {
		case r == gains && !isWorthIt:
			roles[prefix] = indifferent
		case r == gains && saved[prefix] == 0:
			roles[prefix] = needsCare
		}
		byRole[roles[prefix]] = append(byRole[roles[prefix]], prefix)
	}

	// No matcher for a prefix takes the pages at the top, so their role stays with the site.
	apart := needsCare
	if byRole[gains] != nil && roles["/"] != gains {
		apart = gains
	}
	if byRole[needsCare] == nil || len(byRole) == 1 || roles["/"] == apart || len(byRole[apart]) > mostPrefixes {
		return nil
	}
	return byRole[apart]
}

// isWorthTheRisk asks a real gain of a fix, since any can break a site.
func isWorthTheRisk(saved, keys int) bool { return saved >= 10 && 100*saved >= keys }

// directiveFor writes a directive. One for sections repeats all the site's settings, because only
// the first directive that a request reaches decides.
func (a *Audit) directiveFor(directive int, settings config.Settings, comments []string) string {
	prefixes := a.directives[directive].sections
	if prefixes == nil {
		return settings.Directive(comments...)
	}
	name, matcher := "@"+strings.Trim(prefixes[0], "/")+"_section", strings.Join(prefixes, "* ")+"*"
	return name + " path " + matcher + "\n" + strings.Replace(settings.Directive(), "canonicalize", "canonicalize "+name, 1)
}

func addCache(p policy.Policy) config.Line { return config.AddPreset(p, policy.Cache) }

// withSitesTracking removes tracking parameters in sections of their own too, if their
// site does and that is harmless. The next campaign may well lead there.
func (a *Audit) withSitesTracking(v *view, directive int, sites []int) *view {
	isItsSite := func(site int) bool { return a.directives[site].Number == a.directives[directive].Number }
	site := v.deciders[sites[slices.IndexFunc(sites, isItsSite)]]
	if site.Engine.Rules().Treatment(policy.Query, policy.TrackingParam) != policy.Fix ||
		!isKeptByDefault(v.deciders[directive].Settings.Policy, policy.Query, policy.TrackingParam) {
		return v
	}
	if trial := a.try(v, directive, fixTracking); trial != nil && a.objectionToFix(trial, v, directive) == "" {
		return trial
	}
	return v
}
