package decide

import (
	"net/http"
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// IsRedirect reports a status that sends a browser on to its Location.
func IsRedirect(status int) bool {
	switch status {
	case http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther,
		http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true
	}
	return false
}

// An Address is the scheme and host that a request was sent to. A log may lack the
// host, and then every Location counts as on the site.
type Address struct{ Scheme, Host string }

// hostEngine fully normalizes a host, whatever the policy keeps.
var hostEngine = sync.OnceValue(func() *normalize.Normalizer {
	fixesDot := map[policy.Finding]policy.Treatment{policy.TrailingDot: policy.Fix}
	n, _ := normalize.New(policy.Policy{Findings: fixesDot}) // the policy is valid
	return n
})

// hasWebHost reports a reference that names a host for HTTP, and no user.
func hasWebHost(parts rawurl.Parts) bool {
	isWeb := parts.Scheme == "" || parts.SchemeName() == "http" || parts.SchemeName() == "https"
	return isWeb && parts.Slashes != "" && parts.Userinfo == ""
}

func (s Address) isNamedBy(parts rawurl.Parts) bool {
	if !hasWebHost(parts) {
		return false
	}
	scheme := schemeOf(parts, s.Scheme)
	named, _ := hostEngine().Host(scheme, parts.Host) // that policy rejects no host
	own, _ := hostEngine().Host(s.Scheme, s.Host)
	return s.Host == "" || named.Canonical == own.Canonical || strings.EqualFold(parts.Host, s.Host)
}

// Resolve returns the target that a client at base requests next, or false if
// the Location leads to another site.
func (s Address) Resolve(base, location string) (target string, isOnSite bool) {
	parts := rawurl.SplitReference(location)
	basePath, _ := rawurl.CutQuery(base)
	switch target = parts.RequestTarget(); {
	case parts.Scheme != "" || parts.Slashes != "":
		if !s.isNamedBy(parts) {
			return "", false
		}
	case startsWithAuthority(target):
		return "", false
	case target == "":
		return base, true
	case target[0] == '?': // the path stays, with any dot segments: RFC 3986 section 5.2.2
		return basePath + target, true
	case target[0] != '/':
		target = basePath[:strings.LastIndexByte(basePath, '/')+1] + target
	}
	return removeDots(target), true
}

// removeDots resolves dot segments as a client does: RFC 3986 section 5.2.4.
func removeDots(target string) string {
	path, query := rawurl.CutQuery(target)
	if !strings.Contains(path, "/.") {
		return target
	}
	var kept []string
	segments := strings.Split(path, "/")[1:]
	for i, segment := range segments {
		if segment == ".." && len(kept) > 0 {
			kept = kept[:len(kept)-1]
		}
		if segment != "." && segment != ".." {
			kept = append(kept, segment)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/") + query
}

// startsWithAuthority reports a reference that a browser reads as //host. It
// takes a backslash for a slash, and passes over tabs and line breaks.
func startsWithAuthority(reference string) bool {
	slashes := 0
	for _, b := range []byte(reference) {
		if b == '/' || b == '\\' {
			slashes++
		} else if b != '\t' && b != '\n' && b != '\r' {
			break
		}
	}
	return slashes >= 2
}

// MayPassForHost reports a target whose decoded path could lead off the site if it were
// copied into a Location, as file_server and "redir {path}" do. A backslash or a
// tab counts wherever it stands, because file_server cleans /a/../\host first.
func MayPassForHost(target string) bool {
	for i := 1; i < len(target) && target[i] != '?'; i++ {
		b, _ := rawurl.At(target, i)
		if b == '\\' || b == '\t' || (i == 1 && (b == '/' || b == '\n' || b == '\r')) {
			return true
		}
	}
	return false
}

// KeepOnSite corrects a Location that has been made of the decoded path of
// one of the targets, and that a browser would read as another site. An upstream's own
// //cdn.example/ stays as it is.
func KeepOnSite(location string, targets ...string) string {
	if !startsWithAuthority(location) {
		return location
	}
	isOddSlash := func(b byte) bool { return b == '\\' || b < ' ' }
	path, rest := rawurl.CutBefore(location, "?#")
	escaped := rawurl.Escape(path, rawurl.UpperHex, isOddSlash)
	if !strings.HasPrefix(escaped, "//") {
		return escaped + rest
	}
	for _, target := range targets {
		requested, _ := rawurl.CutQuery(target)
		if requested = rawurl.Decode(requested); !startsWithAuthority(requested) {
			continue
		}
		// An escape in the Location may be the request's own, or data that was decoded once.
		host := hostPart(requested)
		if strings.HasPrefix(hostPart(location), host) || strings.HasPrefix(hostPart(rawurl.Decode(location)), host) {
			return "/." + escaped + rest
		}
	}
	return location
}

// hostPart returns what a browser takes for the host of //host/path.
func hostPart(reference string) string {
	host, _ := rawurl.CutBefore(strings.TrimLeft(reference, "/\\\t\r\n"), "/\\?#\r\n")
	return strings.TrimSpace(host)
}

// PlainFolders returns the folders at the start of a path that all servers read
// alike, without a trailing slash. That is /api/v1 for /api/v1/a%00/b.
func PlainFolders(path string) string {
	const unreserved = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~"
	end := 0
	for i := 1; i < len(path) && path[0] == '/'; i++ {
		switch {
		case path[i] == '/' && strings.Trim(path[end+1:i], ".") != "":
			end = i
		case strings.IndexByte(unreserved, path[i]) < 0:
			return path[:end]
		}
	}
	return path[:end]
}
