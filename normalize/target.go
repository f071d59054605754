package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func (w *work) reference(s string) {
	if rawurl.HasScheme(s) {
		w.url(s)
		return
	}
	w.limited(len(s), w.n.maxLength, func() {
		w.pathAndQuery(s, 0)
		// %61:b becomes ./a:b, so that it is not read as a scheme: RFC 3986 section 4.2.
		if !strings.HasPrefix(s, "/") && rawurl.HasScheme(string(w.out)) {
			w.out = append([]byte("./"), w.out...)
			if w.n.rejected[policy.Path].has(policy.DotSegment) { // or the result would be rejected in turn
				w.note(policy.Path, policy.DotSegment, 0, 1)
			}
		}
	})
}

// target writes a request target, of which the scanner has passed the bytes
// before canonicalEnd. If that is in the query, the path and the whole parameters
// before it are copied without a second look.
func (w *work) target(s string, canonicalEnd int) {
	if !strings.HasPrefix(s, "/") && len(s) <= w.n.maxLength {
		w.note(policy.Target, policy.BadTarget, 0, len(s))
		return
	}
	w.limited(len(s), w.n.maxLength, func() {
		mark := strings.IndexByte(s[:max(canonicalEnd, 0)], '?')
		if mark < 0 {
			w.pathAndQuery(s, 0)
			return
		}
		resume := max(mark, strings.LastIndexByte(s[:canonicalEnd], '&')) + 1
		w.out = append(w.out, s[:resume]...)
		w.query(s, resume)
	})
}

// pathAndQuery writes s[i:]. Like every step it takes the input up to its end
// and an index, so that offsets count from the start of the input.
func (w *work) pathAndQuery(s string, i int) {
	mark := strings.IndexByte(s[i:], '?')
	if mark < 0 {
		w.path(s, i)
		return
	}
	w.path(s[:i+mark], i)
	w.out = append(w.out, '?')
	if !w.query(s, i+mark+1) {
		w.out = w.out[:len(w.out)-1] // no parameter is left, so the ? goes too
	}
}
