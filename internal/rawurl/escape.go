package rawurl

import (
	"regexp"
	"strings"
)

// The hex digits in each case.
const (
	UpperHex = "0123456789ABCDEF"
	LowerHex = "0123456789abcdef"
)

// Text is URL text, in the input or in an output buffer.
type Text interface{ ~string | ~[]byte }

const notHex = 0xff

var hexValue = func() (table [256]byte) {
	for c := range table {
		table[c] = notHex
	}
	for v := range byte(16) {
		table[UpperHex[v]], table[LowerHex[v]] = v, v
	}
	return table
}()

// At returns the byte that s encodes at i, and how wide that form is: 3 for
// an escape, otherwise 1. A % without two hex digits stands for itself.
func At[T Text](s T, i int) (b byte, width int) {
	if s[i] == '%' && i+2 < len(s) {
		if hi, lo := hexValue[s[i+1]], hexValue[s[i+2]]; hi|lo != notHex {
			return hi<<4 | lo, 3
		}
	}
	return s[i], 1
}

// AppendDecoded appends s, decoded once.
func AppendDecoded[T Text](dst []byte, s T) []byte { return appendDecoded(dst, s, '+') }

// AppendFormDecoded appends s, decoded once, with a raw + read as a space.
func AppendFormDecoded[T Text](dst []byte, s T) []byte { return appendDecoded(dst, s, ' ') }

func appendDecoded[T Text](dst []byte, s T, plus byte) []byte {
	for i := 0; i < len(s); {
		b, width := s[i], 1
		switch b {
		case '%':
			b, width = At(s, i)
		case '+':
			b = plus
		}
		dst = append(dst, b)
		i += width
	}
	return dst
}

// ToLower returns the lowercase letter for an ASCII capital, and any other byte as it is.
func ToLower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// Lower returns s with its ASCII capitals small. Unlike strings.ToLower it leaves all other bytes alone.
func Lower(s string) string {
	small := []byte(s)
	for i, b := range small {
		small[i] = ToLower(b)
	}
	return string(small)
}

// Escape writes %XX, with the given digits, for each byte of s that needs it.
// Escapes that s already has stay as they are.
func Escape(s, digits string, needsEscape func(byte) bool) string {
	var out []byte
	copied := 0
	for i := range len(s) {
		if b := s[i]; needsEscape(b) {
			out = append(append(out, s[copied:i]...), '%', digits[b>>4], digits[b&15])
			copied = i + 1
		}
	}
	if out == nil {
		return s
	}
	return string(append(out, s[copied:]...))
}

// Decode returns s, decoded once.
func Decode(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	return string(AppendDecoded(nil, s))
}

// PairName returns the name of a query parameter, form-decoded.
func PairName(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return Decode(strings.ReplaceAll(name, "+", " "))
}

var byteEscape = regexp.MustCompile(`\\x[0-9A-F]{2}`)

// DecodeByteEscapes turns each \xHH, as our logs write it, into its byte.
func DecodeByteEscapes(s string) string {
	return byteEscape.ReplaceAllStringFunc(s, func(escape string) string { return Decode("%" + escape[2:]) })
}
