package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Normalizer applies one policy. It is immutable and safe to share.
//
// Its methods reject input with an [*Error].
type Normalizer struct {
	rules     *policy.Rules
	maxLength int

	*spellers
	params    paramRules
	protected *protect.Set // nil if no path is
	shortcuts shortcuts
	scanner   *scanner
}

// New checks a policy and compiles it. The zero Policy is the default.
//
// Equal policies get one Normalizer, and those that differ only in their lists of
// names or paths share most of its memory. None is kept once it is out of use.
func New(p policy.Policy) (*Normalizer, error) {
	rules, err := p.Resolve()
	if err != nil {
		return nil, err
	}
	return sharedNormalizer(rules), nil
}

// Rules returns the resolved policy.
func (n *Normalizer) Rules() *policy.Rules { return n.rules }

// Target normalizes a request target: a rooted path and an optional query.
// A # in it is data.
func (n *Normalizer) Target(s string) (Result, error) {
	canonicalEnd := n.canonicalEnd(s)
	if canonicalEnd == len(s) {
		return Result{Canonical: s}, nil
	}
	w := n.start()
	w.target(s, canonicalEnd)
	return w.finish(s)
}

// AppendTarget is [Normalizer.Target] for callers that own a buffer: it
// appends the canonical form to dst. On a rejection dst is returned as it was.
func (n *Normalizer) AppendTarget(dst []byte, s string) ([]byte, Findings, error) {
	canonicalEnd := n.canonicalEnd(s)
	if canonicalEnd == len(s) {
		return append(dst, s...), Findings{}, nil
	}
	w := n.start()
	defer w.release()
	w.target(s, canonicalEnd)
	findings, err := w.findings()
	if err != nil {
		return dst, findings, err
	}
	return append(dst, w.out...), findings, nil
}

// Path normalizes a path alone, in which a ? is data. A path that is not
// rooted keeps its dot segments, because they refer to a base that is unknown.
func (n *Normalizer) Path(s string) (Result, error) {
	w := n.start()
	w.limited(len(s), n.maxLength, func() { w.path(s, 0) })
	return w.finish(s)
}

// Query normalizes a query alone, given without its ?.
func (n *Normalizer) Query(s string) (Result, error) {
	w := n.start()
	if s != "" {
		w.limited(len(s), n.maxLength, func() { w.query(s, 0) })
	}
	return w.finish(s)
}

// URL normalizes a whole URL: a scheme, then an authority or a rooted path.
// The scheme goes to lower case, an empty path becomes /, and a # starts the
// fragment.
//
// Userinfo and fragment have the findings from hex_case to bad_utf8, with their
// own character sets, under the mode and the top-level treatments. The policy's
// MaxLength applies to the path and query. The other parts may together have
// 64 KiB, or MaxLength if that is more.
func (n *Normalizer) URL(s string) (Result, error) {
	w := n.start()
	w.url(s)
	return w.finish(s)
}

// Host normalizes a host with an optional port, as in a Host header. The
// scheme, in lower case, says which port is the default. A host that does not
// parse is left as it is.
//
// Default ports are known for http, https, ws, wss and ftp. Only a name with
// non-ASCII characters goes through IDNA (UTS 46, as browsers apply it), and
// only up to 1,024 bytes.
func (n *Normalizer) Host(scheme, s string) (Result, error) {
	if isPlainHost(scheme, s) {
		return Result{Canonical: s}, nil
	}
	w := n.start()
	w.host(scheme, s, 0)
	return w.finish(s)
}

// Reference normalizes what a person would call a link: a request target if s
// starts with /, a whole URL if it has a scheme, and otherwise a relative path
// with its query. %61:b becomes ./a:b, so that it is not read as a scheme.
func (n *Normalizer) Reference(s string) (Result, error) {
	if strings.HasPrefix(s, "/") {
		return n.Target(s)
	}
	w := n.start()
	w.reference(s)
	return w.finish(s)
}

// Explain returns every finding in s, kept ones too, with its place. It reads
// s as [Normalizer.Reference] does, and goes on past a rejection. It is slow.
func (n *Normalizer) Explain(s string) []Mark {
	w := work{n: n, placed: &n.rejected, explaining: true}
	w.reference(s)
	return w.marks
}

// FirstRespelling is [Normalizer.Reference] that also returns the first fix in
// the path or query, other than one that [policy.Finding.RidesAlong]. The mark
// is zero if there is none, or if s is rejected. Unlike [Normalizer.Explain] it is fast.
func (n *Normalizer) FirstRespelling(s string) (Result, Mark, error) {
	if strings.HasPrefix(s, "/") && n.canonicalEnd(s) == len(s) {
		return Result{Canonical: s}, Mark{}, nil
	}
	w := n.start()
	w.placed = &n.rejectedOrRespelled
	w.reference(s)
	first := w.respelling
	res, err := w.finish(s)
	if err != nil {
		return res, Mark{}, err
	}
	return res, first, nil
}

// Dropped returns the parameters that [Normalizer.Target] removes from s for their
// names, joined by &. They are escaped where they must be, and never decoded.
func (n *Normalizer) Dropped(s string) string {
	mark := strings.IndexByte(s, '?')
	if mark < 0 || !n.params.removes || len(s) > n.maxLength {
		return ""
	}
	w := n.start()
	defer w.release()
	return w.droppedPairs(s, mark+1)
}
