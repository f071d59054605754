package check

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A path is exact, or a prefix that ends in *. Like Caddy's matcher, it ignores case and escapes.
type path string

const everyPath path = "/*"

func (p path) isPrefix() bool { return strings.HasSuffix(string(p), "*") }

func (p path) stem() string { return strings.TrimSuffix(string(p), "*") }

// page returns X for each of X, X/ and X/*.
func (p path) page() path { return path(strings.TrimSuffix(p.stem(), "/")) }

func (p path) folded() string { return strings.ToLower(rawurl.Decode(string(p))) }

func (p path) equals(q path) bool { return p.folded() == q.folded() }

func (p path) contains(q path) bool {
	if !p.isPrefix() {
		return p.equals(q)
	}
	return strings.HasPrefix(path(q.stem()).folded(), path(p.stem()).folded())
}

// without returns what is left of p once a prefix is stripped, and whether some path of p has that prefix.
func (p path) without(prefix string) (path, bool) {
	if p.contains(path(prefix + "/*")) {
		return everyPath, true
	}
	if len(p.stem()) < len(prefix) || !strings.EqualFold(string(p[:len(prefix)]), prefix) {
		return "", false
	}
	return "/" + path(strings.TrimPrefix(string(p[len(prefix):]), "/")), true
}

// paths is the union of its entries.
type paths []path

func (ps paths) contains(q path) bool {
	return slices.ContainsFunc(ps, func(p path) bool { return p.contains(q) })
}

func (ps paths) containsAll(qs paths) bool {
	return !slices.ContainsFunc(qs, func(q path) bool { return !ps.contains(q) })
}

// lists asks for the very entry. With only /app/* listed, /app/admin;x/ is no disguise.
func (ps paths) lists(q path) bool { return slices.ContainsFunc(ps, q.equals) }

func (ps paths) with(more ...path) paths {
	ps = slices.Clip(ps)
	for _, p := range more {
		if !ps.lists(p) {
			ps = append(ps, p)
		}
	}
	return ps
}

func (ps paths) intersect(qs paths) (both paths) {
	for _, p := range ps {
		for _, q := range qs {
			if p.contains(q) {
				both = both.with(q)
			} else if q.contains(p) {
				both = both.with(p)
			}
		}
	}
	return both
}

func (ps paths) overlaps(qs paths) bool { return len(ps.intersect(qs)) > 0 }

func (ps paths) strings() (texts []string) {
	for _, p := range ps {
		texts = append(texts, string(p))
	}
	return texts
}

func (ps paths) String() string { return strings.Join(ps.strings(), " ") }
