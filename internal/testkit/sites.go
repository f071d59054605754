package testkit

import (
	"strings"
	"testing"
)

// A CheckedSite is a site on one line, with what "caddy canonicalize check" must say about it.
type CheckedSite struct {
	Site            string
	Problems, Notes []string
}

// CheckedSites returns the test sites of the check.
func CheckedSites(t testing.TB) (sites []CheckedSite) {
	t.Helper()
	for line := range strings.Lines(Read(t, "internal/cli/check/testdata/sites.txt")) {
		text := strings.TrimSpace(line)
		switch note, isNote := strings.CutPrefix(text, "note "); {
		case line[0] == '#':
		case line[0] != '\t':
			sites = append(sites, CheckedSite{Site: text})
		case isNote:
			sites[len(sites)-1].Notes = append(sites[len(sites)-1].Notes, note)
		default:
			sites[len(sites)-1].Problems = append(sites[len(sites)-1].Problems, text)
		}
	}
	return sites
}

// OnSeveralLines turns a site on one line into Caddyfile text.
var OnSeveralLines = strings.NewReplacer("; ", "\n", " { ", " {\n", " }", "\n}", "GUARD", "canonicalize {\npreset guard\n}")
