package normalize

import "unicode/utf8"

const replacementChar = string(utf8.RuneError)

// byteAt returns the byte that s spells at i, raw or escaped, and the index after it.
func byteAt(s string, i int) (b byte, next int) {
	t, next := tokenAt(s, i)
	return tokenUnits[t].b, next
}

// charEnd returns the end of the character at s[i], whose bytes may be raw or
// escaped. If there is none, it returns the end of what one U+FFFD replaces in
// browsers: the longest prefix that could still have become a character, or else
// one byte. The ranges are those of table 3-7 in the Unicode Standard.
func charEnd(s string, i int) (end int, isValid bool) {
	lead, end := byteAt(s, i)
	if lead < 0xC2 || lead > 0xF4 {
		return end, lead < utf8.RuneSelf
	}
	lowest, highest := byte(0x80), byte(0xBF) // of the next byte
	switch lead {
	case 0xE0:
		lowest = 0xA0
	case 0xED:
		highest = 0x9F
	case 0xF0:
		lowest = 0x90
	case 0xF4:
		highest = 0x8F
	}
	// The lead byte has one high bit for each byte of the character.
	for more := lead << 1; more&0x80 != 0; more <<= 1 {
		if end == len(s) {
			return end, false
		}
		b, next := byteAt(s, end)
		if b < lowest || b > highest {
			return end, false
		}
		end, lowest, highest = next, 0x80, 0xBF
	}
	return end, true
}

// nextBadUTF8 returns the first ill-formed sequence in s[i:]. If there is none,
// start is len(s).
func nextBadUTF8(s string, i int) (start, end int) {
	for i < len(s) {
		if s[i] < utf8.RuneSelf && s[i] != '%' {
			i++
			continue
		}
		end, isValid := charEnd(s, i)
		if !isValid {
			return i, end
		}
		i = end
	}
	return len(s), len(s)
}

func isUTF8(piece string) bool {
	start, _ := nextBadUTF8(piece, 0)
	return start == len(piece)
}
