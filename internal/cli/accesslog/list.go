package accesslog

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const tableWarning = "Nearly every line of a URL list holds the same separator, which was read as a part of the URL; " +
	"if the file is a table, give it a header that names the column url."

const tableRemedy = "give it a header that names the column of URLs url"

// readList reads a line that is one URL or one target, and nothing else.
func readList(f *file, e *entry) outcome {
	if e.isWrapped || !startsAsURL(e.text) || hasBlankOrControl(e.text) || isGrepOutput(e.text) {
		return unknown
	}
	e.setListedURL(e.text)
	f.list.add(f.line, e.text)
	return read
}

// setListedURL takes a target, or a whole URL less the fragment, which a client does not send.
func (r *Request) setListedURL(url string) {
	r.Target = url
	if parts, ok := rawurl.Split(url); ok {
		r.Scheme, r.Host, r.Target = parts.SchemeName(), parts.Host, parts.RequestTarget()
	}
}

func startsAsURL(s string) bool {
	if strings.HasPrefix(s, "/") {
		return true
	}
	scheme, _, ok := strings.Cut(s[:min(len(s), len("https://"))], "://")
	switch strings.ToLower(scheme) {
	case "http", "https", "ws", "wss":
		return ok
	}
	return false
}

func hasBlankOrControl(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' })
}

// isGrepOutput knows a file's name before a line, as in /var/log/a.log:{"cut.
func isGrepOutput(s string) bool {
	return s[0] == '/' && strings.Contains(s, ":") && grepPrefix.MatchString(s)
}

var grepPrefix = regexp.MustCompile(`^[^?]*([:-]\{"|\.(log|txt)[-.\w]*:)`)

// separators are those of CSV. A tab needs no counting, because no URL holds one.
var separators = [...]string{",", ";", "|"}

// A listShape tells a list from a table. One line cannot: /p?x=1,100 may be a
// URL and its hits, and /p?ids=1,2 may be one URL. In a table, every line is so.
type listShape struct {
	lines int
	first lines.Line
	// For each separator, these count the lines that hold it, and those in which
	// it seems to start a cell.
	holding, rows [len(separators)]int
}

func (l *listShape) add(line lines.Line, text string) {
	if l.lines == 0 {
		l.first = line
	}
	l.lines++
	for i, separator := range separators {
		if _, cells, ok := strings.Cut(text, separator); ok {
			l.holding[i]++
			l.rows[i] += oneIf(lookLikeCells(cells, separator))
		}
	}
}

// lookLikeCells is false if the text after a separator goes on as a URL does,
// as in /img/w_300,h_200/a.jpg and /a;jsessionid=1.
func lookLikeCells(cells, separator string) bool {
	last := ""
	for last = range strings.SplitSeq(cells, separator) {
		if startsAsURL(last) {
			return true
		}
	}
	return !strings.ContainsAny(last, "/?&=")
}

// tableError returns an error if the list is a table. An unreadable line above
// the first URL may be its header.
func (l *listShape) tableError(firstUnknown lines.Line) error {
	for i, separator := range separators {
		hasHeader := firstUnknown.Number < l.first.Number && strings.Contains(firstUnknown.Text, separator)
		switch {
		case hasHeader && 2*l.holding[i] > l.lines:
			return unreadable(firstUnknown, fmt.Sprintf(
				"it is a table with %q between its columns, and its header names no column of URLs: name that one url",
				separator))
		case l.lines > 1 && l.rows[i] == l.lines:
			return unreadable(l.first, fmt.Sprintf(
				"it looks like a table with %q between its columns: %s, "+
					`or add the line "/" if each line is one URL`, separator, tableRemedy))
		}
	}
	return nil
}

// mayBeTable reports the doubt that is left when tableError finds no error.
func (l *listShape) mayBeTable() bool {
	for i := range separators {
		isOneRow := l.lines == 1 && l.rows[i] == 1
		isNearlyEverywhere := l.lines > 2 && 10*l.holding[i] >= 9*l.lines
		if isOneRow || isNearlyEverywhere {
			return true
		}
	}
	return false
}
