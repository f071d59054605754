// Package nameset matches parameter names against a list of names and of
// prefixes that end in *. A match takes time for the name's length, however
// long the list is.
package nameset

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Set is a trie with one node for each byte of an entry. It is immutable, and
// the zero Set is empty.
type Set struct {
	root        node
	ignoresCase bool
}

type node struct {
	labels   string // labels[i] leads to children[i]
	children []*node
	isName   bool // an entry ends here
	isPrefix bool // an entry ends here with a *

	name, prefix int32 // the index of the last such entry
}

// New returns the Set of a list's entries.
func New(entries []string) *Set { return newSet(entries, false) }

// NewIgnoringCase returns a Set that reads ASCII capitals as lowercase.
func NewIgnoringCase(entries []string) *Set { return newSet(entries, true) }

func newSet(entries []string, ignoresCase bool) *Set {
	s := &Set{ignoresCase: ignoresCase}
	for i, entry := range entries {
		stem, isPrefix := strings.CutSuffix(entry, "*")
		at := s.grow(stem)
		if isPrefix {
			at.isPrefix, at.prefix = true, int32(i)
		} else {
			at.isName, at.name = true, int32(i)
		}
	}
	return s
}

// grow returns the node for a text, and makes those that are missing on the way to it.
func (s *Set) grow(text string) *node {
	if s.ignoresCase {
		text = rawurl.Lower(text)
	}
	at := &s.root
	for text != "" && at.child(text[0]) != nil {
		at, text = at.child(text[0]), text[1:]
	}
	// The rest is a chain, which takes two allocations however long it is.
	chain, links := make([]node, len(text)), make([]*node, len(text))
	for i := range chain {
		if links[i] = &chain[i]; at.labels == "" {
			at.labels, at.children = text[i:i+1], links[i:i+1:i+1]
		} else {
			at.labels, at.children = at.labels+text[i:i+1], append(at.children, links[i])
		}
		at = links[i]
	}
	return at
}

func (s *Set) fold(b byte) byte {
	if s.ignoresCase {
		return rawurl.ToLower(b)
	}
	return b
}

func (n *node) child(b byte) *node {
	if i := strings.IndexByte(n.labels, b); i >= 0 {
		return n.children[i]
	}
	return nil
}

// find follows text to its end, or to a prefix that it starts with. It returns
// nil if no entry leads that way.
func find[T rawurl.Text](s *Set, text T) *node {
	at := &s.root
	for i := 0; i < len(text) && at != nil && !at.isPrefix; i++ {
		at = at.child(s.fold(text[i]))
	}
	return at
}

// Matches reports whether a decoded name is an entry of s, or starts with one of its prefixes.
func Matches[T rawurl.Text](s *Set, name T) bool {
	at := find(s, name)
	return at != nil && (at.isName || at.isPrefix)
}

// MostSpecific returns the index of the entry that is a decoded name, or else of the longest prefix that it has.
func MostSpecific(s *Set, name []byte) (index int, ok bool) {
	for i, at := 0, &s.root; at != nil; i++ {
		if at.isPrefix {
			index, ok = int(at.prefix), true
		}
		if i == len(name) {
			if at.isName {
				return int(at.name), true
			}
			break
		}
		at = at.child(s.fold(name[i]))
	}
	return index, ok
}

// IsEmpty reports whether the Set has no entry.
func (s *Set) IsEmpty() bool { return s.root.labels == "" && !s.root.isName && !s.root.isPrefix }

// Covers reports whether s matches every name that an entry of another list does.
func (s *Set) Covers(entry string) bool {
	stem, isPrefix := strings.CutSuffix(entry, "*")
	at := find(s, stem)
	return at != nil && (at.isPrefix || at.isName && !isPrefix)
}

// Entries returns one form for all lists that match the same names: sorted,
// and without the entries that a prefix covers.
func (s *Set) Entries() []string {
	var entries []string
	var visit func(n *node, stem []byte)
	visit = func(n *node, stem []byte) {
		if n.isPrefix {
			entries = append(entries, string(stem)+"*")
			return
		}
		if n.isName {
			entries = append(entries, string(stem))
		}
		for i, child := range n.children {
			visit(child, append(stem, n.labels[i]))
		}
	}
	visit(&s.root, nil)
	slices.Sort(entries)
	return entries
}
