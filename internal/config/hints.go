package config

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// BlockOf returns the block that holds a component's settings.
func BlockOf(c policy.Component) Block {
	switch c {
	case policy.Path:
		return PathBlock
	case policy.Query, policy.Form:
		return QueryBlock
	default:
		return TopLevel
	}
}

// Treat returns the line that gives a finding of a component a treatment.
func Treat(c policy.Component, f policy.Finding, t policy.Treatment) Line {
	return Line{BlockOf(c), t.String(), []string{f.String()}}
}

// UseAction returns the line that sets the action.
func UseAction(a policy.Action) Line { return Line{TopLevel, "action", words(a)} }

// AddPreset returns the line that puts a preset after those that p has.
func AddPreset(p policy.Policy, preset policy.Preset) Line {
	all := slices.Concat([]policy.Preset{p.Preset}, p.Presets, []policy.Preset{preset})
	return Line{TopLevel, "preset", words(slices.DeleteFunc(all, func(p policy.Preset) bool { return p == "" })...)}
}

// HintToAllow names the setting under which a rejected finding is accepted.
func HintToAllow(f normalize.Found) string {
	switch {
	case f.Finding == policy.BadTarget:
		return "no setting; the URL needs a path that starts with /"
	case f.Finding == policy.TooLong && f.Component == policy.Form:
		return "a larger form_body"
	case f.Finding == policy.TooLong:
		return "a larger max_length"
	case f.Finding == policy.Disguised:
		return listItToo
	}
	t := DefaultRules().Treatment(f.Component, f.Finding)
	if t == policy.Reject {
		t = policy.Keep
	}
	return Treat(f.Component, f.Finding, t).String()
}

const listItToo = "if the link is legitimate, list its path in protect too; " +
	"if it is the same page, the access rule must then cover it as well"

// HintForDisguise says why protect rejects a path, and what would allow it.
func HintForDisguise(d normalize.Disguise) string {
	entry := d.EntryToAllow()
	switch {
	case entry != "" && !(logtext.Redactor{}).HasSecret(entry):
		return Line{TopLevel, "protect", []string{entry}}.String() + " # " + d.String() +
			"; add this line to allow it, since a rule with Caddy's path matcher covers it too"
	case d.Climbs():
		return d.String() + "; a link without the .. is needed, or a directive without protect for that route"
	}
	return d.String() + "; " + listItToo
}

// HintToRewrite is the hint for a target that action reject rejects for this change.
func HintToRewrite(change normalize.Mark) string {
	hint := UseAction(policy.ActionRewrite).String()
	if change.Param.Finding != 0 {
		hint += " # or remove: " + ParamLine(change.Param)
	}
	return hint
}

// HintForRepeats names the line that rejects a repeated name.
func HintForRepeats(rule policy.ParamRule) string {
	return ParamLine(rule) + " allows one value; remove that setting, or make it first or last"
}

// A Change is a fix that a policy makes in a target, and the decoded byte at which it starts.
type Change struct {
	normalize.Found
	Byte  byte
	Param policy.ParamRule // that makes it, if one does
	Name  string           // of the parameter that drop or only removes, decoded; if it is empty, no list is named
}

// LinesToSpare returns the lines under which these changes are not made. Where no
// rule can be switched off, as for a raw |, that takes action pass.
func LinesToSpare(rules *policy.Rules, changes []Change) []Line {
	var lines []Line
	unlisted := map[policy.Component][]byte{}
	unlist := func(c policy.Component, setting, list string, b byte) {
		if slices.Contains(unlisted[c], b) {
			return
		}
		unlisted[c] = append(unlisted[c], b)
		left := slices.DeleteFunc([]byte(list), func(b byte) bool { return slices.Contains(unlisted[c], b) })
		lines = AddLine(lines, Line{BlockOf(c), setting, []string{string(left)}})
	}
	for _, m := range changes {
		decode, encode := rules.Chars(m.Component)
		switch {
		case m.Finding == policy.NeedlessEscape && strings.IndexByte(decode, m.Byte) >= 0:
			unlist(m.Component, "decode", decode, m.Byte)
		case m.Finding == policy.Unescaped && strings.IndexByte(encode, m.Byte) >= 0:
			unlist(m.Component, "encode", encode, m.Byte)
		case m.Name != "":
			line, ok := lineToKeep(rules, m.Name)
			if !ok {
				return []Line{UseAction(policy.ActionPass)}
			}
			lines = AddLine(lines, line)
		case m.Param.Finding != 0:
			lines = AddLine(lines, RemoveParam(m.Param))
		case slices.Contains(m.Finding.Treatments(), policy.Keep):
			lines = AddLine(lines, Treat(m.Component, m.Finding, policy.Keep))
		default:
			return []Line{UseAction(policy.ActionPass)}
		}
	}
	return lines
}

// AddLine adds a line to a hint, in place of one that it overrides.
func AddLine(lines []Line, line Line) []Line {
	i := slices.IndexFunc(lines, func(l Line) bool {
		standsOnce := l.isCharList() || l.Name == onlyName
		return l.Block == line.Block && l.Name == line.Name && (standsOnce || slices.Equal(l.Args, line.Args))
	})
	switch {
	case i < 0:
		return append(lines, line)
	case line.Name == onlyName:
		lines[i] = lines[i].joinedWith(line)
	default:
		lines[i] = line
	}
	return lines
}

// Hint writes lines for an operator, one below the other.
func Hint(lines []Line) string {
	if NeedsPass(lines) {
		return UseAction(policy.ActionPass).String() + " # in a directive whose matcher takes only these paths"
	}
	return strings.Join(words(lines...), "\n")
}

// NeedsPass reports a hint that only action pass can satisfy.
func NeedsPass(lines []Line) bool {
	pass := UseAction(policy.ActionPass).String()
	return slices.ContainsFunc(lines, func(l Line) bool { return l.String() == pass })
}
