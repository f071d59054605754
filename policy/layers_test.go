package policy_test

import (
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestLayersResolveLikeOnePolicy(t *testing.T) {
	const t1 = "tolerant | "
	for name, c := range map[string]struct{ base, outer, flat testkit.Settings }{
		"nothing is set outside": {
			"strict | preset guard | version 2 | max_length 9", "", "strict | preset guard | version 2 | max_length 9",
		},
		"top level beats a block":    {t1 + "path reject control", " | keep control", ""},
		"the mode beats a treatment": {t1 + "query fix bad_escape", "strict", "strict"},
		"a preset beats a block": {
			t1 + `query keep unsorted | query decode ":"`, " | preset cache", t1 + "preset cache",
		},
		"hex beats a block's": {t1 + "path hex lower", " | hex upper", ""},
		"drop adds up":        {t1 + "query drop a", " | query drop b", t1 + "query drop b a"},
		"tracking adds up": {
			t1 + "query tracking add a", " | query tracking add b", t1 + "query tracking add b a",
		},
		"protect adds up":         {t1 + "protect /a /b/*", " | protect /%61 /c", t1 + "protect /c /b/* /a"},
		"protect is spelled last": {t1 + "protect /A/*", " | fix path_case", t1 + "fix path_case | protect /a/*"},
		"param adds up": {
			t1 + "query param a lower", " | query param a list", t1 + "query param a list | query param a lower",
		},
		"an outer param wins": {
			t1 + "query param a.b repeats last", " | query param A_b repeats first",
			t1 + "query param a_b repeats first",
		},
		"remove wins":   {t1 + "query tracking remove a", " | query tracking add a", ""},
		"only replaces": {t1 + "query only a", " | query only b", t1 + "query only b"},
		"only * lifts":  {t1 + "query only a", " | query only *", ""},
		"decode replaces": {
			t1 + `path decode "@" | path encode ":;"`, ` | path decode ":"`, t1 + `path decode ":" | path encode ";"`,
		},
		"presets go left to right":     {t1 + "preset cache", " | preset wordpress", t1 + "preset cache wordpress"},
		"an application's preset wins": {t1 + "preset cache wordpress", " | preset mediawiki", t1 + "preset mediawiki"},
		"edits that change nothing":    {t1 + "query tracking add gclid utm_x", " | query tracking remove ref", ""},
		"case in version 2": {
			t1 + "query tracking add Ref", " | version 2", t1 + "version 2 | query tracking add rEF",
		},
	} {
		t.Run(name, func(t *testing.T) {
			layered := c.outer.Policy(t)
			layered.Base = new(c.base.Policy(t))
			got, err := layered.Resolve()
			if want := resolve(t, c.flat).ID(); err != nil || got.ID() != want {
				t.Errorf("got %+v, %v; want the rules of %q", got, err, c.flat)
			}
		})
	}
}

// Frozen, like version1IDs.
func TestIDsOfPresetsAndVersion2(t *testing.T) {
	for settings, want := range map[testkit.Settings]string{
		"tolerant | preset guard":       "v1-700f965a",
		"tolerant | preset wordpress":   "v1-38d8a2b7",
		"tolerant | preset mediawiki":   "v1-40228869",
		"tolerant | preset guard cache": "v1-f750db47",
		"tolerant | version 2":          "v2-b03d44cd",
		"tolerant | path hex lower":     "v1-9e40b6d3",
		"tolerant | query hex lower":    "v1-743c0a95",
		"tolerant | protect /a /a/*":    "v1-64e9a7d7",
		"tolerant | query param a any_case | query param b* repeats last | query param c list ,": "v1-11f9290c",

		"tolerant | query only *":                 "v1-d30bf962",
		"tolerant | query tracking add ref":       "v1-44f3d9a3",
		"tolerant | query tracking remove utm_id": "v1-21c71f77",
		"tolerant | query tracking remove gclid":  "v1-2de8c2e7",
	} {
		if got := resolve(t, settings).ID(); got != want {
			t.Errorf("%q has id %s, want %s", settings, got, want)
		}
	}
}
