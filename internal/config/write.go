package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Line is one line of the directive.
type Line struct {
	Block Block
	Name  string
	Args  []string
}

// String returns the line as a hint: it can be pasted, and says where.
func (l Line) String() string {
	if l.Block == TopLevel {
		return l.text()
	}
	return l.text() + " # " + l.Block.place()
}

func (b Block) place() string {
	if b == TopLevel {
		return "at the top level"
	}
	return "in the " + string(b) + " block"
}

func (l Line) isCharList() bool { return l.Name == "decode" || l.Name == "encode" }

func (l Line) text() string {
	tokens := []string{l.Name}
	for _, arg := range l.Args {
		switch {
		case strings.ContainsAny(arg, `"\`):
			arg = "`" + arg + "`"
		case l.isCharList() || arg == "" || strings.ContainsAny(arg, " \t\n#{}`<"):
			arg = `"` + arg + `"`
		}
		tokens = append(tokens, arg)
	}
	return strings.Join(tokens, " ")
}

// With returns s with more lines, which win over those that it has. The lines
// are hints, and so well formed. One for a list of names adds to it.
func (s Settings) With(lines ...Line) Settings {
	// A hint adds to these lists, and s is a shallow copy.
	s.Signed, s.Policy.Query.Only = slices.Clip(s.Signed), slices.Clip(s.Policy.Query.Only)
	rows := allRows(&s)
	for _, line := range lines {
		if line.Name == removeParamName {
			isMeant := func(rule policy.ParamRule) bool { return slices.Equal(paramArgs(rule), line.Args) }
			s.Policy = WithoutParamRules(s.Policy, isMeant)
		} else if line.Name == removeDropName {
			s.Policy = withoutDrop(s.Policy, line.Args[0])
		} else if r, ok := findRow(rows, line.Block, line.Name); ok {
			_ = r.field.read(line.Args) // a hint is well formed
		}
	}
	return s.withoutOverruled()
}

// withoutOverruled removes a treatment at the top level that a block overrules wherever the finding occurs.
func (s Settings) withoutOverruled() Settings {
	for f := range s.Policy.Findings {
		if s.Policy.Path.Findings[f] == 0 && s.Policy.Query.Findings[f] == 0 {
			continue
		}
		shorter := s.Policy
		shorter.Findings = maps.Clone(shorter.Findings)
		delete(shorter.Findings, f)
		before, errBefore := s.Policy.Resolve()
		if after, err := shorter.Resolve(); err == nil && errBefore == nil && after.ID() == before.ID() {
			s.Policy = shorter
		}
	}
	return s
}

// Directive writes the settings as a Caddyfile directive, with comments at the
// end of its block.
func (s Settings) Directive(comments ...string) string {
	body := append(policyLines(&s.Policy), writeRows(handlerRows(&s), TopLevel)...)
	for _, comment := range comments {
		body = append(body, "# "+comment)
	}
	return strings.Join(block("canonicalize "+string(s.Policy.Mode), body), "\n") + "\n"
}

func policyLines(p *policy.Policy) (lines []string) {
	if p.Base != nil {
		lines = block(baseName+" "+string(p.Base.Mode), policyLines(p.Base))
	}
	rows := slices.DeleteFunc(policyRows(p), func(r row) bool { return r.name == modeName })
	lines = append(lines, writeRows(rows, TopLevel)...)
	for _, b := range []Block{PathBlock, QueryBlock} {
		if body := writeRows(rows, b); body != nil {
			lines = append(lines, block(string(b), body)...)
		}
	}
	return lines
}

func writeRows(rows []row, in Block) (lines []string) {
	for _, r := range rows {
		if r.block != in {
			continue
		}
		if r.field.writeText != nil {
			lines = append(lines, r.field.writeText()...)
			continue
		}
		for _, args := range r.field.write() {
			lines = append(lines, Line{Name: r.name, Args: args}.text())
		}
	}
	return lines
}

func block(head string, body []string) []string {
	head = strings.TrimSpace(head)
	if len(body) == 0 {
		return []string{head}
	}
	lines := []string{head + " {"}
	for _, line := range body {
		lines = append(lines, "\t"+line)
	}
	return append(lines, "}")
}
