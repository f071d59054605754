package config

import (
	"errors"
	"fmt"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const paramName = "param"

// paramRows returns the settings of a param line, in the order in which they apply.
func paramRows(p *policy.ParamPolicy) []row {
	return []row{
		{name: "any_case", field: flag(&p.AnyCase)},
		{name: "repeats", field: word(&p.Repeats, policy.Choices[policy.Repeats]())},
		{name: "lower", field: flag(&p.Lower)},
		{name: "list", field: separator(&p.List)},
		{name: "default", field: text(&p.Default)},
	}
}

// ParamSettings lists what may start a line in the block of a param.
func ParamSettings() (names []string) {
	for _, r := range paramRows(new(policy.ParamPolicy)) {
		names = append(names, r.name)
	}
	return names
}

func isParamSetting(name string) bool { return slices.Contains(ParamSettings(), name) }

func separator(setting **string) field {
	given := text(setting)
	read := func(args []string) error {
		switch {
		case len(args) == 0:
			return given.read([]string{""})
		case len(args) > 1 || args[0] == "":
			return errors.New("takes one separator, or nothing for a repeated parameter")
		}
		return given.read(args)
	}
	write := func() [][]string {
		if *setting != nil && **setting == "" {
			return lineIf(true)
		}
		return given.write()
	}
	return field{read: read, write: write}
}

func readParamSetting(p *policy.ParamPolicy, name string, args []string) error {
	r, isKnown := findRow(paramRows(p), TopLevel, name)
	if !isKnown {
		return fmt.Errorf("%s: unknown setting; valid choices: %s", name, List(ParamSettings()))
	}
	if len(r.field.write()) > 0 {
		return fmt.Errorf("%s: may stand only once", name)
	}
	if err := r.field.read(args); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// firstSetting returns where the names of a param line end. The first word is a name whatever it is.
func firstSetting(args []string) int {
	for i, arg := range args {
		if i > 0 && isParamSetting(arg) {
			return i
		}
	}
	return len(args)
}

// params reads the form on one line, such as "param page default 1". The parser reads a block itself.
func params(all *[]policy.ParamPolicy) field {
	read := func(args []string) (err error) {
		end := firstSetting(args)
		p := policy.ParamPolicy{Names: args[:end:end]}
		if end < len(args) {
			err = readParamSetting(&p, args[end], args[end+1:])
		}
		if err != nil && slices.ContainsFunc(args[end+1:], isParamSetting) {
			return errors.New("takes one setting on its line; put several in a block")
		}
		*all = append(*all, p)
		return err
	}
	writeText := func() (lines []string) {
		for _, p := range *all {
			lines = append(lines, paramLines(p)...)
		}
		return lines
	}
	return field{read: read, writeText: writeText, addsUp: true}
}

func paramLines(p policy.ParamPolicy) []string {
	if end := firstSetting(p.Names); end < len(p.Names) { // a name such as "list" must start a line of its own
		first, rest := p, p
		first.Names, rest.Names = p.Names[:end], p.Names[end:]
		return append(paramLines(first), paramLines(rest)...)
	}
	head, settings := Line{Name: paramName, Args: p.Names}.text(), writeRows(paramRows(&p), TopLevel)
	if len(settings) == 1 {
		return []string{head + " " + settings[0]}
	}
	return block(head, settings)
}

// paramBlock reads the block of a param line, if it has one, and returns what the whole line says.
func (p *parser) paramBlock(names []string) (*policy.ParamPolicy, error) {
	var param *policy.ParamPolicy
	for nesting := p.d.Nesting(); p.d.NextBlock(nesting); {
		if end := firstSetting(names); end < len(names) {
			return nil, p.d.Errf("%s: has %s on its line, and a block; put all settings in the block, "+
				"and a parameter of that name first", paramName, names[end])
		}
		if param == nil {
			param = &policy.ParamPolicy{Names: names}
		}
		if err := readParamSetting(param, p.d.Val(), p.d.RemainingArgs()); err != nil {
			return nil, p.d.Errf("%s: %v", paramName, err)
		}
	}
	return param, nil
}

// ParamLine returns the line that has one rule alone, such as "param page default 1".
func ParamLine(rule policy.ParamRule) string {
	return Line{Name: paramName, Args: paramArgs(rule)}.text()
}

func paramArgs(rule policy.ParamRule) []string {
	args := []string{rule.Name, rule.Finding.Setting()}
	if rule.Value != "" || rule.Finding == policy.DefaultValue {
		args = append(args, rule.Value)
	}
	return args
}

// No line can take a param setting back, so the hint that does is a comment.
const removeParamName = "# remove: " + paramName

// RemoveParam returns the hint to do without a rule.
func RemoveParam(rule policy.ParamRule) Line {
	return Line{QueryBlock, removeParamName, paramArgs(rule)}
}

// RemovesRepeats reports the hint to do without a repeats setting, on which an access rule may rest.
func (l Line) RemovesRepeats() bool {
	return l.Name == removeParamName && l.Args[1] == policy.RepeatedName.Setting()
}

// WithoutParamRules returns a copy of p in which no layer has the rules that are unwanted.
func WithoutParamRules(p policy.Policy, isUnwanted func(policy.ParamRule) bool) policy.Policy {
	return InEachLayer(p, func(p *policy.Policy) { p.Query.Params = withoutRules(p.Query.Params, isUnwanted) })
}

func withoutRules(all []policy.ParamPolicy, isUnwanted func(policy.ParamRule) bool) (kept []policy.ParamPolicy) {
	for _, param := range all {
		if !slices.ContainsFunc(param.Rules(), isUnwanted) {
			kept = append(kept, param)
			continue
		}
		for _, rule := range slices.DeleteFunc(param.Rules(), isUnwanted) {
			_ = params(&kept).read(paramArgs(rule)) // a rule is well formed
		}
	}
	return kept
}
