// Package rawurl cuts and decodes URL text without validating or normalizing
// it, which net/url cannot do.
package rawurl

import (
	"net/url"
	"strings"
)

// Parts is a whole URL, cut as in RFC 3986 appendix B. Each part keeps its
// delimiter, so that the parts add up to the URL.
type Parts struct {
	Scheme   string // "http:"
	Slashes  string // "//", if there is an authority
	Userinfo string // "user:password@"
	Host     string // "example.com:8080"
	Target   string // "/path?query"
	Fragment string // "#fragment"
}

// Split cuts a URL. It reports false if s has no scheme.
func Split(s string) (Parts, bool) {
	if !HasScheme(s) {
		return Parts{}, false
	}
	return SplitReference(s), true
}

// SplitReference cuts a link, such as a Location, in which any part may be
// missing. It is not for a request target, where // and # are data.
func SplitReference(s string) Parts {
	var p Parts
	end := schemeEnd(s)
	p.Scheme, s = s[:end], s[end:]
	s, p.Fragment = CutBefore(s, "#")
	if strings.HasPrefix(s, "//") {
		var authority string
		authority, s = CutBefore(s[2:], "/?")
		hostStart := strings.LastIndexByte(authority, '@') + 1
		p.Slashes, p.Userinfo, p.Host = "//", authority[:hostStart], authority[hostStart:]
	}
	p.Target = s
	return p
}

// String joins the parts.
func (p Parts) String() string {
	return p.Scheme + p.Slashes + p.Userinfo + p.Host + p.Target + p.Fragment
}

// SchemeName returns the scheme in lower case, without its colon.
func (p Parts) SchemeName() string { return strings.ToLower(strings.TrimSuffix(p.Scheme, ":")) }

// RequestTarget returns what a client would send: an empty path becomes "/".
func (p Parts) RequestTarget() string {
	if p.Slashes != "" && !strings.HasPrefix(p.Target, "/") {
		return "/" + p.Target
	}
	return p.Target
}

// HasScheme reports whether s starts with a scheme and its colon.
func HasScheme(s string) bool { return schemeEnd(s) > 0 }

// schemeEnd returns the index after the scheme's colon, or 0.
func schemeEnd(s string) int {
	for i := range len(s) {
		c := ToLower(s[i])
		isLetter := 'a' <= c && c <= 'z'
		mayFollow := ('0' <= c && c <= '9') || c == '+' || c == '-' || c == '.'
		switch {
		case i > 0 && c == ':':
			return i + 1
		case !isLetter && (i == 0 || !mayFollow):
			return 0
		}
	}
	return 0
}

// CutBefore cuts s before the first of the delimiters, which stays with the rest.
func CutBefore(s, delimiters string) (before, rest string) {
	if i := strings.IndexAny(s, delimiters); i >= 0 {
		return s[:i], s[i:]
	}
	return s, ""
}

// CutQuery cuts a target into its path, and its query with the ?.
func CutQuery(target string) (path, query string) { return CutBefore(target, "?") }

// TargetOf returns the path and query of u, as they were sent.
func TargetOf(u *url.URL) string {
	// EscapedPath alone would drop a RawPath that holds | or é, and so decode its %2F.
	target := u.RawPath
	if decoded, err := url.PathUnescape(target); err != nil || decoded != u.Path {
		target = u.EscapedPath()
	}
	if target == "" {
		target = "/"
	}
	if u.ForceQuery || u.RawQuery != "" {
		target += "?" + u.RawQuery
	}
	return target
}
