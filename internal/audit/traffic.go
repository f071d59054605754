package audit

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// traffic holds the distinct requests of a log.
type traffic struct {
	entries   []entry
	targets   texts
	heads     []head
	headIDs   map[head]int32
	locations map[int32][]string // by entry
	hasStatus bool
}

// An entry is a distinct request, and what its answers were. It has no pointer,
// so that the collector need not look at millions of them.
type entry struct {
	loggedKey uint64 // the hash of the host and target as they were logged
	answer    answerPrint
	target    textRef // as it reaches its instance
	head      int32
	class     int32
	requests  uint32
	storable  uint32 // how many of them got an answer that a shared cache may store
	instance  int32
	statuses  statusSet

	isAltered   bool // by a rewrite before its instance
	isRespelled bool // the log has lost the client's spelling
}

// A head is the part of a request that many share.
type head struct{ method, scheme, host string }

func newTraffic() traffic {
	return traffic{headIDs: map[head]int32{}, locations: map[int32][]string{}}
}

// A cacheKey is what a cache tells objects apart by.
type cacheKey struct{ host, target string }

func (t *traffic) addEntry(logged accesslog.Request, routed decide.Request, instance int) int32 {
	h := head{routed.Method, routed.Scheme, routed.Host}
	id, ok := t.headIDs[h]
	if !ok {
		h = head{strings.Clone(h.method), strings.Clone(h.scheme), strings.Clone(h.host)} // or the line would stay
		id = int32(len(t.heads))
		t.heads, t.headIDs[h] = append(t.heads, h), id
	}
	t.entries = append(t.entries, entry{
		loggedKey: hash(cacheKey{logged.Host, logged.Target}),
		target:    t.targets.add(routed.Target), head: id, instance: int32(instance),
		isAltered: routed.IsAltered, isRespelled: logged.IsRespelled,
	})
	return int32(len(t.entries) - 1)
}

func (t *traffic) request(i int32) decide.Request {
	e := &t.entries[i]
	h := t.heads[e.head]
	return decide.Request{
		Method: h.method, Scheme: cmp.Or(h.scheme, "http"), Host: h.host,
		Target: t.targets.get(e.target), IsAltered: e.isAltered,
	}
}

func (t *traffic) observe(i int32, r accesslog.Request) {
	const mostLocations = 4 // of one request; a login page may make up a new one each time
	e := &t.entries[i]
	e.requests++
	if r.Status == 0 {
		return
	}
	t.hasStatus = true
	e.statuses |= statusOf(r.Status)
	if isStorable(r) {
		e.storable++
	}
	if e.answer == 0 {
		e.answer = printOf(r)
	}
	if r.Location == "" || !decide.IsRedirect(r.Status) {
		return
	}
	if known := t.locations[i]; len(known) < mostLocations && !slices.Contains(known, r.Location) {
		t.locations[i] = append(known, strings.Clone(r.Location))
	}
}

// A statusSet holds the kinds of status that a request has got.
type statusSet uint8

const (
	gotSuccess statusSet = 1 << iota
	gotRedirect
	gotClientError
	gotOther
)

func statusOf(status int) statusSet {
	switch {
	case status/100 == 2 || status == http.StatusNotModified:
		return gotSuccess
	case decide.IsRedirect(status):
		return gotRedirect
	case status/100 == 4:
		return gotClientError
	}
	return gotOther
}

// storableStatuses may be stored without leave (RFC 9110 section 15.1). A 304
// stands for the page that it confirms.
var storableStatuses = []int{200, 203, 204, 206, 300, 301, 304, 308, 404, 405, 410, 414, 501}

func isStorable(r accesslog.Request) bool {
	cacheControl := strings.ToLower(r.CacheControl)
	isForbidden := strings.Contains(cacheControl, "no-store") || strings.Contains(cacheControl, "private")
	return !isForbidden && !r.SetsCookie && slices.Contains(storableStatuses, r.Status)
}

// An answerPrint is equal for two answers that look like the same page, and 0 if
// the log does not tell. Only prints of one kind, in the top 16 bits, compare.
type answerPrint uint64

func (p answerPrint) kind() answerPrint { return p >> 48 }

// printOf takes only a GET with 200, since HEAD, 304 and 206 have other sizes.
func printOf(r accesslog.Request) answerPrint {
	var kind, value uint64
	switch {
	case r.Method != http.MethodGet || r.Status != http.StatusOK:
		return 0
	case r.ETag != "":
		tag := strings.Trim(strings.TrimPrefix(r.ETag, "W/"), `"`)
		kind, value = hash("etag"), hash(strings.TrimSuffix(tag, "-"+r.Encoding)) // Caddy's encode adds that
	case r.Size > 0:
		kind, value = hash(r.Encoding), uint64(r.Size)
	default:
		return 0
	}
	return answerPrint((kind|1)<<48 | value&(1<<48-1))
}

// texts holds millions of strings in a few large ones.
type texts struct {
	full    []string
	current strings.Builder
}

type textRef struct{ block, start, end uint32 }

func (t *texts) add(s string) textRef {
	const blockSize = 1 << 20
	if t.current.Len()+len(s) > t.current.Cap() {
		t.full = append(t.full, t.current.String())
		t.current.Reset()
		t.current.Grow(max(blockSize, len(s)))
	}
	t.current.WriteString(s)
	return textRef{uint32(len(t.full)), uint32(t.current.Len() - len(s)), uint32(t.current.Len())}
}

func (t *texts) get(ref textRef) string {
	if int(ref.block) == len(t.full) {
		return t.current.String()[ref.start:ref.end]
	}
	return t.full[ref.block][ref.start:ref.end]
}
