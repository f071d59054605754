package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
)

const rowsShown = 3 // of each list; --json and --html have them all

// Text returns the report on about one screen, with the verdict first. Harmless changes give way to what breaks.
func (r *Report) Text() string {
	for findings := rowsShown; ; findings-- {
		if text := r.textWith(findings); findings == 0 || strings.Count(text, "\n") <= screenHeight {
			return text
		}
	}
}

func (r *Report) textWith(mostFindings int) string {
	var p page
	p.paragraph("", r.Headline())
	p.paragraph("", "Next: "+r.NextStep)
	p.line("")
	for _, sentence := range r.AboutInput() {
		p.paragraph("", sentence)
	}
	r.writeBreaks(&p)
	r.writeSections(&p)
	r.writeChanges(&p, mostFindings)
	p.section("What do I gain?", r.AboutGain())
	p.section("What next?", r.AboutAdvice())
	if r.Next.Caddyfile != "" {
		p.WriteString("\n" + r.Next.Caddyfile)
	}
	return p.String()
}

func (p *page) section(heading string, sentences []string) {
	p.line("\n%s", heading)
	for _, sentence := range sentences {
		p.paragraph("  ", sentence)
	}
}

// firstRows returns the rows that fit the screen, and a function that says how many did not.
func firstRows[T any](p *page, all []T, most int, noun string) (shown []T, tellRest func()) {
	return all[:min(len(all), most)], func() {
		if most == 0 && len(all) > 0 {
			p.line("  --html and --json list %s.", counted(len(all), noun))
		} else if len(all) > most {
			p.line("  and %s, which --html and --json list", counted(len(all)-most, "more "+noun))
		}
	}
}

// hint moves a long comment to lines of its own, so that the line before it can be pasted.
func (p *page) hint(label, hint string) {
	const room = screenWidth - 16
	for line := range strings.Lines(hint) {
		setting, comment, hasComment := strings.Cut(strings.TrimSpace(line), " # ")
		if !hasComment || len(line) <= room {
			setting, comment = strings.TrimSpace(line), ""
		}
		if p.paragraph(fmt.Sprintf("      %-9s ", label), setting); comment != "" {
			p.paragraph("      why:      ", comment)
		}
		label = ""
	}
}

func (r *Report) writeBreaks(p *page) {
	p.line("\nWhat breaks?")
	if len(r.Rejections)+len(r.Hazards) == 0 {
		p.line("  Nothing in the log: no request that works would be rejected or harmed.")
	}
	rejections, tellRest := firstRows(p, r.Rejections, rowsShown+1, "cause")
	for _, f := range rejections {
		e := f.Examples[0]
		p.paragraph("  ", f.Summary())
		if e.Other != "" {
			e.Raw += " to " + e.Other
		}
		p.line("      %s%s", e.site(), clip(e.Raw, e.focus, screenWidth-6-len(e.site())))
		p.hint("to allow:", f.Hint)
	}
	tellRest()
	for _, h := range r.Hazards {
		p.paragraph("  ", h.Summary())
		p.line("      %s", h.Examples[0].hazard(screenWidth-6))
		p.hint("to avoid:", h.Hint)
	}
	for _, sentence := range r.AboutUncounted() {
		p.paragraph("  ", sentence)
	}
	if r.Replay != nil {
		r.writeReplay(p)
	}
}

// writeReplay shows the two main causes of mismatches and, of each kind of difference, the one with the fewest findings.
func (r *Report) writeReplay(p *page) {
	p.paragraph("  ", r.AboutReplay())
	for _, m := range r.Replay.Mismatches[:min(len(r.Replay.Mismatches), 2)] {
		got := fmt.Sprintf(" got %d", m.Got)
		if m.Location != "" {
			got += " to " + clip(m.Location, 0, 35)
		}
		if m.Logged != 0 {
			got += fmt.Sprintf(", where the log has %d", m.Logged)
		}
		p.paragraph("  ", counted(m.URLs, "URL")+" did not respond as in the log. Likely cause: "+m.Cause.Meaning()+".")
		p.line("      %s%s", clip(m.Raw, 0, screenWidth-6-len(got)), got)
	}
	differences := slices.Clone(r.Replay.Differences)
	slices.SortStableFunc(differences, func(x, y replay.Difference) int { return len(x.Findings) - len(y.Findings) })
	counts := map[replay.Kind]int{}
	for _, d := range differences {
		counts[d.Kind]++
	}
	for _, d := range differences {
		if counts[d.Kind] == 0 {
			continue
		}
		p.paragraph("  ", fmt.Sprintf("%s got another %s in the canonical form, such as: %s", counted(counts[d.Kind], "URL"), d.Kind, d.Detail))
		p.change(d.Raw, d.Canonical)
		if d.Excerpt != "" {
			p.paragraph("      ", d.Excerpt)
		}
		p.hint("to avoid:", d.Hint)
		delete(counts, d.Kind)
	}
}

// change shows two forms of a URL on one line, or else on two, from a little before they differ.
func (p *page) change(raw, canonical string) {
	const width = screenWidth - 9
	if len(raw+canonical) < width {
		p.line("      %s -> %s", raw, canonical)
		return
	}
	same, _ := sameEnds(raw, canonical)
	p.line("      %s\n   -> %s", clip(raw, same, width), clip(canonical, same, width))
}

// writeSections names those that are harmed or differ, unless the log has no other.
func (r *Report) writeSections(p *page) {
	hit := slices.DeleteFunc(slices.Clone(r.Sections), func(s Section) bool { return s.Example == nil })
	if len(hit) == 0 || len(r.Sections) == 1 {
		return
	}
	p.line("  By section, with an example:")
	hit, tellRest := firstRows(p, hit, 20, "section")
	for _, s := range hit {
		const leastForExample = 30
		head := "      " + clip(s.Name(), 0, 32) + ": " + s.Summary()
		if room := screenWidth - utf8.RuneCountInString(head) - 1; room >= leastForExample {
			p.line("%s %s", head, clip(s.Example.Raw, s.Example.focus, room))
		} else {
			p.paragraph("      ", head)
			p.line("        %s", clip(s.Example.Raw, s.Example.focus, screenWidth-8))
		}
	}
	tellRest()
}

func (r *Report) writeChanges(p *page, mostFindings int) {
	p.line("\nWhat changes?")
	for _, o := range r.OutcomeRows() {
		p.line("  %-12s %10s %6s  %s", o.Outcome, comma(o.Requests), percent(o.Share), bar(o.Share))
	}
	findings, tellRest := firstRows(p, r.Findings, mostFindings, "finding")
	for _, f := range findings {
		p.paragraph("  ", f.Summary())
		p.line("      %s", f.Examples[0].change(screenWidth-6))
	}
	tellRest()
}

// String says what the requests got, and from how many addresses they came.
func (v Victims) String() string {
	text := "In the log they got " + v.Statuses.String()
	if len(v.Statuses) == 1 && v.Statuses[unknownStatus] > 0 {
		text = "The log does not show what the upstream makes of them"
	}
	switch {
	case v.ClientsAreMore:
		text += "; they came from at least " + counted(v.Clients, "client")
	case v.Clients > 0:
		text += "; they came from " + counted(v.Clients, "client")
	}
	return text + "."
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
