package logtext

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// hideEmails hides each e-mail address, however often it is percent-encoded.
// With isCut, s has been cut off near an @, so whatever it ends in may be a part of one.
func hideEmails(s string, isCut bool) string {
	if !isCut && !mayHaveAt(s) {
		return s
	}
	var out strings.Builder
	copied := 0
	for start := 0; start < len(s); {
		at, _ := readWord(s, start, "._+-'%")
		end, isAddress := at, isCut && at == len(s)
		if at < len(s) {
			b, width := innermostAt(s, at)
			if end += width; b == '@' && at > start {
				domainEnd, domain := readWord(s, end, ".-%")
				isHidden := strings.HasSuffix(s[:at], Redacted) // as userinfo, whose host may show
				if isAddress = !isHidden && (isDomain(domain) || (isCut && domainEnd == len(s))); isAddress {
					end = domainEnd
				}
			}
		}
		if isAddress {
			out.WriteString(s[copied:start] + Redacted)
			copied = end
		}
		start = end
	}
	return out.String() + s[copied:]
}

// readWord returns the end and the decoded text of the letters, digits and given marks at s[i].
func readWord(s string, i int, marks string) (end int, decoded []byte) {
	for i < len(s) {
		b, width := innermostAt(s, i)
		letter := rawurl.ToLower(b)
		isAlphanumeric := ('a' <= letter && letter <= 'z') || ('0' <= b && b <= '9') || b > '~'
		if !isAlphanumeric && strings.IndexByte(marks, b) < 0 {
			break
		}
		decoded, i = append(decoded, b), i+width
	}
	return i, decoded
}

// These follow an @ in the names of files and packages: logo@2x.png, lodash@4.17.21.
var scaleOrVersion = regexp.MustCompile(`^\d+(x\.|\.\d)`)

func isDomain(text []byte) bool {
	return bytes.Contains(bytes.Trim(text, "."), []byte(".")) && !scaleOrVersion.Match(text)
}
