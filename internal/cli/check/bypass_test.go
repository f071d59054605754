package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestProblemsAndNotes(t *testing.T) {
	for _, c := range testkit.CheckedSites(t) {
		eachForm(t, c.Site, func(report *check.Report) {
			var got []string
			for _, p := range report.Problems {
				got = append(got, fmt.Sprintf("%s %s => %s", p.Kind, p.Example, hintOf(p)))
			}
			hasPart := func(n check.Note, part string) bool { return strings.Contains(n.Detail, part) }
			if !slices.Equal(got, c.Problems) || !slices.EqualFunc(report.Notes, c.Notes, hasPart) {
				t.Errorf("%s\n got %q\nwant %q and %q\n%s", c.Site, got, c.Problems, c.Notes, report.Text())
			}
		})
	}
}

func TestManyRulesAndRoutesAreSampledWithANote(t *testing.T) {
	site := "canonicalize; APP"
	for i := range 100 {
		site += fmt.Sprintf("; uri /v%d/* strip_prefix /v%[1]d; respond /s%[1]d* 403", i)
	}
	eachForm(t, site, func(report *check.Report) {
		if len(report.Problems) != 1 || len(report.Notes) != 1 || !strings.Contains(report.Notes[0].Detail, "too many rules") {
			t.Error(report.Text())
		}
	})
}
