package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Go program can make a policy its own base, so the depth needs a limit.
const mostBases = 32

// listable leaves out the characters whose two forms differ in meaning:
// the component's separators, and + in the query.
var listable = map[Component]charLists{
	Path:  {decode: "!$&'()*+,;=:@[]", encode: "!$&'()*+,;=:@~"},
	Query: {decode: "!$'()*,:@/?[]", encode: "!$'()*,:@/?;=~"},
}

func (p Policy) validate() error {
	for depth, layer := 0, &p; layer != nil; depth, layer = depth+1, layer.Base {
		if depth > mostBases {
			return fmt.Errorf("base is nested more than %d deep", mostBases)
		}
		if err := layer.validateWithoutBase(); err != nil {
			return fmt.Errorf("%s%w", strings.Repeat("base: ", depth), err)
		}
	}
	return nil
}

func (p Policy) validateWithoutBase() error {
	return cmp.Or(
		checkOptional("mode", p.Mode, Choices[Mode]()),
		p.checkPresets(),
		checkOptional("version", p.Version, Versions()),
		checkOptional("hex case", p.Hex, Choices[Hex]()),
		checkMaxLength(p.MaxLength),
		checkTreatments(p.Findings, Findings()),
		within("protect", p.Protect.validate()),
		within("path", p.Path.validate(Path)),
		within("query", p.Query.spelling().validate(Query)),
		within("query: drop", p.Query.Drop.Validate()),
		within("query: only", p.Query.Only.Validate()),
		within("query: param", checkParams(p.Query.Params)),
		within("query: tracking add", p.Query.Tracking.Add.Validate()),
		within("query: tracking remove", p.Query.Tracking.Remove.Validate()),
	)
}

func (p PathPolicy) validate(c Component) error {
	return cmp.Or(
		checkTreatments(p.Findings, findingsIn[c]),
		checkOptional("hex case", p.Hex, Choices[Hex]()),
		listable[c].check(p.Decode, p.Encode),
	)
}

func (p Policy) checkPresets() error {
	if p.Preset != "" && len(p.Presets) > 0 {
		return errors.New("both preset and presets are set; list them all in presets")
	}
	for _, preset := range p.Presets {
		if _, err := choose("preset", string(preset), Choices[Preset]()); err != nil {
			return err
		}
	}
	return checkOptional("preset", p.Preset, Choices[Preset]())
}

func within(setting string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", setting, err)
}

func checkMaxLength(n int) error {
	if n < 0 || n > largestMaxLength {
		return fmt.Errorf("max_length %d is out of range; valid choices: 1 byte to %dMiB", n, largestMaxLength>>20)
	}
	return nil
}

var findingsIn = func() (byComponent [len(componentNames)][]Finding) {
	for _, f := range Findings() {
		for _, c := range f.row().in {
			byComponent[c] = append(byComponent[c], f)
		}
	}
	return byComponent
}()

func checkTreatments(given map[Finding]Treatment, valid []Finding) error {
	if len(given) == 0 {
		return nil
	}
	for _, f := range slices.Sorted(maps.Keys(given)) {
		if !slices.Contains(valid, f) {
			return fmt.Errorf("no finding %q here; valid choices: %s", f, list(valid))
		}
		if slices.Contains(f.row().treatments, given[f]) {
			continue
		}
		choices := list(f.Treatments())
		if f.Setting() != "" {
			choices += fmt.Sprintf(" (it is %s that says where the finding is raised)", f.Setting())
		}
		if given[f] == 0 { // as JSON's null leaves it
			return fmt.Errorf("%s needs a treatment; valid choices: %s", f, choices)
		}
		return fmt.Errorf("%s has no treatment %q; valid choices: %s", f, given[f], choices)
	}
	return nil
}

// check holds a component's lists against l, the characters that may be listed.
func (l charLists) check(decode, encode *string) error {
	if err := cmp.Or(checkChars("decode", decode, l.decode), checkChars("encode", encode, l.encode)); err != nil {
		return err
	}
	if decode != nil && encode != nil {
		if i := strings.IndexAny(*decode, *encode); i >= 0 {
			return fmt.Errorf("%q is in both decode and encode; list it in one", (*decode)[i:i+1])
		}
	}
	return nil
}

func checkChars(setting string, chars *string, valid string) error {
	if chars == nil {
		return nil
	}
	for _, c := range *chars {
		if !strings.ContainsRune(valid, c) {
			return fmt.Errorf("%s may not list %q; valid choices: %s", setting, string(c), valid)
		}
	}
	return nil
}
