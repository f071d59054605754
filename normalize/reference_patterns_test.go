package normalize_test

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// This file is "Wildcards" of docs/findings.md, done by trying every interpretation.

func hasWildcard(entry string) bool {
	return entry == "*" || strings.Contains(strings.TrimSuffix(entry, "*"), "*")
}

// matchesPattern is Caddy's rule for a path that needs no cleaning.
func matchesPattern(pattern, text string) bool {
	stars := strings.Count(pattern, "*")
	switch {
	case stars == 1 && pattern[0] == '*':
		return strings.HasSuffix(text, pattern[1:])
	case stars == 2 && pattern[0] == '*' && strings.HasSuffix(pattern, "*"):
		return strings.Contains(text, strings.Trim(pattern, "*"))
	}
	segments, wanted := strings.Split(text, "/"), strings.Split(pattern, "/")
	return slices.EqualFunc(wanted, segments, func(glob, segment string) bool {
		isMatch, _ := path.Match(glob, segment) // the patterns here are valid
		return isMatch
	})
}

func lowerASCII(s string) string {
	lower := []byte(s)
	for i, b := range lower {
		if 'A' <= b && b <= 'Z' {
			lower[i] = b - 'A' + 'a'
		}
	}
	return string(lower)
}

var (
	anyEscape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	canHide   = regexp.MustCompile(`[\w.~/\\%;?#\x00-]`)

	// A listed prefix stands in private characters, which no step touches.
	excuse   = strings.NewReplacer(".", "\uE000", ";", "\uE001", "%", "\uE002", " ", "\uE003", `\`, "\uE004")
	unexcuse = strings.NewReplacer("\uE000", ".", "\uE001", ";", "\uE002", "%", "\uE003", " ", "\uE004", `\`)
)

// checkPatterns says whether the rules reject a path for a pattern, and whether the engine is free to.
// It reports !isKnown if there are too many interpretations to try.
func checkPatterns(given string, list []string) (mustReject, mayReject, isKnown bool) {
	if slices.Contains(list, given) && !hasWildcard(given) && !strings.HasSuffix(given, "*") {
		return false, false, true
	}
	prefix := "/"
	for _, entry := range list {
		if stem, ok := strings.CutSuffix(entry, "*"); ok && !hasWildcard(entry) && strings.HasPrefix(given, stem) {
			prefix = max(prefix, stem)
		}
	}
	rest := anyEscape.ReplaceAllStringFunc(given[len(prefix):], func(escape string) string {
		if canHide.MatchString(decode(escape)) {
			return escape
		}
		return decode(escape)
	})
	all := readingsOf(excuse.Replace(slashes.ReplaceAllString(decode(prefix), "/")) + rest)
	for _, pattern := range slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return !hasWildcard(entry) }) {
		var isInside, isOutside bool
		for _, r := range all {
			text := unexcuse.Replace(r.path)
			for _, fold := range []func(string) string{lowerASCII, foldCase} {
				isMatch := matchesPattern(fold(pattern), fold(text))
				isInside = isInside || (isMatch && !r.lacksSuffix)
				isOutside = isOutside || (!isMatch && !r.lacksSuffix && !r.lacksScript && !r.lacksSlash)
			}
			pieces := strings.FieldsFunc(foldCase(pattern), func(r rune) bool { return r == '*' || r == '/' })
			mayReject = mayReject || !slices.ContainsFunc(pieces, func(piece string) bool {
				return !strings.Contains(foldCase(text), piece)
			})
		}
		mustReject = mustReject || (isInside && isOutside)
	}
	return mustReject, mayReject, all != nil
}
