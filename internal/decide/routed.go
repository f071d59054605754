package decide

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A directive that is not first gets a request which earlier rules have allowed by its URL as sent.
// So it makes no substantial change in place: those rules must see the canonical URL first.

// Routing says whether other handlers have had a request, and whether they can have it again.
type Routing uint8

// The states.
const (
	NotRouted     Routing = iota // the directive is first
	CanReroute                   // an internal redirect is possible
	CannotReroute                // only the client can come back with the canonical URL
	Answered                     // the directive is in handle_errors or handle_response, so nothing may run again
	Followed                     // the upstream has redirected to this form of the URL, so it must stay
)

const moveToTop = "move the directive to the top of the site"

func (d *Decider) afterRouting(decision *Decision, r *Request) {
	switch r.Routing {
	case Followed:
		decision.Forward, decision.AsRequested = withoutParams(r.Target, r.Carried), withoutParams(r.Sent, r.Carried)
	case Answered:
		decision.AsRequested = r.Sent
		if IsNewHost(r.Host, decision.Host) || !IsCosmetic(r.Target, decision.Forward) {
			decision.Outcome, decision.Location = Passed, ""
			decision.Forward, decision.Host = d.escapeForTravel(r.Target), r.Host
		}
	default:
		d.routeAgain(decision, r)
	}
}

func (d *Decider) routeAgain(decision *Decision, r *Request) {
	requested := d.decideAsRequested(decision, r)
	if requested.Rejection != nil {
		decision.reject(requested.Rejection)
		return
	}
	decision.AsRequested = requested.Forward
	target, isNewHost := requested.Forward, IsNewHost(r.Host, decision.Host)
	if !requested.IsSpared {
		target = withParams(target, d.paramsForRules(r.Sent))
	}
	if !isNewHost && IsCosmetic(r.Sent, target) {
		d.leaveEarlierRewrite(decision, r)
		return
	}

	decision.TargetFindings = requested.TargetFindings
	switch {
	case r.Routing == CanReroute:
		decision.Reroute = target
		if decision.Outcome != Redirected {
			decision.Outcome = Rewritten
		}
	case isNewHost:
		decision.RejectHost()
	case !d.isSafeLocation(target, r):
		decision.reject(rejectingChange(requested.TargetFindings, moveToTop+"; its redirect to the client is not safe"))
	case decision.Outcome != Redirected: // otherwise the client comes back with the canonical URL anyway
		decision.Outcome, decision.Location, decision.IsFallback = Redirected, target, true
	}
}

// paramsForRules returns the parameters that drop or the tracking list removes, because an earlier rule
// may check a key that the upstream must not see. A malformed one would make Caddy's query matcher fail.
func (d *Decider) paramsForRules(target string) string {
	params := d.listed().Dropped(target)
	if _, err := url.ParseQuery(params); err != nil {
		return ""
	}
	return params
}

// decideAsRequested returns the decision about the target as the client sent it.
func (d *Decider) decideAsRequested(decision *Decision, r *Request) Decision {
	prefix, isStripped := strippedPrefix(r.Sent, r.Target)
	if !isStripped {
		return d.decideTarget(r.Sent, r)
	}
	requested := *decision
	requested.Forward = prefix + decision.Forward
	return requested
}

// strippedPrefix returns what handle_path has cut off the target as sent, if that is its only change.
// The policy is written for the rest of the path, so it does not apply to that prefix.
func strippedPrefix(sent, target string) (prefix string, isStripped bool) {
	if prefix, ok := strings.CutSuffix(sent, target); ok && prefix == PlainFolders(prefix+"/") {
		return prefix, true
	}
	return "", false
}

// leaveEarlierRewrite is for a client whose URL needs no substantial change. If the target still does, an earlier
// rewrite has made it so, and would again. No rule has seen the canonical form, so it must not be forwarded.
func (d *Decider) leaveEarlierRewrite(decision *Decision, r *Request) {
	if _, isStripped := strippedPrefix(r.Sent, r.Target); isStripped || decision.Outcome != Rewritten {
		return
	}
	path, query := rawurl.CutQuery(r.Target)
	newPath, newQuery := rawurl.CutQuery(decision.Forward)
	if IsNewPath(path, newPath) { // slashes are harmless, as in "rewrite * /app/{uri}"
		res, err := d.keepingSlash().Path(path)
		newPath = res.Canonical
		if IsNewPath(path, newPath) {
			const cause = "; an earlier rewrite makes a URL that is not canonical"
			decision.reject(cmp.Or(rejectionOf(err), rejectingChange(res.Findings, moveToTop+cause)))
			return
		}
	}
	if listed := d.listed().Dropped(r.Target); !IsCosmetic(query, withParams(newQuery, listed)) {
		newQuery = d.escapeForTravel(withoutParams(query, listed))
	}
	decision.Forward = newPath + newQuery
}

// rejectingChange names the last change among the findings, since those about encoding come first.
func rejectingChange(findings normalize.Findings, hint string) (rejection *Rejection) {
	for f := range findings.All() {
		if IsChange(f) && (rejection == nil || f.Component == rejection.Cause.Component) {
			rejection = rejecting(f.Component, f.Finding, 0, hint)
		}
	}
	return rejection
}

// IsNewHost reports two hosts that differ in more than case and port, so that a host matcher tells them apart.
func IsNewHost(a, b string) bool { return a != b && hostname(a) != hostname(b) }

func hostname(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }

// RejectHost is for a request whose canonical host has rules that cannot be run for it.
func (d *Decision) RejectHost() {
	cause := policy.HostSpelling
	if hasFixed(d.HostFindings, policy.TrailingDot) {
		cause = policy.TrailingDot
	}
	hint := config.Treat(policy.Host, cause, policy.Keep).String() + " # the canonical host has other routes"
	d.reject(rejecting(policy.Host, cause, 0, hint))
}

// Continue makes one decision of those before and after an internal redirect.
func (d *Decision) Continue(first *Decision) {
	if d.Rejection != nil {
		return
	}
	if d.Outcome != Redirected {
		d.Outcome = Rewritten
	}
	later := *d
	d.TargetFindings, d.HostFindings = first.TargetFindings, first.HostFindings
	known := slices.Collect(d.Findings())
	for f := range later.Findings() { // another directive may have found more
		if !slices.Contains(known, f) {
			d.otherFindings = append(d.otherFindings, f)
		}
	}
}
