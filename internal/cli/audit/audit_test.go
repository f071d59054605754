package audit_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

type checker interface{ Fatal(...any) }

func newAudit(t checker, p policy.Policy) (*audit.Audit, *decide.Decider) {
	d, err := decide.New(config.Settings{Policy: p})
	if err != nil {
		t.Fatal(err)
	}
	toTheOne := func(*decide.Request) (int, error) { return 0, nil }
	return audit.New([]audit.Directive{{Decider: d}}, toTheOne, logtext.Redactor{}), d
}

func add(t checker, a *audit.Audit, requests ...accesslog.Request) {
	for _, r := range requests {
		if err := a.Add(r); err != nil {
			t.Fatal(err)
		}
	}
}

func reportOf(t checker, p policy.Policy, log io.Reader) *audit.Report {
	a, _ := newAudit(t, p)
	var reader accesslog.Reader
	err := reader.Read(log, func(r accesslog.Request) { add(t, a, r) }, func(line int) { a.Skip("log", line) })
	if err != nil {
		t.Fatal(err)
	}
	if err := a.Finish(); err != nil {
		t.Fatal(err)
	}
	return a.Report(reader.Formats(), reader.Warnings())
}

func report(t checker, log string) *audit.Report {
	return reportOf(t, policy.Policy{}, strings.NewReader(log))
}

const sample = `/~ann
/%7eann
/%7Eann
/%7Eann
not a request
/s?q=1&page=2
/s?page=2&q=1
/s?page=2&q=1&utm_id=1
/s?page=2&q=1&utm_id=2
/s?page=3&q=1
/a%00?token=hunter2
http://Example.com/
- - - [now] "POST /%61 HTTP/1.1" 200 0
- - - [now] "OPTIONS * HTTP/1.1" 200 0
`

func TestText(t *testing.T) {
	if got, want := report(t, sample).Text(), testkit.Read(t, "internal/cli/audit/testdata/report.txt"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// Scripts rest on these names and values.
func TestJSON(t *testing.T) {
	got, _ := json.MarshalIndent(report(t, sample), "", "\t")
	if want := testkit.Read(t, "internal/cli/audit/testdata/report.json"); string(got)+"\n" != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestALongExampleIsCutAroundItsFinding(t *testing.T) {
	filler := strings.Repeat("x", 200)
	text := report(t, "/%61"+filler+"|"+filler+"\n/"+filler+"%2f"+filler+"\n/"+filler+"%00"+filler).Text()
	for _, want := range []string{
		`needless_escape.*\n +/%61x+…\n`, `unescaped.*\n +…x+\|x+…\n`, `hex_case.*\n +…x+%2fx+… -> …x+%2Fx+…\n`,
		`\n +…x+%00x+…\n`,
	} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no line matches %s in\n%s", want, text)
		}
	}
}

func TestAPageIDIsNamedButNeverDropped(t *testing.T) {
	var log strings.Builder
	for i := range 100 {
		fmt.Fprintf(&log, "/p?id=%d\n/app.js?cb=%d&v=1\n/x?%d\n", i, i/2, i)
	}
	next := report(t, log.String()+"/app.js?v=1\n").Next
	if fmt.Sprint(next.Params) != "[{id 99 0 0} {cb 50 0 0}]" || strings.Contains(next.Caddyfile, "drop") ||
		strings.Contains(next.Caddyfile, "only") {
		t.Errorf("got %v and\n%s", next.Params, next.Caddyfile)
	}
}

// The audit keeps hashes and running lists. This keeps every URL instead.
func TestCountsAgreeWithPlainSets(t *testing.T) {
	testkit.Check(t, 150, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		a, g := newAudit(t, p)
		p = config.Settings{Policy: p}.With(config.AddPreset(p, policy.Cache)).Policy
		_, preset := newAudit(t, p)

		spelling := rapid.StringMatching(`/(a|%61|b|%62|c|%63|d|%64)(x|%78|y)(\?a&b|\?b&a)?`)
		targets := rapid.SliceOfN(rapid.OneOf(spelling, spelling, testkit.Targets()), 80, 80).Draw(t, "targets")
		groups, withPreset := map[string]map[string]bool{}, map[string]bool{}
		var rejected, changed, before int
		for _, target := range targets {
			add(t, a, accesslog.Request{Method: "GET", Target: target})
			key := g.Reference(target).Forward
			if key == "" {
				rejected++
				continue
			}
			if key != target {
				changed++
			}
			if groups[key] == nil {
				groups[key] = map[string]bool{}
			}
			groups[key][target], withPreset[cmp.Or(preset.Reference(target).Forward, key)] = true, true
		}
		var sizes, gotSizes []int
		for group := range maps.Values(groups) {
			if before += len(group); len(group) > 1 {
				sizes = append(sizes, len(group))
			}
		}
		slices.SortFunc(sizes, func(x, y int) int { return y - x })

		r := a.Report(nil, nil)
		for _, group := range r.Groups {
			gotSizes = append(gotSizes, group.Spellings)
		}
		got := fmt.Sprint(r.Requests, r.Rejected, r.Changed, r.DistinctBefore, r.DistinctAfter, r.Next.WithPreset,
			gotSizes)
		want := fmt.Sprint(len(targets), rejected, changed, before, len(groups), len(withPreset),
			sizes[:min(len(sizes), 5)])
		if got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
		if text := r.Text(); strings.ContainsFunc(text, func(c rune) bool {
			return !unicode.IsPrint(c) && c != '\n' && c != '\t' || c == unicode.ReplacementChar
		}) {
			t.Fatalf("a byte from the log reached the terminal: %q", text)
		}
	})
}
