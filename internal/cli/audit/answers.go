package audit

import (
	"iter"
	"net/http"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A statusSet holds kinds of status.
type statusSet uint8

const (
	gotSuccess statusSet = 1 << iota // 2xx, or 304
	gotRedirect
	gotUnknown // the log has no status
	gotOther   // below 400, such as 101
	gotBlock
	gotClientError // any other 4xx
	gotServerError

	served = gotSuccess | gotRedirect | gotUnknown | gotOther // such a request can fare worse
)

func statusOf(status int) statusSet {
	switch {
	case replay.StatusClass(status) == 2:
		return gotSuccess
	case decide.IsRedirect(status):
		return gotRedirect
	case status == 0:
		return gotUnknown
	case status < http.StatusBadRequest:
		return gotOther
	case replay.IsBlock(status):
		return gotBlock
	case status < http.StatusInternalServerError:
		return gotClientError
	}
	return gotServerError
}

// best returns the set's first kind, in the order of the constants.
func (s statusSet) best() statusSet { return s & -s }

// A statusCount is a link in the list of an entry's statuses. Most entries need
// only the first, which they hold themselves.
type statusCount struct {
	requests uint32
	next     int32 // in moreStatuses
	status   uint16
}

func (t *traffic) countStatus(e *entry, status int) {
	e.statuses |= statusOf(status)
	link := &e.got
	for link.requests > 0 && int(link.status) != status {
		if link.next == 0 {
			link.next = int32(len(t.moreStatuses))
			t.moreStatuses = append(t.moreStatuses, statusCount{requests: 1, status: uint16(status)})
			return
		}
		link = &t.moreStatuses[link.next]
	}
	link.status = uint16(status)
	link.requests++
}

// statusesOf yields each status of some kinds that an entry got, and how often.
func (t *traffic) statusesOf(i int32, kinds statusSet) iter.Seq2[int, int] {
	return func(yield func(status, requests int) bool) {
		for link := t.entries[i].got; link != (statusCount{}); link = t.moreStatuses[link.next] {
			if link.requests > 0 && statusOf(int(link.status))&kinds != 0 && !yield(int(link.status), int(link.requests)) {
				return
			}
		}
	}
}

// forget takes some requests that got one status out of an entry's statuses.
func (t *traffic) forget(i int32, status uint16, requests uint32) {
	e := &t.entries[i]
	link := &e.got
	for link.status != status {
		link = &t.moreStatuses[link.next]
	}
	link.requests, e.statuses = link.requests-requests, 0
	for status := range t.statusesOf(i, ^statusSet(0)) {
		e.statuses |= statusOf(status)
	}
}

func (t *traffic) requestsThatGot(i int32, kinds statusSet) (sum int) {
	for _, requests := range t.statusesOf(i, kinds) {
		sum += requests
	}
	return sum
}

// bestStatus returns a status of the best kind that an entry got.
func (t *traffic) bestStatus(i int32) int {
	for status := range t.statusesOf(i, t.entries[i].statuses.best()) {
		return status
	}
	return 0
}

// isPage is false for a URL that never succeeded. That /A and /a both got 404 is
// no sign that the upstream ignores case.
func (e *entry) isPage() bool { return e.statuses == gotUnknown || e.statuses&gotSuccess != 0 }

// pageSigns is what a log shows of the page that a URL got. It takes only a GET
// with 200, since HEAD, 304 and 206 have other sizes.
type pageSigns struct {
	etag              uint32 // a hash of the first, or 0
	smallest, largest uint32 // the sizes under one encoding, if hasSize
	encoding          uint16 // a hash
	hasSize           bool
	hasSeveralETags   bool
}

func (p *pageSigns) add(r *accesslog.Request) {
	if r.Method != http.MethodGet || r.Status != http.StatusOK {
		return
	}
	seen := pageSigns{smallest: uint32(r.Size), largest: uint32(r.Size), hasSize: r.Size >= 0}
	if r.Encoding != "" {
		seen.encoding = uint16(hash(r.Encoding)) | 1
	}
	if r.ETag != "" {
		tag := strings.Trim(strings.TrimPrefix(r.ETag, "W/"), `"`)
		seen.etag = uint32(hash(strings.TrimSuffix(tag, "-"+r.Encoding))) | 1 // Caddy's encode adds that
	}
	p.join(seen)
}

func (p *pageSigns) join(other pageSigns) {
	if p.etag == 0 {
		p.etag = other.etag
	}
	p.hasSeveralETags = p.hasSeveralETags || other.hasSeveralETags || (other.etag != 0 && other.etag != p.etag)
	switch {
	case !p.hasSize:
		p.smallest, p.largest, p.encoding, p.hasSize = other.smallest, other.largest, other.encoding, other.hasSize
	case other.hasSize && other.encoding == p.encoding:
		p.smallest, p.largest = min(p.smallest, other.smallest), max(p.largest, other.largest)
	}
}

// showsSeveralPages allows sizes to differ by 2%, as they do for a page that echoes its URL.
func (p pageSigns) showsSeveralPages() bool {
	return p.hasSeveralETags || 50*uint64(p.largest-p.smallest) > uint64(p.smallest)
}

// An answerPrint is equal for two responses that look like the same page, and 0 if
// the log does not tell. Only prints of one kind, in the upper half, compare.
type answerPrint uint64

func (p answerPrint) kind() answerPrint { return p >> 32 }

func (p pageSigns) print() answerPrint {
	const etagKind = 1 << 16 // above every encoding
	switch {
	case p.etag != 0:
		return etagKind<<32 | answerPrint(p.etag)
	case p.hasSize && p.largest > 0:
		return answerPrint(p.encoding)<<32 | answerPrint(p.largest)
	}
	return 0
}

// storability remembers its verdicts, because a site has few kinds of response and a log has millions of lines.
type storability struct{ known map[uint64]bool }

func (s *storability) allows(r *accesslog.Request) bool {
	const mostKnown = 10_000
	type answer struct {
		status                            int
		setsCookie                        bool
		cacheControl, vary, expires, date string
	}
	id := hash(answer{r.Status, r.SetsCookie, r.CacheControl, r.Vary, r.Expires, r.Date})
	isStorable, ok := s.known[id]
	if !ok {
		if s.known == nil || len(s.known) == mostKnown {
			s.known = map[uint64]bool{}
		}
		isStorable = cachecontrol.StorageOf(r.Status, cachingFields(r)) != cachecontrol.NotStorable
		s.known[id] = isStorable
	}
	return isStorable
}

func cachingFields(r *accesslog.Request) http.Header {
	header := http.Header{"Cache-Control": {r.CacheControl}, "Vary": {r.Vary}, "Date": {r.Date}}
	if r.Expires != "" {
		header.Set("Expires", r.Expires)
	}
	if r.SetsCookie {
		header.Set("Set-Cookie", "")
	}
	return header
}
