package logtext

import (
	"regexp"
	"strings"
)

// credential matches a header's value in a log line, such as a cookie or a bearer token.
var credential = regexp.MustCompile(`(?i)(authorization|cookie|bearer|basic)\b.*`)

// Line returns the start of a log line in an unknown format, as it may be shown.
// It cannot tell the fields apart, so a secret hides the rest of the line.
func (r Redactor) Line(line string) string {
	const shown = 200
	line = credential.ReplaceAllString(line, "$1 "+Redacted)
	// As a path's text, so that nothing is taken for the line's own userinfo.
	text := r.URL("/ " + line)[len("/ "):]
	if before, _, hasSecret := strings.Cut(text, Redacted); hasSecret {
		text = before + Redacted
	}
	if len(text) > shown {
		return text[:shown] + CutMark
	}
	return text
}
