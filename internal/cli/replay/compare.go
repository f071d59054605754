package replay

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A Kind is what differs between two responses.
type Kind string

// The kinds, in the order in which they are looked for.
const (
	Status   Kind = "status"
	Location Kind = "location"
	Caching  Kind = "caching"
	Body     Kind = "body"

	same       Kind = "same"
	unstable   Kind = "unstable"
	mismatched Kind = "mismatched"
)

// answers holds all that each form has got, in order.
type answers struct{ raw, canonical []answer }

// compare finds the forms the same as soon as any response to one is like any
// answer to the other, because two backends may take turns. Only the Kind,
// Detail and Excerpt of the result are set.
func (p Pair) compare(got answers) Difference {
	expected := slices.DeleteFunc(slices.Clone(got.raw), func(a answer) bool { return a.status != got.raw[0].status })
	var alike []answer // the canonical form's responses whose head is like one of those
	for _, canonical := range got.canonical {
		i := slices.IndexFunc(expected, func(raw answer) bool { return p.compareHeads(raw, canonical).Kind == same })
		switch {
		case i < 0:
			continue
		case StatusClass(expected[i].status) != 2: // nobody reads a redirect, and an error stays one
			return Difference{Kind: same}
		}
		alike = append(alike, canonical)
	}
	if len(alike) > 0 {
		return p.compareBodies(expected, alike)
	}
	first := p.compareHeads(got.raw[0], got.canonical[0])
	for _, raw := range got.raw {
		for _, canonical := range got.canonical {
			if raw.status != got.raw[0].status || p.compareHeads(raw, canonical).Kind != first.Kind {
				return Difference{Kind: unstable}
			}
		}
	}
	return first
}

func (p Pair) compareHeads(raw, canonical answer) Difference {
	differs := func(kind Kind, format string, args ...any) Difference {
		return Difference{Kind: kind, Detail: fmt.Sprintf(format, args...)}
	}
	rawLeadsTo, canonicalLeadsTo := p.leadsTo(raw, p.Logged), p.leadsTo(canonical, p.Canonical)
	bypassesBlock := IsBlock(raw.status) && canonical.status < http.StatusBadRequest
	switch {
	case StatusClass(raw.status) == 4 && !bypassesBlock:
		return Difference{Kind: same} // it cannot fare worse
	case p.isSentBack(canonical):
		return differs(Status, "%s, then %d to another form", statusText(raw), canonical.status)
	case rawLeadsTo == p.Canonical && StatusClass(canonical.status) == 2:
		return Difference{Kind: same} // the upstream itself sends this form to the canonical page
	case raw.status != canonical.status:
		return differs(Status, "%s, then %s", statusText(raw), statusText(canonical))
	case rawLeadsTo != canonicalLeadsTo && !p.areEchoesAlike(rawLeadsTo, canonicalLeadsTo):
		return differs(Location, "to %s, then to %s", p.shownLocation(raw), p.shownLocation(canonical))
	}
	if before, after := raw.storage(), canonical.storage(); p.isWorseCaching(before, after) {
		return differs(Caching, "%s, then %s", before, after)
	}
	return Difference{Kind: same}
}

func (p Pair) compareBodies(raw, canonical []answer) Difference {
	isPartial := true
	textsOf := func(all []answer) (texts []string) {
		for _, a := range all {
			if !a.isUnreadable {
				texts, isPartial = append(texts, a.text), isPartial && len(a.body) == bodyLimit
			}
		}
		return texts
	}
	rawTexts, canonicalTexts := textsOf(raw), textsOf(canonical)
	switch {
	case slices.ContainsFunc(rawTexts, func(text string) bool { return slices.Contains(canonicalTexts, text) }):
		return Difference{Kind: same}
	case len(rawTexts) < 2 || len(canonicalTexts) < 2: // one response does not show what varies
		return Difference{Kind: unstable}
	}
	kind, rawAt, canonicalAt := compareTexts(rawTexts, canonicalTexts, isPartial)
	if kind != Body {
		return Difference{Kind: kind}
	}
	isCode := strings.Contains(raw[0].header.Get("Content-Type"), "script")
	before, after := p.excerpt(rawTexts[0], rawAt, isCode), p.excerpt(canonicalTexts[0], canonicalAt, isCode)
	return Difference{
		Kind:    Body,
		Detail:  fmt.Sprintf("%d bytes, then %d with other text", len(raw[0].body), len(canonical[0].body)),
		Excerpt: fmt.Sprintf(`"%s", then "%s"`, before, after),
	}
}

func statusText(a answer) string {
	if a.status == 0 {
		return "no response"
	}
	return strconv.Itoa(a.status)
}

func (p Pair) site() decide.Address {
	return decide.Address{Scheme: p.Request.Scheme, Host: p.Request.Host}
}

func (p Pair) shownLocation(a answer) string {
	return p.Decider.Redactor.URL(p.scrubber.Replace(a.header.Get("Location")))
}

// isSentBack reports that the upstream redirects the canonical form to another form of it.
func (p Pair) isSentBack(canonical answer) bool {
	if !decide.IsRedirect(canonical.status) {
		return false
	}
	x := decide.NewExchange(p.site(), p.Logged, p.Request.Target, &p.Decision)
	x.Location = canonical.header.Get("Location")
	return p.Decider.UpstreamRedirect(x).IsLoop
}

// leadsTo returns the canonical form of where a redirect leads, or "" for another response.
func (p Pair) leadsTo(a answer, from string) string {
	if !decide.IsRedirect(a.status) {
		return ""
	}
	next, isOnSite := p.site().Resolve(from, a.header.Get("Location"))
	if !isOnSite {
		next = a.header.Get("Location")
	}
	if res, err := p.Decider.Engine.Reference(next); err == nil {
		return res.Canonical
	}
	return next
}

func (a answer) storage() cachecontrol.Storage { return cachecontrol.StorageOf(a.status, a.header) }

// isWorseCaching passes over a canonical form that may be cached for longer. That
// is what an application's preset is for, since MediaWiki gives its full lifetime
// only to its own form. It does count if a list of names removed data, which may have
// been the pair that turns the cache off.
func (p Pair) isWorseCaching(before, after cachecontrol.Storage) bool {
	const countdown = cachecontrol.Storage(5 * time.Second) // an Expires draws nearer between requests
	if before == after || (min(before, after) > 0 && max(before-after, after-before) <= countdown) {
		return false
	}
	for f := range p.Decision.Findings() {
		if f.Finding.LosesData() {
			return true
		}
	}
	return after == cachecontrol.NotStorable || (before != cachecontrol.NotStorable && after < before)
}
