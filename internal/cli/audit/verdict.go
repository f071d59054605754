package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
)

// A Verdict says whether to enforce the config.
type Verdict string

// The verdicts.
const (
	Safe     Verdict = "safe"     // there is evidence, and it shows no harm
	Unproven Verdict = "unproven" // it shows none, but the log or the replay lacks what would show it
	Review   Verdict = "review"   // requests would fare worse
)

// A reason is a clause, and a sentence that says what to do about it.
type reason struct{ clause, remedy string }

// setVerdict lets the first reason give the next step.
func (r *Report) setVerdict() {
	r.UnprovenChanges = r.evidence.unproven(r.Replay)
	harms, doubts := r.harms(), r.doubts()
	var reasons []reason
	switch {
	case len(harms) > 0:
		r.Verdict, reasons = Review, harms
	case len(doubts) > 0:
		r.Verdict, reasons = Unproven, doubts
	default:
		r.Verdict, reasons = Safe, r.grounds()
	}
	r.Reasons, r.NextStep = nil, reasons[0].remedy
	for _, why := range reasons {
		r.Reasons = append(r.Reasons, why.clause)
	}
}

const (
	useProtect = "Name the paths that have access rules with protect, in place of preset guard, " +
		"and audit again. caddy canonicalize check writes that line."
	mindDisguise = "Look at the ambiguous paths below. Each is either an attack that protect stops, or a legitimate link. " +
		"Add a line below to your directive only for a URL that your own pages or clients use."
	useHints = "Add the lines below for the requests that you need, and audit again."
)

func (r *Report) harms() (harms []reason) {
	harms = slices.Clone(r.movedOut)
	remedy, rejected := useHints, map[bool]int{}
	for _, rejection := range r.Rejections {
		if rejected[rejection.hasHappened] += rejection.Requests; rejection.isByGuard {
			remedy = useProtect
		} else if rejection.isDisguised && remedy == useHints {
			remedy = mindDisguise
		}
	}
	if slices.ContainsFunc(r.Hazards, func(h Hazard) bool { return h.isByGuard }) {
		remedy = useProtect
	}
	add := func(n int, noun, clause string) {
		if n > 0 {
			harms = append(harms, reason{counted(n, noun) + " " + clause, remedy})
		}
	}
	add(rejected[true], "request", "got 400 from canonicalize, and may be legitimate")
	add(rejected[false], "request", "would be rejected, but did not fail in the log")
	for _, h := range r.Hazards {
		add(h.Requests-h.blocked, "request", "would fare worse, because "+h.Meaning)
		add(h.blocked, "request", "would bypass a block")
	}
	if r.Replay != nil {
		add(len(r.Replay.Differences), "URL", "got another response in the canonical form")
	}
	return harms
}

// doubts says why finding no harm proves little.
func (r *Report) doubts() (doubts []reason) {
	if r.unhandled == r.Requests {
		return []reason{{
			"no request of the log reaches a canonicalize directive of the config",
			"Check the log's hosts and paths against the config, or pick a handler with --handler N.",
		}}
	}
	doubts = r.replayDoubts()
	if lines := r.Requests + r.Skipped; 10*r.Skipped > lines {
		doubts = append(doubts, reason{
			fmt.Sprintf("%s of the %s lines could not be read", comma(r.Skipped), comma(lines)),
			"Look at the skipped lines, and audit a log in a format that is read.",
		})
	}
	if r.leftOut > 0 {
		doubts = append(doubts, reason{
			"the handler's log has skipped " + counted(r.leftOut, "request") + " to limit its rate",
			"Audit the access log, or add log changes to the directive.",
		})
	}
	if r.mayBeOurs > 0 {
		doubts = append(doubts, reason{
			"the log does not say whether " + counted(r.mayBeOurs, "request") + " got 400 from canonicalize or from the upstream",
			"If the policy is enforced already, audit Caddy's own access log.",
		})
	}
	lacksSpelling := func(f accesslog.FormatSeen) bool { return slices.Contains(f.Lacks, accesslog.GapSpelling) }
	if slices.ContainsFunc(r.Formats, lacksSpelling) {
		doubts = append(doubts, reason{
			"the log has decoded the paths", "Audit a log that has the URLs as they were sent.",
		})
	}
	if len(r.UnprovenChanges) > 0 && (r.Replay == nil || !r.Replay.ComparedTooFew()) { // which says it all
		doubts = append(doubts, r.unprovenDoubt())
	}
	if r.evidence.hasMoreClaims {
		doubts = append(doubts, reason{
			"the log has over " + comma(mostClaims) + " kinds of change", "Audit a shorter log.",
		})
	}
	if !r.evidence.hasServed {
		doubts = append(doubts, reason{"every request of the log failed", "Audit a log of the site at work."})
	}
	if r.evidence.hasForms {
		doubts = append(doubts, reason{"the log does not show the forms that form_body checks", "Try it with dry_run."})
	}
	return doubts
}

func (r *Report) replayDoubts() (doubts []reason) {
	result := r.Replay
	switch {
	case result == nil:
		return nil
	case result.IsCutShort:
		doubts = append(doubts, reason{"the replay did not finish", "Check the address after --replay, and replay again."})
	case result.Sampled == 0 && result.Skipped > 0:
		doubts = append(doubts, reason{"the replay had to skip every changed URL", tryByHand})
	}
	if result.ComparedTooFew() {
		compared, sampled := result.Working()
		if 2*compared >= sampled {
			compared, sampled = result.Compared(), result.Sampled
		}
		clause := fmt.Sprintf("the replay could compare only %d of %s", compared, counted(sampled, "URL"))
		doubts = append(doubts, r.withReplayCause(clause))
	}
	return doubts
}

const tryByHand = "Try the examples of these changes on a copy of the site."

// withReplayCause adds why the replay has left pairs out.
func (r *Report) withReplayCause(clause string) reason {
	if result := r.Replay; result.Mismatched > 0 && result.Mismatched >= result.Unstable {
		cause := result.Mismatches[0].Cause
		return reason{clause + " (likely cause: " + cause.Meaning() + ")", cause.Remedy()}
	}
	return reason{clause + " (the responses vary by themselves)", tryByHand}
}

func (r *Report) unprovenDoubt() reason {
	list := describe(r.UnprovenChanges)
	clause := "the replay has not tested " + list
	switch {
	case r.Replay == nil:
		return reason{
			"the log cannot show whether your upstream depends on what the policy changes: " + list,
			"Run this again with --replay and your site's address, before you enforce the policy there.",
		}
	case r.Replay.Compared() < r.Replay.Sampled:
		return r.withReplayCause(clause)
	}
	return reason{clause, "Raise --sample. If only writes or skipped URLs have them, " + strings.ToLower(tryByHand)}
}

// grounds says what a safe verdict rests on.
func (r *Report) grounds() []reason {
	grounds := []reason{{"no request in this log would fare worse", "Enforce this config, if you have not yet. With dry_run, it only logs what it would do."}}
	compared := 0
	if r.Replay != nil {
		compared, _ = r.Replay.Working()
	}
	switch {
	case compared > 0:
		clause := "the upstream gave the same response to both forms of " + counted(compared, "working URL")
		grounds = append(grounds, reason{clause: clause})
	case r.Changed > 0:
		grounds = append(grounds, reason{clause: "the changes to working URLs are of kinds that are known to be harmless"})
		if r.Replay == nil {
			grounds[0].remedy = "To ask the upstream too, run this again with --replay and your site's address. Then enforce the config."
		}
	}
	return grounds
}
