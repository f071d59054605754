package decide

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// An Exchange is a request that the origin has answered with a redirect.
// A log gives only the site, the three targets and the Location.
type Exchange struct {
	Site
	Client string // the target that the client sent
	Raw    string // the target that reached the handler; handle_path may have cut a prefix off
	Sent   string // the target that the handler sent on

	Location   string
	Status     int
	Header     http.Header // of the answer
	SetsCookie bool

	RequestHeader http.Header
	HeaderLimit   int // as in a Request

	// Followed lists the spellings that were asked for after Sent. The answer is to the last.
	Followed []string

	// MayEcho is set if placeholders such as {orig_uri} hold something that the policy took out.
	MayEcho bool

	// SkipsRule reports whether a second request would get round an access rule, and is nil if there is none.
	// isOnlyWay is set if the client cannot get to the spelling itself, so that a mere doubt would mean a loop.
	SkipsRule func(wanted Spelling, isOnlyWay bool) bool
}

// A Spelling is a target for a second request.
type Spelling struct {
	Target   string // as the handler sends it on
	AsClient string // as a client would send it
}

// A Mend is what to do about the origin's redirect.
type Mend struct {
	// IsLoop reports a redirect to another spelling of what was sent, which a client cannot reach.
	IsLoop bool

	// If Follow is set, the answer is dropped and the request is sent again.
	Follow Spelling

	// IsRepeat marks a Follow that asks for the same target once more, as a client who had sent
	// it. That shows whether the origin wants the Location, or Caddy has copied it from the client.
	IsRepeat bool

	// Without Follow the client gets the redirect, with this Location.
	Location   string
	IsRestored bool // campaign parameters were put back into it

	// IsPrivate is set if what the client gets in the end must stay out of shared caches.
	IsPrivate bool
}

const mostFollowed = 3

// OriginRedirect decides about a redirect that answers a watched request.
func (d *Decider) OriginRedirect(x Exchange) Mend {
	_, isOnSite := x.Resolve(x.Client, x.Location)
	if !isOnSite && x.movesToOtherHost() {
		location, isRestored := d.restoreCampaign(x.Location, x)
		return Mend{Location: location, IsRestored: isRestored, IsPrivate: isRestored || d.echoesRemovedPair(x)}
	}
	if !isOnSite || x.leadsToWhatWasAsked() {
		return Mend{Location: x.Location, IsPrivate: d.echoesRemovedPair(x)}
	}
	var mend Mend
	wanted, isLoop := d.findLoop(x)
	mend.Location, mend.IsRestored = d.restoreCampaign(d.locationForClient(x, wanted), x)
	if !isLoop || !d.shouldFollow(x, wanted, mend.Location) {
		// A cache in front that ignores the campaign would give this Location to other visitors.
		mend.IsLoop, mend.IsPrivate = isLoop, mend.IsRestored || d.echoesRemovedPair(x)
		return mend
	}
	if x.mayBeEcho(wanted) {
		sent := Spelling{x.Sent, d.Original(x.Client, x.Raw, x.Sent)}
		return Mend{IsLoop: true, Follow: sent, IsRepeat: true, IsPrivate: x.isPrivate(sent)}
	}
	return Mend{IsLoop: true, Follow: wanted, IsPrivate: x.isPrivate(wanted)}
}

// locationForClient mends a relative Location, which the origin wrote for the path that it got.
// For a client at /a/b/, whose request went on as /a/b, the Location c must lead to /a/c.
func (d *Decider) locationForClient(x Exchange, wanted Spelling) string {
	location := rawurl.SplitReference(x.Location)
	if location.Scheme != "" || strings.HasPrefix(x.Location, "/") {
		return x.Location
	}
	meant, base := wanted.AsClient, d.Original(x.Client, x.Raw, x.asked())
	mayBeForClient := x.MayEcho && lastSegment(x.Client) != lastSegment(base) // as php_fastcgi's is
	if path, _ := rawurl.CutQuery(location.Target); meant == "" && path != "" && !mayBeForClient {
		meant, _ = x.Resolve(base, x.Location)
	}
	switch next, _ := x.Resolve(x.Client, x.Location); {
	case meant == "" || meant == next:
		return x.Location
	case startsWithAuthority(meant):
		return "/." + meant + location.Fragment
	}
	return meant + location.Fragment
}

func lastSegment(target string) string {
	path, _ := rawurl.CutQuery(target)
	return path[strings.LastIndexByte(path, '/')+1:]
}

func (x Exchange) prefix() string {
	prefix, _ := StrippedPrefix(x.Client, x.Raw)
	return prefix
}

// asked returns the target that the redirect answers.
func (x Exchange) asked() string {
	if len(x.Followed) > 0 {
		return x.Followed[len(x.Followed)-1]
	}
	return x.Sent
}

// leadsToWhatWasAsked reports a redirect that is the origin's own business, such
// as a check for cookies. An upgrade to HTTPS is an ordinary redirect.
func (x Exchange) leadsToWhatWasAsked() bool {
	next, _ := x.Resolve(x.asked(), x.Location)
	return next == x.asked() && !x.changesScheme()
}

func (x Exchange) changesScheme() bool {
	return schemeOf(rawurl.SplitReference(x.Location), x.Scheme) != x.Scheme
}

// findLoop reports a Location that is a spelling of what was sent, and has not been tried.
// A relative one is tried against the path that the origin got, and against the
// client's, because some of Caddy's own handlers build it from that.
func (d *Decider) findLoop(x Exchange) (wanted Spelling, isLoop bool) {
	sent, err := d.Engine.Target(x.Sent)
	prefix := x.prefix()
	for _, base := range []string{prefix + x.asked(), x.Client} {
		next, _ := x.Resolve(base, x.Location)
		for _, target := range []string{strings.TrimPrefix(next, prefix), next} {
			if res, _ := d.Engine.Target(target); err != nil || res.Canonical != sent.Canonical {
				continue
			}
			target = d.escapeForTravel(target)
			isTried := target == x.Sent || slices.Contains(x.Followed, target)
			if _, err := url.ParseRequestURI(target); err == nil && !isTried {
				return Spelling{target, d.escapeForTravel(next)}, true
			}
		}
	}
	return Spelling{}, false
}

// shouldFollow is false if the client ought to see the redirect, and can get
// past it. location is what the client would be given.
func (d *Decider) shouldFollow(x Exchange, wanted Spelling, location string) bool {
	next, _ := x.Resolve(x.Client, location)
	isThere := d.addressOf(next) == d.addressOf(x.Client)
	ownRequest := Request{Method: http.MethodGet, Target: wanted.Target, Header: x.RequestHeader}
	if len(x.Followed) >= mostFollowed {
		return false
	}
	if x.SkipsRule != nil && !IsCosmetic(wanted.Target, x.asked()) && !x.isWithinClients(wanted) {
		// After a rule, the handler sends no client back for a final slash or an index file.
		if there := d.KeepingEnding().Request(&ownRequest); x.SkipsRule(wanted, isThere || !there.GoesOn()) {
			return false
		}
	}
	if isThere || len(x.Followed) > 0 { // from there the client would be sent to the first spelling again
		return true
	}
	switch there := d.Request(&ownRequest); {
	case there.IsSpared: // only the client can sign the other URL
		return false
	case !there.GoesOn():
		return true
	}
	// Relative links in the page resolve by the number of segments in the address bar.
	segments := segmentCount(x.prefix() + wanted.Target)
	return !x.SetsCookie && segments == segmentCount(x.Client)
}

// isWithinClients reports a spelling that has the client's own path, and no pair that the client has not sent.
// An origin may take one redirect to add a slash and another to add a pair, and the client has both.
func (x Exchange) isWithinClients(wanted Spelling) bool {
	_, query := rawurl.CutQuery(wanted.AsClient)
	_, clientQuery := rawurl.CutQuery(x.Client)
	sent := countPairs(clientQuery)
	for pair, count := range countPairs(query) {
		if count > sent[pair] {
			return false
		}
	}
	return !IsNewPath(wanted.AsClient, x.Client)
}

// mayBeEcho reports a spelling that puts back what the policy has taken out of the client's.
// "redir {orig_uri}" and php_fastcgi make such a Location of the client's own text.
func (x Exchange) mayBeEcho(wanted Spelling) bool {
	if !x.MayEcho {
		return false
	}
	if IsNewPath(x.Client, x.prefix()+x.Sent) && IsNewPath(wanted.Target, x.Sent) {
		return true
	}
	_, sentQuery := rawurl.CutQuery(x.Sent)
	_, wantedQuery := rawurl.CutQuery(wanted.Target)
	_, clientQuery := rawurl.CutQuery(x.Client)
	sent, client := countPairs(sentQuery), countPairs(clientQuery)
	for pair, count := range countPairs(wantedQuery) {
		if count > sent[pair] && client[pair] > sent[pair] {
			return true
		}
	}
	return false
}

// countPairs counts the pairs of a query, with all cosmetic spellings of one taken together.
func countPairs(query string) map[uint64]int {
	counts := map[uint64]int{}
	for pair := range strings.FieldsFuncSeq(strings.TrimPrefix(query, "?"), func(r rune) bool { return r == '&' }) {
		counts[digestOfPairs("?"+pair)]++
	}
	return counts
}

// isPrivate reports a redirect that a shared cache would have kept to one visitor. The page behind
// it may be that visitor's own, as /me?view=alice is, and it now answers the URL of everyone.
func (x Exchange) isPrivate(wanted Spelling) bool {
	if x.SetsCookie || cachecontrol.IsPrivate(x.Header) {
		return true
	}
	lifetime, isStated := cachecontrol.Lifetime(x.Header)
	isPermanent := x.Status == http.StatusMovedPermanently || x.Status == http.StatusPermanentRedirect
	isStored := (lifetime > 0 || (!isStated && isPermanent)) && len(x.RequestHeader["Authorization"]) == 0
	return !isStored && !IsCosmetic(wanted.Target, x.asked())
}

func segmentCount(target string) int {
	path, _ := rawurl.CutQuery(target)
	return strings.Count(path, "/")
}

// addressOf is equal for a Location and for the target that a client sends when
// it follows that. Clients escape some bytes on the way. The values of removed
// pairs and path parameters are left out, since an origin may make up a new one each time.
func (d *Decider) addressOf(target string) string {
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
	return rawurl.Escape(path+"?"+strings.Join(kept, "&"), rawurl.UpperHex, func(b byte) bool {
		return b <= ' ' || b > '~' || strings.IndexByte("\"'<>[\\]^`{|}", b) >= 0
	})
}

var pathParam = regexp.MustCompile(`;[^/]*`)
