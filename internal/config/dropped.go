package config

import (
	"regexp"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const (
	onlyName = "only"

	// No line can take a name out of drop, so the hint that does is a comment.
	removeDropName = "# remove: drop"
)

// A client's name enters a hint only if it can mean nothing else in a Caddyfile or a terminal.
var plainName = regexp.MustCompile(`^[\w.\[\]-]{1,64}$`)

// lineToKeep returns the line under which drop or only no longer removes a name.
func lineToKeep(rules *policy.Rules, name string) (Line, bool) {
	_, drop, only := rules.Params()
	entryIn := func(newSet func([]string) *nameset.Set) int {
		return slices.IndexFunc(drop, func(entry string) bool { return nameset.Matches(newSet([]string{entry}), name) })
	}
	i := entryIn(nameset.New)
	if i < 0 && len(only) > 0 && !nameset.Matches(nameset.New(only), name) {
		// The line has the whole list, because it replaces that of a base.
		return Line{QueryBlock, onlyName, append(only, name)}, plainName.MatchString(name)
	}
	if i < 0 {
		i = entryIn(nameset.NewIgnoringCase) // as under any_case
	}
	if i < 0 {
		return Line{}, false
	}
	return Line{QueryBlock, removeDropName, []string{drop[i]}}, true
}

// withoutDrop returns a copy of p in which no layer drops an entry.
func withoutDrop(p policy.Policy, entry string) policy.Policy {
	return InEachLayer(p, func(p *policy.Policy) {
		p.Query.Drop = slices.DeleteFunc(slices.Clone(p.Query.Drop), func(other string) bool { return other == entry })
	})
}

// joinedWith returns a line that lists the arguments of both, each once.
func (l Line) joinedWith(other Line) Line {
	l.Args = slices.Clip(l.Args)
	for _, arg := range other.Args {
		if !slices.Contains(l.Args, arg) {
			l.Args = append(l.Args, arg)
		}
	}
	return l
}
