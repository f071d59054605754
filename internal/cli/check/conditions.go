package check

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// conditions is what a route's matchers ask of the path.
type conditions struct {
	takes      paths    // by a path matcher
	skips      paths    // by one inside not
	unreadable []string // matchers that read the path in another way

	isLimited  bool // no path outside takes gets in
	asksOthers bool // whether a path of takes gets in depends on more
}

// The placeholders and CEL functions that give the path, and not just the query.
var readsPath = regexp.MustCompile(`http\.request\.(orig_)?uri(\.path|\})|http\.canonicalize\.(uri|path|raw)|` +
	`\bpath(_regexp)?\(`)

func conditionsOf(b *routes.Block) conditions {
	c := conditions{isLimited: len(b.Match) > 0, asksOthers: b.IsBranch}
	for _, set := range b.Match {
		c.isLimited = c.isLimited && set["path"] != nil
		for name := range set {
			c.asksOthers = c.asksOthers || (name != "path" && (name != "host" || b.Start.In != nil))
		}
	}
	c.read(b.Match, false)
	return c
}

func (c *conditions) read(sets []caddy.ModuleMap, isNegated bool) {
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			switch {
			case name == "path":
				c.readPatterns(set[name], isNegated)
			case name == "not":
				var negated []caddy.ModuleMap
				_ = json.Unmarshal(set[name], &negated) // Caddy reports that
				c.read(negated, !isNegated)
			case name == "path_regexp", name != "file" && readsPath.Match(set[name]):
				c.unreadable = append(c.unreadable, "the "+name+" matcher")
			}
		}
	}
}

func (c *conditions) readPatterns(list json.RawMessage, isNegated bool) {
	var patterns []path
	_ = json.Unmarshal(list, &patterns) // Caddy reports that
	for _, p := range patterns {
		if p == "*" {
			p = everyPath
		}
		isUnusual := func(r rune) bool { return strings.ContainsRune("*?[\\{}`", r) || !unicode.IsPrint(r) }
		switch {
		case !strings.HasPrefix(string(p), "/") || strings.ContainsFunc(p.stem(), isUnusual):
			text, _ := json.Marshal(p) // a string
			c.unreadable, c.isLimited = append(c.unreadable, string(text)), c.isLimited && isNegated
		case isNegated:
			c.skips = c.skips.with(p)
		default:
			c.takes = c.takes.with(p)
		}
	}
}

// scope returns the paths, as the client sends them, that can get to a position.
func (s *site) scope(p routes.Position) paths {
	if p.In == nil {
		return paths{everyPath}
	}
	scope, isKnown := s.scopes[p.In]
	if !isKnown {
		scope = s.scope(p.In.Start)
		if c := conditionsOf(p.In); c.isLimited {
			scope = scope.intersect(s.asSent(c.takes, p.In.Start))
		}
		s.scopes[p.In] = scope
	}
	return scope
}

// mayEnter is false if the path matchers around a position keep out a path, as the client sends it.
func (s *site) mayEnter(at routes.Position, sent path) bool {
	for b := range at.Around() {
		if s.asSent(conditionsOf(b).skips, b.Start).contains(sent) {
			return false
		}
	}
	return s.scope(at).contains(sent)
}

// alwaysEnters reports whether every request for a path gets to p on its way to q.
func (s *site) alwaysEnters(p, q routes.Position, sent path) bool {
	for b := range p.Around() {
		if c := conditionsOf(b); !b.Holds(q) && (c.asksOthers || c.unreadable != nil) {
			return false
		}
	}
	return s.scope(p).contains(sent)
}
