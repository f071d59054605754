package decide

import (
	"net/http"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A write is never sent to another name. A read of the wrong name only gets the wrong
// page, but DELETE /report;v2.txt or DELETE /report/x/.. would delete the report.

// IsWrite reports a method that may change what its URL names.
func IsWrite(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, "PROPFIND", "PURGE", "BAN":
		return false
	}
	return true
}

// namesFile reports a write for which /docs/index.html is a file, and not the page of /docs/.
func namesFile(method string) bool { return IsWrite(method) && method != http.MethodPost }

// rejectRenaming returns a rejection if a fix would send a write to another name than its target's.
func (d *Decider) rejectRenaming(target string, findings normalize.Findings, isFile bool) *Rejection {
	reject := func(f policy.Finding, offset int) *Rejection {
		return rejecting(policy.Path, f, offset, config.Treat(policy.Path, f, policy.Keep).String())
	}
	if d.Action == policy.ActionPass {
		return nil
	}
	if hasFixed(findings, policy.PathParam) {
		if offset := FirstCutOfName(target); offset >= 0 {
			return reject(policy.PathParam, offset)
		}
	}
	if hasFixed(findings, policy.DotSegment) {
		// In an object store a/./b is not a/b. But a POST names a page, and scripts post to base + "./save".
		if offset := firstDotSegment(target, isFile); offset >= 0 {
			return reject(policy.DotSegment, offset)
		}
	}
	return nil
}

// firstDotSegment returns the offset of the first "..", or also of a "." if those count, or -1.
// It ends a segment wherever some fix would.
func firstDotSegment(target string, countsSingleDot bool) int {
	path, _ := rawurl.CutQuery(target)
	path += "/"
	start := 0
	for i := 0; i < len(path); {
		b, width := rawurl.At(path, i)
		if b == '/' || b == '\\' || b == ';' {
			if segment := rawurl.Decode(path[start:i]); segment == ".." || (segment == "." && countsSingleDot) {
				return start
			}
			start = i + width
		}
		i += width
	}
	return -1
}

// FirstCutOfName returns the offset of the first path parameter that is not a Java session id, or -1.
func FirstCutOfName(target string) int {
	const sessionID = ";jsessionid="
	path, _ := rawurl.CutQuery(target)
	for i := range len(path) {
		if path[i] == ';' && !strings.EqualFold(path[i:min(i+len(sessionID), len(path))], sessionID) {
			return i
		}
	}
	return -1
}
