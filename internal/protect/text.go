package protect

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const (
	// softSlash stands in a text for what only some interpretations take for a separator: a backslash, or an escaped slash.
	softSlash = '\\'

	scriptSuffix = ".php"
)

// An ordinary byte means nothing to any step.
var smallLetter, isOrdinary = func() (small [256]byte, ordinary [256]bool) {
	for b := range small {
		small[b] = rawurl.ToLower(byte(b))
		ordinary[b] = ' ' < b && b < utf8.RuneSelf && !strings.ContainsRune(`/\%.;?#`, rune(b))
	}
	return small, ordinary
}()

// readText returns a rooted path without its first slash, with its ASCII letters small, and decoded
// until no escape is left. Escapes never overlap, so the order in which they are decoded does not matter.
func readText[T rawurl.Text](s *search, path T) []byte {
	s.text = slices.Grow(s.text[:0], len(path))
	text, size := s.text[:len(path)], 0
	for i := 1; i < len(path); {
		b, width := path[i], 1
		if b == '%' {
			if b, width = rawurl.At(path, i); b == '/' {
				b = softSlash
			}
		}
		text[size], size, i = smallLetter[b], size+1, i+width
		// The byte may finish another escape, as the e of %252e does.
		for size >= 3 && text[size-3] == '%' {
			if b, width = rawurl.At(text[:size], size-3); width == 1 {
				break
			}
			if b == '/' {
				b = softSlash
			}
			text[size-3], size = smallLetter[b], size-2
		}
	}
	return text[:size]
}

// appendFolded appends the first character of a text in the one case that the trie has, and returns its size.
func appendFolded(dst, text []byte) (folded []byte, size int) {
	r, size := utf8.DecodeRune(text)
	switch common := commonFolds(); {
	case r == 'ß' || r == 'ẞ':
		return append(dst, "ss"...), size
	case int(r) < len(common):
		r = common[r]
	case 'ﬀ' <= r && r <= 'ﬆ':
		return append(dst, ligatures[r-'ﬀ']...), size
	case r != utf8.RuneError: // which stands for all that is not UTF-8, as it does in Caddy's matcher
		r = fold(r)
	}
	return utf8.AppendRune(dst, r), size
}

// File systems that fold case in full, such as Apple's, take these apart.
var ligatures = [...]string{"ff", "fi", "fl", "ffi", "ffl", "st", "st"}

// commonFolds spares the characters of one or two bytes a search in Unicode's tables.
var commonFolds = sync.OnceValue(func() *[0x800]rune {
	folds := new([0x800]rune)
	for r := range rune(len(folds)) {
		folds[r] = fold(r)
	}
	return folds
})

// fold goes by way of the capital, so that ı and ſ become i and s.
func fold(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }

func isSeparator(b byte) bool { return b == '/' || b == softSlash }

func endsPath(b byte) bool { return b == '?' || b == '#' || b == 0 }

// An ending says how the rest of a segment can come to nothing.
type ending uint8

const (
	hasBlanks     ending = 1 << iota // it starts with dots or white space
	onlyBlanks                       // there is nothing but those, if any
	thenParameter                    // a ; follows them
	thenSuffix                       // a dot is among them
	thenPathEnd                      // a ?, a # or byte 0 is among them, or follows them
)

// endingOf counts control bytes as white space, as Java's trim does.
func endingOf(rest []byte) (e ending) {
	for blanks := 0; blanks < len(rest); {
		b, size := rest[blanks], 1
		switch {
		case b == '.':
			e |= thenSuffix
		case b == 0:
			e |= thenPathEnd
		case b <= ' ':
		case b == ';':
			return e | thenParameter
		case isSeparator(b):
			return e | onlyBlanks
		case endsPath(b):
			return e | thenPathEnd
		case b < utf8.RuneSelf:
			return e
		default:
			if size = wideSpaceSize(rest[blanks:]); size == 0 {
				return e
			}
		}
		e, blanks = e|hasBlanks, blanks+size
	}
	return e | onlyBlanks
}

// wideSpaceSize returns the size of the white space outside ASCII that a text starts with, in UTF-8 or Latin-1.
func wideSpaceSize(text []byte) int {
	r, size := utf8.DecodeRune(text)
	if size == 1 {
		r = rune(text[0])
	}
	if unicode.IsSpace(r) || r == '\uFEFF' {
		return size
	}
	return 0
}

// hasClimb reports whether some interpretation of a text has a ".." segment.
func hasClimb(text []byte) bool {
	for i := bytes.Index(text, []byte("..")); 0 <= i && i+1 < len(text); i++ {
		if text[i] != '.' || text[i+1] != '.' {
			continue
		}
		if i == 0 || isSeparator(text[i-1]) || bytes.HasSuffix(text[:i], []byte(scriptSuffix)) {
			if endingOf(text[i:])&(onlyBlanks|thenParameter|thenPathEnd) != 0 {
				return true
			}
		}
	}
	return false
}
