package check

import (
	"fmt"
	"slices"
	"strings"
)

// checkUndone finds a rewrite that makes a new spelling, which no instance judges before the origin gets it.
func checkUndone(s *site) {
	for _, c := range s.changes {
		for _, d := range s.decisions {
			origins := s.behind(c, d)
			switch {
			case len(origins) == 0:
				continue
			case c.isOpaque:
				s.note("The check cannot follow the rewrite for %s. Make sure that it turns no other path into one "+
					"that has a rule.", where(c.Position))
			case c.copies && slices.ContainsFunc(origins, (*origin).readsSpelling) && s.takesPrefix(c):
				s.reportUndone(c, d, fmt.Sprintf("The rewrite to %q for %s %s", c.uri, where(c.Position), effectOf(c)))
			case !d.skips && s.cutsSegment(c):
				s.reportUndone(c, d, fmt.Sprintf("The route for %s strips %s from the middle of a segment, "+
					"and so takes %[2]sadmin for /admin", where(c.Position), c.strips))
			default:
				continue
			}
			break
		}
	}
}

// behind returns the origins that can get a changed path from a request which has not met the rule.
func (s *site) behind(c *change, d *decision) []*origin {
	var origins []*origin
	for _, o := range d.open {
		if o.Step == c.Step || c.reaches(o.Position) {
			origins = append(origins, o)
		}
	}
	if origins == nil || d.gated.Holds(c.Position) || (!d.skips && d.paths.containsAll(s.scope(c.Position))) {
		return nil
	}
	judgesResult := func(in *instance) bool {
		return s.AlwaysPrecedes(c.Position, in.Position) && s.AlwaysPrecedes(in.Position, d.at)
	}
	if !c.isOpaque && slices.ContainsFunc(s.live, judgesResult) {
		return nil
	}
	return origins
}

// takesPrefix is false for a rewrite of exact paths, in which a client has nothing to choose.
func (s *site) takesPrefix(c *change) bool {
	return slices.ContainsFunc(s.scope(c.Position), path.isPrefix)
}

// cutsSegment reports a strip_prefix that gets paths in which no slash follows the prefix.
func (s *site) cutsSegment(c *change) bool {
	return c.strips != "" && !strings.HasSuffix(c.strips, "/") &&
		s.asSeen(s.scope(c.Position), c.Position).contains(path(c.strips+"x*"))
}

func effectOf(c *change) string {
	if c.restores {
		return "goes back to an earlier form of the URL, and decodes escapes such as %3B"
	}
	return "decodes escapes such as %3B"
}

func (s *site) reportUndone(c *change, d *decision, what string) {
	advice, hint := s.mendCut(c)
	if c.copies {
		advice, hint = s.mendCopy(c)
	}
	s.report(Problem{
		Kind: Undone, Hint: hint,
		Detail: fmt.Sprintf("%s. The new spelling can get past %s. %s", what, d, advice),
	})
}

// mendCut still strips the prefix from /api itself. A redirect to /api/ would lose the query and the method.
func (s *site) mendCut(c *change) (advice, hint string) {
	folder := c.strips + "/"
	if !s.stripsAll(c) {
		name := "@strip" + strings.Map(keepWordCharacter, c.strips)
		return "Replace the uri line with:",
			line(name+" path", c.strips, folder+"*") + "\n" + line("uri", name, "strip_prefix", c.strips)
	}
	ruled := s.asSeen(s.ruledPaths(), c.Position)
	if ruled.contains(path(c.strips)) && !ruled.contains(path(folder)) {
		advice = fmt.Sprintf("Add %s to the rule for %s, since the line below runs first. ", folder, c.strips)
	}
	advice += fmt.Sprintf("Change the route's matcher from %s* to %s*, and add this line before the route:",
		c.strips, folder)
	return advice, line("uri", c.strips, "path_regexp", "$", "/")
}

// mendCopy gives uri path_regexp, which works on the escaped path.
func (s *site) mendCopy(c *change) (advice, hint string) {
	prefix := c.adds
	if c.restores {
		prefix += strings.TrimSuffix(s.asSent(paths{everyPath}, c.Position)[0].stem(), "/")
	}
	var lines []string
	literal := strings.NewReplacer("$", "%24")
	if prefix != "" {
		lines = append(lines, line("uri path_regexp ^/", literal.Replace(prefix)+"/"))
	}
	if c.ending != "" {
		lines = append(lines, line("uri path_regexp $", literal.Replace(c.ending)))
	}
	if _, query, hasQuery := strings.Cut(c.uri, "?"); hasQuery && query != "{http.request.uri.query}" {
		lines = append(lines, line("rewrite *", "?"+query))
	}
	hint = strings.Join(lines, "\n")
	switch {
	case lines == nil:
		return "Remove the rewrite.", "# no line takes its place"
	case c.Name != "rewrite":
		return "Remove the proxy's rewrite line, and wrap the proxy in a route block with the proxy's matcher. " +
			"Start that block with the respond, error and abort lines that stood beside the proxy, and then:", hint
	case len(c.In.Match) > 0 && len(c.In.Steps) == 1:
		return "Replace the rewrite with this, and put the rewrite's matcher after the first word:", hint
	}
	return "Replace the rewrite with:", hint
}
