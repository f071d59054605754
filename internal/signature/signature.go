// Package signature recognizes the parts of a request that may sign its URL. It goes
// by their shape, because a list of vendors is never complete.
package signature

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// IsHeader reports a header such as X-Twilio-Signature. The name must be in
// Go's canonical form, in which only the first letter of a word is a capital.
func IsHeader(name string) bool {
	return name == "Dpop" || hasWord(name, 's', "ignature") || hasWord(name, 'h', "mac")
}

// hasWord searches only once for a word in either case, because every header of a changed request is tried.
func hasWord(name string, first byte, rest string) bool {
	i := strings.Index(name, rest)
	return i >= 0 && ((i > 0 && rawurl.ToLower(name[i-1]) == first) || hasWord(name[i+1:], first, rest))
}

var schemesWithoutURL = nameset.NewIgnoringCase(strings.Fields("Basic Bearer Token Negotiate NTLM"))

// IsScheme reports an Authorization scheme that may cover the URL, as Digest and Hawk do.
func IsScheme(scheme string) bool {
	return scheme != "" && !nameset.Matches(schemesWithoutURL, scheme)
}

// IsInQuery reports a URL with a query parameter such as sig or X-Amz-Signature.
func IsInQuery(url string) bool {
	url, _ = rawurl.CutBefore(url, "#")
	_, query, _ := strings.Cut(url, "?")
	for param := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		name := strings.ToLower(rawurl.PairName(param))
		lastWord := name[strings.LastIndexAny(name, "_-. ")+1:]
		if strings.HasSuffix(name, "signature") || slices.Contains([]string{"hmac", "md5", "sig", "sign"}, lastWord) {
			return true
		}
	}
	return false
}
