package decide

import (
	"cmp"
	"strings"
)

// redirect is action redirect. Where that is not safe, the rewrite stands.
func (d *Decider) redirect(decision *Decision, r *Request) {
	if decision.Outcome != Rewritten || !hasAvoidableChange(decision.TargetFindings) || !r.canFollowRedirect() {
		return
	}
	// Removed parameters stay in the address, because analytics in the page read them.
	if location := withParams(decision.Canonical, d.Engine.Dropped(r.Target)); d.isSafeLocation(location, r) {
		decision.Outcome, decision.Location = Redirected, location
	}
}

// isSafeLocation reports a target that a client would request as it is, and from this site.
func (d *Decider) isSafeLocation(target string, r *Request) bool {
	return d.canBeRequested(target, r) && !strings.HasPrefix(target, "//") && firstDotSegment(target, true) < 0
}

// canBeRequested is false if the client of r would get 414 or 431 for a target.
func (d *Decider) canBeRequested(target string, r *Request) bool {
	length := len(target) + 2*strings.Count(target, "'") // a browser escapes each ' in a query
	return length <= min(d.Engine.Rules().MaxLength(), r.roomForTarget())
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
	return IsRetrieval(r.Method) && !r.IsAltered && !r.IsErrorRoute && r.Routing != Followed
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
