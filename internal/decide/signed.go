package decide

import (
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

// A signature covers the URL as it was sent, so a signed request is spared the
// changes that no rule can depend on. Anybody can forge one, so it is spared no other.

// IsSigned reports a request that has a signature, whether or not the request is then spared.
func (d *Decider) IsSigned(r *Request) bool {
	for _, credentials := range r.Header["Authorization"] {
		if scheme, _, _ := strings.Cut(credentials, " "); signature.IsScheme(scheme) {
			return true
		}
	}
	for name := range r.Header {
		if signature.IsHeader(name) || nameset.Matches(d.signedHeaders, name) {
			return true
		}
	}
	_, query, _ := strings.Cut(r.Target, "?")
	if d.signedParams.IsEmpty() && !strings.Contains(query, "SAMLRe") {
		return false
	}
	var hasMessage, hasSignature bool
	for pair := range strings.SplitSeq(query, "&") {
		name := rawurl.PairName(pair)
		if pair != "" && nameset.Matches(d.signedParams, name) {
			return true
		}
		hasMessage = hasMessage || name == "SAMLRequest" || name == "SAMLResponse"
		hasSignature = hasSignature || name == "Signature"
	}
	return hasMessage && hasSignature
}

// spare forwards a signed target as it was sent, if all that would change is cosmetic or a tracking parameter.
func (d *Decider) spare(decision *Decision, target string) {
	if decision.Outcome == Unchanged { // its form body may still be spared
		decision.IsSpared = true
		return
	}
	// Caddy's query matcher fails on a parameter with a ; or a bad %, and so a rule would no longer match.
	campaign := d.campaign().Dropped(target)
	if _, err := url.ParseQuery(campaign); err != nil || !IsCosmetic(target, withParams(decision.Canonical, campaign)) {
		return
	}
	asSent := d.escapeForTravel(target)
	if namesAsSpelled(asSent) != namesAsSpelled(decision.Canonical) {
		return
	}
	decision.Outcome, decision.Forward, decision.IsSpared = Passed, asSent, true
	if campaign == "" {
		return
	}
	// A parameter that is removed has not been checked, and these are forwarded.
	if _, err := d.asSent().Target(target); err != nil {
		decision.reject(rejectionOf(err))
	}
}

// namesAsSpelled returns the tildes and the non-ASCII escapes of a path. They are parts of
// names such as /~ann, so a rule on the raw text may hold one form of them.
func namesAsSpelled(target string) string {
	path, _ := rawurl.CutQuery(target)
	var spelled strings.Builder
	for i := 0; i < len(path); {
		b, width := rawurl.At(path, i)
		if b == '~' || b >= utf8.RuneSelf {
			spelled.WriteString(path[i : i+width])
		}
		i += width
	}
	return spelled.String()
}
