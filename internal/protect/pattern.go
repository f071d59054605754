package protect

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// IsPattern reports an entry that is neither an exact path nor a prefix.
func IsPattern(entry string) bool {
	return strings.HasPrefix(entry, "*") || strings.Contains(strings.TrimSuffix(entry, "*"), "*")
}

const mostLiterals = 127 // each takes a bit of a state, and so does the end

// CheckPattern says why a pattern cannot be supported, in words that follow the pattern.
func CheckPattern(entry string) error {
	switch {
	case strings.ContainsAny(entry, `%\`):
		return errors.New(`has a % or a \ next to a wildcard, and Caddy's matcher then follows other rules; ` +
			"write the character itself, or list a prefix")
	case !spansSegments(entry) && !strings.HasPrefix(strings.TrimLeft(entry, "*"), "/"):
		return errors.New("matches no path, because a * stays within one segment unless the pattern is *x or *x*; " +
			"start it with /")
	case max(len(entry), len(keyOf([]byte(entry)))) > mostLiterals:
		return fmt.Errorf("is longer than %d bytes; leave out a part that the rule does not need", mostLiterals)
	}
	return nil
}

// spansSegments reports the forms *x and *x*. In any other pattern, Caddy keeps each * within a segment.
func spansSegments(entry string) bool {
	inner, ok := strings.CutPrefix(entry, "*")
	return ok && !strings.Contains(strings.TrimSuffix(inner, "*"), "*")
}

// A pattern has one automaton for a server that ignores the case of ASCII letters, and one for Unicode's.
type pattern struct {
	entry           string
	literal, folded *automaton
}

func newPattern(entry string) *pattern {
	p := &pattern{entry: entry, literal: newAutomaton(rawurl.Lower(entry))}
	if p.folded = p.literal; keyOf([]byte(entry)) != rawurl.Lower(entry) {
		p.folded = newAutomaton(keyOf([]byte(entry)))
	}
	return p
}

// An automaton matches a pattern one byte at a time. Bit n of its state says that the first n literal bytes have matched.
type automaton struct {
	classOf  [256]uint8
	advances []bits128 // by class: the bits at which such a byte is the next literal
	stars    bits128   // the bits at which a * takes any byte but a slash
	spanning bits128   // those of them at which it takes a slash too
	final    bits128

	// No interpretation joins two names, so a path can match only if it holds each of these.
	pieces [][]byte
}

func newAutomaton(entry string) *automaton {
	a := &automaton{advances: make([]bits128, 1), final: bits128{low: 1}}
	for _, b := range []byte(entry) {
		if b == '*' {
			a.stars = a.stars.or(a.final)
			continue
		}
		if a.classOf[b] == 0 {
			a.classOf[b], a.advances = uint8(len(a.advances)), append(a.advances, bits128{})
		}
		a.advances[a.classOf[b]], a.final = a.advances[a.classOf[b]].or(a.final), a.final.shifted()
	}
	if spansSegments(entry) {
		a.spanning = a.stars
	}
	a.pieces = bytes.FieldsFunc([]byte(entry), func(r rune) bool { return r == '*' || r == '/' })
	slices.SortFunc(a.pieces, func(x, y []byte) int { return len(y) - len(x) }) // the longest is the rarest
	return a
}

func (a *automaton) mayMatch(text []byte) bool {
	return !slices.ContainsFunc(a.pieces, func(piece []byte) bool { return !bytes.Contains(text, piece) })
}

// A state is where one interpretation of a path has got to.
type state struct {
	matched bits128
	flags   flags
}

type flags uint8

const (
	isRoot             flags = 1 << iota // the interpretation is "/"
	isBeforeHost                         // it is "//"
	matchesBeforeSlash                   // it would match without its trailing slashes
)

func (a *automaton) root() state {
	return state{a.step(state{matched: bits128{low: 1}}, '/').matched, isRoot}
}

func (a *automaton) step(s state, b byte) state {
	advanced := s.matched.and(a.advances[a.classOf[b]]).shifted()
	if b != '/' {
		return state{matched: advanced.or(s.matched.and(a.stars))}
	}
	next := state{advanced.or(s.matched.and(a.spanning)), s.flags & matchesBeforeSlash}
	if s.flags&isRoot != 0 {
		next.flags |= isBeforeHost
	}
	if a.accepts(s) {
		next.flags |= matchesBeforeSlash
	}
	return next
}

func (a *automaton) accepts(s state) bool { return s.matched.and(a.final) != bits128{} }

type bits128 struct{ low, high uint64 }

func (x bits128) or(y bits128) bits128  { return bits128{x.low | y.low, x.high | y.high} }
func (x bits128) and(y bits128) bits128 { return bits128{x.low & y.low, x.high & y.high} }
func (x bits128) shifted() bits128      { return bits128{x.low << 1, x.high<<1 | x.low>>63} }
