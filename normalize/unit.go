package normalize

import (
	"encoding/binary"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Units and spellings pack their text into integers, because Go keeps no array
// in registers.

// A unit is one decoded byte of a piece, and how the input spelled it.
type unit struct {
	b      byte
	origin origin
	digits digitPair // of an escape
}

type origin uint8

const (
	sentRaw origin = iota
	sentEscaped
	afresh // made by NFC, so it has no spelling to check
)

// A digitPair is two hex digits, the first in the low byte.
type digitPair uint16

func digitsOf(alphabet string, b byte) digitPair {
	return digitPair(alphabet[b>>4]) | digitPair(alphabet[b&15])<<8
}

func unitAt(s string, i int) unit {
	b, width := rawurl.At(s, i)
	if width == 1 {
		return unit{b: b}
	}
	return unit{b, sentEscaped, digitPair(s[i+1]) | digitPair(s[i+2])<<8}
}

func (u unit) width() int {
	if u.origin == sentEscaped {
		return 3
	}
	return 1
}

// toLower returns the lowercase letter for a capital. In an escape only the first
// digit changes: %4a becomes %6a.
func (u unit) toLower() unit {
	u.b = rawurl.ToLower(u.b)
	if u.origin == sentEscaped {
		u.digits += 2
	}
	return u
}

// A spelling is how a unit is written, and what was found in it.
type spelling struct {
	text  uint32 // up to three bytes from the low end, and their count in the top byte
	found findingSet
}

const sizeShift = 24

func raw(b byte) spelling { return spelling{text: 1<<sizeShift | uint32(b)} }

func escapeWith(digits digitPair) spelling {
	return spelling{text: 3<<sizeShift | uint32(digits)<<8 | '%'}
}

func (s spelling) size() int { return int(s.text >> sizeShift) }

// endsPiece reports the spelling that a token table has for a separator.
func (s spelling) endsPiece() bool { return s.text == 0 }

func (s spelling) with(f policy.Finding) spelling {
	s.found |= bit(f)
	return s
}

func (s spelling) appendTo(dst []byte) []byte {
	return binary.LittleEndian.AppendUint32(dst, s.text)[:len(dst)+s.size()]
}
