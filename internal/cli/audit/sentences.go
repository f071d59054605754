package audit

import (
	"fmt"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// The text and the page say the same things in the same words.

// Headline is the verdict with its reasons.
func (r *Report) Headline() string {
	return strings.ToUpper(string(r.Verdict)) + ": " + strings.Join(r.Reasons, "; ") + "."
}

// AboutInput says what was read.
func (r *Report) AboutInput() (sentences []string) {
	name := "your policy (id " + r.Policy + ")"
	if r.Policy == defaults.PolicyID {
		name = "the default policy"
	}
	sentences = append(sentences, fmt.Sprintf("Audited %s under %s.", counted(r.Requests, "request"), name))
	for _, f := range r.Formats {
		lacks := ""
		if len(f.Lacks) > 0 {
			names := strings.NewReplacer("location", "Location header", "spelling", "percent-encoding")
			lacks = ", without the " + names.Replace(config.List(f.Lacks))
		}
		sentences = append(sentences, fmt.Sprintf("Read %s in the format %q%s.", counted(f.Requests, "line"), f.Name, lacks))
	}
	if r.unhandled > 0 {
		sentences = append(sentences, fmt.Sprintf("No canonicalize directive gets %s of them.", comma(r.unhandled)))
	}
	if r.Skipped > 0 {
		more := ""
		if r.Skipped > len(r.SkippedLines) {
			more = ", ..."
		}
		sentences = append(sentences, fmt.Sprintf("Skipped %s that could not be read: %s%s",
			counted(r.Skipped, "line"), strings.Join(r.SkippedLines, ", "), more))
	}
	for _, warning := range r.Warnings {
		sentences = append(sentences, "Warning: "+warning)
	}
	return sentences
}

// Summary says how many requests are rejected, and why.
func (f Rejection) Summary() string {
	text := fmt.Sprintf("%s rejected for %s (%s). %s", counted(f.Requests, "request"), f.Meaning, f.Finding.Finding, f.Victims)
	if f.isDisguised {
		text += " This is either an attack that is now stopped, or a legitimate link."
	}
	return text
}

// Summary says how many requests are harmed, and how.
func (h Hazard) Summary() string {
	return fmt.Sprintf("%s harmed: %s (%s). %s", counted(h.Requests, "request"), h.Meaning, h.Kind, h.Victims)
}

// Summary says how many requests have the finding, and what becomes of it.
func (f Finding) Summary() string {
	treated := map[policy.Treatment]string{policy.Fix: "fixed", policy.Keep: "kept", policy.Replace: "replaced", policy.Reject: "rejected"}
	return fmt.Sprintf("%s with %s (%s): %s.", counted(f.Requests, "request"), f.meaning, f.Finding, treated[f.Treatment])
}

// Summary says what goes wrong in the section.
func (s Section) Summary() string {
	var parts []string
	if s.Harmed > 0 {
		parts = append(parts, fmt.Sprintf("%s of %s fare worse", comma(s.Harmed), counted(s.Requests, "request")))
	}
	if s.Differences > 0 {
		parts = append(parts, counted(s.Differences, "URL")+" with another response in the replay")
	}
	return strings.Join(parts, "; ") + "."
}

// AboutUncounted names the requests that are no part of the verdict.
func (r *Report) AboutUncounted() (sentences []string) {
	if r.Noise.Requests > 0 {
		sentences = append(sentences, fmt.Sprintf("Not counted: %s that the upstream rejected anyway (%s).",
			counted(r.Noise.Requests, "request"), r.Noise.Statuses))
	}
	if r.Probes.Requests > 0 {
		sentences = append(sentences, fmt.Sprintf("Not counted: %s from %s, which mostly got 404.",
			counted(r.Probes.Requests, "failed request"), counted(r.Probes.Clients, "scanner")))
	}
	return sentences
}

// AboutReplay gives the replay's counts.
func (r *Report) AboutReplay() string {
	result := r.Replay
	return fmt.Sprintf("Replayed %s in both forms: %s the same, %s different, %s unlike the log, %s varying by themselves; %s skipped.",
		counted(result.Sampled, "URL"), comma(result.Same), comma(len(result.Differences)),
		comma(result.Mismatched), comma(result.Unstable), comma(result.Skipped))
}

// An OutcomeRow counts the requests with one outcome.
type OutcomeRow struct {
	Outcome  decide.Outcome
	Requests int
	Share    float64
}

// OutcomeRows leaves out the outcomes that no request has.
func (r *Report) OutcomeRows() (rows []OutcomeRow) {
	for outcome := range decide.OutcomeCount {
		if n := r.Outcomes[outcome]; n > 0 {
			rows = append(rows, OutcomeRow{outcome, n, share(n, r.Requests)})
		}
	}
	return rows
}

// AboutGain says how many cache keys the policy saves.
func (r *Report) AboutGain() (sentences []string) {
	if r.Cacheable == 0 {
		return []string{"No gain: there is no accepted GET or HEAD request for a cache to store."}
	}
	add := func(name string, g Gain) {
		sentences = append(sentences, fmt.Sprintf("%s: %s -> %s cache keys (%s fewer); best possible hit ratio %s -> %s.", name,
			comma(g.DistinctBefore), comma(g.DistinctAfter), percent(share(g.DistinctBefore-g.DistinctAfter, g.DistinctBefore)),
			percent(g.HitRatioBefore), percent(g.HitRatioAfter)))
	}
	if r.DistinctAfter >= r.DistinctBefore || len(r.Groups) == 0 {
		return []string{"No gain: this traffic has " + counted(r.DistinctBefore, "cache key") + ", with or without the policy."}
	}
	if add("All URLs", r.Gain); r.Working != r.Gain && r.Working.Cacheable > 0 {
		add("URLs that work", r.Working)
	}
	if r.Storable != nil && r.Storable.Cacheable > 0 && *r.Storable != r.Working && *r.Storable != r.Gain {
		add("URLs that a cache may store", *r.Storable)
	}
	g := r.Groups[0]
	text := fmt.Sprintf("Most merged: %d URLs become %s", g.Spellings, clip(g.Canonical, 0, 60))
	if 100*(r.DistinctBefore-r.DistinctAfter) < r.DistinctBefore {
		text = "The gain is small. " + text
	}
	return append(sentences, text)
}

// AboutAdvice says what the advised block leaves out, and what it does.
func (r *Report) AboutAdvice() (sentences []string) {
	n := r.Next
	for i, fix := range n.OtherFixes {
		setting, _, _ := strings.Cut(fix.Setting, " #")
		isCommon := strings.Contains(setting, "tracking") || strings.Contains(setting, "preset")
		if fix.KeysSaved > 0 && (isCommon || (i < 2 && fix.Reason != savesTooFew)) {
			sentences = append(sentences, fmt.Sprintf("%q would save %s and change %s. It is not advised, because %s.",
				setting, counted(fix.KeysSaved, "key"), counted(fix.RequestsChanged, "request"), fix.Reason))
		}
	}
	var names []string
	for _, split := range n.Params[:min(len(n.Params), rowsShown)] {
		keys := counted(split.Keys, "key")
		if n.ParamsAreShort {
			keys = "at least " + keys
		}
		name := split.Name + " (" + keys
		if split.Compared > 0 {
			name += fmt.Sprintf("; same ETag or size in %s of %s pairs", comma(split.SameAnswer), comma(split.Compared))
		}
		names = append(names, name+")")
	}
	if names != nil {
		sentences = append(sentences, "The parameters that add most keys are "+config.List(names)+". If your upstream ignores one, you can remove it with drop.")
	}
	if len(n.Timestamps) > 0 {
		sentences = append(sentences, fmt.Sprintf("The parameter %s holds timestamps. It may be there to get a fresh response, so it is kept.",
			n.Timestamps[0].Name))
	}
	if n.LeavesHazard {
		sentences = append(sentences, "Some harm remains, since its line needs a matcher of yours or would loosen the config.")
	}
	if len(r.Rejections) > 0 {
		sentences = append(sentences, "The config below still rejects the requests listed above. Add the line for each that you need.")
	}
	if n.Caddyfile == "" {
		return append(sentences, "No other setting would help.")
	}
	if len(n.Settings) == 0 {
		return append(sentences, "No other setting would help, so this is your directive as it is:")
	}
	if strings.Contains("\n"+n.Caddyfile, "\n@") {
		sentences = append(sentences, "Some paths need other settings than the rest, so they get a directive of their own.")
	}
	return append(sentences, fmt.Sprintf("The config below leaves %s of %s, %s of them for URLs that work. Paste it, and audit again with --replay:",
		comma(n.WithAdvice), counted(r.DistinctBefore, "key"), comma(n.WorkingWithAdvice)))
}
