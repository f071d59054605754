package protect

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// EntryToAllow returns an entry that would allow a path which Check rejects, or "". There is one only if
// Caddy's matcher finds the path inside the listed entry, so that the access rule covers it already.
// Listing any other path would open the bypass again.
func EntryToAllow(path, listed string, how Steps) string {
	const longest = 200
	if how&(leavesPattern|climbsOut|losesSlash|resolvesDots|tooTangled) != 0 || strings.Contains(listed, "%2") {
		return "" // Caddy compares a pattern with a % in another way
	}
	entry := path
	switch stem, isPrefix := strings.CutSuffix(listed, "*"); {
	case IsPattern(listed):
		a := newAutomaton(strings.ToLower(listed))
		seen := asCaddyMatches(path)
		isClean := !strings.Contains(seen, "//") && !strings.Contains(seen+"/", "/./")
		if !isClean || !new(scan).matches(a, text{bytes: []byte(seen[1:])}) {
			return ""
		}
		// If slashes are all that hides the pattern, the folder up to the last of them will do.
		last := strings.LastIndex(rawurl.Lower(path), "%2f")
		if last >= 0 && asCaddyMatches(path) == rawurl.Lower(rawurl.Decode(path)) {
			entry = path[:last+len("%2f")] + "*"
		}
	case isPrefix:
		end := 0
		for want := asCaddyMatches(stem); asCaddyMatches(path[:end]) != want; {
			if end == len(path) || end > longest {
				return ""
			}
			_, width := rawurl.At(path, end)
			end += width
		}
		entry = path[:end] + "*"
	case asCaddyMatches(path) != asCaddyMatches(listed):
		return ""
	}
	isUnlistable := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune("*?[{}\"`\\#", r) }
	if len(entry) > longest || strings.ContainsFunc(strings.TrimSuffix(entry, "*"), isUnlistable) || strings.HasSuffix(path, "*") {
		return ""
	}
	return entry
}

func asCaddyMatches(path string) string { return strings.ToLower(rawurl.Decode(path)) }
