package audit

import (
	"cmp"
	_ "embed"
	"html/template"
	"io"
	"slices"
	"strings"
)

//go:embed report.html
var pageText string

var pageTemplate = template.Must(template.New("report").Funcs(template.FuncMap{
	"comma": comma, "percent": percent, "marked": marked,
	"width": func(part, whole int) float64 { return 100 * share(part, whole) },
	"minus": func(a, b int) int { return a - b },
}).Parse(pageText))

// WriteHTML writes the whole report as one page, which needs no script and loads nothing.
func (r *Report) WriteHTML(w io.Writer) error { return pageTemplate.Execute(w, r) }

// LargestSections returns those with the most cache keys before the policy.
func (r *Report) LargestSections() []Section {
	const shown = 15
	all := slices.DeleteFunc(slices.Clone(r.Sections), func(s Section) bool { return s.KeysBefore() == 0 })
	slices.SortStableFunc(all, func(x, y Section) int { return cmp.Compare(y.KeysBefore(), x.KeysBefore()) })
	return all[:min(len(all), shown)]
}

// KeysBefore counts the section's cache keys without the handler.
func (s Section) KeysBefore() int { return s.Keys + s.KeysSaved }

// A MarkedURL is cut around the part in which it differs from another.
type MarkedURL struct{ Start, Changed, End string }

// marked returns a URL and, if there is one, its canonical form.
func marked(raw, canonical string) []MarkedURL {
	if canonical == "" || canonical == raw {
		return []MarkedURL{{Start: raw}}
	}
	start, end := sameEnds(raw, canonical)
	cut := func(url string) MarkedURL {
		return MarkedURL{url[:start], url[start : len(url)-end], url[len(url)-end:]}
	}
	return []MarkedURL{cut(raw), cut(canonical)}
}

// Marked returns the example with its host.
func (e Example) Marked() []MarkedURL {
	forms := marked(e.Raw, e.Canonical)
	for i := range forms {
		if strings.HasPrefix(e.Raw, "/") {
			forms[i].Start = e.Host + forms[i].Start
		}
	}
	return forms
}
