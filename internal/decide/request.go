package decide

import (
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

	IsAltered    bool // an earlier handler has changed the URL or the method
	IsErrorRoute bool // the request has failed already, so it can only be rewritten

	// These are for a directive that is not first.
	Routing     Routing
	Sent        string // the target before any handler changed it
	KeepsEnding bool   // a trailing slash or an index file must stay
	Carried     string // in a Followed request, the parameters that are there only for earlier rules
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
	decision := d.decideTarget(r.Target, r)
	if d.Action == policy.ActionRedirect {
		d.redirect(&decision, r)
	}
	if decision.Rejection == nil {
		d.decideHost(&decision, r)
	}
	if decision.Rejection == nil && r.Routing != NotRouted && d.Action != policy.ActionPass {
		d.afterRouting(&decision, r)
	}
	if r.Routing != Followed { // shouldFollow has checked that one
		d.checkForwardedPath(&decision)
	}
	if decision.IsForwarded() && len(r.Header) > 0 {
		d.decideHeaders(&decision, r)
	}
	return decision
}

func (d *Decider) decideTarget(target string, r *Request) (decision Decision) {
	engine := d.Engine
	if namesFile(r.Method) {
		engine = d.keepingIndex()
	}
	isFromClient := !r.IsErrorRoute && r.Routing != Followed
	if d.Action == policy.ActionReject && isFromClient && strings.HasPrefix(target, "/") {
		decision = d.requireCanonical(engine, target)
	} else {
		// Where a redirect back to the slash could not be followed, a client would go in circles.
		if r.KeepsEnding || r.Routing == CannotReroute {
			engine = d.keepingEnding()
		}
		res, err := engine.Target(target)
		decision = d.decisionFor(target, res, err)
	}
	if decision.Outcome == Rewritten && IsWrite(r.Method) {
		if rejection := d.rejectRenaming(target, decision.TargetFindings, namesFile(r.Method)); rejection != nil {
			decision.reject(rejection)
		}
	}
	mayChange := decision.Outcome == Rewritten || (decision.Outcome == Unchanged && d.Settings.FormBody > 0)
	if mayChange && d.Action != policy.ActionPass && d.IsSigned(r) {
		d.spare(&decision, target)
	}
	decision.AsRequested = decision.Forward
	return decision
}

// Reference decides about an input of the command. A target is taken as a GET.
// A whole URL or a relative path is canonicalized whole, and has no Location.
func (d *Decider) Reference(input string) Decision {
	if strings.HasPrefix(input, "/") {
		return d.Request(&Request{Method: http.MethodGet, Target: input})
	}
	if d.Action == policy.ActionReject {
		return d.requireCanonical(d.Engine, input)
	}
	res, err := d.Engine.Reference(input)
	decision := d.decisionFor(input, res, err)
	d.checkForwardedPath(&decision)
	return decision
}

// rejectionOf returns nil unless err is a rejection.
func rejectionOf(err error) *Rejection {
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		return Reject(*rejection)
	}
	return nil
}

func (d *Decider) decisionFor(input string, res normalize.Result, err error) Decision {
	decision := Decision{Canonical: res.Canonical, Forward: res.Canonical, TargetFindings: res.Findings}
	if err != nil {
		decision.reject(rejectionOf(err))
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
		decision.reject(rejectionOf(err))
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

// escapeForTravel escapes only what cannot be forwarded raw. A space or a control
// byte would break the request line. The others make net/url forget the path's
// encoding, and so decode its %2F.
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

func hasAvoidableChange(findings normalize.Findings) bool {
	for f := range findings.All() {
		if IsAvoidable(f) {
			return true
		}
	}
	return false
}

// requireCanonical is action reject. It names the first thing that a rewrite would have changed.
func (d *Decider) requireCanonical(engine *normalize.Normalizer, input string) Decision {
	res, mark, err := engine.FirstRespelling(input)
	decision := d.decisionFor(input, res, err)
	if decision.Outcome == Rewritten && hasAvoidableChange(res.Findings) {
		decision.reject(rejecting(mark.Component, mark.Finding, mark.Offset, config.HintToRewrite(mark)))
	}
	return decision
}
