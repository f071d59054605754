package protect

import (
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

var searches = sync.Pool{New: func() any { return new(search) }}

// Check returns the listed entry whose rule a rooted path could bypass, and how. It returns "" if there is none.
func Check[T rawurl.Text](set *Set, path T) (listed string, how Steps) {
	prefix, isListed := plainMatch(set, path)
	if set.root.example != "" {
		listed, how = checkPaths(set, path, prefix, isListed)
	}
	if listed != "" || isListed || set.patterns == nil || hasOneInterpretation(path) {
		return listed, how
	}
	if prefix == nil {
		return checkPatterns(set, path, len("/"))
	}
	return checkPatterns(set, path, len(prefix.prefix)-len("*"))
}

func checkPaths[T rawurl.Text](set *Set, path T, prefix *node, isListed bool) (listed string, how Steps) {
	s := searches.Get().(*search)
	defer s.release()
	text := readText(s, path)
	climbs := hasClimb(text)
	var covers []*node
	switch {
	case prefix != nil && climbs:
		return prefix.prefix, climbsOut
	case isListed:
		return "", 0
	case prefix != nil && cleansToFolderName(set, path, prefix.prefix):
		return prefix.prefix, losesSlash
	case prefix != nil:
		covers = prefix.covers
	}
	if s.run(set, text, covers, climbs); s.hit == nil {
		return "", 0
	}
	if climbs { // which the search has also read as a blank segment
		s.steps = s.steps&^(trimsSegments|mergesSlashes|dropsHost|dropsFinalSlash) | resolvesDots
	}
	listed = s.hitPath()
	return listed, s.steps | spellingSteps(leadingSegments(string(path), s.segments), listed)
}

// cleansToFolderName reports a path such as /admin/%2F. under /admin/*. Caddy's
// matcher cleans it to /admin, which is outside, and most upstreams to /admin/.
// If /admin is listed too, it has the same rule.
func cleansToFolderName[T rawurl.Text](set *Set, path T, prefix string) bool {
	var last byte
	for i := len(prefix) - len("*"); i < len(path); {
		b, width := rawurl.At(path, i)
		if b != '.' && !isSeparator(b) {
			return false
		}
		last, i = b, i+width
	}
	folder, isFolder := strings.CutSuffix(prefix, "/*")
	_, isListed := plainMatch(set, folder)
	return last == '.' && isFolder && folder != "" && !isListed
}
