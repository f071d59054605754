package protect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Set is a compiled list of paths. It is immutable.
type Set struct {
	spelled node // the paths byte for byte
	root    node // the same, decoded and in lowercase, after their first slash
	rootEnd node // the end of "/", which has exact set if that is listed
	starts  starts

	patterns []*pattern // the entries with a wildcard, which are in no trie
}

// A node of a trie stands for the bytes that lead to it.
type node struct {
	labels   string // labels[i] leads to children[i]
	children []*node
	initials uint64 // a bit for each label, by its low bits, which spares most misses the search

	prefix, exact string // the listed paths that end here
	example       string // some listed path that leads through here

	// In the decoded trie an exact path has a node of its own, without children,
	// for "what follows must come to nothing". That node is its own end.
	end      *node
	slash    *node // the child for a slash
	isScript bool  // the exact path is that of a PHP script

	// For a prefix in the spelled trie: the listed paths that it reads as itself,
	// and which therefore count as one with it.
	covers []*node
}

func (n *node) child(b byte) *node {
	for i := range len(n.labels) {
		if n.labels[i] == b {
			return n.children[i]
		}
	}
	return nil
}

func (n *node) grow(text, listed string) *node {
	for _, b := range []byte(text) {
		if n.child(b) == nil {
			n.labels, n.children = n.labels+string([]byte{b}), append(n.children, &node{example: listed})
			n.slash, n.initials = n.child('/'), n.initials|1<<(b%64)
		}
		n = n.child(b)
	}
	return n
}

// New compiles exact paths, prefixes that end in *, and patterns that CheckPattern accepts. It returns nil for none.
func New(entries []string) *Set {
	if len(entries) == 0 {
		return nil
	}
	set, s := new(Set), new(search)
	var paths []string
	for _, entry := range entries {
		if IsPattern(entry) {
			set.patterns = append(set.patterns, newPattern(entry))
		} else {
			paths, set.root.example = append(paths, entry), cmp.Or(set.root.example, entry)
		}
	}
	var stems []string
	exactsByEnd := map[*node][]string{}
	for _, listed := range paths {
		stem, isPrefix := strings.CutSuffix(listed, "*")
		key := keyOf(readText(s, stem))
		spelled, decoded := set.spelled.grow(stem, listed), set.root.grow(key, listed)
		if isPrefix {
			spelled.prefix, decoded.prefix, stems = listed, listed, append(stems, stem)
			continue
		}
		end := &set.rootEnd
		if key != "" {
			decoded.end = cmp.Or(decoded.end, new(node))
			end = decoded.end
		}
		*end = node{exact: listed, example: listed, end: end, isScript: strings.HasSuffix(key, scriptSuffix)}
		spelled.exact, exactsByEnd[end] = listed, append(exactsByEnd[end], listed)
	}

	slices.Sort(stems) // so that a prefix comes after those that it lies in
	prefixes := make([]*node, len(stems))
	for i, stem := range stems {
		inherited, more := set.readAs(s, stem, stem[:len(stem)-1])
		prefixes[i] = set.spelled.grow(stem, "")
		prefixes[i].covers = slices.Concat(inherited, more)
	}
	set.coverLegitimateLinks(s, exactsByEnd, prefixes)
	set.starts = startsOf(&set.root)
	return set
}

// keyOf returns a text as the decoded trie has it.
func keyOf(text []byte) string {
	var key []byte
	for len(text) > 0 {
		var size int
		key, size = appendFolded(key, text)
		text = text[size:]
	}
	return strings.ReplaceAll(string(key), string(softSlash), "/")
}

// readAs returns the listed paths that a path can be read as: first those that the
// longest prefix of within covers, and then the others.
func (set *Set) readAs(s *search, path, within string) (covered, others []*node) {
	if prefix, _ := plainMatch(set, within); prefix != nil {
		covered = prefix.covers
	}
	for text := readText(s, path); ; others = append(others, s.hit) {
		if s.run(set, text, slices.Concat(covered, others), false); s.hit == nil || s.steps&tooTangled != 0 {
			return covered, others
		}
	}
}

// coverLegitimateLinks lets /admin/* cover /Admin/x, which is listed only because it would be rejected
// for that prefix. Otherwise listing the link would shut out /admin/x, the page itself.
func (set *Set) coverLegitimateLinks(s *search, exactsByEnd map[*node][]string, prefixes []*node) {
	links := map[*node][]*node{} // by the prefix that they are rejected for
	for end, exacts := range exactsByEnd {
		refusals := map[*node]int{}
		for _, exact := range exacts {
			_, others := set.readAs(s, exact, exact)
			for _, other := range others {
				if refusals[other]++; other.prefix != "" && refusals[other] == len(exacts) {
					links[other] = append(links[other], end)
				}
			}
		}
	}
	for _, prefix := range prefixes {
		for _, covered := range prefix.covers {
			prefix.covers = append(prefix.covers, links[covered]...)
		}
	}
}

// plainMatch returns the longest prefix that path matches byte for byte, and whether it is listed itself.
func plainMatch[T rawurl.Text](set *Set, path T) (prefix *node, isListed bool) {
	at := &set.spelled
	for i := range len(path) {
		if at = at.child(path[i]); at == nil {
			return prefix, false
		}
		if at.prefix != "" {
			prefix = at
		}
	}
	return prefix, at.exact != ""
}
