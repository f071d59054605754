package decide

import (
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
	next, _ := x.Resolve(x.Client, restored)
	if !d.canBeRequested(next, &Request{Host: x.Host, Header: x.RequestHeader, HeaderLimit: x.HeaderLimit}) {
		return location, false
	}
	return restored, true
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
