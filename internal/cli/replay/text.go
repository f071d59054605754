package replay

import (
	"regexp"
	"strings"
	"unicode"

	"golang.org/x/net/html"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// textOf returns what is compared of a body: for HTML its visible text, since
// nonces stand in attributes and scripts. It has no echo of either URL, no value
// of the operator's header fields, and no timing.
func (p Pair) textOf(a answer) string {
	var text string
	if strings.Contains(strings.ToLower(a.header.Get("Content-Type")), "html") {
		text = visibleText(a.body)
	} else {
		text = jsonEscapes.Replace(html.UnescapeString(a.body)) // as in a feed, or in JSON
	}
	return timing.ReplaceAllString(p.scrubber.Replace(p.withoutEchoes(text)), "(time)")
}

// Two cached copies of a page differ in their dates and clock times, and each is the same every time.
// A footer's "16ms" takes so few values that it could differ in every response by chance.
var timing = regexp.MustCompile(strings.Join([]string{
	`\b\d{4}[-/]\d\d[-/]\d\d(T\d\d:\d\d(:\d\d([.,]\d+)?)?Z?)?`,
	`\b\d\d?[./]\d\d?[./]\d{4}\b`,
	`\b((Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?(\d\d? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?( \d\d?,?)? \d{4}\b`,
	`\b\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[aApP][mM])?\b`,
	`\b\d+(\.\d+)? ?(ms|µs)\b|\b\d+\.\d+ ?(s|secs?|seconds)\b`,
}, "|"))

// excerpt returns the text around an offset, as it may be shown. A page has no
// syntax that marks a secret. So this hides whatever looks like a key, and all
// that follows a name such as "password". In a script, such a name is a variable.
func (p Pair) excerpt(text string, at int, isCode bool) string {
	const searched, before, after = 200, 20, 30 // bytes
	redactor, start := p.Decider.Redactor, max(at-searched, 0)
	text, at = text[start:min(at+searched, len(text))], at-start
	var shown strings.Builder
	end := 0 // of the last field
	for _, span := range field.FindAllStringIndex(text, -1) {
		gap, name := text[end:span[0]], text[span[0]:span[1]]
		if end >= at+after {
			return redactor.Line(shown.String()) + "..."
		}
		end = span[1]
		isName := !isCode && redactor.HasSecret("/?"+name+"=x") && !looksLikeKey(name)
		if end > at-before {
			if looksLikeKey(name) {
				name = logtext.Redacted
			}
			if shown.Len() > 0 {
				shown.WriteString(gap)
			}
			shown.WriteString(name)
		}
		if isName && end > at-searched/2 {
			return redactor.Line(strings.TrimSpace(shown.String() + " " + logtext.Redacted))
		}
	}
	return redactor.Line(shown.String() + text[end:])
}

var field = regexp.MustCompile(`[\pL\pN_+@-]+`)

// looksLikeKey tells a random text from a long identifier by its digits, and by how often it changes its case.
func looksLikeKey(text string) bool {
	digits, capitals := 0, 0
	for _, r := range text {
		if unicode.IsDigit(r) {
			digits++
		} else if unicode.IsUpper(r) {
			capitals++
		}
	}
	return len(text) >= 32 || (len(text) >= 12 && (digits >= 3 || 4*(digits+capitals) > len(text)))
}

var jsonEscapes = strings.NewReplacer(`\/`, "/", `\u0026`, "&", `\u0027`, "'")

func visibleText(page string) string {
	var words []string
	var isHidden bool
	tokens := html.NewTokenizer(strings.NewReader(page))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		if kind == html.TextToken && !isHidden {
			words = append(words, strings.Fields(string(tokens.Text()))...)
		}
		// The tokenizer gives all that is inside these as one text.
		name, _ := tokens.TagName()
		isHidden = kind == html.StartTagToken && (string(name) == "script" || string(name) == "style")
	}
	return strings.Join(words, " ")
}

// withoutEchoes removes both targets, and their paths and queries where those
// differ, as they were sent, decoded, or escaped once more for a link.
func (p Pair) withoutEchoes(text string) string {
	parts := differingParts(p.Logged, p.Canonical)
	if p.Request.Target != p.Logged { // the application may echo it without its prefix
		parts = append(parts, differingParts(p.Request.Target, p.Decision.Forward)...)
	}
	var echoes []string
	for _, part := range parts {
		if len(part) > 1 { // a lone / is everywhere
			echoes = append(echoes, spellingsOf(part)...)
		}
	}
	return replacerOf(echoes, "").Replace(text)
}

func differingParts(raw, canonical string) []string {
	rawPath, rawQuery := rawurl.CutQuery(raw)
	path, query := rawurl.CutQuery(canonical)
	parts := []string{raw, canonical}
	if rawPath != path {
		parts = append(parts, rawPath, path)
	}
	if rawQuery != query {
		parts = append(parts, rawQuery, query, strings.TrimPrefix(rawQuery, "?"), strings.TrimPrefix(query, "?"))
	}
	return parts
}

// areEchoesAlike reports two Locations that differ only in the URL that they
// carry, as in /login?next=%2Fa%3Fb.
func (p Pair) areEchoesAlike(a, b string) bool {
	return p.withoutEchoes(rawurl.Decode(a)) == p.withoutEchoes(rawurl.Decode(b))
}
