// Package logtext makes client text fit to show in a log, a header or a terminal.
package logtext

import "github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"

// MaxShown is the most bytes of one client text that a log entry or a report holds.
const MaxShown = 4 << 10

// CutMark ends a text that was cut. Printable never writes a backslash but
// before an x, so a client cannot forge it.
const CutMark = `\...`

// Printable writes a backslash, and each byte outside printable ASCII, as
// \xHH. The original can be recovered from the result.
func Printable(s string) string {
	plain := 0
	for plain < len(s) && !needsEscape(s[plain]) {
		plain++
	}
	if plain == len(s) {
		return s
	}
	out := append(make([]byte, 0, plain+4*(len(s)-plain)), s[:plain]...)
	for _, b := range []byte(s[plain:]) {
		if needsEscape(b) {
			out = append(out, '\\', 'x', rawurl.UpperHex[b>>4], rawurl.UpperHex[b&15])
		} else {
			out = append(out, b)
		}
	}
	return string(out)
}

// Short is Printable, cut to MaxShown bytes.
func Short(s string) string { return show(s, false) }

func needsEscape(b byte) bool { return b < ' ' || b > '~' || b == '\\' }

func show(s string, isCut bool) string {
	kept := headLength(s)
	if isCut || kept < len(s) {
		return Printable(s[:kept]) + CutMark
	}
	return Printable(s)
}

// headLength returns how much of s can be shown, with room for the mark.
func headLength(s string) int {
	const escapedSize = len(`\xHH`)
	room := MaxShown - len(CutMark)
	if escapedSize*len(s) <= room {
		return len(s)
	}
	for i := range len(s) {
		room--
		if needsEscape(s[i]) {
			room -= escapedSize - 1
		}
		if room < 0 {
			return i
		}
	}
	return len(s)
}
