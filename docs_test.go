package canonicalize

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"

	_ "github.com/caddyserver/caddy/v2/modules/standard"
)

// These tests keep the manual true to the code.

func pages(t *testing.T) []string {
	t.Helper()
	names, err := filepath.Glob("docs/*.md")
	if err != nil {
		t.Fatal(err)
	}
	return append(names, "README.md", "CONTRIBUTING.md", "CHANGELOG.md")
}

func manual(t *testing.T) string {
	t.Helper()
	var all strings.Builder
	for _, page := range pages(t) {
		all.WriteString(testkit.Read(t, page) + "\n")
	}
	return all.String()
}

// rows returns the cells of the tables whose header starts so, without backticks around them.
func rows(t *testing.T, header string) (all [][]string) {
	t.Helper()
	for _, table := range strings.Split(manual(t), "\n"+header)[1:] {
		table, _, _ = strings.Cut(table, "\n\n")
		for _, line := range strings.Split(strings.TrimSpace(table), "\n")[2:] {
			cells := strings.Split(strings.ReplaceAll(line, `\|`, "\x00"), "|")
			for i, cell := range cells {
				cells[i] = strings.Trim(strings.ReplaceAll(cell, "\x00", "|"), "` ")
			}
			all = append(all, cells[1:len(cells)-1])
		}
	}
	if all == nil {
		t.Fatalf("no table starts with %q", header)
	}
	return all
}

func matches(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if found == nil {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func engine(t *testing.T, settings string) *normalize.Normalizer {
	t.Helper()
	return compile(t, testkit.Settings(settings).Directive()).decider.Engine
}

func loadJSON(text []byte) error {
	var h Handler
	return cmp.Or(caddy.StrictUnmarshalJSON(text, &h), h.Check())
}

// treatmentsOf writes a finding's treatments in a component, with the default in bold.
func treatmentsOf(rules *policy.Rules, c policy.Component, f policy.Finding) string {
	var names []string
	for _, treatment := range f.Treatments() {
		if names = append(names, treatment.String()); treatment == rules.Treatment(c, f) {
			names[len(names)-1] = "**" + treatment.String() + "**"
		}
	}
	return strings.Join(names, " ")
}

// expectExample takes a cell such as "`query drop cb`: `/?cb` → `/`". Without an arrow, the URL must be rejected.
func expectExample(t *testing.T, f policy.Finding, cell string) {
	t.Helper()
	setting, example, hasSetting := strings.Cut(cell, "`: `")
	if !hasSetting {
		setting, example = "reject "+f.String(), cell
	}
	input, want, isFixed := strings.Cut(example, "` → `")
	if isFixed && !hasSetting {
		setting = "fix " + f.String()
	}
	res, err := engine(t, "tolerant | "+setting).Reference(input)
	found := slices.Collect(res.Findings.All())
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		found = []normalize.Found{rejection.Found}
	}
	if res.Canonical != want || !slices.ContainsFunc(found, func(found normalize.Found) bool { return found.Finding == f }) {
		t.Errorf("%s: %s gives %q and %v", f, input, res.Canonical, found)
	}
}

func TestManualFindings(t *testing.T) {
	rules, listed := engine(t, "tolerant").Rules(), 0
	for header, components := range map[string][]policy.Component{
		"path and query": {policy.Path, policy.Query}, "path": {policy.Path}, "query": {policy.Query},
		"host": {policy.Host}, "whole URL": {policy.Target},
	} {
		for _, row := range rows(t, "| finding in the "+header+" |") {
			var f policy.Finding
			if err := f.UnmarshalText([]byte(row[0])); err != nil {
				t.Fatal(err)
			}
			for _, c := range []policy.Component{policy.Path, policy.Query, policy.Host} {
				if (rules.Treatment(c, f) != 0) != slices.Contains(components, c) {
					t.Errorf("the manual is wrong about whether %s occurs in the %s", f, c)
				}
			}
			if want := treatmentsOf(rules, components[0], f); row[3] != want || row[4] == "" {
				t.Errorf("%s: the manual has %q and the risk %q, the code %q", f, row[3], row[4], want)
			}
			expectExample(t, f, row[2])
			listed++
		}
	}
	if listed != len(policy.Findings()) {
		t.Errorf("the manual has %d findings, the code %d", listed, len(policy.Findings()))
	}
	for _, row := range rows(t, "| mode | `bad_escape`") {
		rules := engine(t, row[0]).Rules()
		if got := fmt.Sprint(rules.Treatment(policy.Query, policy.BadEscape), rules.Treatment(policy.Path, policy.BadUTF8)); got != row[1]+" "+row[2] {
			t.Errorf("%v: the code has %s", row, got)
		}
	}
}

func TestManualExamples(t *testing.T) {
	for _, row := range rows(t, "| policy | input | result |") {
		res, err := engine(t, strings.ReplaceAll(row[0], "`, `", " | ")).Reference(row[1])
		got := res.Canonical
		if rejection, ok := errors.AsType[*normalize.Error](err); ok {
			got = "rejected: `" + rejection.Found.String()
		}
		if got != row[2] {
			t.Errorf("%v: the code gives %s", row, got)
		}
	}
}

func TestManualPunctuation(t *testing.T) {
	engines := []*normalize.Normalizer{engine(t, "tolerant"), engine(t, "tolerant | preset cache")}
	places := []struct{ before, separators string }{{"/x", "/?"}, {"/?x", "&="}, {"/?a=x", "&"}}
	covered := map[string]bool{}
	for _, row := range rows(t, "| characters |") {
		for c := range strings.FieldsSeq(row[0]) {
			covered[c] = true
			escape := fmt.Sprintf("%%%02X", c)
			for column, cell := range row[1:] {
				place := places[column/2]
				result := func(text string) string {
					res, _ := engines[column%2].Target(place.before + text + "y")
					return strings.TrimSuffix(strings.TrimPrefix(res.Canonical, place.before), "y")
				}
				want := map[string]string{
					"raw": c + c, "encoded": escape + escape, "as sent": c + escape, "separator": c + escape, "+` becomes `%20": "%20" + escape,
				}[cell]
				if got := result(c) + result(escape); got != want || strings.Contains(place.separators, c) != (cell == "separator") {
					t.Errorf("%s, column %d: the manual says %q, the code gives %q", c, column+1, cell, got)
				}
			}
		}
	}
	if len(covered) != 32 {
		t.Errorf("the table has %d of ASCII's 32 punctuation characters", len(covered))
	}
	for _, row := range rows(t, "| in | `decode` may list") {
		for c := range covered {
			for i, setting := range []string{"decode", "encode"} {
				err := loadJSON(fmt.Appendf(nil, `{"policy": {%q: {%q: %q}}}`, row[0], setting, c))
				if (err == nil) != strings.Contains(row[1+i], c) {
					t.Errorf("%s %s %s: the code says %v", row[0], setting, c, err)
				}
			}
		}
	}
}

func TestManualLists(t *testing.T) {
	text := manual(t)
	const quoted = "`([^`]+)`"
	tracking, _, _ := engine(t, "tolerant | version 2").Rules().Params()
	listed := matches(t, quoted, matches(t, `(?s)## Tracking list\n\n(.*?)\n\nGeneric`, text)[0])
	if !slices.Equal(listed, tracking) {
		t.Errorf("the manual's tracking list is %v, the code's %v", listed, tracking)
	}
	for _, name := range matches(t, quoted, matches(t, `(?s)- the names (.*?)\n\n`, text)[0]) {
		if got := (logtext.Redactor{}).URL("/?" + name + "=1"); !strings.HasSuffix(got, "=REDACTED") {
			t.Errorf("the manual calls %s secret, and the code shows %s", name, got)
		}
	}
}

func TestManualConfigs(t *testing.T) {
	text := manual(t)
	for _, config := range matches(t, "(?s)```caddyfile\n(.*?)```", text) {
		if !strings.Contains(config, "example.com {") {
			config = ":80\n" + config
		}
		if _, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(config), nil); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
	for _, config := range matches(t, "(?s)```json\n(.*?)```", text) {
		if err := loadJSON([]byte(strings.Replace(config, `"handler": "canonicalize",`, "", 1))); err != nil {
			t.Errorf("%s: %v", config, err)
		}
	}
	for _, preset := range policy.Choices[policy.Preset]() {
		spelledOut := matches(t, "(?s)### `"+string(preset)+"`\n.*?```caddyfile\n(.*?)```", text)[0]
		if compile(t, spelledOut).decider.PolicyID != engine(t, "tolerant | preset "+string(preset)).Rules().ID() {
			t.Errorf("the manual's preset %s is not the code's", preset)
		}
	}
}

func TestManualLinks(t *testing.T) {
	for _, page := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(testkit.Read(t, page), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if link[2] != "" && !strings.Contains(strings.NewReplacer(" ", "-", "`", "", "'", "", ".", "", "/", "", ",", "", ":", "").Replace(strings.ToLower(testkit.Read(t, target))), "#-"+link[2]+"\n") {
				t.Errorf("%s: %s has no heading %s", page, target, link[2])
			}
		}
	}
}
