package accesslog

import (
	"errors"
	"fmt"
	"strings"
)

// ErrEmpty is returned for a file with no request and nothing unreadable, such
// as a log that has just been rotated.
var ErrEmpty = errors.New("it holds no request")

// An UnreadableError is returned for a file that a report would be wrong about.
type UnreadableError struct {
	Line  int    // This is the number of the first unreadable line.
	Text  string // This is that line, raw and unredacted. It is empty if the line is over MaxLine.
	Cause string // It quotes nothing from the file.
}

// Error leaves Text out, because a log line may hold secrets.
func (e *UnreadableError) Error() string {
	names := make([]string, len(formats))
	for i, format := range formats {
		names[i] = string(format.name)
	}
	return fmt.Sprintf("%s; the formats that are read are: %s", e.Cause, strings.Join(names, ", "))
}

// hintAt names what is wrong with an unreadable line, where its look tells.
func hintAt(text string) string {
	text = strings.Trim(text, padding)
	switch {
	case text == "":
		return "is over 1 MiB long"
	case strings.Contains(text, "\x00"):
		return "is binary data"
	case strings.Contains(text, "\r"):
		return "holds a CR, but lines must end in LF or CRLF"
	case text == "{" || text == "[" || strings.HasPrefix(text, "[{"):
		return "starts a JSON document, but each entry must be one line, as jq -c writes it"
	case text[0] == '{':
		return "is JSON that is cut short, or has no known field for the URL"
	case w3cRowStart.MatchString(text):
		return "may be from a W3C log, which needs a #Fields line above it that fits it and names cs-uri or cs-uri-stem"
	case startsAsURL(text) && strings.ContainsAny(text, " \t"):
		return "has more than one column, but a list must hold only the URLs; if it is a CSV or TSV, " + tableRemedy
	case strings.ContainsAny(text, ",;\t"):
		return "is in no known format; a CSV or TSV needs a header that names the column of URLs url, " +
			"and rows whose URLs start with / or http"
	}
	return "is in no known format"
}
