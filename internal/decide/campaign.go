package decide

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

// restoreCampaign appends to a Location the tracking parameters that were removed from the request.
func (d *Decider) restoreCampaign(location string, x Exchange) Reaction {
	url, fragment := rawurl.CutBefore(location, "#")
	_, query, _ := strings.Cut(url, "?")
	missing := paramsNotIn(d.campaign().Dropped(x.Client), query)
	if missing == "" || signature.IsInQuery(location) {
		return Reaction{Location: location}
	}
	if query == "" {
		url = strings.TrimSuffix(url, "?")
	}
	restored := withParams(url, missing) + fragment
	next, isOnSite := x.Resolve(x.Client, restored)
	if !isOnSite {
		next = rawurl.SplitReference(restored).RequestTarget()
	}
	if !d.canBeRequested(next, &Request{Host: x.Host, Header: x.RequestHeader, HeaderLimit: x.HeaderLimit}) {
		return Reaction{Location: location}
	}
	// A cache in front that ignores the campaign would give this Location to other visitors.
	return Reaction{Location: restored, IsRestored: true, IsPrivate: true}
}

// movesToOtherHost reports a redirect to the site's other name, or to the same page on another host.
// Any other host may be a stranger's, which must not learn the visitor's campaign.
func (x Exchange) movesToOtherHost() bool {
	location := rawurl.SplitReference(x.Location)
	from, to, page := hostname(x.Host), hostname(location.Host), location.RequestTarget()
	isSamePage := page != "/" && (IsCosmetic(page, x.asked()) || IsCosmetic(x.stripped+page, x.asked()))
	return hasWebHost(location) && (isSamePage || from == "www."+to || to == "www."+from)
}
