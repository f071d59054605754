package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func inQuery(lines string) string { return "canonicalize {\nquery {\n" + lines + "\n}\n}" }

func TestParamLines(t *testing.T) {
	for lines, want := range map[string]string{
		"param page default 1":               `{"names":["page"],"default":"1"}`,
		"param a b* lower\nparam c list":     `{"names":["a","b*"],"lower":true},{"names":["c"],"list":""}`,
		`param list list " "`:                `{"names":["list"],"list":" "}`,
		`param default default ""`:           `{"names":["default"],"default":""}`,
		"param sort default lower":           `{"names":["sort"],"default":"lower"}`,
		"param c {\nlist ,\nany_case\n}":     `{"names":["c"],"any_case":true,"list":","}`,
		"param list {\nrepeats reject\n}":    `{"names":["list"],"repeats":"reject"}`,
		"param a lower\nparam a {\nlower\n}": `{"names":["a"],"lower":true},{"names":["a"],"lower":true}`,
	} {
		s, err := parse(inQuery(lines))
		if want = `{"policy":{"query":{"params":[` + want + `]}}}`; err != nil || toJSON(s) != want {
			t.Errorf("%q: got %s, %v", lines, toJSON(s), err)
		}
		if again, err := parse(s.Directive()); err != nil || toJSON(again) != want {
			t.Errorf("%q is written as %q: %v", lines, s.Directive(), err)
		}
	}
}

func TestANameThatIsASettingIsWrittenFirst(t *testing.T) {
	s, _ := fromJSON(`{"policy":{"query":{"params":[{"names":["a","list"],"lower":true,"any_case":true}]}}}`)
	if again, err := parse(s.Directive()); err != nil || idOf(again) != idOf(s) {
		t.Errorf("%q: %v", s.Directive(), err)
	}
}

// Each has its fault on the line with the mark.
func TestWrongParamLines(t *testing.T) {
	for lines, want := range map[string]string{
		"param #!":                                           "needs at least one name",
		"param page #!":                                      `"page" has no setting; valid choices: any_case,`,
		"param page defaults 1 #!":                           "has no setting",
		"param a*b lower #!":                                 "a * that is not last",
		"param a repeats all #!":                             "valid choices: first, last, reject",
		"param a default #!":                                 "default: takes 1 argument",
		"param a list & #!":                                  `list cannot have the separator "&"`,
		"param a list ,; #!":                                 "one character of",
		`param a list "" #!`:                                 "or nothing for a repeated parameter",
		"param a lower any_case #!":                          "put several in a block",
		"param a {\nupper #!\n}":                             "upper: unknown setting; valid choices: any_case,",
		"param a {\nlower\nlower #!\n}":                      "may stand only once",
		"param a lower {\nany_case #!\n}":                    "put all settings in the block",
		"lower #!":                                           "lower goes after a param line's names",
		"reject repeated_name #!":                            "it is repeats that says",
		"param a default 1\nparam a default 2 #!":            `"a" has default twice at one level, as "1" and "2"`,
		"param a any_case\nparam A any_case #!":              `as both "a" and "A"`,
		"param a list\nparam a repeats first #!":             "which allows only one",
		"param a { #!\nlist\nrepeats last\n}":                "which allows only one",
		"param a.b repeats first\nparam A_b repeats last #!": "count as one name",
	} {
		before, _, _ := strings.Cut(lines, "#!")
		place := fmt.Sprint("Caddyfile:", 3+strings.Count(before, "\n"))
		_, err := parse(inQuery(lines + "\ndrop z"))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.HasSuffix(got, place) {
			t.Errorf("%q: got %v; want %q at %s", lines, err, want, place)
		}
	}
}

func TestParamSettingsThatDoNothing(t *testing.T) {
	for lines, want := range map[string]string{
		"param c {\nany_case\nlower\nlist ,\ndefault a,b\nrepeats last\n}": "",
		"param debug any_case\ndrop debug":                                 "",
		"param f* lower\nonly f_size":                                      "",
		"param * lower\ndrop cb\nfix tracking_param":                       "",
		"param c repeats reject\n}\naction pass\nquery {":                  "",
		"param c lower\n}\naction pass\nquery {":                           "does nothing: under action pass",
		"param c lower\ndrop c":                                            "removed first, as dropped_param",
		"param c* list\nonly q":                                            "removed first, as dropped_param",
		"param gclid lower\nfix tracking_param":                            "removed first, as tracking_param",
		"param c default Red\nparam * lower":                               "param * lower applies first",
		"param c default b,a\nparam c list ,":                              "param c list , applies first",
		"param c default \"\"\nfix empty_value":                            "handled first, as empty_value",
		"param 12 any_case":                                                "the name has no letter",
		"param a,b lower":                                                  "separate names with spaces",
	} {
		s, err := parse(inQuery(lines))
		got := strings.Join(s.Warnings(), "\n")
		if err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%q: got %q, %v; want %q", lines, got, err, want)
		}
	}
}

func TestAHintRemovesOneParamSettingFromEveryLayer(t *testing.T) {
	const base = "canonicalize {\nbase {\nquery {\nparam a lower\n}\n}\nquery {\n"
	s, _ := parse(base + "param a b {\nlower\nlist ,\n}\n}\n}")
	want, _ := parse(inQuery("param a b list ,\nparam b lower"))
	before := toJSON(s)
	change := config.Change{Param: policy.ParamRule{Name: "a", Finding: policy.ValueCase}}
	change.Component, change.Finding = policy.Query, policy.ValueCase
	rules, _ := s.Policy.Resolve()
	lines := config.LinesToSpare(rules, []config.Change{change, change})
	if got := config.Hint(lines); got != "# remove: param a lower # in the query block" {
		t.Errorf("the hint is %q", got)
	}
	if got := s.With(lines...); idOf(got) != idOf(want) || toJSON(s) != before {
		t.Errorf("got %s, and the original is %s", toJSON(got), toJSON(s))
	}
}
