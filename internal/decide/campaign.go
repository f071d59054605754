package decide

import (
	"net/url"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

// restoreCampaign appends to a Location the tracking pairs that were removed from the request.
func (d *Decider) restoreCampaign(location string, x Exchange) (restored string, isChanged bool) {
	campaign := d.campaign().Dropped(x.Raw)
	if campaign == "" || signature.IsInQuery(location) {
		return location, false
	}
	url, fragment := rawurl.CutBefore(location, "#")
	_, query, _ := strings.Cut(url, "?")
	present := pairNames(query)
	missing := slices.DeleteFunc(strings.Split(campaign, "&"), func(pair string) bool {
		return present[rawurl.PairName(pair)]
	})
	if len(missing) == 0 {
		return location, false
	}
	if query == "" {
		url = strings.TrimSuffix(url, "?")
	}
	restored = withPairs(url, strings.Join(missing, "&")) + fragment
	next, isOnSite := x.Resolve(x.Client, restored)
	if !isOnSite {
		next = rawurl.SplitReference(restored).RequestTarget()
	}
	if !d.canBeRequested(next, &Request{Host: x.Host, Header: x.RequestHeader, HeaderLimit: x.HeaderLimit}) {
		return location, false
	}
	return restored, true
}

// movesToOtherHost reports a redirect to the site's other name, or to the same page on another host.
// Any other host may be a stranger's, which must not learn the visitor's campaign.
func (x Exchange) movesToOtherHost() bool {
	location := rawurl.SplitReference(x.Location)
	if !hasWebHost(location) {
		return false
	}
	name := func(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }
	from, to, page := name(x.Host), name(location.Host), location.RequestTarget()
	isSamePage := page != "/" && (IsCosmetic(page, x.asked()) || IsCosmetic(page, x.prefix()+x.asked()))
	return isSamePage || from == "www."+to || to == "www."+from
}

// echoesRemovedPair reports a Location into which Caddy has copied such a pair itself, as php_fastcgi does.
func (d *Decider) echoesRemovedPair(x Exchange) bool {
	url, _ := rawurl.CutBefore(x.Location, "#")
	_, query := rawurl.CutQuery(url)
	inLocation := countPairs(query)
	for pair := range countPairs(d.Engine.Dropped(x.Client)) {
		if inLocation[pair] > 0 {
			return true
		}
	}
	return false
}

func pairNames(query string) map[string]bool {
	names := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			names[rawurl.PairName(pair)] = true
		}
	}
	return names
}
