package decide

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Request is what a decision rests on. A log has only the first four fields.
type Request struct {
	Method, Scheme, Host, Target string

	Header      http.Header // is only read
	HeaderLimit int         // the server's max_header_size; 0 means Caddy's default

	Sent string // the target as the client sent it, if that is known

	IsAltered    bool // an earlier handler has changed the URL or the method
	IsErrorRoute bool // the request has failed already, so it can only be rewritten
}

// NamesResource is false for "*" and "CONNECT host:port", which go through untouched.
func NamesResource(method, target string) bool {
	return target != "*" && (method != http.MethodConnect || strings.HasPrefix(target, "/"))
}

// IsRetrieval reports a GET or HEAD, which a cache may answer and a client may repeat.
func IsRetrieval(method string) bool { return method == http.MethodGet || method == http.MethodHead }

// Request decides about a request, apart from its body.
func (d *Decider) Request(r *Request) Decision {
	if !NamesResource(r.Method, r.Target) {
		return Decision{Canonical: r.Target, Forward: r.Target, Host: r.Host}
	}
	if namesFile(r.Method) {
		d = d.forFiles
	}
	var decision Decision
	if d.Action == policy.ActionReject && !r.IsErrorRoute && strings.HasPrefix(r.Target, "/") {
		decision = d.requireCanonical(r.Target)
	} else {
		res, err := d.Engine.Target(r.Target)
		decision = d.decideTarget(r.Target, res, err)
	}
	if decision.Refusal == nil && IsWrite(r.Method) {
		d.checkWrite(&decision, r)
	}
	mayChange := decision.Outcome == Rewritten || (decision.Outcome == Unchanged && d.Settings.FormBody > 0)
	if mayChange && d.Action != policy.ActionPass && d.IsSigned(r) {
		d.spare(&decision, r.Target)
	}
	if d.Action == policy.ActionRedirect {
		d.redirect(&decision, r)
	}
	d.judgeForwardedPath(&decision)
	if decision.Refusal == nil {
		d.decideHost(&decision, r)
	}
	if decision.GoesOn() && len(r.Header) > 0 {
		d.decideHeaders(&decision, r)
	}
	return decision
}

// Reference decides about an input of the command. A target is taken as a GET.
// A whole URL or a relative path is canonicalized whole, and has no Location.
func (d *Decider) Reference(input string) Decision {
	if strings.HasPrefix(input, "/") {
		return d.Request(&Request{Method: http.MethodGet, Target: input})
	}
	if d.Action == policy.ActionReject {
		return d.requireCanonical(input)
	}
	res, err := d.Engine.Reference(input)
	decision := d.decideTarget(input, res, err)
	d.judgeForwardedPath(&decision)
	return decision
}

// refusalOf returns nil unless err is a rejection.
func refusalOf(err error) *Refusal {
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		return Refuse(*rejection)
	}
	return nil
}

func (d *Decider) decideTarget(input string, res normalize.Result, err error) Decision {
	decision := Decision{Canonical: res.Canonical, Forward: res.Canonical, TargetFindings: res.Findings}
	if err != nil {
		decision.refuse(refusalOf(err))
	} else if res.Canonical != input {
		decision.noteChange(d.Action)
	}
	if decision.Outcome == Passed {
		decision.Forward = d.escapeForTravel(input)
	}
	return decision
}

func (d *Decider) decideHost(decision *Decision, r *Request) {
	res, err := d.Engine.Host(r.Scheme, r.Host)
	if err != nil {
		decision.refuse(refusalOf(err))
		return
	}
	decision.Host, decision.HostFindings = res.Canonical, res.Findings
	switch {
	case res.Canonical == r.Host:
		return
	case d.Action == policy.ActionPass:
		decision.Host = r.Host
	case hasFixed(res.Findings, policy.DefaultPort) && d.IsSigned(r):
		decision.Host += r.Host[strings.LastIndexByte(r.Host, ':'):]
	}
	if decision.Host == r.Host {
		decision.noteChange(policy.ActionPass)
	} else {
		decision.noteChange(d.Action)
	}
}

// escapeForTravel escapes only what cannot go on raw. A space or a control
// byte would break the request line. The others make net/url forget the path's
// spelling, and so decode its %2F.
func (d *Decider) escapeForTravel(input string) string {
	if parts, ok := rawurl.Split(input); ok {
		parts.Target = d.escapeForTravel(parts.RequestTarget())
		return parts.String()
	}
	digits := func(c policy.Component) string {
		if d.Engine.Rules().HexIn(c) == policy.Lower {
			return rawurl.LowerHex
		}
		return rawurl.UpperHex
	}
	breaksLine := func(b byte) bool { return b <= ' ' || b == 0x7f }
	breaksPath := func(b byte) bool { return breaksLine(b) || b > 0x7f || strings.IndexByte("\"#<>\\^`{|}", b) >= 0 }
	path, query := rawurl.CutQuery(input)
	return rawurl.Escape(path, digits(policy.Path), breaksPath) + rawurl.Escape(query, digits(policy.Query), breaksLine)
}

func isRespelled(findings normalize.Findings) bool {
	for f := range findings.All() {
		if Respells(f) {
			return true
		}
	}
	return false
}

// requireCanonical is action reject. It names the first thing that a rewrite would have changed.
func (d *Decider) requireCanonical(input string) Decision {
	res, mark, err := d.Engine.FirstRespelling(input)
	decision := d.decideTarget(input, res, err)
	if decision.Outcome == Rewritten && isRespelled(res.Findings) {
		mark.Treatment = policy.Reject
		decision.refuse(&Refusal{
			Cause: normalize.Error{Found: mark.Found, Offset: mark.Offset},
			Hint:  config.HintToRewrite(mark),
		})
	}
	return decision
}

// redirect is action redirect. Where that is not safe, the rewrite stands.
func (d *Decider) redirect(decision *Decision, r *Request) {
	if decision.Outcome != Rewritten || !isRespelled(decision.TargetFindings) || !r.canFollowRedirect() {
		return
	}
	// Removed pairs ride along, because analytics in the page read them.
	location := withPairs(decision.Canonical, d.Engine.Dropped(r.Target))
	leavesSite := strings.HasPrefix(location, "//")
	if d.canBeRequested(location, r) && !leavesSite && !hasDotSegment(location) {
		decision.Outcome, decision.Location = Redirected, location
	}
}

// canBeRequested is false if the client of r would get 414 or 431 for a target.
func (d *Decider) canBeRequested(target string, r *Request) bool {
	length := len(target) + 2*strings.Count(target, "'") // a browser escapes each ' in a query
	return length <= min(d.Engine.Rules().MaxLength(), r.roomForTarget())
}

// hasDotSegment finds one that the policy has kept. A browser would resolve it,
// and so ask for another URL than the Location.
func hasDotSegment(target string) bool {
	path, _ := rawurl.CutQuery(target)
	for segment := range strings.SplitSeq(path, "/") {
		if segment = rawurl.Decode(segment); segment == "." || segment == ".." {
			return true
		}
	}
	return false
}

func withPairs(target, pairs string) string {
	switch {
	case pairs == "":
		return target
	case strings.Contains(target, "?"):
		return target + "&" + pairs
	}
	return target + "?" + pairs
}

// WebSocket clients and Caddy's own subrequests follow no redirect. S3 and
// WebDAV clients, which send credentials, drop them or have signed the old URL.
var fieldsThatForbidRedirect = []string{"Upgrade", "Authorization", "Caddy-Templates-Include", "Caddy-Push"}

func (r *Request) canFollowRedirect() bool {
	for _, field := range fieldsThatForbidRedirect {
		if len(r.Header[field]) > 0 {
			return false
		}
	}
	return IsRetrieval(r.Method) && !r.IsAltered && !r.IsErrorRoute
}

// roomForTarget returns how long a target can be before this client's request
// with it would get 431.
func (r *Request) roomForTarget() int {
	const (
		caddyDefault  = 16 << 10
		fieldOverhead = 32  // as HTTP/2 and HTTP/3 count
		requestLine   = 256 // the method, the version, and the pseudo-fields' overhead
	)
	room := cmp.Or(r.HeaderLimit, caddyDefault) - requestLine - len(r.Host)
	for name, values := range r.Header {
		for _, value := range values {
			room -= len(name) + len(value) + fieldOverhead
		}
	}
	return room
}
