package replay

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// ParseHeader reads the values of --header: "Name: value", or @ and a file of such
// lines. No error quotes a line, because it may hold a credential.
func ParseHeader(args []string) (http.Header, error) {
	header := http.Header{}
	for _, arg := range args {
		if name, isFile := strings.CutPrefix(arg, "@"); isFile {
			if err := addFile(header, name); err != nil {
				return nil, fmt.Errorf("--header @%s: %w", logtext.Printable(name), err)
			}
		} else if err := addField(header, arg); err != nil {
			return nil, fmt.Errorf("--header: %w", err)
		}
	}
	return header, nil
}

func addFile(header http.Header, name string) error {
	file, err := os.Open(name)
	if err != nil {
		return errors.Unwrap(err) // the caller names the file
	}
	defer file.Close()
	const longestLine = 64 << 10
	fields := 0
	err = lines.Each(file, longestLine, func(line lines.Line) error {
		text := strings.Trim(line.Text, " \t\uFEFF")
		if line.IsTooLong {
			return fmt.Errorf("line %d is over 64 KiB long", line.Number)
		}
		if text == "" || text[0] == '#' {
			return nil
		}
		fields++
		if err := addField(header, text); err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
		return nil
	})
	if err == nil && fields == 0 {
		return errors.New("it holds no field")
	}
	return err
}

// framingFields would make the request something other than one plain GET.
var framingFields = []string{"Connection", "Content-Length", "Transfer-Encoding", "Upgrade"}

func addField(header http.Header, field string) error {
	name, value, hasColon := strings.Cut(field, ":")
	name, value = http.CanonicalHeaderKey(name), strings.Trim(value, " \t")
	switch {
	case !hasColon || !httpguts.ValidHeaderFieldName(name):
		return errors.New("write a field as 'Name: value'")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("a value holds a control character, such as a CR")
	case name == "Host":
		return errors.New("the Host is the log's; give --host for a log that has none")
	case slices.Contains(framingFields, name):
		return fmt.Errorf("%s cannot be set; leave it out", name)
	}
	header.Add(name, value)
	return nil
}

// newScrubber hides the values of the operator's fields where an upstream repeats
// them: whole, or a part such as one cookie's value.
func newScrubber(header http.Header) *strings.Replacer {
	const shortest = 4 // the 1 of "DNT: 1" is in many a page
	var secrets []string
	for _, values := range header {
		for _, value := range values {
			parts := strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(` ;,="`, r) })
			for _, part := range append(parts, value) {
				if len(part) >= shortest {
					secrets = append(secrets, spellingsOf(part)...)
				}
			}
		}
	}
	return replacerOf(secrets, logtext.Redacted)
}

// replacerOf tries the longest text first.
func replacerOf(texts []string, replacement string) *strings.Replacer {
	slices.SortStableFunc(texts, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, replacement)
	}
	return strings.NewReplacer(pairs...)
}

// spellingsOf returns text as it was sent, decoded, and escaped once more for a link.
func spellingsOf(text string) []string {
	decoded := rawurl.Decode(text)
	return []string{text, decoded, strings.ReplaceAll(decoded, "+", " "), url.QueryEscape(text)}
}
