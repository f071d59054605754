package check

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A move is what a rewrite does to the start and the end of a path. It is learned by running the rewrite on a probe.
type move struct {
	*routes.Step
	from, to, ending string
	isGlued          bool // it strips /api from /apiadmin
}

func (s *site) findMoves() {
	for _, step := range s.Steps {
		rewrite := s.rewriteOf(step)
		if rewrite == nil || step.IsInErrorRoute() || step.Mentions("{http.matchers.file.") {
			continue
		}
		_, examples := s.nearestExamples(step.Position)
		if prefix := strings.Trim(rewrite.StripPathPrefix, "/"); prefix != "" {
			examples = []example{exampleFor("/" + prefix + "/*"), {"/" + prefix + anyName, ""}}
		}
		known := len(s.moves)
		for _, e := range append(examples, anyPage) {
			if !strings.Contains(e.path, anyName) && e.isFolder() {
				e.path += "/" + anyName
			}
			w := walk{site: s, visitor: s.visitorOf(step.Position)}
			if !w.start(e.path) {
				continue
			}
			for b := range step.Around() {
				w.holds(s.nodes[b].condition) // for the placeholders that it sets
			}
			rewrite.Rewrite(w.request, w.repl)
			from, oldEnding, isProbe := strings.Cut(e.path, anyName)
			to, ending, isKept := strings.Cut("/"+strings.TrimPrefix(w.path(), "/"), anyName)
			isImplied := e == anyPage && len(examples) > 0
			if ending = strings.TrimPrefix(ending, oldEnding); isProbe && isKept && !isImplied && (from != to || ending != "") {
				s.moves = append(s.moves, &move{step, from, to, ending, !strings.HasSuffix(from, "/")})
			}
		}
		isOpaque := len(rewrite.URISubstring)+len(rewrite.PathRegexp) > 0 || rewrite.StripPathSuffix != "" ||
			!routes.ReadsOnlyURL("path", []byte(rewrite.URI))
		if isOpaque && known == len(s.moves) && !isInBranch(step.Position) && len(s.rules) > 0 {
			s.note("The check cannot follow the rewrite for %s. Make sure that it turns no other path into a protected one.",
				step.DescribeInSite())
		}
	}
}

// isCertainAt reports a step that every request at a position has passed.
func isCertainAt(step *routes.Step, at routes.Position) bool {
	for b := range step.Around() {
		if !b.Holds(at) && (len(b.Match) > 0 || b.IsBranch || b.Group != "" && len(b.Steps) > 1) {
			return false
		}
	}
	return step.Position == at || step.MayPrecede(at)
}

// asSent returns what a client sends to have a path or a pattern at a position. It undoes the
// moves that every request there has made, and one more that is chosen.
func (s *site) asSent(path string, at routes.Position, chosen *move) string {
	for _, m := range slices.Backward(s.moves) {
		if m != chosen && (m.isGlued || (chosen != nil && m.Step == chosen.Step) || !isCertainAt(m.Step, at)) {
			continue
		}
		if rest, ok := strings.CutPrefix(strings.TrimSuffix(path, m.ending), m.to); ok {
			path = m.from + rest
		}
		if m == chosen {
			at = m.Position
		}
	}
	return path
}

// A way leads to an upstream, possibly through a rewrite that not every request makes.
type way struct {
	*upstream
	via *move
}

// mostWays limits those that are tried for one page, so that the time grows with the size of a config and not its square.
const mostWays = 3

// waysTo returns the ways to the upstreams with a name, or with any. If there are many, the rules take turns at them.
func (s *site) waysTo(name string, turn int) []way {
	if s.ways == nil {
		s.findWays()
	}
	ways := s.ways[name]
	count := max(mostWays, 200/len(s.rules))
	if len(ways) <= count {
		return ways
	}
	s.note("The site has too many rules and routes to try each with each. Every rule was tried with %d of the routes.", count)
	start := turn * count % len(ways)
	return slices.Concat(ways[start:min(start+count, len(ways))], ways[:max(start+count-len(ways), 0)])
}

func (s *site) findWays() {
	s.ways = map[string][]way{}
	for _, u := range s.upstreams {
		ways := []way{{u, nil}}
		for _, m := range s.moves {
			isOptional := m.isGlued || !isCertainAt(m.Step, u.Position)
			if isOptional && (m.Step == u.Step || m.MayPrecede(u.Position)) {
				ways = append(ways, way{u, m})
			}
		}
		if !isInBranch(u.Position) {
			s.ways[u.name], s.ways[""] = append(s.ways[u.name], ways...), append(s.ways[""], ways...)
		}
	}
}

// movedLike changes the start of a pattern as that of a path has changed.
func movedLike(pattern, before, after string) string {
	for before != "" && after != "" && before[len(before)-1] == after[len(after)-1] {
		before, after = before[:len(before)-1], after[:len(after)-1]
	}
	if rest, ok := strings.CutPrefix(pattern, before); ok && strings.HasPrefix(pattern, "/") {
		return after + rest
	}
	return pattern
}
