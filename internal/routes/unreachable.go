package routes

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// An Unreachable is an instance that never runs, because an earlier live one
// takes every request that could reach it.
type Unreachable struct {
	For, TakenBy string // the matchers of the two
	Hint         string
}

type placedInstance struct {
	around        []*Route
	rewritesSoFar int
}

// FindUnreachable reports only what it is sure of.
func FindUnreachable(routes []*Route) (found []Unreachable) {
	var live []placedInstance
	var rewrites int
	walk(routes, nil, func(h *Handler, around []*Route) {
		if h.Name == "rewrite" {
			rewrites++
		}
		if !h.isInstance() {
			return
		}
		here := placedInstance{around, rewrites}
		if i := slices.IndexFunc(live, here.isCoveredBy); i >= 0 {
			found = append(found, Unreachable{describe(around), describe(live[i].around), hintFor(h)})
		} else if !h.isDryRun() {
			live = append(live, here)
		}
	})
	return found
}

func hintFor(h *Handler) string {
	if h.isDryRun() {
		return "put the dry run before the live instance, in the same block and with the same matcher"
	}
	return "move it beside the other one and give it a narrower matcher, as in: canonicalize /api/*; " +
		"to share settings between the two, use base"
}

// isCoveredBy reports whether every request that reaches later has reached earlier.
func (later placedInstance) isCoveredBy(earlier placedInstance) bool {
	for _, route := range earlier.around {
		if slices.Contains(later.around, route) {
			continue
		}
		// Of a group only one route runs, and nothing runs after a terminal one.
		if route.Group != "" || route.Terminal {
			return false
		}
		// After a rewrite, the same matcher may give another answer.
		isImplied := earlier.rewritesSoFar == later.rewritesSoFar &&
			slices.ContainsFunc(later.around, func(other *Route) bool { return implies(other.Match, route.Match) })
		if len(route.Match) > 0 && !isImplied {
			return false
		}
	}
	return true
}

// implies reports whether each of narrow's matcher sets lies within one of wide's.
func implies(narrow, wide []caddy.ModuleMap) bool {
	for _, narrowSet := range narrow {
		if !slices.ContainsFunc(wide, func(wideSet caddy.ModuleMap) bool { return setImplies(narrowSet, wideSet) }) {
			return false
		}
	}
	return len(narrow) > 0
}

func setImplies(narrow, wide caddy.ModuleMap) bool {
	for name, matcher := range wide {
		// These read what handlers in between may have set.
		isStable := name != "vars" && name != "vars_regexp" && name != "expression" && name != "file"
		isSame := isStable && bytes.Equal(narrow[name], matcher)
		if !isSame && (name != "path" || !pathsImply(narrow[name], matcher)) {
			return false
		}
	}
	return true
}

// pathsImply knows that /api/v1/* lies within /api/*.
func pathsImply(narrowJSON, wideJSON json.RawMessage) bool {
	var narrow, wide []string
	if json.Unmarshal(narrowJSON, &narrow) != nil || json.Unmarshal(wideJSON, &wide) != nil {
		return false
	}
	for _, pattern := range narrow {
		covers := func(widePattern string) bool {
			prefix, isPrefix := strings.CutSuffix(widePattern, "*")
			isPlainPrefix := isPrefix && !strings.ContainsAny(prefix, "*%{")
			return widePattern == pattern || (isPlainPrefix && strings.HasPrefix(pattern, prefix))
		}
		if !slices.ContainsFunc(wide, covers) {
			return false
		}
	}
	return true
}
