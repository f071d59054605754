package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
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
	r.writeSites(&p)
	r.writeChanges(&p)
	r.writeGain(&p)
	r.writeNext(&p)
	return p.String()
}

func (r *Report) writeVerdict(p *page) {
	opening := map[Verdict]string{
		Review: "Look before you enforce: ", Unproven: "No harm shows, but ", Safe: "Safe to enforce: ",
	}[r.Verdict]
	p.paragraph("", opening+strings.Join(r.Reasons, "; ")+".")
	p.paragraph("", "Next: "+r.NextStep)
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
		p.paragraph("  Warning: ", warning)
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

func (p *page) hint(label, hint string) {
	for line := range strings.Lines(hint) {
		p.paragraph(fmt.Sprintf("      %-9s ", label), strings.TrimSpace(line))
		label = ""
	}
}

func (r *Report) writeBreaks(p *page) {
	p.line("\nWhat breaks?")
	if len(r.Refusals)+len(r.Hazards) == 0 {
		p.line("  The log shows no refusal or hazard for a request that works today.")
	}
	refusals, tellRest := firstRows(p, r.Refusals, "refusal")
	for _, f := range refusals {
		e := f.Examples[0]
		p.line("  %-26s %10s  refused; %s", f.Finding.Finding, comma(f.Requests), f.Victims)
		if e.Other != "" {
			e.Raw += " to " + e.Other
		}
		p.line("      %s%s", e.site(), clip(e.Raw, e.focus, screenWidth-6-len(e.site())))
		p.hint("to admit:", f.Hint)
	}
	tellRest()
	for _, h := range r.Hazards {
		p.line("  %-26s %10s  %s", h.Kind, comma(h.Requests), h.Victims)
		p.line("      %s:", h.meaning)
		p.line("      %s", h.Examples[0].hazard(screenWidth-6))
		p.hint("to avoid:", h.Hint)
	}
	if r.Noise.Requests > 0 {
		p.line("  Not counted, since the origin refused them anyway: %s (%s)",
			counted(r.Noise.Requests, "request"), r.Noise.Statuses)
	}
	if r.Replay != nil {
		writeReplay(p, r.Replay)
	}
}

// String says what the requests got, and from how many addresses they came.
func (v Victims) String() string {
	text := "they got " + v.Statuses.String()
	if len(v.Statuses) == 1 && v.Statuses[unknownStatus] > 0 {
		text = "the log has no status for them"
	}
	switch {
	case v.ClientsAreMore:
		text += ", from at least " + counted(v.Clients, "client")
	case v.Clients > 0:
		text += ", from " + counted(v.Clients, "client")
	}
	return text
}

// String names the most common statuses.
func (s Statuses) String() string {
	const named = 3
	names := slices.SortedFunc(maps.Keys(s), func(a, b string) int { return cmp.Or(s[b]-s[a], strings.Compare(a, b)) })
	if len(names) > named {
		names = append(names[:named], "others")
	}
	return strings.Join(names, ", ")
}

func (r *Report) writeSites(p *page) {
	if len(r.Sites) == 0 {
		return
	}
	const row = "  %-40s %11s %11s %11s %11s"
	p.line("\n%-42s %11s %11s %11s %11s", "On which site?", "fare worse", "refused", "changed", "requests")
	sites, tellRest := firstRows(p, r.Sites, "site")
	for _, s := range sites {
		host := clip(cmp.Or(s.Host, "(no host in the log)"), 0, 40)
		p.line(row, host, comma(s.Harmed), comma(s.Rejected), comma(s.Changed), comma(s.Requests))
	}
	tellRest()
}

// writeReplay shows the two main causes of mismatches and, of each kind of difference,
// the one with the fewest findings.
func writeReplay(p *page, result *replay.Result) {
	p.line("  Replayed %s: %s the same, %s different, %s mismatched, %s unstable; %s skipped",
		counted(result.Sampled, "URL"), comma(result.Same), comma(len(result.Differences)),
		comma(result.Mismatched), comma(result.Unstable), comma(result.Skipped))
	for _, m := range result.Mismatches[:min(len(result.Mismatches), 2)] {
		got := fmt.Sprintf(" got %d", m.Got)
		if m.Location != "" {
			got += " to " + clip(m.Location, 0, 35)
		}
		if m.Logged != 0 {
			got += fmt.Sprintf(", where the log has %d", m.Logged)
		}
		p.line("  %-18s %10s  %s", "mismatched", comma(m.URLs), m.Cause.Meaning())
		p.line("      %s%s", clip(m.Raw, 0, screenWidth-6-len(got)), got)
	}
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
		if d.Excerpt != "" {
			p.paragraph("      ", d.Excerpt)
		}
		p.hint("to avoid:", d.Hint)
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
	r.writeLeftOut(p)
	if len(r.Next.Settings) == 0 {
		p.line("  The log speaks for no further setting.")
	} else {
		p.line("  This leaves %s, with no new hazard in this log. Put it in your config and --replay that:",
			counted(r.Next.WithAdvice, "key"))
	}
	if r.Next.leavesHazard {
		p.line("  A hazard remains: its line needs a matcher, or would loosen the config. That is left to you.")
	}
	if r.Replay != nil && len(r.Replay.Differences) > 0 {
		p.line("  The block rests on the log alone. Add the lines that the replay names above.")
	}
	if r.Next.Caddyfile != "" {
		p.WriteString("\n" + r.Next.Caddyfile)
	}
}

// writeLeftOut lists the fixes and the timestamps that would save keys, but that the block lacks.
func (r *Report) writeLeftOut(p *page) {
	const shown = 2 // of each
	var rows []OtherFix
	for _, fix := range r.Next.OtherFixes[:min(len(r.Next.OtherFixes), shown)] {
		if fix.Setting, _, _ = strings.Cut(fix.Setting, " #"); fix.KeysSaved > 0 {
			rows = append(rows, fix)
		}
	}
	for _, t := range r.Next.Timestamps[:min(len(r.Next.Timestamps), shown)] {
		rows = append(rows, OtherFix{"drop " + t.Name, t.KeysSaved, t.RequestsChanged, "its values are timestamps"})
	}
	if len(rows) > 0 {
		p.line("  Not advised, with the keys that each saves and the requests that it changes:")
	}
	for _, fix := range rows {
		p.line("      %-22s %10s %17s  %s",
			fix.Setting, counted(fix.KeysSaved, "key"), counted(fix.RequestsChanged, "request"), fix.Reason)
	}
}
