package replay

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Kind is what differs between two answers.
type Kind string

// The kinds, in the order in which they are looked for.
const (
	Status   Kind = "status"
	Location Kind = "location"
	Caching  Kind = "caching"
	Body     Kind = "body"

	same     Kind = "same"
	unstable Kind = "unstable"
)

func (p Pair) compare(got answers) (kind Kind, detail string) {
	raw, canonical, control := got.raw, got.canonical, got.control
	rawLeadsTo, canonicalLeadsTo := p.leadsTo(raw, p.Request.Target), p.leadsTo(canonical, p.Decision.Forward)
	isRespelled := p.nextTarget(canonical, p.Decision.Forward) != canonicalLeadsTo
	isSentBack := canonicalLeadsTo == p.Decision.Forward && isRespelled
	switch {
	case isSentBack:
		return Status, fmt.Sprintf("%s, then %d to another spelling", statusText(raw), canonical.status)
	case raw.status == 0 || raw.status != control.status:
		return unstable, ""
	case rawLeadsTo == p.Decision.Forward && canonical.status/100 == 2:
		return same, "" // the origin itself sends this spelling to the canonical page
	case raw.status != canonical.status:
		return Status, fmt.Sprintf("%s, then %s", statusText(raw), statusText(canonical))
	case rawLeadsTo != p.leadsTo(control, p.Request.Target):
		return unstable, ""
	case rawLeadsTo != canonicalLeadsTo && !p.areEchoesAlike(rawLeadsTo, canonicalLeadsTo):
		shown := func(a answer) string { return p.Decider.Redactor.URL(a.header.Get("Location")) }
		return Location, fmt.Sprintf("to %s, then to %s", shown(raw), shown(canonical))
	}
	if before, after := lifetime(raw), lifetime(canonical); p.isWorseCaching(before, after, lifetime(control)) {
		return Caching, fmt.Sprintf("%s, then %s", before, after)
	}
	if rawLeadsTo != "" { // nobody sees a redirect's body
		return same, ""
	}
	text := p.textOf(raw)
	switch {
	case raw.isCut || canonical.isCut || control.isCut || text != p.textOf(control):
		return unstable, ""
	case text != p.textOf(canonical):
		return Body, fmt.Sprintf("%d bytes, then %d with other text", len(raw.body), len(canonical.body))
	}
	return same, ""
}

func statusText(a answer) string {
	if a.status == 0 {
		return "no answer"
	}
	return strconv.Itoa(a.status)
}

// nextTarget returns the target that a redirect asks for, or "" if it leaves the site or is none.
func (p Pair) nextTarget(a answer, from string) string {
	location := a.header.Get("Location")
	if !decide.IsRedirect(a.status) || location == "" {
		return ""
	}
	next, _ := decide.Site{Scheme: p.Request.Scheme, Host: p.Request.Host}.Resolve(from, location)
	return next
}

// leadsTo returns the canonical form of where a redirect leads, or "" for another answer.
func (p Pair) leadsTo(a answer, from string) string {
	if !decide.IsRedirect(a.status) {
		return ""
	}
	next := p.nextTarget(a, from)
	if next == "" {
		next = a.header.Get("Location")
	}
	if res, err := p.Decider.Engine.Reference(next); err == nil {
		return res.Canonical
	}
	return next
}

// A cacheLifetime is how long a shared cache may keep an answer.
type cacheLifetime time.Duration

const (
	notStorable cacheLifetime = 0
	unstated    cacheLifetime = -1 // the cache chooses
)

func (l cacheLifetime) String() string {
	switch l {
	case notStorable:
		return "not cacheable"
	case unstated:
		return "no stated lifetime"
	}
	return fmt.Sprintf("cacheable for %d s", int(time.Duration(l).Seconds()))
}

// lifetime follows RFC 9111 section 4.2.1. Like Varnish and nginx, it stores nothing that sets a cookie.
func lifetime(a answer) cacheLifetime {
	directives := map[string]string{}
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(a.header["Cache-Control"], ",")), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(directive), "=")
		directives[name] = strings.Trim(value, `"`)
	}
	for _, name := range []string{"no-store", "no-cache", "private"} {
		if fields, ok := directives[name]; ok && fields == "" {
			return notStorable
		}
	}
	if len(a.header["Set-Cookie"]) > 0 {
		return notStorable
	}
	for _, name := range []string{"s-maxage", "max-age"} {
		if seconds, err := strconv.ParseUint(directives[name], 10, 32); err == nil {
			return cacheLifetime(time.Duration(seconds) * time.Second)
		}
	}
	if a.header.Get("Expires") == "" {
		return unstated
	}
	expires, _ := http.ParseTime(a.header.Get("Expires")) // one that is not a date lies in the past
	date, err := http.ParseTime(a.header.Get("Date"))
	if err != nil {
		date = time.Now()
	}
	return cacheLifetime(max(expires.Sub(date), 0))
}

// isWorseCaching passes over a canonical form that may be cached for longer. That
// is what an application's preset is for, since MediaWiki gives its full lifetime
// only to its own spelling. It does count if a pair was dropped, which may have
// been the one that turns the cache off.
func (p Pair) isWorseCaching(before, after, control cacheLifetime) bool {
	const countdown = cacheLifetime(5 * time.Second) // an Expires draws nearer between requests
	isNear := func(a, b cacheLifetime) bool { return a == b || (min(a, b) > 0 && max(a-b, b-a) <= countdown) }
	if !isNear(before, control) || isNear(before, after) {
		return false
	}
	for f := range p.Decision.Findings() {
		if f.Finding == policy.DroppedParam {
			return true
		}
	}
	return after == notStorable || (before != notStorable && after < before)
}
