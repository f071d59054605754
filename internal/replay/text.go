package replay

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/html"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// textOf returns what is compared of a body: for HTML its visible text, since
// nonces stand in attributes and scripts, and never an echo of either URL.
func (p Pair) textOf(a answer) string {
	if strings.Contains(strings.ToLower(a.header.Get("Content-Type")), "html") {
		return p.withoutEchoes(visibleText(a.body))
	}
	return p.withoutEchoes(jsonEscapes.Replace(html.UnescapeString(a.body))) // as in a feed, or in JSON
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
	rawPath, rawQuery := rawurl.CutQuery(p.Request.Target)
	path, query := rawurl.CutQuery(p.Decision.Forward)
	parts := []string{p.Request.Target, p.Decision.Forward}
	if rawPath != path {
		parts = append(parts, rawPath, path)
	}
	if rawQuery != query {
		parts = append(parts, rawQuery, query, strings.TrimPrefix(rawQuery, "?"), strings.TrimPrefix(query, "?"))
	}
	var echoes []string
	for _, part := range parts {
		if len(part) > 1 { // a lone / is everywhere
			decoded := rawurl.Decode(part)
			echoes = append(echoes, part, decoded, strings.ReplaceAll(decoded, "+", " "), url.QueryEscape(part))
		}
	}
	slices.SortStableFunc(echoes, func(a, b string) int { return len(b) - len(a) })
	var replacements []string
	for _, echo := range echoes {
		replacements = append(replacements, echo, "")
	}
	return strings.NewReplacer(replacements...).Replace(text)
}

// areEchoesAlike reports two Locations that differ only in the URL that they
// carry, as in /login?next=%2Fa%3Fb.
func (p Pair) areEchoesAlike(a, b string) bool {
	return p.withoutEchoes(rawurl.Decode(a)) == p.withoutEchoes(rawurl.Decode(b))
}
