package audit

import (
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/terminal"
)

const (
	screenWidth  = terminal.Width
	screenHeight = 55
	barWidth     = 30
)

// page collects the lines of a report.
type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *page) paragraph(lead, text string) { p.WriteString(terminal.Wrap(lead, text)) }

// site returns the host to write before an example's target.
func (e Example) site() string {
	if !strings.HasPrefix(e.Raw, "/") { // it is about the host, and so has it
		return ""
	}
	return clip(e.Host, 0, 30)
}

// hazard shows the forms that an example of a hazard is about.
func (e Example) hazard(width int) string {
	width -= len(e.site())
	switch {
	case e.Failed != "":
		const worked = " worked"
		failed := fmt.Sprintf(" got %d, but ", e.Status)
		if e.Failed == canonicalSpelling {
			failed = " is canonical and" + failed
		}
		return e.site() + sideBySide(e.Raw, failed, e.Other, width-len(worked)) + worked
	case e.Other != "":
		return e.site() + sideBySide(e.Raw, " and ", e.Other, width)
	}
	return e.site() + e.change(width)
}

// change shows the raw and canonical forms, or as much of them as is about one finding.
func (e Example) change(width int) string {
	fits := len(e.Raw+" -> "+e.Canonical) <= width
	if e.Raw == e.Canonical || (e.findings > 1 && !fits) { // the first difference may be another finding's
		return clip(e.Raw, e.focus, width)
	}
	return sideBySide(e.Raw, " -> ", e.Canonical, width)
}

// sideBySide shows two forms, cut around their first difference if need be.
func sideBySide(a, between, b string, width int) string {
	if len(a)+len(between)+len(b) <= width {
		return a + between + b
	}
	same, _ := sameEnds(a, b)
	half := (width - len(between)) / 2
	return clip(a, same, half) + between + clip(b, same, half)
}

// sameEnds returns how many bytes two texts share at their start, and how many more at their end.
func sameEnds(a, b string) (start, end int) {
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}

// clip cuts ASCII text to a width, keeping the byte at focus in view.
func clip(s string, focus, width int) string {
	if len(s) <= width {
		return s
	}
	lead := ""
	if start := focus - width/3; start > 0 {
		lead, s, width = "…", s[start:], width-1
	}
	if len(s) > width {
		s = s[:width-1] + "…"
	}
	return lead + s
}

func bar(fraction float64) string {
	if full := int(math.Round(fraction * barWidth)); full > 0 || fraction == 0 {
		return strings.Repeat("█", full)
	}
	return "▏"
}

func percent(fraction float64) string {
	switch {
	case 0 < fraction && fraction < 0.001:
		return "<0.1%"
	case 0.999 < fraction && fraction < 1:
		return ">99.9%"
	}
	return fmt.Sprintf("%.1f%%", 100*fraction)
}

func comma(n int) string { return humanize.Comma(int64(n)) }

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return comma(n) + " " + noun
}
