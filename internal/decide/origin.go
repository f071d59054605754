package decide

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An Exchange is a request that the origin has answered with a redirect.
type Exchange struct {
	Site
	Client string // the target that the client sent
	Raw    string // the target that reached the handler; handle_path may have cut a prefix off
	Sent   string // the target that the handler sent on

	Location   string
	SetsCookie bool
	WasProxied bool // the answer is an upstream's, and not Caddy's own
	IsSecond   bool // the request has been sent again already
}

// A Mend is what to do about the origin's redirect.
type Mend struct {
	// If Follow is set, the answer is dropped and the request is sent again with
	// this target. FollowAsClient is the same target as a client would send it.
	Follow, FollowAsClient string

	// Otherwise the client gets the redirect, with this Location.
	Location   string
	IsRestored bool // campaign parameters were put back into it
}

// OriginRedirect decides about a redirect that answers a watched request.
func (d *Decider) OriginRedirect(x Exchange) Mend {
	next, isOnSite := x.Resolve(x.Client, x.Location)
	if !isOnSite || x.leadsToWhatWasSent() {
		return Mend{Location: x.Location}
	}
	mend := Mend{Location: x.Location}
	follow, asClient, isLoop := d.findLoop(x)
	if isLoop && asClient != next && !strings.HasPrefix(asClient, "//") {
		// The origin wrote a relative Location for the path that it got, and the client is at another.
		mend.Location = asClient + rawurl.SplitReference(x.Location).Fragment
	}
	mend.Location, mend.IsRestored = d.restoreCampaign(mend.Location, x.Raw)
	if isLoop && !x.IsSecond && d.shouldFollow(x, follow, mend.Location) {
		return Mend{Follow: follow, FollowAsClient: asClient}
	}
	return mend
}

// leadsToWhatWasSent reports a redirect that is the origin's own business, such
// as a check for cookies. An upgrade to HTTPS is an ordinary redirect.
func (x Exchange) leadsToWhatWasSent() bool {
	next, _ := x.Resolve(x.Sent, x.Location)
	return next == x.Sent && !x.changesScheme()
}

func (x Exchange) changesScheme() bool {
	return schemeOf(rawurl.SplitReference(x.Location), x.Scheme) != x.Scheme
}

// StrippedPrefix returns what an earlier handler, such as handle_path, has cut
// off the client's target to make raw.
func StrippedPrefix(client, raw string) string {
	clientPath, _ := rawurl.CutQuery(client)
	rawPath, _ := rawurl.CutQuery(raw)
	if prefix, ok := strings.CutSuffix(clientPath, rawPath); ok {
		return prefix
	}
	return ""
}

// findLoop reports a Location that is another spelling of what was sent. A
// relative one is tried against the path that the origin got, and against the
// client's, because some of Caddy's own handlers build it from that.
func (d *Decider) findLoop(x Exchange) (follow, asClient string, isLoop bool) {
	prefix := StrippedPrefix(x.Client, x.Raw)
	for _, base := range []string{prefix + x.Sent, x.Client} {
		next, _ := x.Resolve(base, x.Location)
		for _, target := range []string{strings.TrimPrefix(next, prefix), next} {
			res, err := d.Engine.Target(target)
			if err != nil || res.Canonical != x.Sent || target == x.Sent {
				continue
			}
			if !x.WasProxied && mayDodgePathRules(res.Findings) {
				continue
			}
			follow = d.escapeForTravel(target)
			if _, err := url.ParseRequestURI(follow); err == nil && follow != x.Sent {
				return follow, next, true
			}
		}
	}
	return "", "", false
}

// mayDodgePathRules reports a spelling that a rule for the canonical path may not
// match. An upstream's redirect shows that the canonical form has passed the
// rules. But redir answers before authentication, and with {orig_uri} it would
// send the second request on as the client's /admin;x/page.
func mayDodgePathRules(findings normalize.Findings) bool {
	harmless := []policy.Finding{policy.HexCase, policy.TrailingSlash, policy.IndexFile}
	for f := range findings.All() {
		if f.Component == policy.Path && IsChange(f) && !slices.Contains(harmless, f.Finding) {
			return true
		}
	}
	return false
}

// shouldFollow is false if the client ought to see the redirect, and can get
// past it. location is what the client would be given.
func (d *Decider) shouldFollow(x Exchange, follow, location string) bool {
	next, _ := x.Resolve(x.Client, location)
	isThereAlready := d.addressOf(next) == d.addressOf(x.Client)
	wouldBeSentBack := false
	if d.Action != policy.ActionRewrite {
		atLocation := d.Request(&Request{Method: http.MethodGet, Target: follow})
		wouldBeSentBack = !atLocation.GoesOn()
	}
	// Relative links in the page resolve by the number of segments in the address bar.
	segments := segmentCount(StrippedPrefix(x.Client, x.Raw) + follow)
	changesSituation := x.SetsCookie || segments != segmentCount(x.Client)
	return isThereAlready || wouldBeSentBack || !changesSituation
}

func segmentCount(target string) int {
	path, _ := rawurl.CutQuery(target)
	return strings.Count(path, "/")
}

// addressOf is equal for a Location and for the target that a client sends when
// it follows that. Clients escape some bytes on the way. The values of removed
// pairs and path parameters are left out, since an origin may make up a new one each time.
func (d *Decider) addressOf(target string) string {
	escapeAsClient := func(s string) string {
		return rawurl.Escape(s, rawurl.UpperHex, func(b byte) bool {
			return b <= ' ' || b > '~' || strings.IndexByte("\"'<>[\\]^`{|}", b) >= 0
		})
	}
	removed := pairNames(d.Engine.Dropped(target))
	path, query := rawurl.CutQuery(target)
	if d.Engine.Rules().Treatment(policy.Path, policy.PathParam) == policy.Fix {
		path = pathParam.ReplaceAllString(path, ";")
	}
	var kept []string
	for pair := range strings.SplitSeq(strings.TrimPrefix(query, "?"), "&") {
		if name := rawurl.PairName(pair); removed[name] {
			pair = name
		}
		kept = append(kept, pair)
	}
	return escapeAsClient(path + "?" + strings.Join(kept, "&"))
}

var pathParam = regexp.MustCompile(`;[^/]*`)

func pairNames(query string) map[string]bool {
	names := map[string]bool{}
	for pair := range strings.SplitSeq(query, "&") {
		if pair != "" {
			names[rawurl.PairName(pair)] = true
		}
	}
	return names
}

// restoreCampaign appends to a Location the tracking pairs that were removed from raw.
func (d *Decider) restoreCampaign(location, raw string) (restored string, isChanged bool) {
	campaign := d.campaign.Dropped(raw)
	if campaign == "" || logtext.HasSignature(location) {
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
	return withPairs(url, strings.Join(missing, "&")) + fragment, true
}
