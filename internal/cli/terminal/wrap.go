// Package terminal lays out the reports of the commands.
package terminal

import "strings"

// Width is that of a report, in columns.
const Width = 100

// Wrap returns the lines of a paragraph. The first starts with lead, and the others with as many spaces.
// A word that is too long for a line is kept whole.
func Wrap(lead, text string) string {
	var out strings.Builder
	for room := Width - len(lead); len(text) > room; lead = strings.Repeat(" ", len(lead)) {
		end := strings.LastIndexByte(text[:room+1], ' ')
		if end <= 0 {
			if end = strings.IndexByte(text[room:], ' ') + room; end < room {
				break
			}
		}
		out.WriteString(lead + text[:end] + "\n")
		text = text[end+1:]
	}
	return out.String() + lead + text + "\n"
}
