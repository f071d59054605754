package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/replay"
)

const (
	rowsShown = 4 // of each list; --json has them all
	smallGain = 0.01
)

// Text returns the report on about one screen, with the verdict first.
func (r *Report) Text() string {
	var p page
	r.writeVerdict(&p)
	r.writeInput(&p)
	r.writeBreaks(&p)
	r.writeChanges(&p)
	r.writeGain(&p)
	r.writeNext(&p)
	return p.String()
}

func (r *Report) writeVerdict(p *page) {
	switch r.Verdict {
	case Review:
		var reasons []string
		if r.Rejected > 0 {
			reasons = append(reasons, counted(r.Rejected, "refused request"))
		}
		if len(r.Hazards) > 0 {
			reasons = append(reasons, counted(len(r.Hazards), "kind")+" of hazard")
		}
		if r.Replay != nil && len(r.Replay.Differences) > 0 {
			reasons = append(reasons, counted(len(r.Replay.Differences), "difference")+" at the origin")
		}
		p.line("Look before you enforce: %s.", strings.Join(reasons, ", "))
	case Unproven:
		p.line("No harm shows, but %s.", r.doubt())
	default:
		if r.Replay != nil {
			p.line("Safe to enforce: no refusal, no hazard, and no difference at the origin.")
		} else {
			p.line("Safe to enforce, as far as the log shows: no refusal and no hazard. --replay asks the origin too.")
		}
	}
}

func (r *Report) writeInput(p *page) {
	p.line("\n%s under policy %s", counted(r.Requests, "request"), r.Policy)
	for _, f := range r.Formats {
		lacks := ""
		if len(f.Lacks) > 0 {
			lacks = strings.Replace(config.List(f.Lacks), "location", "Location header", 1)
			lacks = ", which does not record the " + lacks
		}
		p.line("  %s in the format %s%s", comma(f.Requests), f.Name, lacks)
	}
	if r.unhandled > 0 {
		p.line("  No canonicalize handler gets %s of them", comma(r.unhandled))
	}
	if r.Skipped > 0 {
		more := ""
		if r.Skipped > len(r.SkippedLines) {
			more = ", ..."
		}
		p.line("  Skipped %s that could not be read: %s%s",
			counted(r.Skipped, "line"), strings.Join(r.SkippedLines, ", "), more)
	}
	for _, warning := range r.Warnings {
		p.line("  Warning: %s", warning)
	}
}

// firstRows returns the rows that fit the screen, and a function that says how many did not.
func firstRows[T any](p *page, all []T, noun string) (shown []T, tellRest func()) {
	return all[:min(len(all), rowsShown)], func() {
		if len(all) > rowsShown {
			p.line("  and %s, which --json lists", counted(len(all)-rowsShown, "more "+noun))
		}
	}
}

func (p *page) hint(hint string) {
	label := "to avoid:"
	for line := range strings.SplitSeq(hint, "\n") {
		p.line("      %-9s %s", label, line)
		label = ""
	}
}

func (r *Report) writeBreaks(p *page) {
	p.line("\nWhat breaks?")
	if len(r.Refusals)+len(r.Hazards) == 0 {
		p.line("  No request is refused, and the log shows no hazard.")
	}
	refusals, tellRest := firstRows(p, r.Refusals, "refusal")
	for _, f := range refusals {
		p.line("  %-26s %10s  refused; to admit: %s", f.Finding, comma(f.Requests), f.Hint)
		p.line("      %s", clip(f.Examples[0].Raw, f.Examples[0].focus, screenWidth-6))
	}
	tellRest()
	for _, h := range r.Hazards {
		p.line("  %-18s %10s  %s", h.Kind, comma(h.Requests), h.meaning)
		for _, e := range h.Examples[:min(len(h.Examples), 1)] {
			if e.Other != "" {
				p.line("      %s", sideBySide(e.Raw, " and ", e.Other, screenWidth-6))
			} else {
				p.line("      %s", e.change(screenWidth-6))
			}
		}
		p.hint(h.Hint)
	}
	if r.Replay != nil {
		writeReplay(p, r.Replay)
	}
}

// writeReplay shows, of each kind of difference, the one with the fewest findings.
func writeReplay(p *page, result *replay.Result) {
	p.line("  Replayed %s: %s the same, %s different, %s unstable; %s skipped", counted(result.Sampled, "URL"),
		comma(result.Same), comma(len(result.Differences)), comma(result.Unstable), comma(result.Skipped))
	differences := slices.Clone(result.Differences)
	slices.SortStableFunc(differences, func(x, y replay.Difference) int { return len(x.Findings) - len(y.Findings) })
	counts := map[replay.Kind]int{}
	for _, d := range differences {
		counts[d.Kind]++
	}
	for _, d := range differences {
		if counts[d.Kind] == 0 {
			continue
		}
		p.line("  %-18s %10s  %s", d.Kind, comma(counts[d.Kind]), clip(d.Detail, 0, screenWidth-33))
		p.line("      %s", sideBySide(d.Raw, " -> ", d.Canonical, screenWidth-6))
		p.hint(d.Hint)
		delete(counts, d.Kind)
	}
}

func (r *Report) writeChanges(p *page) {
	p.line("\nWhat changes?")
	for outcome := range decide.OutcomeCount {
		if n := r.Outcomes[outcome]; n > 0 {
			p.line("  %-26s %10s %6s  %s", outcome, comma(n), percent(share(n, r.Requests)), bar(share(n, r.Requests)))
		}
	}
	findings, tellRest := firstRows(p, r.Findings, "finding")
	for _, f := range findings {
		p.line("  %-26s %10s %7s %s", f.Finding, comma(f.Requests), f.Treatment, f.Examples[0].change(screenWidth-48))
	}
	tellRest()
}

func (r *Report) writeGain(p *page) {
	p.line("\nWhat do I gain?")
	if r.Cacheable == 0 {
		p.line("  Nothing: there is no accepted GET or HEAD request for a cache to store.")
		return
	}
	row := func(name string, g Gain) {
		p.line("  %-26s %s -> %s keys; best possible hit ratio %s -> %s", name,
			comma(g.DistinctBefore), comma(g.DistinctAfter), percent(g.HitRatioBefore), percent(g.HitRatioAfter))
	}
	row("GET and HEAD requests", r.Gain)
	if r.Storable != nil && r.Storable.Cacheable > 0 {
		row("those a cache may store", *r.Storable)
	}
	switch gain := share(r.DistinctBefore-r.DistinctAfter, r.DistinctBefore); {
	case gain <= 0 || len(r.Groups) == 0:
		p.line("  The gain is small to none: this policy merges no keys in this traffic.")
		return
	case gain < smallGain:
		p.line("  The gain is small: under 1%% fewer keys. The largest merged group:")
	default:
		p.line("  That is %s fewer keys. The largest merged group:", percent(gain))
	}
	g := r.Groups[0]
	size := counted(g.Spellings, "spelling") + ", " + counted(g.Requests, "request")
	p.line("      %-33s %s", size, clip(g.Canonical, 0, screenWidth-40))
}

func (r *Report) writeNext(p *page) {
	p.line("\nWhat next?")
	if len(r.Next.Params) > 0 {
		p.line("  These names split the most keys. One may be the page's id, so ask before you drop it.")
	}
	for _, split := range r.Next.Params[:min(len(r.Next.Params), rowsShown-1)] {
		keys, evidence := counted(split.Keys, "key"), "the log cannot compare the answers"
		if r.Next.ParamsAreShort {
			keys = "at least " + keys
		}
		if split.Compared > 0 {
			evidence = fmt.Sprintf("%s of %s got the same ETag or size", comma(split.SameAnswer), comma(split.Compared))
		}
		p.line("      %-22s %10s  %s", split.Name, keys, evidence)
	}
	if len(r.Next.Settings) == 0 {
		p.line("  No further setting saves keys without a new hazard or refusal.")
	} else {
		p.line("  This leaves %s, with no new hazard in this log. Put it in your config and --replay that:",
			counted(r.Next.WithAdvice, "key"))
	}
	if r.Replay != nil && len(r.Replay.Differences) > 0 {
		p.line("  The block rests on the log alone. Add the lines that the replay names above.")
	}
	if r.Next.Caddyfile != "" {
		p.WriteString("\n" + r.Next.Caddyfile)
	}
}
