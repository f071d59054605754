package audit

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

// traffic holds the distinct requests of a log.
type traffic struct {
	entries      []entry
	targets      texts
	heads        []head
	headIDs      map[headKey]int32
	locations    map[int32][]string // by entry
	moreStatuses []statusCount
	visits       map[visit]struct{}
	storability  storability
	hasStatus    bool
}

// An entry is a distinct request, and what its responses were. It has no pointer,
// so that the collector need not look at millions of them.
type entry struct {
	// The text ends with the target as it reaches its directive, from routedAt on. That is
	// the logged target less a prefix. After any other rewrite, the logged one comes first.
	text        textRef
	routedAt    uint32
	isRewritten bool

	isAltered    bool // by any handler before its directive
	isRespelled  bool // the log has lost the client's form
	hasSignature bool // in a parameter

	statuses statusSet
	got      statusCount
	page     pageSigns
	clients  clientSigns

	head     int32
	class    int32
	requests uint32
	storable uint32 // how many of them got a response that a shared cache may store
}

// A head is the part of a request that many share.
type head struct {
	headKey
	header http.Header // what the handler would see of the fields
}

type headKey struct {
	method, scheme, host string
	fields               accesslog.Fields
	directive            int
}

func newTraffic() traffic {
	return traffic{
		headIDs:      map[headKey]int32{},
		locations:    map[int32][]string{},
		moreStatuses: make([]statusCount, 1), // the index 0 ends a list
		visits:       map[visit]struct{}{},
	}
}

// A cacheKey is what a cache tells objects apart by.
type cacheKey struct{ host, prefix, target string }

func (t *traffic) addEntry(logged accesslog.Request, routed decide.Request, directive int) int32 {
	e := entry{
		head:      t.headOf(headKey{routed.Method, logged.Scheme, routed.Host, logged.Fields, directive}),
		isAltered: routed.IsAltered, isRespelled: logged.IsRespelled,
		hasSignature: signature.IsInQuery(routed.Target),
		isRewritten:  !strings.HasSuffix(logged.Target, routed.Target),
	}
	text := logged.Target
	if e.isRewritten {
		text += routed.Target
	}
	e.text, e.routedAt = t.targets.add(text), uint32(len(text)-len(routed.Target))
	t.entries = append(t.entries, e)
	return int32(len(t.entries) - 1)
}

func (t *traffic) headOf(key headKey) int32 {
	id, ok := t.headIDs[key]
	if !ok {
		f := &key.fields
		cloneAll(&key.method, &key.scheme, &key.host, &f.AuthScheme, &f.Destination, &f.RejectedAs, &f.Hint)
		id = int32(len(t.heads))
		t.heads, t.headIDs[key] = append(t.heads, head{key, headerOf(key.fields)}), id
	}
	return id
}

func headerOf(fields accesslog.Fields) http.Header {
	if fields == (accesslog.Fields{}) {
		return nil
	}
	header := http.Header{}
	switch fields.AuthScheme {
	case "":
	case logtext.Redacted: // most credentials sign nothing
		header.Set("Authorization", "Bearer x")
	default:
		header.Set("Authorization", fields.AuthScheme+" x")
	}
	if fields.Destination != "" {
		header.Set("Destination", fields.Destination)
	}
	if fields.IsSigned {
		header.Set("Signature", "x")
	}
	return header
}

func (t *traffic) headAt(i int32) *head { return &t.heads[t.entries[i].head] }

// request returns an entry as it reaches its directive.
func (t *traffic) request(i int32) decide.Request {
	e, h := &t.entries[i], t.headAt(i)
	r := decide.Request{
		Method: h.method, Scheme: cmp.Or(h.scheme, "http"), Host: h.host, Header: h.header,
		Target: t.targets.get(e.text)[e.routedAt:], IsAltered: e.isAltered,
	}
	if e.isAltered {
		r.Routing, r.Sent = decide.CanReroute, t.logged(i)
	}
	return r
}

// logged returns the target that the client sent.
func (t *traffic) logged(i int32) string {
	e := &t.entries[i]
	if e.isRewritten {
		return t.targets.get(e.text)[:e.routedAt]
	}
	return t.targets.get(e.text)
}

// prefix returns what handle_path or the like has cut off the logged target.
func (t *traffic) prefix(i int32) string {
	if e := &t.entries[i]; !e.isRewritten {
		return t.targets.get(e.text)[:e.routedAt]
	}
	return ""
}

// loggedKey returns the hash of the cache key without the handler.
func (t *traffic) loggedKey(i int32) uint64 {
	return hash(cacheKey{host: t.headAt(i).host, target: t.logged(i)})
}

func (t *traffic) observe(i int32, r *accesslog.Request) {
	const mostLocations = 4 // of one request; a login page may make up a new one each time
	e := &t.entries[i]
	e.requests++
	t.countStatus(e, r.Status)
	if r.Status == 0 {
		return
	}
	t.hasStatus = true
	if t.storability.allows(r) {
		e.storable++
	}
	e.page.add(r)
	if r.Location == "" || !decide.IsRedirect(r.Status) {
		return
	}
	if known := t.locations[i]; len(known) < mostLocations && !slices.Contains(known, r.Location) {
		t.locations[i] = append(known, strings.Clone(r.Location))
	}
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
