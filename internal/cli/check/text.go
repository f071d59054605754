package check

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/terminal"
)

// Text returns the report for a terminal, site by site.
func (r *Report) Text() string {
	var sites []string
	parts, hasBlock := map[string][]string{}, map[Block]bool{}
	add := func(site, detail, lines string) {
		if parts[site] == nil {
			sites = append(sites, site)
		}
		text := terminal.Wrap("  ", detail)
		if lines != "" {
			text += "\n\t" + strings.ReplaceAll(lines, "\n", "\n\t") + "\n"
		}
		parts[site] = append(parts[site], text)
	}
	for _, p := range r.Problems {
		add(p.Site, string(p.Kind)+": "+p.Detail, p.Hint)
		hasBlock[Block{p.Site, p.Hint}] = true
	}
	for _, b := range r.Blocks {
		if !hasBlock[b] {
			add(b.Site, "To start with canonicalize, add this at the top level of the site:", b.Block)
		}
	}
	for _, n := range r.Notes {
		add(n.Site, "note: "+n.Detail, "")
	}

	var out strings.Builder
	for _, site := range sites {
		fmt.Fprintf(&out, "%s\n%s\n", site, strings.Join(parts[site], "\n"))
	}
	fmt.Fprintf(&out, "%s and %s in %s.\n", english.Plural(len(r.Problems), "problem", ""),
		english.Plural(len(r.Notes), "note", ""), english.Plural(r.Sites, "site", ""))
	if len(r.Blocks) > 0 {
		out.WriteString("Before you load the new config, try it on a log: caddy canonicalize audit --config FILE LOG\n")
	}
	return out.String()
}
