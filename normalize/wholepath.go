package normalize

import (
	"bytes"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// wholePath applies the rules about the path as a whole, which is at
// w.out[start:] and ended at inputEnd in the input. One fix can make work for
// another, as in /a/index.html/, so they run until none changes anything.
func (w *work) wholePath(start, inputEnd int) {
	for isChanged := true; isChanged && !w.stopped(); {
		isChanged = w.trimTrailingSlash(start, inputEnd) || w.trimIndexFile(start)
	}
}

// trimTrailingSlash turns /docs// into /docs, and // into /.
func (w *work) trimTrailingSlash(start, inputEnd int) bool {
	path := w.out[start:]
	if !w.looksFor(policy.Path, policy.TrailingSlash) || len(path) < 2 || path[len(path)-1] != '/' {
		return false
	}
	w.note(policy.Path, policy.TrailingSlash, inputEnd-1, 1)
	if !w.n.segment.repairs.has(policy.TrailingSlash) {
		return false
	}
	w.out = w.out[:start+max(len(bytes.TrimRight(path, "/")), 1)]
	return true
}

// trimIndexFile turns /docs/index.html into /docs/. The relative path
// index.html stays, because the empty path would mean another page.
func (w *work) trimIndexFile(start int) bool {
	if !w.looksFor(policy.Path, policy.IndexFile) {
		return false
	}
	nameStart := start + bytes.LastIndexByte(w.out[start:], '/') + 1
	w.decoded = rawurl.AppendDecoded(w.decoded[:0], w.out[nameStart:])
	isIndex := string(w.decoded) == "index.html" || string(w.decoded) == "index.htm"
	if !isIndex || nameStart == start {
		return false
	}
	for int(w.segments[len(w.segments)-1].start) > nameStart { // these have been trimmed already
		w.segments = w.segments[:len(w.segments)-1]
	}
	w.noteSegment(policy.IndexFile, w.segments[len(w.segments)-1])
	if !w.n.segment.repairs.has(policy.IndexFile) {
		return false
	}
	w.out = w.out[:nameStart]
	return true
}
