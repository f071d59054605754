package replay

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Cause is the likely reason why a logged target does not get the status that the log has.
type Cause string

// The causes.
const (
	NeedsLogin     Cause = "login"
	NeedsHTTPS     Cause = "https"
	WrongHost      Cause = "host"
	StrippedPrefix Cause = "prefix"
	OtherPage      Cause = "page"
	OtherCause     Cause = "other"
)

// Meaning says what has probably happened, and Remedy what to do about it.
func (c Cause) Meaning() string { return causeTexts[c].meaning }

// Remedy is a sentence.
func (c Cause) Remedy() string { return causeTexts[c].remedy }

var causeTexts = map[Cause]struct{ meaning, remedy string }{
	NeedsLogin: {"the pages need a login", "Replay with a session: --header 'Cookie: ...'."},
	NeedsHTTPS: {"the upstream redirects to HTTPS", "Replay against the site's https:// address."},
	WrongHost:  {"the upstream serves another host", "Check the address, and give --host if the log has no host."},
	StrippedPrefix: {
		"a stripped prefix, the wrong host, or pages hidden without a login",
		"Replay against the site itself, with --header 'Cookie: ...' if it has logins.",
	},
	OtherPage:  {"the pages are far smaller than in the log", "Check the address, or replay with a session."},
	OtherCause: {"the upstream fails, or has changed since the log", "Check the address, and replay a recent log."},
}

// A Mismatch counts the logged targets that got the wrong status for one cause, and shows the first.
type Mismatch struct {
	Cause    Cause  `json:"cause"`
	URLs     int    `json:"urls"`
	Raw      string `json:"raw"`
	Logged   int    `json:"logged"` // 0 if the log has no status
	Got      int    `json:"got"`
	Location string `json:"location,omitempty"`
}

// StatusClass returns 2 for 2xx, and so on. A 304 stands for the page that it confirms.
func StatusClass(status int) int {
	if status == http.StatusNotModified {
		return 2
	}
	return status / 100
}

// IsBlock reports a status by which an access rule or a firewall turns a request away.
func IsBlock(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotAcceptable
}

// mismatchOf returns "" if the logged target got what the log has. Two forms
// of a page that is not there would be alike, and prove nothing.
func (p Pair) mismatchOf(a answer) Cause {
	if a.isCaddysDefault() && !p.WasEmpty {
		return WrongHost
	}
	cause := p.likelyCause(a)
	isOwnRedirect := decide.IsRedirect(a.status) && cause == OtherCause
	switch {
	case p.Status == 0 && (StatusClass(a.status) == 2 || isOwnRedirect):
		return ""
	case StatusClass(a.status) != StatusClass(p.Status), decide.IsRedirect(a.status) && !isOwnRedirect:
		return cause
	case StatusClass(a.status) == 2 && p.isFarSmaller(a):
		return OtherPage
	}
	return ""
}

// isFarSmaller reports a response such as "Please sign in" in place of the page. It can only be
// told from below, because a logged size may be that of the compressed page.
func (p Pair) isFarSmaller(a answer) bool {
	const smallestPage = 2000 // some logs count the header too
	return p.Size >= smallestPage && 10*len(a.body) < min(p.Size, bodyLimit)
}

// isCaddysDefault reports the empty 200 that Caddy gives when no site has the host.
func (a answer) isCaddysDefault() bool {
	hasNoContent := a.body == "" && a.header.Get("Content-Type") == ""
	return a.status == http.StatusOK && hasNoContent && a.header.Get("Server") == "Caddy"
}

var loginLink = regexp.MustCompile(`(?i)log[-_]?[io]n|sign[-_]?in|auth|sso|session|[?&](next|return|redirect)`)

func (p Pair) likelyCause(a answer) Cause {
	switch {
	case IsBlock(a.status):
		return NeedsLogin
	case a.status == http.StatusNotFound:
		return StrippedPrefix
	case a.status == http.StatusBadRequest, a.status == http.StatusMisdirectedRequest:
		return WrongHost
	case !decide.IsRedirect(a.status):
		return OtherCause
	}
	location := a.header.Get("Location")
	parts := rawurl.SplitReference(location)
	_, isOnSite := p.site().Resolve(p.Logged, location)
	keepsTarget := rawurl.Decode(parts.RequestTarget()) == rawurl.Decode(p.Logged)
	switch {
	case keepsTarget && !isOnSite:
		return WrongHost
	case keepsTarget && parts.SchemeName() == "https":
		return NeedsHTTPS
	case loginLink.MatchString(strings.Replace(location, p.Logged, "", 1)):
		return NeedsLogin
	}
	return OtherCause
}
