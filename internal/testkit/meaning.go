package testkit

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

var escape = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)

// Meaning describes what a target says: its decoded segments with the dot
// segments resolved, its decoded query parameters in order, and which of the reserved
// characters that may stand raw did so. The default policy keeps all of it.
func Meaning(target string) string {
	path, query, hasQuery := strings.Cut(target, "?")
	var segments []string
	written := strings.Split(path, "/")[1:]
	for i, segment := range written {
		segment = pieceMeaning(segment)
		if segment != "." && segment != ".." {
			segments = append(segments, segment)
			continue
		}
		if segment == ".." && len(segments) > 0 {
			segments = segments[:len(segments)-1]
		}
		if i == len(written)-1 {
			segments = append(segments, "")
		}
	}
	return fmt.Sprintf("%q %t %q", segments, hasQuery, pieceMeaning(query))
}

// pieceMeaning decodes s, and tags the reserved characters that were escaped.
func pieceMeaning(s string) string {
	return escape.ReplaceAllStringFunc(strings.ReplaceAll(s, "<", "%3C"), func(text string) string {
		decoded, _ := url.PathUnescape(text)
		if strings.ContainsAny(decoded, "!$&'()*+,;=:@/?<") {
			return "<" + decoded
		}
		return decoded
	})
}
