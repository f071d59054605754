package routes

import (
	"bytes"
	"encoding/json"
	"iter"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// Around yields the blocks around a position, from the inside out.
func (p Position) Around() iter.Seq[*Block] {
	return func(yield func(*Block) bool) {
		for b := p.In; b != nil; b = b.Start.In {
			if !yield(b) {
				return
			}
		}
	}
}

// Holds reports whether a position is inside the block.
func (b *Block) Holds(p Position) bool {
	return p.In == b || (b.Start.order < p.order && p.order <= b.last)
}

// IsInErrorRoute reports a position that only a request which has failed gets to.
func (p Position) IsInErrorRoute() bool { return p.In != nil && p.In.isForErrors }

// IsBefore compares two positions in the order of the config, whether or not one request can pass both.
func (p Position) IsBefore(q Position) bool { return p.order < q.order }

// MayPrecede reports whether one request can pass p and then q. It does not look
// at path matchers, since a step in between may change the path.
func (p Position) MayPrecede(q Position) bool {
	if !p.IsBefore(q) {
		return false
	}
	if !p.IsInErrorRoute() && q.IsInErrorRoute() { // any step can fail
		return true
	}
	for b := range p.Around() {
		if !b.Holds(q) && (b.Ends || q.isInGroup(b.Group)) {
			return false
		}
	}
	return p.In == nil || p.In.MayShareHost(q)
}

// Of the routes in a group, such as the handle blocks next to each other, only one runs.
func (p Position) isInGroup(group string) bool {
	for b := range p.Around() {
		if group != "" && b.Group == group {
			return true
		}
	}
	return false
}

// MayShareHost is false if host matchers keep the block's requests from getting to q.
func (b *Block) MayShareHost(q Position) bool {
	if b.hosts == nil || q.In == nil || q.In.hosts == nil {
		return true
	}
	isPattern := func(host string) bool { return strings.ContainsAny(host, "*{") }
	mayGetToQ := func(host string) bool { return isPattern(host) || slices.Contains(q.In.hosts, host) }
	return slices.ContainsFunc(b.hosts, mayGetToQ) || slices.ContainsFunc(q.In.hosts, isPattern)
}

// AlwaysPrecedes reports whether every request that gets to q has passed p. It says so only if it is sure.
func (s *Site) AlwaysPrecedes(p, q Position) bool {
	if !p.MayPrecede(q) || p.IsInErrorRoute() != q.IsInErrorRoute() {
		return false
	}
	for b := range p.Around() {
		switch {
		case b.Holds(q):
			return true
		case b.IsBranch || b.mayYield:
			return false
		case len(b.Match) > 0 && !b.takesAll() && !s.isImplied(b, q):
			return false
		}
	}
	return true
}

// AllPass reports whether the blocks around a position let in every request of the site.
func (p Position) AllPass() bool {
	for b := range p.Around() {
		if b.IsBranch || b.mayYield || (len(b.Match) > 0 && !b.takesAll()) {
			return false
		}
	}
	return true
}

// takesAll reports a block whose matchers let in every request of the site.
func (b *Block) takesAll() bool {
	everything := []caddy.ModuleMap{{"path": json.RawMessage(`["/*"]`)}}
	return (b.Start.In == nil && b.hosts != nil && b.isForWholeHosts()) || implies(everything, b.Match)
}

// isImplied reports whether the matchers around q let in only requests that b's do.
func (s *Site) isImplied(b *Block, q Position) bool {
	for other := range q.Around() {
		// After a rewrite, the same matcher may give another answer.
		isBetween := func(r *Step) bool { return b.Start.IsBefore(r.Position) && r.MayPrecede(other.Start) }
		if implies(other.Match, b.Match) && !slices.ContainsFunc(s.Rewrites, isBetween) {
			return true
		}
	}
	return false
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
