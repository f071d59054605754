package decide

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// WebDAV's fields. Servers compare their URLs with the request's host and path.
const (
	destinationField = "Destination"
	ifField          = "If"
)

// A HeaderEdit replaces one value of a request header field.
type HeaderEdit struct {
	Field string
	Index int
	Value string
}

func (d *Decider) decideHeaders(decision *Decision, r *Request) {
	for _, field := range d.urlFields {
		for i, value := range r.Header[field] {
			normalized, rejection := d.headerValue(decision, r, field, value)
			if rejection != nil {
				rejection.Cause.Component = policy.Header
				decision.reject(rejection)
				return
			}
			if normalized == value {
				continue
			}
			decision.noteChange(d.Action)
			if d.Action != policy.ActionPass {
				decision.HeaderEdits = append(decision.HeaderEdits, HeaderEdit{field, i, normalized})
			}
		}
	}
}

// headerValue rejects only a Destination, which would create a resource that
// no request can then fetch. Any other rejected URL is left as it is.
func (d *Decider) headerValue(decision *Decision, r *Request, field, value string) (string, *Rejection) {
	switch field {
	case destinationField:
		return d.headerURL(decision, r, value, true)
	case ifField:
		return listOrTaggedURL.ReplaceAllStringFunc(value, func(part string) string {
			if part[0] != '<' || !strings.HasSuffix(part, ">") {
				return part
			}
			url, _ := d.headerURL(decision, r, part[1:len(part)-1], false)
			return "<" + url + ">"
		}), nil
	}
	value, _ = d.headerURL(decision, r, value, false)
	return value, nil
}

// headerURL normalizes a URL that names the request's host, or no host. A value
// such as "null" is a relative path only to a WebDAV server.
func (d *Decider) headerURL(decision *Decision, r *Request, url string, isDestination bool) (string, *Rejection) {
	parts := rawurl.SplitReference(url)
	var hostFindings normalize.Findings
	switch {
	case parts.Slashes != "":
		host, err := d.Engine.Host(schemeOf(parts, r.Scheme), parts.Host)
		own, _ := d.Engine.Host(r.Scheme, r.Host) // decision.Host may have kept its port
		if !strings.EqualFold(parts.Host, r.Host) && (err != nil || host.Canonical != own.Canonical) {
			return url, nil
		}
		parts.Host, hostFindings = decision.Host, host.Findings
	case parts.Scheme != "", !isDestination && !strings.HasPrefix(url, "/"):
		return url, nil
	}

	var target normalize.Result
	if parts.Target != "" { // an Origin has no path, and must not gain one
		engine := d.Engine
		if isDestination {
			engine = d.keepingIndex()
		}
		var err error
		target, err = engine.Reference(parts.RequestTarget())
		rejection := rejectionOf(err)
		if rejection == nil && isDestination {
			rejection = d.checkDestination(parts.RequestTarget(), target, r)
		}
		if rejection != nil {
			rejection.Cause.Offset += len(url) - len(parts.Fragment) - len(parts.RequestTarget())
			return url, rejection
		}
		parts.Target = target.Canonical
	}
	if parts.Slashes == "" && strings.HasPrefix(parts.Target, "//") {
		parts.Target = "/." + parts.Target // or its first segment would be read as a host
	}
	decision.addHeaderFindings(target.Findings)
	decision.addHeaderFindings(hostFindings)
	return parts.String(), nil
}

func (d *Decider) checkDestination(sent string, res normalize.Result, r *Request) *Rejection {
	if rejection := d.rejectRenaming(sent, res.Findings, true); rejection != nil {
		return rejection
	}
	if d.Action == policy.ActionPass {
		return d.rejectDisguisedDestination(sent, r.Target)
	}
	return d.rejectDisguisedDestination(res.Canonical, r.Target)
}

func schemeOf(parts rawurl.Parts, requestScheme string) string {
	if parts.Scheme == "" {
		return requestScheme
	}
	return parts.SchemeName()
}

func (d *Decision) addHeaderFindings(findings normalize.Findings) {
	for f := range findings.All() {
		f.Component = policy.Header
		isListed := func(listed normalize.Found) bool { return listed.Finding == f.Finding }
		if f.Treatment != policy.Reject && !slices.ContainsFunc(d.otherFindings, isListed) {
			d.otherFindings = append(d.otherFindings, f)
		}
	}
}

// listOrTaggedURL matches the parts of an If header (RFC 4918 section 10.4).
// Inside the parentheses of a list, <...> is a lock token and "..." an ETag.
var listOrTaggedURL = regexp.MustCompile(`\((?:"[^"]*"?|<[^>]*>?|[^)"<])*\)?|<[^>]*>?`)
