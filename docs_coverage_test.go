package canonicalize

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// These tests fail on something that the code has and the manual lacks.

const backticked = "`([^`]+)`"

// documented returns the names in the first column of the tables with this header.
func documented(t *testing.T, header string) (names []string) {
	for _, row := range rows(t, header) {
		names = append(names, matches(t, backticked, "`"+row[0]+"`")...)
	}
	return names
}

func expectSameNames(t *testing.T, what string, inManual, inCode []string) {
	t.Helper()
	slices.Sort(inManual)
	slices.Sort(inCode)
	if inManual, inCode = slices.Compact(inManual), slices.Compact(inCode); !slices.Equal(inManual, inCode) {
		t.Errorf("%s:\nthe manual has %q\n  the code has %q", what, inManual, inCode)
	}
}

func TestManualHasEverySetting(t *testing.T) {
	var settings []string
	for _, block := range []config.Block{config.TopLevel, config.PathBlock, config.QueryBlock} {
		settings = append(settings, config.Subdirectives(block)...)
	}
	for _, page := range []string{"docs/directive.md", "caddyfile.go"} {
		syntax := matches(t, `(?s)(canonicalize \[<matcher>\].*?origin_redirects)`, testkit.Read(t, page))[0]
		for _, name := range settings {
			if !strings.Contains(syntax, name) {
				t.Errorf("the syntax in %s lacks %s", page, name)
			}
		}
	}
	for _, name := range config.ParamSettings() {
		if !strings.Contains(testkit.Read(t, "docs/directive.md"), "\n| `"+name) {
			t.Errorf("docs/directive.md lacks %s", name)
		}
	}
	bullets := matches(t, "(?m)^- \\*\\*(`.*?)\\*\\* ", testkit.Read(t, "docs/directive.md"))
	expectSameNames(t, "settings", matches(t, backticked, strings.Join(bullets, " ")), settings)
}

// jsonNames returns the names of a type's JSON members, at any depth.
func jsonNames(t reflect.Type, seen map[reflect.Type]bool) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct || seen[t] {
		return nil
	}
	seen[t] = true
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
		if field.IsExported() {
			names = append(names, jsonNames(field.Type, seen)...)
		}
	}
	return names
}

func TestManualHasEveryJSONName(t *testing.T) {
	for page, root := range map[string]reflect.Type{
		"docs/directive.md": reflect.TypeFor[Handler](), "docs/commands.md": reflect.TypeFor[audit.Report](),
	} {
		section := matches(t, `(?s)## JSON(?: of the audit)?\n(.*?)(?:\n## |$)`, testkit.Read(t, page))[0]
		for _, name := range jsonNames(root, map[reflect.Type]bool{}) {
			if !strings.Contains(section, `"`+name+`"`) && !strings.Contains(section, "`"+name+"`") {
				t.Errorf("%s lacks the JSON name %s", page, name)
			}
		}
	}
}

func TestManualHasEveryPlaceholderAndLogField(t *testing.T) {
	var placeholders []string
	for _, name := range matches(t, `case "(\w+)":`, testkit.Read(t, "state.go")) {
		placeholders = append(placeholders, "{http.canonicalize."+name+"}")
	}
	const placeholder = `(\{http\.canonicalize\.\w+\})`
	expectSameNames(t, "the table of placeholders", documented(t, "| placeholder |"), slices.Clone(placeholders))
	expectSameNames(t, "placeholders anywhere", matches(t, placeholder, manual(t)), slices.Clone(placeholders))
	expectSameNames(t, "the Handler's comment", matches(t, placeholder, testkit.Read(t, "module.go")), placeholders)

	logged := matches(t, `(?:zap\.String|zap\.Int64|enc\.Add\w+)\("(\w+)"`, testkit.Read(t, "log.go"))
	expectSameNames(t, "log fields", documented(t, "| log field |"), logged)
}

func TestManualHasEveryMetric(t *testing.T) {
	var inManual, inCode []string
	for _, row := range rows(t, "| counter |") {
		inManual = append(inManual, row[0]+" "+strings.Join(matches(t, "`(\\w+)`", "`"+row[1]+"`"), ","))
	}
	for _, collector := range collectors {
		descriptions := make(chan *prometheus.Desc, 1)
		collector.Describe(descriptions)
		text := (<-descriptions).String()
		inCode = append(inCode, matches(t, `fqName: "(\w+)"`, text)[0]+" "+matches(t, `variableLabels: \{(.*?)\}`, text)[0])
	}
	expectSameNames(t, "metrics", inManual, inCode)
}

func TestManualHasEveryFlag(t *testing.T) {
	root := new(cobra.Command)
	cli.Canonicalize.CobraFunc(root)
	for _, cmd := range append(root.Commands(), root) {
		for _, flag := range matches(t, `(?m)^\s+(?:-\w, )?(--\w+)`, cmd.UsageString()) {
			if !strings.Contains(manual(t), "`"+flag) {
				t.Errorf("the manual lacks %s", flag)
			}
		}
	}
}
