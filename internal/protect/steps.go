package protect

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Steps is a set of the things that a server may do to a path.
type Steps uint32

const (
	decodes Steps = 1 << iota
	takesBackslash
	ignoresCase
	cutsParameters
	trimsSegments
	mergesSlashes
	resolvesDots
	endsEarly
	endsAtSemicolon
	dropsHost
	dropsScript
	takesPathInfo
	dropsSuffix
	dropsFinalSlash

	// These are no steps, but other causes of a rejection.
	climbsOut
	losesSlash
	tooTangled

	asItIs        // no step, so that a set is never empty
	leavesPattern // the path is inside a pattern as sent, and outside after the steps
)

// with adds a step, unless there are none.
func (s Steps) with(step Steps) Steps {
	if s == 0 {
		return 0
	}
	return s | step
}

// In the order of the bits.
var stepNames = [...]string{
	"decodes percent-encoding",
	"takes a backslash for a slash",
	"ignores case",
	"cuts a segment at a semicolon",
	"drops dots and white space at the end of a segment",
	"merges slashes",
	"resolves dot segments",
	"ends the path at ?, # or byte 0",
	"ends the path at a semicolon",
	"takes a leading //name for a host",
	"drops the name of a PHP script",
	"runs a PHP script whatever follows its name",
	"drops a suffix",
	"drops a trailing slash",
}

// Climbs reports a path that has, or can be read with, a ".." segment.
func (s Steps) Climbs() bool { return s&(climbsOut|resolvesDots) != 0 }

// Describe says in a sentence how a path could bypass the rule for a listed one.
func (s Steps) Describe(listed string) string {
	switch {
	case s&climbsOut != 0:
		return "the path is under " + listed + ", and a server can read a .. segment in it"
	case s&losesSlash != 0:
		return "the path is under " + listed + ", but Caddy's matcher resolves its final dot and finds it outside"
	case s&tooTangled != 0:
		return "the path has too many interpretations that lead towards listed paths, such as " + listed
	}
	var names []string
	for i, name := range stepNames {
		if s&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	last := len(names) - 1
	if last > 0 {
		names = []string{strings.Join(names[:last], ", "), names[last]}
	}
	if s&leavesPattern != 0 {
		return "the path matches " + listed + ", but not for a server that " + strings.Join(names, " and ")
	}
	return "a server that " + strings.Join(names, " and ") + " can read the path as " + listed
}

// leadingSegments returns the first so many segments of a rooted path.
func leadingSegments(path string, count int) string {
	for i := range len(path) {
		if path[i] == '/' {
			if count--; count < 0 {
				return path[:i]
			}
		}
	}
	return path
}

// spellingSteps returns the steps of readText that it takes to find a listed path in the head of another.
func spellingSteps(head, listed string) (steps Steps) {
	stem := strings.TrimSuffix(listed, "*")
	decoded := rawurl.Decode(rawurl.Decode(head))
	if strings.Count(head, "%") > strings.Count(stem, "%") {
		steps |= decodes
	}
	if strings.Contains(decoded, `\`) {
		steps |= takesBackslash
	}
	for segment := range strings.SplitSeq(stem, "/") {
		switch {
		case strings.Contains(head, segment):
		case strings.Contains(decoded, rawurl.Decode(segment)):
			steps |= decodes
		default:
			steps |= ignoresCase
		}
	}
	return steps
}
