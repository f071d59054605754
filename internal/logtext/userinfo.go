package logtext

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// withoutUserinfo removes a whole URL's own userinfo.
func withoutUserinfo(s string) string {
	if strings.HasPrefix(s, "/") {
		return s
	}
	if parts, _ := rawurl.Split(s); parts.Slashes != "" {
		parts.Userinfo = ""
		return parts.String()
	}
	// What cannot be split may still be "user:password@host".
	path, _ := rawurl.CutQuery(s)
	return s[strings.LastIndexByte(path, '@')+1:]
}

func mayHaveAt(s string) bool {
	return strings.Contains(s, "@") || strings.Contains(s, "%40") || strings.Contains(s, "2540")
}

// hideNestedUserinfo hides the userinfo of a URL inside a path or a value,
// however often that is escaped. It is what stands before an @: from a // or a
// :/ on, or else from a colon on, as in ?db=bob:secret@host. With atFollows, s
// has been cut off and its end counts as an @.
func hideNestedUserinfo(s string, atFollows bool) string {
	if !atFollows && !mayHaveAt(s) {
		return s
	}
	var out strings.Builder
	var (
		copied     int
		start      = -1 // of what the next @ makes userinfo
		slashWidth int  // of the slash that opened it, or 0 for a colon
		previous   byte
		isInQuery  bool
	)
	hideUpTo := func(at int) {
		if start > copied { // or else this is a later @ of the same userinfo
			out.WriteString(s[copied:start] + Redacted)
		}
		copied = at
	}
	for i := 0; i < len(s); {
		b, width := innermostAt(s, i)
		// A slash that is escaped more often than the URL's own is part of the password.
		isData := start >= 0 && width > max(slashWidth, 1)
		opensAuthority := b == '/' && (previous == '/' || previous == ':')
		switch {
		case b == '@' && start >= 0:
			hideUpTo(i)
		case opensAuthority && (!isData || slashWidth == 0):
			start, slashWidth = i+width, width
		case (b == '/' || b == '?') && !isData, b == '&' && width == 1 && isInQuery:
			start = -1
		case b == ':' && start < 0:
			start, slashWidth = i+width, 0
		}
		isInQuery = isInQuery || s[i] == '?'
		previous, i = b, i+width
	}
	if atFollows && start >= 0 {
		hideUpTo(len(s))
	}
	return out.String() + s[copied:]
}
