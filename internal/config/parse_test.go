package config_test

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func parse(text string) (config.Settings, error) {
	tokens, err := caddyfile.Tokenize([]byte(text), "Caddyfile")
	if err != nil {
		return config.Settings{}, err
	}
	return config.Parse(caddyfile.NewDispenser(tokens))
}

func toJSON(s config.Settings) string {
	text, _ := json.Marshal(s)
	return string(text)
}

func fromJSON(text string) (s config.Settings, err error) {
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return s, err
	}
	return s, s.Check()
}

func idOf(s config.Settings) string {
	rules, err := s.Policy.Resolve()
	if err != nil {
		return err.Error()
	}
	return rules.ID()
}

const everySetting = `canonicalize lossy {
	redact pin
	query {
		only a b*
		drop cb
		decode ""
		fix tracking_param
	}
	action redirect 301
	preset cache
	version 1
	hex upper
	max_length 8KiB
	reject control nul
	reject control
	path {
		keep nul
		decode ;
		encode "@:"
	}
	query {
		drop _*
		encode ,
	}
	dry_run
	form_body 1MB
	log all
	redact x_*
}`

// Saved configs rest on these names.
func TestCaddyfileToJSON(t *testing.T) {
	for text, want := range map[string]string{
		"canonicalize":                 `{}`,
		"canonicalize strict {\n}":     `{"policy":{"mode":"strict"}}`,
		"canonicalize {\npath {\n}\n}": `{}`,
		everySetting: `{"policy":{"mode":"lossy","preset":"cache","version":1,"hex":"upper","max_length":8192,` +
			`"findings":{"control":"reject","nul":"reject"},"path":{"findings":{"nul":"keep"},"decode":";","encode":"@:"},` +
			`"query":{"findings":{"tracking_param":"fix"},"decode":"","encode":",","drop":["cb","_*"],"only":["a","b*"]}},` +
			`"action":"redirect","redirect_status":301,"dry_run":true,"form_body":1000000,"log":"all","redact":["pin","x_*"]}`,
		"canonicalize {\npreset guard cache\nversion 2\n}": `{"policy":{"presets":["guard","cache"],"version":2}}`,
		"canonicalize {\nbase strict {\nbase\nkeep nul\n}\nreject nul\n}": `{"policy":{"base":{"base":{},"mode":"strict",` +
			`"findings":{"nul":"keep"}},"findings":{"nul":"reject"}}}`,
		"canonicalize {\npath {\nhex lower\n}\nquery {\nhex upper\ntracking add a\ntracking remove b\ntracking add c\n}\n}": `{"policy":` +
			`{"path":{"hex":"lower"},"query":{"hex":"upper","tracking":{"add":["a","c"],"remove":["b"]}}}}`,
		"canonicalize {\nname api\nheaders Referer\norigin_redirects keep\n}": `{"name":"api","headers":["Referer"],"origin_redirects":"keep"}`,

		"canonicalize {\nprotect /a /a/*\nprotect /%62\n}": `{"policy":{"protect":["/a","/a/*","/%62"]}}`,

		// A later line settles the conflict between the first two.
		"canonicalize {\naction redirect\npreset wordpress\nhex upper\n}": `{"policy":{"preset":"wordpress","hex":"upper"},"action":"redirect"}`,
	} {
		t.Run(text, func(t *testing.T) {
			if s, err := parse(text); err != nil || toJSON(s) != want {
				t.Errorf("got %s, %v\nwant %s", toJSON(s), err, want)
			}
		})
	}
}

// Each case has its fault on the last line that is not a closing brace. Where
// JSON can have the same fault, it must get the same words.
var wrongConfigs = []struct{ lines, json, want string }{
	{"preset fast", `{"policy":{"preset":"fast"}}`, `unknown preset "fast"; valid choices: cache`},
	{"version 3", `{"policy":{"version":3}}`, `unknown version "3"; valid choices: 1, 2`},
	{"preset cache fast", `{"policy":{"presets":["cache","fast"]}}`, "valid choices: cache, guard, wordpress, mediawiki"},
	{"preset cache\npreset guard", "", "may stand only once"},
	{"log off\nbase {\nhex mixed\n}", `{"policy":{"base":{"hex":"mixed"}}}`, `base: unknown hex case "mixed"`},
	{"base lax", `{"policy":{"base":{"mode":"lax"}}}`, "valid choices: strict, tolerant, lossy"},
	{"base {\ndry_run\n}", "", "a base holds only a policy"},
	{"base strict\nbase lossy", "", "may stand only once"},
	{"mode strict", "", "the mode goes on the first line"},
	{"action redirect\npreset wordpress", "", "clients undo hex lower"},
	{"action redirect\nquery {\nhex lower\n}", "", "clients undo hex lower"},
	{"query {\ntracking ref\n}", "", "valid choices: add, remove"},
	{"query {\ntracking add\n}", "", "needs at least one name"},
	{"query {\ntracking remove *a\n}", `{"policy":{"query":{"tracking":{"remove":["*a"]}}}}`, "a * that is not last"},
	{"origin_redirects follow", `{"origin_redirects":"follow"}`, "valid choices: mend, keep"},
	{"headers Referer,Origin", `{"headers":["Referer,Origin"]}`, "not the name of a header field"},
	{"name a b", "", "takes one word"},
	{"only a", "", "only goes in the query block"},
	{"hex mixed", `{"policy":{"hex":"mixed"}}`, "valid choices: upper, lower"},
	{"max_length 1GB", `{"policy":{"max_length":1000000000}}`, "1 byte to 16MiB"},
	{"keep hexcase", `{"policy":{"findings":{"hexcase":"keep"}}}`, `unknown finding "hexcase"; valid choices: hex_case, needless_escape,`},
	{"keep unescaped", `{"policy":{"findings":{"unescaped":"keep"}}}`, `unescaped has no treatment "keep"; valid choices: fix, reject`},
	{"keep too_long", `{"policy":{"findings":{"too_long":"keep"}}}`, "valid choices: reject"},
	{"path {\nfix unsorted\n}", `{"policy":{"path":{"findings":{"unsorted":"fix"}}}}`, `path: no finding "unsorted" here; valid choices: hex_case,`},
	{"path {\ndecode /\n}", `{"policy":{"path":{"decode":"/"}}}`, `decode may not list "/"; valid choices: !$&`},
	{"query {\nencode é\n}", `{"policy":{"query":{"encode":"é"}}}`, `encode may not list "é"`},
	{"query {\ndecode +\n}", `{"policy":{"query":{"decode":"+"}}}`, `query: decode may not list "+"`},
	{"query {\nencode ,:\ndecode :\n}", `{"policy":{"query":{"decode":":","encode":",:"}}}`, `":" is in both decode and encode`},
	{"query {\ndrop a*b\n}", `{"policy":{"query":{"drop":["a*b"]}}}`, "a * that is not last"},
	{"query {\nonly **\n}", `{"policy":{"query":{"only":["**"]}}}`, "a * that is not last"},
	{"redact *a", `{"redact":["*a"]}`, "a * that is not last"},
	{"action block", `{"action":"block"}`, "valid choices: rewrite, redirect, reject, pass"},
	{"action redirect 303", `{"action":"redirect","redirect_status":303}`, "valid choices: 301, 302, 307, 308"},
	{"action pass 301", `{"action":"pass","redirect_status":301}`, "needs action redirect"},
	{"action redirect\nhex lower", `{"action":"redirect","policy":{"hex":"lower"}}`, "clients undo hex lower"},
	{"path {\nencode ~\n}\naction redirect", "", "clients undo encode ~"},
	{"query {\nencode ~\n}\naction redirect", "", "clients undo encode ~"},
	{"action redirect\npath {\ndecode ]\n}", "", "clients undo decode of a bracket"},
	{"action redirect\nquery {\ndecode [\n}", "", "clients undo decode of a bracket"},
	{"action redirect\nquery {\ndecode '\n}", "", "clients undo decode of ' in the query"},
	{"form_body 1GB", `{"form_body":1000000000}`, "1 byte to 256MiB"},
	{"log some", `{"log":"some"}`, "valid choices: all, changes, rejections, off"},
	{"keep nul\nreject nul", "", "nul has two treatments at one level"},
	{"path {\nkeep nul\n}\npath {\nreject nul\n}", "", "nul has two treatments at one level"},
	{"hex upper\nhex upper", "", "may stand only once"},
	{"path {\ndecode :\n}\npath {\ndecode @\n}", "", "may stand only once"},
	{"drop a", "", "unknown subdirective; valid choices: preset,"},
	{"path {\ndrop a\n}", "", "unknown subdirective; valid choices: keep,"},
	{"path {\ndecode : @\n}", "", "as one token"},
	{"path keep nul", "", "takes a block"},
	{"version 0", "", "valid choices: 1"},
	{"version latest", "", "valid choices: 1"},
	{"max_length 0", "", "not a usable size"},
	{"form_body lots", "", "not a usable size"},
	{`preset ""`, "", "valid choices: cache"},
	{"dry_run off", "", "takes 0 argument"},
	{"action", "", "valid choices: rewrite,"},
	{"fix", "", "needs at least one finding"},
	{"query {\nonly\n}", "", "needs at least one name"},
	{"protect", "", "needs at least one path"},
	{"protect *a*.php", `{"policy":{"protect":["*a*.php"]}}`, `protect: "*a*.php" matches no path`},
	{"protect /a\nprotect /a/*%2Fb", `{"policy":{"protect":["/a/*%2Fb"]}}`, "write the character itself"},
	{"protect /a?/*.php", "", "wildcards to Caddy's matcher that protect does not support"},
	{"protect *." + strings.Repeat("a", 127), "", "longer than 127 bytes"},
	{"protect admin/*", `{"policy":{"protect":["admin/*"]}}`, "does not start with /"},
	{"protect /a?b=1", "", "give a path without a query"},
	{"protect /v[12]", "", "wildcards to Caddy's matcher"},
	{"protect /{env.ADMIN}/*", "", "{$NAME}"},
	{"protect /a%2*", "", "ends inside an escape"},
	{"protect " + strings.Repeat("/a", 25), "", "more than 24 segments"},
	{"protect /a%00", `{"policy":{"protect":["/a%00"]}}`, "the policy rejects, for nul"},
	{"preset guard\nprotect /a%2Fb/*", "", "for encoded_slash"},
	{"max_length 4\nprotect /admin", "", "raise max_length"},
	{"preset cache\nprotect /a%2A", "", "has a percent-encoded *"},
	{"fix bad_escape\nprotect /100%", "", "%25 for a percent sign"},
	{"keep disguised", "", "valid choices: reject"},
	{"log all {\nkeep nul\n}", "", "takes no block"},
}

func TestAnErrorNamesItsSettingOnce(t *testing.T) {
	for lines, want := range map[string]string{
		"protect a":                        `protect: "a" `,
		"base {\nprotect a\n}":             `base: protect: "a" `,
		"redact *a":                        `redact: `,
		"query {\ndrop *a\n}":              `query: drop: `,
		"query {\ntracking add *a\n}":      `query: tracking add: `,
		"max_length 1GB":                   `max_length 1000000000 `,
		"keep unescaped":                   `keep: unescaped `,
		"query {\nparam page lowercase\n}": `query: param: "page" has no setting ("lowercase" is taken as a name); `,
	} {
		_, err := parse("canonicalize {\n" + lines + "\n}")
		got, first := fmt.Sprint(err), strings.Fields(want)[0]
		if !strings.HasPrefix(got, want) || strings.Count(got, first) > 1 {
			t.Errorf("got %v; want it to start with %s", err, want)
		}
	}
}

func TestWrongConfigs(t *testing.T) {
	for _, c := range wrongConfigs {
		t.Run(c.lines, func(t *testing.T) {
			place := "Caddyfile:" + strconv.Itoa(2+strings.Count(strings.TrimSuffix(c.lines, "\n}"), "\n"))
			// The line after the fault must not get the blame.
			_, err := parse("canonicalize {\n" + c.lines + "\nredact pin\n}")
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.HasSuffix(err.Error(), place) {
				t.Errorf("got %v; want %q at %s", err, c.want, place)
			}
			if _, err := fromJSON(c.json); c.json != "" && !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("%s: got %v; want %q", c.json, err, c.want)
			}
		})
	}
	for text, want := range map[string]string{
		"canonicalize lax":          "valid choices: strict, tolerant, lossy",
		"canonicalize strict lossy": "takes one word",
		"canonicalize {\n" + strings.Repeat("base {\n", 40) + strings.Repeat("}\n", 41): "nested more than 32 deep",
	} {
		if _, err := parse(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v; want %q", text, err, want)
		}
	}
}

func TestANullTreatmentIsNamed(t *testing.T) {
	_, err := fromJSON(`{"policy":{"findings":{"nul":null}}}`)
	if got := fmt.Sprint(err); got != "nul needs a treatment; valid choices: keep, reject" {
		t.Error(got)
	}
}

func TestAPolicySurvivesCaddyfileAndJSON(t *testing.T) {
	testkit.Check(t, 200, func(t *rapid.T) {
		want := config.Settings{Policy: testkit.Policies().Draw(t, "policy")}
		parsed, err := parse(want.Directive())
		if err != nil {
			t.Fatal(err)
		}
		if got, err := fromJSON(toJSON(parsed)); err != nil || idOf(got) != idOf(want) {
			t.Fatalf("%s came back as %s, %v", toJSON(want), toJSON(got), err)
		}
	})
}

// Whatever parses must load from its JSON, with the same rules.
func FuzzCaddyfile(f *testing.F) {
	f.Add(everySetting)
	for _, c := range wrongConfigs {
		f.Add("canonicalize {\n" + c.lines + "\n}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := parse(text)
		if err != nil {
			return
		}
		if got, err := fromJSON(toJSON(parsed)); err != nil || idOf(got) != idOf(parsed) {
			t.Fatalf("its JSON %s gives other rules, or an error: %v", toJSON(parsed), err)
		}
	})
}
