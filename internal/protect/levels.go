package protect

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A server may decode a path any number of times. Each number is a level, and has a text: the
// path without its first slash, in lowercase. That leaves the capitals free to stand for other things.

// decodedSlash is a slash that was percent-encoded. A server that cuts the path before it decodes it finds none there.
const decodedSlash = 'S'

type text struct {
	bytes   []byte
	excused int // how many of them a listed prefix contains
}

// A patternCheck holds one path against the patterns of a Set.
type patternCheck struct {
	level, folded text
	isInside      []bool // by pattern: the path matches it as sent
	scan
}

var patternChecks = sync.Pool{New: func() any { return new(patternCheck) }}

// checkPatterns returns a pattern about which the interpretations of a path disagree, and how.
// The path starts with a listed prefix of the given size, which is at least its first slash.
func checkPatterns[T rawurl.Text](set *Set, path T, prefixSize int) (listed string, how Steps) {
	c := patternChecks.Get().(*patternCheck)
	defer c.release()
	readAsSent(&c.level, path, prefixSize)
	c.isInside, c.work = c.isInside[:0], 0
	for level := 0; ; level++ {
		isWide := c.level.foldInto(&c.folded)
		for i, p := range set.patterns {
			mayMatch := p.literal.mayMatch(c.level.bytes)
			if level == 0 {
				c.isInside = append(c.isInside, mayMatch && c.matches(p.literal, c.level))
			}
			if mayMatch || c.isInside[i] {
				how = c.findOpposite(p.literal, c.level, c.isInside[i])
			}
			if folded := c.folded; how == 0 && (isWide || p.folded != p.literal) {
				if !isWide {
					folded = c.level
				}
				if p.folded.mayMatch(folded.bytes) {
					how = c.findOpposite(p.folded, folded, c.isInside[i]).with(ignoresCase)
				}
			}
			if how != 0 && level > 0 {
				how |= decodes
			}
			if how != 0 {
				return p.entry, how
			}
		}
		if !c.level.decode() {
			return "", 0
		}
		if c.work += level * len(c.level.bytes); c.work > mostWork {
			return set.patterns[0].entry, tooTangled
		}
	}
}

func (c *patternCheck) release() {
	const largestPooled = 256 << 10
	if c.automaton = nil; cap(c.level.bytes) <= largestPooled { // or the pool would keep a Set alive
		patternChecks.Put(c)
	}
}

// staysEncoded holds the bytes whose percent-encoding hides them from a rule or a server. A space or an
// accent has no other form, so the path as sent counts as having it.
var staysEncoded = func() (table [256]bool) {
	for _, b := range []byte("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/\\%;?#\x00") {
		table[b] = true
	}
	return table
}()

// readAsSent makes the first level. The listed prefix has one interpretation only, that of Caddy's matcher.
func readAsSent[T rawurl.Text](t *text, path T, prefixSize int) {
	out := slices.Grow(t.bytes[:0], len(path))
	for i, last := 1, byte('/'); i < prefixSize; {
		b, width := rawurl.At(path, i)
		if b != '/' || last != '/' {
			out = append(out, smallLetter[b])
		}
		last, i = b, i+width
	}
	t.excused = len(out)
	for i := prefixSize; i < len(path); i++ {
		b := path[i]
		if b == '%' {
			if decoded, width := rawurl.At(path, i); !staysEncoded[decoded] {
				b, i = decoded, i+width-1
			}
		}
		out = append(out, smallLetter[b])
	}
	t.bytes = out
}

// decode goes to the next level, and reports false if there is none.
func (t *text) decode() bool {
	first := bytes.IndexByte(t.bytes[t.excused:], '%')
	if first < 0 {
		return false
	}
	size := t.excused + first
	for i := size; i < len(t.bytes); size++ {
		b, width := t.bytes[i], 1
		if b == '%' {
			if b, width = rawurl.At(t.bytes, i); b == '/' {
				b = decodedSlash
			} else {
				b = smallLetter[b]
			}
		}
		t.bytes[size], i = b, i+width
	}
	isShorter := size < len(t.bytes)
	t.bytes = t.bytes[:size]
	return isShorter
}

// foldInto ignores Unicode's case too. It reports false, and writes nothing of use, if that changes nothing.
func (t *text) foldInto(folded *text) bool {
	if !slices.ContainsFunc(t.bytes, func(b byte) bool { return b >= utf8.RuneSelf }) {
		return false
	}
	folded.bytes, folded.excused = folded.bytes[:0], 0
	for i := 0; i < len(t.bytes); {
		size := 1
		if t.bytes[i] < utf8.RuneSelf {
			folded.bytes = append(folded.bytes, t.bytes[i])
		} else {
			folded.bytes, size = appendFolded(folded.bytes, t.bytes[i:])
		}
		if i += size; i <= t.excused {
			folded.excused = len(folded.bytes)
		}
	}
	return !bytes.Equal(folded.bytes, t.bytes)
}
