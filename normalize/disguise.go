package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Disguise says how a path could bypass the access rule of a protected one.
// Only [Disguise.EntryToAllow] gives any byte of that path.
type Disguise struct {
	// Listed is the protected path or pattern, as [policy.Rules.Protected] has it.
	Listed string

	steps protect.Steps
	entry string
}

// String says how, as in "a server that ignores case can read the path as /admin/*".
// The wording may change.
func (d Disguise) String() string { return d.steps.Describe(d.Listed) }

// EntryToAllow returns an entry for [policy.Policy.Protect] that allows the path, such as /npm/@team%2F*.
// It returns "" unless the canonical path was rejected, and Caddy's path matcher finds it inside Listed.
// Only then does the access rule cover the path already.
func (d Disguise) EntryToAllow() string { return d.entry }

// Climbs reports that a server could see a ".." segment in the path.
func (d Disguise) Climbs() bool { return d.steps.Climbs() }

// Disguise checks a rooted path, without its query, exactly as it is given. The other methods
// check the canonical form, so this one is for a caller that forwards another.
func (n *Normalizer) Disguise(path string) (d Disguise, ok bool) {
	if n.protected == nil || !strings.HasPrefix(path, "/") {
		return Disguise{}, false
	}
	d.Listed, d.steps = protect.Check(n.protected, path)
	return d, d.Listed != ""
}

// isNearProtected reports that a target needs findDisguise even if the scanner passes its path.
func (n *Normalizer) isNearProtected(target string) bool {
	return n.protected != nil && target != "" && !n.protected.IsFarFrom(target)
}

// mayBeDisguised checks a path that the scanner has passed, which spares its query the slow way.
// A long one is left to findDisguise, so that it is never checked twice.
func (n *Normalizer) mayBeDisguised(target string, canonicalEnd int) bool {
	const longest = 256
	path, _, _ := strings.Cut(target, "?")
	if len(path) > longest || (canonicalEnd <= len(path) && canonicalEnd < len(target)) {
		return true
	}
	listed, _ := protect.Check(n.protected, path)
	return listed != ""
}

// findDisguise checks the path at w.out[start:], which was written for the input from offset to end.
func (w *work) findDisguise(start, offset, end int) {
	path := w.out[start:]
	if w.n.protected == nil || w.stopped() || len(path) == 0 || path[0] != '/' {
		return
	}
	if listed, steps := protect.Check(w.n.protected, path); listed != "" {
		w.disguise = Disguise{listed, steps, protect.EntryToAllow(string(path), listed, steps)}
		w.note(policy.Path, policy.Disguised, offset, end-offset)
	}
}
