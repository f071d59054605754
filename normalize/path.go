package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A segment records a path segment that is already in w.out, and that a later
// ".." could remove.
type segment struct {
	start          int32 // in the output
	offset, length int32 // in the input

	// An empty segment, or one that holds a slash or a backslash, is not one
	// segment to every server, so they disagree on what a ".." removes.
	isDisputed bool
}

// path writes s[i:], and then applies the rules about the whole path.
func (w *work) path(s string, i int) {
	start := len(w.out)
	if path := s[i:]; path == "" || w.isCanonicalPath(path) {
		w.out = append(w.out, path...)
		if w.n.isNearProtected(path) {
			w.findDisguise(start, i, len(s))
		}
		return
	}
	w.writeSegments(s, i)
	if len(s)-i > 1 && s[len(s)-1] == '/' && string(w.out[start:]) == "/" {
		// /a/../ has become /, but under action pass it goes on with its slash.
		w.note(policy.Path, policy.TrailingSlash, len(s)-1, 1)
	}
	w.wholePath(start, len(s))
	w.findDisguise(start, i, len(s))
}

func (w *work) isCanonicalPath(path string) bool {
	return !w.explaining && path[0] == '/' && w.n.scanner.canonicalPrefix(path, inPath) == len(path) &&
		strings.IndexByte(path, '?') < 0
}

// writeSegments writes one segment and its closing slash at a time. Dot segments
// are resolved on the way, with the result of RFC 3986 section 5.2.4.
func (w *work) writeSegments(s string, i int) {
	sp := &w.n.segment
	isRooted := endsSegment(sp, unitAt(s, i))
	w.keepDots = !isRooted || !sp.repairs.has(policy.DotSegment)
	w.segments = w.segments[:0]
	if isRooted {
		i = w.separator(s, i)
		w.out = append(w.out, '/')
	}
	for isFirst := true; !w.stopped(); isFirst = false {
		i = w.copySlashes(s, i)
		start := len(w.out)
		end, found := w.piece(sp, s, i)
		holdsSlash := found.has(policy.EncodedSlash) || found.has(policy.Backslash)
		if end < len(s) && s[end] == ';' { // only fix path_param ends a piece there
			if isFirst && !isRooted && end == i {
				w.out = append(w.out, '.') // or ;x/a would become the rooted path /a
			}
			var hadSlash bool
			end, hadSlash = w.skipPathParam(s, i, end)
			holdsSlash = holdsSlash || hadSlash
		}
		isLast := end == len(s)
		if isLast && len(w.out) == start {
			return
		}
		stays := w.placeSegment(segment{int32(start), int32(i), int32(end - i), holdsSlash})
		if isLast {
			return
		}
		i = w.separator(s, end)
		if stays {
			w.out = append(w.out, '/')
		}
	}
}

// copySlashes writes the empty segments at s[i] if the policy keeps them. At one byte each,
// they would otherwise be the costliest path that a client can send.
func (w *work) copySlashes(s string, i int) int {
	for ; i < len(s) && s[i] == '/' && !w.looksFor(policy.Path, policy.RepeatedSlash); i++ {
		w.segments = append(w.segments, segment{start: int32(len(w.out)), offset: int32(i), isDisputed: true})
		w.out = append(w.out, '/')
	}
	return i
}

func endsSegment(sp *speller, u unit) bool { return sp.endsAt(u) && u.b != ';' }

// skipPathParam passes over the parameter at s[semicolon], in the segment that
// starts at s[start]. It returns the segment's end, and whether it held a slash.
func (w *work) skipPathParam(s string, start, semicolon int) (end int, holdsSlash bool) {
	for end = semicolon; end < len(s); {
		u := unitAt(s, end)
		if endsSegment(&w.n.segment, u) {
			break
		}
		end, holdsSlash = end+u.width(), holdsSlash || u.b == '/' || u.b == '\\'
	}
	w.note(policy.Path, policy.PathParam, semicolon, end-semicolon)

	// Servers disagree on ..;x, so it is checked before it becomes a plain "..".
	w.decoded = rawurl.AppendDecoded(w.decoded[:0], s[start:end])
	if hidesTraversal(w.decoded) {
		w.note(policy.Path, policy.AmbiguousTraversal, start, end-start)
	}
	return end, holdsSlash
}

// separator returns the index after the separator at s[i].
func (w *work) separator(s string, i int) int {
	if s[i] == '/' {
		return i + 1
	}
	u, made := unitAt(s, i), policy.EncodedSlash
	if u.b == '\\' {
		made = policy.Backslash
	}
	w.note(policy.Path, made, i, u.width())
	return i + u.width()
}

// placeSegment checks the segment at the end of w.out among its neighbours, and
// reports whether it stays.
func (w *work) placeSegment(seg segment) bool {
	text := w.out[seg.start:]
	switch {
	case len(text) == 0:
		w.note(policy.Path, policy.RepeatedSlash, int(seg.offset), 1)
		if w.n.segment.repairs.has(policy.RepeatedSlash) {
			return false
		}
		seg.isDisputed = true
	case seg.isDisputed || text[0] == '.' || text[0] == '%':
		w.decoded = rawurl.AppendDecoded(w.decoded[:0], text)
		if dots := dotCount(w.decoded); dots > 0 {
			return w.resolveDots(seg, dots)
		}
		if hidesTraversal(w.decoded) {
			w.noteSegment(policy.AmbiguousTraversal, seg)
		}
	}
	w.segments = append(w.segments, seg)
	return true
}

func (w *work) noteSegment(f policy.Finding, seg segment) {
	w.note(policy.Path, f, int(seg.offset), int(seg.length))
}

func (w *work) resolveDots(seg segment, dots int) (stays bool) {
	// A relative path's dots stay whatever the policy says; they were not fixed.
	if !w.keepDots || !w.n.segment.repairs.has(policy.DotSegment) {
		w.noteSegment(policy.DotSegment, seg)
	}
	start := seg.start
	if last := len(w.segments) - 1; dots == 2 && last >= 0 {
		if w.segments[last].isDisputed {
			w.noteSegment(policy.AmbiguousTraversal, seg)
		}
		start, w.segments = w.segments[last].start, w.segments[:last]
	}
	if !w.keepDots {
		w.out = w.out[:start]
	}
	return w.keepDots
}

// dotCount returns 1 for ".", 2 for ".." and 0 for any other segment.
func dotCount(decoded []byte) int {
	if string(decoded) == "." || string(decoded) == ".." {
		return len(decoded)
	}
	return 0
}

// hidesTraversal reports a ".." that a server sees if it splits after
// decoding, splits at backslashes, or strips ;parameters.
func hidesTraversal(decoded []byte) bool {
	start := 0
	for i, b := range decoded {
		endsPart := b == '/' || b == '\\'
		if (endsPart || b == ';') && string(decoded[start:i]) == ".." {
			return true
		}
		if endsPart {
			start = i + 1
		}
	}
	return string(decoded[start:]) == ".."
}
