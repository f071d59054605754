package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A change is what a rewrite does to the path. The rewrite is a handler, or a part of a proxy.
type change struct {
	*routes.Step
	uri string // as the config has it

	strips string // a prefix
	adds   string // a prefix
	ending string // that it adds

	copies   bool // it takes the path from a placeholder, which decodes it
	restores bool // that placeholder holds the path as the client sent it
	isFixed  bool // the result does not depend on the path
	isOpaque bool // it depends on the path in a way that the check cannot follow
}

// rewriteSettings is the part of Caddy's rewrite that touches the path.
type rewriteSettings struct {
	URI       string        `json:"uri"`
	Prefix    string        `json:"strip_path_prefix"`
	Suffix    string        `json:"strip_path_suffix"`
	Substring []replacement `json:"uri_substring"`
	Regexp    []replacement `json:"path_regexp"`
}

type replacement struct{ Find, Replace string }

var (
	wholePath = regexp.MustCompile(`\{http\.(?:request\.(?:orig_)?uri(?:\.path)?|canonicalize\.(?:uri|path|raw))\}`)
	pathPart  = regexp.MustCompile(`\{http\.(request\.(orig_)?uri\.path|regexp\.|vars\.)|\{\w+\}`) // the last is map's
)

// fileFound is what try_files rewrites to: the name of a file that exists.
const fileFound = "{http.matchers.file."

func (s *site) findChanges() {
	for _, step := range s.Steps {
		var settings rewriteSettings
		switch {
		case step.Name == "rewrite":
			settings = rewriteSettings{
				URI:       routes.Member[string](step.Handler, "uri"),
				Prefix:    routes.Member[string](step.Handler, "strip_path_prefix"),
				Suffix:    routes.Member[string](step.Handler, "strip_path_suffix"),
				Substring: routes.Member[[]replacement](step.Handler, "uri_substring"),
				Regexp:    routes.Member[[]replacement](step.Handler, "path_regexp"),
			}
		case step.Serves():
			settings = routes.Member[rewriteSettings](step.Handler, "rewrite")
		default:
			continue
		}
		if c := changeOf(step, settings); *c != (change{Step: step, uri: settings.URI}) {
			s.changes = append(s.changes, c)
		}
	}
}

func changeOf(step *routes.Step, r rewriteSettings) *change {
	c := &change{Step: step, uri: r.URI}
	c.isOpaque = r.Suffix != "" || len(r.Substring) > 0 || strings.ContainsAny(r.Prefix, "{%")
	if r.Prefix != "" {
		c.strips = "/" + strings.TrimPrefix(r.Prefix, "/")
	}
	for _, re := range r.Regexp {
		switch {
		case strings.Contains(re.Replace, "$"):
			c.isOpaque = true
		case re.Find == "^" || (re.Find == "^/" && strings.HasSuffix(re.Replace, "/")):
			c.adds = strings.TrimSuffix(re.Replace, "/") + c.adds
		case re.Find == "$":
			c.ending += re.Replace
		default:
			c.isOpaque = true
		}
	}
	newPath, _, _ := strings.Cut(r.URI, "?")
	switch around := wholePath.Split(newPath, -1); {
	case len(around) == 2 && !pathPart.MatchString(around[0]+around[1]):
		c.copies, c.adds, c.ending = true, strings.TrimSuffix(around[0], "/"), around[1]
		c.restores = strings.Contains(newPath, "orig_uri") || strings.Contains(newPath, "canonicalize.")
	case len(around) > 1 || pathPart.MatchString(newPath):
		c.isOpaque = true
	case newPath != "" && !strings.Contains(newPath, fileFound):
		c.isFixed = true
	}
	return c
}

// reaches reports whether a request can come to p with this change made. Error routes start from the URL as it was.
func (c *change) reaches(p routes.Position) bool {
	return c.Name == "rewrite" && c.IsInErrorRoute() == p.IsInErrorRoute() && c.MayPrecede(p)
}

// movesBefore returns the changes that add or strip a prefix, and that a request can come to a position with.
func (s *site) movesBefore(at routes.Position) []*change {
	moves, isKnown := s.moves[at]
	if !isKnown {
		for _, c := range s.changes {
			if (c.strips != "" || c.adds != "" || c.restores) && c.reaches(at) {
				moves = append(moves, c)
			}
		}
		s.moves[at] = moves
	}
	return moves
}

// mostPaths ends the doubling by rewrites that may or may not run.
const mostPaths = 256

// asSent returns the paths that a client sends, for paths that are seen at a position.
// For /admin/* inside handle_path /app/*, that is /app/admin/*.
func (s *site) asSent(seen paths, at routes.Position) paths {
	var sent paths // by a way on which a rewrite may not have run
	for _, c := range slices.Backward(s.movesBefore(at)) {
		var before paths
		for _, p := range seen {
			if rest, ok := p.without(c.adds); ok {
				before = before.with(path(strings.TrimSuffix(c.strips, "/")) + rest)
			}
			if c.strips != "" && p == "/" {
				before = before.with(path(c.strips))
			}
		}
		isCertain := s.AlwaysPrecedes(c.Position, at)
		switch {
		case c.restores && isCertain:
			return sent.with(before...)
		case c.restores:
			sent = sent.with(before...)
		case isCertain && s.stripsAll(c):
			seen = before
		case len(seen) < mostPaths:
			seen = seen.with(before...)
		}
	}
	return sent.with(seen...)
}

// stripsAll is false for a strip_prefix that also gets paths without its prefix.
func (s *site) stripsAll(c *change) bool {
	if c.strips == "" {
		return true
	}
	for b := range c.Around() {
		if cond := conditionsOf(b); cond.isLimited && (paths{path(c.strips + "*")}).containsAll(cond.takes) {
			return true
		}
	}
	return false
}

// asSeen is the reverse of asSent. It leaves out the paths that cannot get to the position.
func (s *site) asSeen(sent paths, at routes.Position) paths {
	seen := sent
	for _, c := range s.movesBefore(at) {
		source, after := seen, paths(nil)
		if c.restores {
			source = sent
		}
		for _, p := range source {
			if rest, ok := p.without(strings.TrimSuffix(c.strips, "/")); ok {
				after = after.with(path(c.adds) + rest)
			}
		}
		if s.AlwaysPrecedes(c.Position, at) && s.stripsAll(c) {
			seen = after
		} else if len(seen) < mostPaths {
			seen = seen.with(after...)
		}
	}
	return seen
}
