package testkit

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Vector is one frozen example.
type Vector struct {
	Settings  Settings
	Input     string
	Canonical string
	Rejection string // such as "path.nul"
}

// Settings is a mode, then Caddyfile lines, joined by " | ". The lines
// "path X" and "query X" belong in those blocks.
type Settings string

// TargetVectors returns the vectors for request targets.
func TargetVectors(t testing.TB) []Vector {
	t.Helper()
	return slices.Concat(readVectors(t, "v1/targets.tsv"), readVectors(t, "v1/target-bytes.tsv"), OptInVectors(t))
}

// ProtectVectors returns the vectors for protect.
func ProtectVectors(t testing.TB) []Vector {
	t.Helper()
	return append(readVectors(t, "v1/protect.tsv"), readVectors(t, "v1/protect-patterns.tsv")...)
}

// OptInVectors returns those of the target vectors that are about the opt-in
// findings, the presets and version 2.
func OptInVectors(t testing.TB) []Vector {
	t.Helper()
	return append(readVectors(t, "v1/opt-in.tsv"), readVectors(t, "v2/targets.tsv")...)
}

// ParamVectors returns the vectors for the rules for single parameters.
func ParamVectors(t testing.TB) []Vector {
	t.Helper()
	return readVectors(t, "v1/params.tsv")
}

// URLVectors returns the vectors of version 1 for whole URLs and relative paths.
func URLVectors(t testing.TB) []Vector {
	t.Helper()
	return append(readVectors(t, "v1/urls.tsv"), readVectors(t, "v1/url-bytes.tsv")...)
}

func readVectors(t testing.TB, name string) []Vector {
	t.Helper()
	var vectors []Vector
	for line := range strings.SplitSeq(Read(t, "normalize/testdata/"+name), "\n") {
		if line == "" || line[0] == '#' {
			continue
		}
		columns := strings.Split(line, "\t")
		v := Vector{Settings: Settings(columns[0]), Input: rawurl.DecodeByteEscapes(columns[1]), Canonical: rawurl.DecodeByteEscapes(columns[2])}
		if cause, ok := strings.CutPrefix(v.Canonical, "reject "); ok {
			v.Canonical, v.Rejection = "", cause
		} else if v.Canonical == "=" {
			v.Canonical = v.Input
		}
		vectors = append(vectors, v)
	}
	return vectors
}

// Directive returns the settings as a Caddyfile directive.
func (s Settings) Directive() string {
	lines := strings.Split(string(s), " | ")
	for i, line := range lines {
		if block, rest, _ := strings.Cut(line, " "); block == "path" || block == "query" {
			lines[i] = block + " {\n" + rest + "\n}"
		}
	}
	return "canonicalize " + lines[0] + " {\n" + strings.Join(lines[1:], "\n") + "\n}"
}

// Policy reads the settings by way of JSON, so that the engine's tests need no Caddy.
func (s Settings) Policy(t interface{ Fatalf(string, ...any) }) policy.Policy {
	lines := strings.Split(string(s), " | ")
	p := policy.Policy{Mode: policy.Mode(lines[0])}
	for _, line := range lines[1:] {
		words, wrapper := strings.Fields(line), "{#}"
		if words[0] == "path" || words[0] == "query" {
			words, wrapper = words[1:], `{"`+words[0]+`": {#}}`
		}
		name, args := words[0], words[1:]
		if name == "param" {
			p.Query.Params = append(p.Query.Params, readParam(args))
			continue
		}
		var member string
		switch name {
		case "keep", "fix", "replace", "reject":
			member = `"findings": {"` + strings.Join(args, `": "`+name+`", "`) + `": "` + name + `"}`
		case "drop", "only", "protect":
			member = `"` + name + `": ["` + strings.Join(args, `", "`) + `"]`
		case "tracking":
			member = `"tracking": {"` + args[0] + `": ["` + strings.Join(args[1:], `", "`) + `"]}`
		case "preset":
			member = `"presets": ["` + strings.Join(args, `", "`) + `"]`
		case "hex":
			member = `"` + name + `": "` + args[0] + `"`
		default:
			member = `"` + name + `": ` + args[0]
		}
		decoder := json.NewDecoder(strings.NewReader(strings.Replace(wrapper, "#", member, 1)))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&p); err != nil {
			t.Fatalf("settings %q: %v", s, err)
		}
	}
	return p
}

// readParam reads a param line with one name and one setting.
func readParam(args []string) policy.ParamPolicy {
	p, value := policy.ParamPolicy{Names: args[:1]}, strings.Trim(strings.Join(args[2:], " "), `"`)
	switch args[1] {
	case "any_case":
		p.AnyCase = true
	case "repeats":
		p.Repeats = policy.Repeats(value)
	case "lower":
		p.Lower = true
	case "list":
		p.List = &value
	case "default":
		p.Default = &value
	}
	return p
}
