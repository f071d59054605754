package accesslog

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A jsonMember is a key with its value. For "a":{"b":["c"]}, the member a has
// the one child b, whose raw value is ["c"].
type jsonMember struct {
	key      string
	raw      string     // This is the value as written, with any quotes.
	children jsonObject // Only the outermost members have children, and Caddy's request.headers.
}

// A jsonObject is valid until its scanner's next scan.
type jsonObject []jsonMember

// A jsonScanner cuts a line into members in one pass, and decodes nothing until
// it is asked for. Most of a line is headers that nobody asks for, so this is
// several times as fast as a parser that builds every value. It also takes
// what nginx writes without escape=json, which is not JSON: \x22 in a string,
// and a bare - for a number.
type jsonScanner struct {
	outer, inner, headers jsonObject // They are reused from line to line.
}

// jsonStart returns where the first object with a key starts, or -1.
func jsonStart(s string) int {
	for i := 0; ; {
		brace := strings.IndexByte(s[i:], '{')
		if brace < 0 {
			return -1
		}
		i += brace + 1
		if byteAt(s, skipBlanks(s, i)) == '"' {
			return i - 1
		}
	}
}

// scan returns the object that s is, or nil if it is cut short or more follows.
func (j *jsonScanner) scan(s string) jsonObject {
	j.outer, j.inner, j.headers = j.outer[:0], j.inner[:0], j.headers[:0]
	end := j.scanObject(s, 0, &j.outer)
	if end < 0 || strings.TrimLeft(s[end:], ", ") != "" {
		return nil
	}
	return j.outer
}

// scanObject appends the members of the object that starts at s[i]. Like the
// functions below, it returns the index after what it passed, or -1.
func (j *jsonScanner) scanObject(s string, i int, members *jsonObject) int {
	i = skipBlanks(s, i+1)
	for byteAt(s, i) == '"' {
		keyEnd := skipString(s, i)
		if keyEnd < 0 {
			return -1
		}
		colon := skipBlanks(s, keyEnd)
		if byteAt(s, colon) != ':' {
			return -1
		}
		key, start := s[i+1:keyEnd-1], skipBlanks(s, colon+1)
		var end int
		var children jsonObject
		if below := j.levelBelow(members, key); below != nil && byteAt(s, start) == '{' {
			firstChild := len(*below)
			end = j.scanObject(s, start, below)
			children = (*below)[firstChild:]
		} else {
			end = skipValue(s, start)
		}
		if end < 0 {
			return -1
		}
		*members = append(*members, jsonMember{key, s[start:end], children})
		i = skipBlanks(s, end)
		if byteAt(s, i) != ',' {
			break
		}
		i = skipBlanks(s, i+1)
	}
	if byteAt(s, i) != '}' {
		return -1
	}
	return i + 1
}

// levelBelow returns where the children of a member go, or nil if they are passed over.
func (j *jsonScanner) levelBelow(members *jsonObject, key string) *jsonObject {
	switch {
	case members == &j.outer:
		return &j.inner
	case members == &j.inner && key == "headers":
		return &j.headers
	}
	return nil
}

func skipValue(s string, i int) int {
	for depth := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			end := skipString(s, i)
			if end < 0 || depth == 0 {
				return end
			}
			i = end - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return i
			}
			depth--
			if depth == 0 {
				return i + 1
			}
		case ',', ' ', '\t':
			if depth == 0 {
				return i
			}
		}
	}
	return -1
}

func skipString(s string, i int) int {
	for i++; i < len(s); i++ {
		switch s[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return -1
}

func skipBlanks(s string, i int) int {
	for i < len(s) && (s[i] == ' ' || s[i] == '\t') {
		i++
	}
	return i
}

func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

// member returns the member with this key, or nil.
func (o jsonObject) member(key string) *jsonMember {
	for i := range o {
		if o[i].key == key {
			return &o[i]
		}
	}
	return nil
}

func (o jsonObject) has(key string) bool { return o.member(key) != nil }

// object returns the members of the object under this key, if there is one.
func (o jsonObject) object(key string) jsonObject {
	if m := o.member(key); m != nil {
		return m.children
	}
	return nil
}

// text returns the value of the first of these keys that has one.
func (o jsonObject) text(keys ...string) string {
	for _, key := range keys {
		if text := o.member(key).text(); text != "" {
			return text
		}
	}
	return ""
}

func (m *jsonMember) isString() bool { return m != nil && strings.HasPrefix(m.raw, `"`) }

// text returns a string decoded, a number as written, and the strings of an
// array joined by ", ". It is empty for anything else, and for a dash.
func (m *jsonMember) text() string {
	if m == nil {
		return ""
	}
	switch first := byteAt(m.raw, 0); {
	case first == '"':
		return undashed(decodeJSONString(m.raw))
	case first == '[':
		return joinJSONStrings(m.raw)
	case isDigit(first):
		return strings.TrimSuffix(m.raw, ".0") // Tools that pass logs on may write 200 as 200.0.
	}
	return ""
}

func joinJSONStrings(array string) string {
	joined := ""
	for {
		start := strings.IndexByte(array, '"')
		if start < 0 {
			return joined
		}
		// The scanner has seen every string in the array end.
		end := skipString(array, start)
		if joined != "" {
			joined += ", "
		}
		joined, array = joined+decodeJSONString(array[start:end]), array[end:]
		if len(joined) > longestHeader {
			return joined
		}
	}
}

// longestHeader bounds the copying that an array of very many strings can cause.
const longestHeader = 8 << 10

// decodeJSONString keeps bytes that are not UTF-8, which nginx logs raw.
func decodeJSONString(quoted string) string {
	s := quoted[1 : len(quoted)-1]
	if !strings.Contains(s, `\`) {
		return s
	}
	decoded := make([]byte, 0, len(s))
	for {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			return string(append(decoded, s...))
		}
		decoded, s = append(decoded, s[:i]...), s[i:]
		if r, width := unicodeEscape(s); width > 0 {
			decoded, s = utf8.AppendRune(decoded, r), s[width:]
		} else if strings.HasPrefix(s, `\/`) {
			s = s[1:]
		} else {
			b, width := backslashEscape(s)
			decoded, s = append(decoded, b), s[width:]
		}
	}
}

// unicodeEscape decodes the \uXXXX, or the surrogate pair, that s starts with.
// The width is 0 if there is none.
func unicodeEscape(s string) (r rune, width int) {
	const unitWidth = len(`\uXXXX`)
	first, ok := codeUnit(s)
	if !ok {
		return 0, 0
	}
	second, _ := codeUnit(s[unitWidth:])
	if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
		return pair, 2 * unitWidth
	}
	return first, unitWidth
}

func codeUnit(s string) (rune, bool) {
	if len(s) < len(`\uXXXX`) || !strings.HasPrefix(s, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(s[2:6], 16, 16)
	return rune(unit), err == nil
}
