package decide

import (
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

// HeaderEdits returns the values that change along with the request.
func (d *Decision) HeaderEdits() []HeaderEdit {
	if d.extras == nil {
		return nil
	}
	return d.extras.edits
}

func (d *Decider) decideHeaders(decision *Decision, r *Request) {
	for _, field := range d.urlFields {
		for i, value := range r.Header[field] {
			respelled, refusal := d.headerValue(decision, r, field, value)
			if refusal != nil {
				refusal.Cause.Component = policy.Header
				decision.refuse(refusal)
				return
			}
			if respelled == value {
				continue
			}
			decision.noteChange(d.Action)
			if d.Action != policy.ActionPass {
				decision.extra().edits = append(decision.extra().edits, HeaderEdit{field, i, respelled})
			}
		}
	}
}

// headerValue refuses only a Destination, which would create a resource that
// no request can then fetch. Any other rejected URL is left as it is.
func (d *Decider) headerValue(decision *Decision, r *Request, field, value string) (string, *Refusal) {
	switch field {
	case destinationField:
		return d.forFiles.headerURL(decision, r, value, true)
	case ifField:
		return replaceTaggedURLs(value, func(url string) string {
			url, _ = d.headerURL(decision, r, url, false)
			return url
		}), nil
	}
	value, _ = d.headerURL(decision, r, value, false)
	return value, nil
}

// headerURL respells a URL that names the request's host, or no host. A value
// such as "null" is a relative path only to a WebDAV server.
func (d *Decider) headerURL(decision *Decision, r *Request, url string, isDestination bool) (string, *Refusal) {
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
		var err error
		target, err = d.Engine.Reference(parts.RequestTarget())
		refusal := refusalOf(err)
		if refusal == nil && isDestination {
			refusal = d.judgeDestination(parts.RequestTarget(), target, r)
		}
		if refusal != nil {
			refusal.Cause.Offset += len(url) - len(parts.Fragment) - len(parts.RequestTarget())
			return url, refusal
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

func (d *Decider) judgeDestination(sent string, res normalize.Result, r *Request) *Refusal {
	if refusal := d.rejectRenaming(sent, res.Findings, true); refusal != nil {
		return refusal
	}
	if d.Action == policy.ActionPass {
		return d.refuseDisguisedDestination(sent, r.Target)
	}
	return d.refuseDisguisedDestination(res.Canonical, r.Target)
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
		if f.Treatment != policy.Reject && !slices.ContainsFunc(d.extra().findings, isListed) {
			d.extras.findings = append(d.extras.findings, f)
		}
	}
}

// replaceTaggedURLs respells each <URL> outside the parentheses of an If field
// (RFC 4918 section 10.4). Inside them, <...> is a lock token and "..." an ETag.
func replaceTaggedURLs(value string, respell func(string) string) string {
	var out strings.Builder
	isInList := false
	for {
		i := strings.IndexAny(value, `<"()`)
		if i < 0 {
			return out.String() + value
		}
		opener := value[i]
		out.WriteString(value[:i+1])
		value = value[i+1:]
		if opener == '(' || opener == ')' {
			isInList = opener == '('
			continue
		}
		closer := `"`
		if opener == '<' {
			closer = ">"
		}
		text, rest, isClosed := strings.Cut(value, closer)
		if !isClosed {
			return out.String() + value
		}
		if opener == '<' && !isInList {
			text = respell(text)
		}
		out.WriteString(text + closer)
		value = rest
	}
}
