package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Disguise says how a path could get round the access rule of a protected one.
// It holds no byte of that path.
type Disguise struct {
	// Listed is the protected path, as [policy.Rules.Protected] has it.
	Listed string

	steps protect.Steps
}

// String says how, as in "a server that ignores case can read the path as /admin/*".
// The wording may change.
func (d Disguise) String() string { return d.steps.Describe(d.Listed) }

// Climbs reports that a server could see a ".." segment in the path.
func (d Disguise) Climbs() bool { return d.steps.Climbs() }

// Disguise judges a rooted path, without its query, exactly as it is given. The other methods
// judge the canonical form, so this one is for a caller that sends another spelling on.
func (n *Normalizer) Disguise(path string) (d Disguise, ok bool) {
	if n.protected == nil || !strings.HasPrefix(path, "/") {
		return Disguise{}, false
	}
	d.Listed, d.steps = protect.Judge(n.protected, path)
	return d, d.Listed != ""
}

// isNearProtected reports that a target needs findDisguise even if the scanner passes its path.
func (n *Normalizer) isNearProtected(target string) bool {
	return n.protected != nil && target != "" && !n.protected.IsFarFrom(target)
}

// findDisguise judges the path at w.out[start:], which was written for the input from offset to end.
func (w *work) findDisguise(start, offset, end int) {
	path := w.out[start:]
	if w.n.protected == nil || w.stopped() || len(path) == 0 || path[0] != '/' {
		return
	}
	if listed, steps := protect.Judge(w.n.protected, path); listed != "" {
		w.disguise = Disguise{listed, steps}
		w.note(policy.Path, policy.Disguised, offset, end-offset)
	}
}
