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

// Suppose the handler forwards ?tag=a,b and the upstream redirects to ?tag=a%2Cb. A client who
// followed that would be rewritten again, for ever. So the handler follows such a redirect itself.

// An Exchange is a request that the upstream has answered with a redirect.
// Its targets are as a client would request them. A log gives only the Location.
type Exchange struct {
	Address
	Client, Forwarded string
	stripped, added   string // what earlier rewrites have done to the start of the path

	Location string
	Status   int
	Header   http.Header // of the response

	RequestHeader http.Header
	HeaderLimit   int  // as in a Request
	CanRepeat     bool // the request can be sent again

	// Followed lists the targets that were requested after Forwarded. The response is to the last.
	Followed []string
}

// NewExchange is for a target that the client sent, which reached the handler as raw.
func NewExchange(address Address, client, raw string, decision *Decision) Exchange {
	x := Exchange{Address: address, Client: client, Forwarded: decision.AsRequested}
	clientPath, _ := rawurl.CutQuery(client)
	rawPath, _ := rawurl.CutQuery(raw)
	if added, ok := strings.CutSuffix(rawPath, clientPath); ok {
		x.added = added
	}
	x.stripped, _ = strippedPrefix(clientPath, rawPath)
	return x
}

// A Reaction is what to do about the upstream's redirect.
type Reaction struct {
	// IsLoop reports a redirect to another form of what was forwarded, which a client cannot reach.
	IsLoop bool

	// If Follow is set, the response is dropped and that target is requested.
	Follow string

	// Without Follow the client gets the redirect, with this Location.
	Location   string
	IsRestored bool // campaign parameters were put back into it

	// IsPrivate is set if what the client gets in the end must stay out of shared caches.
	IsPrivate bool
}

const mostFollowed = 3

// UpstreamRedirect decides about a redirect that answers a changed request.
func (d *Decider) UpstreamRedirect(x Exchange) Reaction {
	_, isOnSite := x.Resolve(x.Client, x.Location)
	switch {
	case !isOnSite && x.movesToOtherHost():
		return d.restoreCampaign(x.Location, x)
	case !isOnSite || x.leadsToWhatWasAsked():
		return Reaction{Location: x.Location}
	}
	wanted := d.findLoop(x)
	reaction := d.restoreCampaign(x.locationForClient(), x)
	reaction.IsLoop = wanted != ""
	if reaction.IsLoop && d.shouldFollow(x, wanted, reaction.Location) {
		return Reaction{IsLoop: true, Follow: wanted, IsPrivate: x.isPrivate(wanted)}
	}
	return reaction
}

// CarryForRules gives a followed target the parameters that drop or the tracking list has removed from
// the client's. The upstream has not seen them and so cannot repeat them, but an earlier rule may need them.
func (d *Decider) CarryForRules(followed, client string) (target, carried string) {
	_, query, _ := strings.Cut(followed, "?")
	carried = paramsNotIn(d.paramsForRules(client), query)
	return withParams(followed, carried), carried
}

// locationForClient corrects a relative Location, which the upstream wrote for the path that it got.
// For a client at /a/b/, whose request was forwarded as /a/b, the Location c must lead to /a/c.
func (x Exchange) locationForClient() string {
	meant, _ := x.Resolve(x.asked(), x.Location)
	next, _ := x.Resolve(x.Client, x.Location)
	location := rawurl.SplitReference(x.Location)
	switch path, _ := rawurl.CutQuery(location.Target); {
	case meant == next || path == "":
		return x.Location
	case startsWithAuthority(meant):
		return "/." + meant + location.Fragment
	}
	return meant + location.Fragment
}

// asked returns the target that the redirect answers.
func (x Exchange) asked() string {
	if len(x.Followed) > 0 {
		return x.Followed[len(x.Followed)-1]
	}
	return x.Forwarded
}

// leadsToWhatWasAsked reports a redirect that is the upstream's own business, such
// as a check for cookies. An upgrade to HTTPS is an ordinary redirect.
func (x Exchange) leadsToWhatWasAsked() bool {
	next, _ := x.Resolve(x.asked(), x.Location)
	return next == x.asked() && schemeOf(rawurl.SplitReference(x.Location), x.Scheme) == x.Scheme
}

// findLoop returns the form of the forwarded target that the Location leads to, unless that has been tried.
func (d *Decider) findLoop(x Exchange) (wanted string) {
	canonical := func(target string) string {
		below, ok := strings.CutPrefix(target, x.stripped)
		if res, _ := d.Engine.Target(below); ok {
			return res.Canonical
		}
		return ""
	}
	forwarded := canonical(x.Forwarded)
	next, _ := x.Resolve(x.asked(), x.Location)
	// An upstream may not know that a rewrite has changed the start of the path.
	for _, target := range []string{next, x.stripped + strings.TrimPrefix(next, x.added)} {
		target = d.escapeForTravel(target)
		isTried := target == x.Forwarded || slices.Contains(x.Followed, target)
		if _, err := url.ParseRequestURI(target); err == nil && !isTried && forwarded != "" && canonical(target) == forwarded {
			return target
		}
	}
	return ""
}

// shouldFollow is false if the client ought to see the redirect, and can get
// past it. location is what the client would be given.
func (d *Decider) shouldFollow(x Exchange, wanted, location string) bool {
	// A client can steer a redirect, as by its Referer, so that must not lead around a rule.
	below := strings.TrimPrefix(wanted, x.stripped)
	addsDots := firstDotSegment(wanted, false) >= 0 && firstDotSegment(x.Forwarded, false) < 0
	mayBypass := IsNewPath(wanted, x.Forwarded) && (addsDots || d.rejectDisguise(below) != nil)
	if mayBypass || !x.CanRepeat || len(x.Followed) >= mostFollowed {
		return false
	}
	next, _ := x.Resolve(x.Client, location)
	if d.addressOf(next) == d.addressOf(x.Client) || len(x.Followed) > 0 { // the client would go in circles
		return true
	}
	request := Request{Method: http.MethodGet, Target: below, Header: x.RequestHeader}
	switch there := d.Request(&request); {
	case there.IsSpared: // only the client can sign the other URL
		return false
	case !there.IsForwarded():
		return true
	}
	// Relative links in the page resolve by the number of segments in the address bar.
	return len(x.Header["Set-Cookie"]) == 0 && segmentCount(wanted) == segmentCount(x.Client)
}

// isPrivate reports a redirect that a shared cache would have kept to one visitor. The page behind
// it may be that visitor's own, as /me?view=alice is, and it now answers the URL of everyone.
func (x Exchange) isPrivate(wanted string) bool {
	if len(x.Header["Set-Cookie"]) > 0 || cachecontrol.IsPrivate(x.Header) {
		return true
	}
	lifetime, isStated := cachecontrol.Lifetime(x.Header)
	isPermanent := x.Status == http.StatusMovedPermanently || x.Status == http.StatusPermanentRedirect
	isStored := (lifetime > 0 || (!isStated && isPermanent)) && len(x.RequestHeader["Authorization"]) == 0
	return !isStored && !IsCosmetic(wanted, x.asked())
}

func segmentCount(target string) int {
	path, _ := rawurl.CutQuery(target)
	return strings.Count(path, "/")
}

// addressOf is equal for a Location and for the target that a client sends when
// it follows that. Clients escape some bytes on the way. The values of removed
// query and path parameters are left out, since an upstream may make up a new one each time.
func (d *Decider) addressOf(target string) string {
	removed := paramNames(d.Engine.Dropped(target))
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
