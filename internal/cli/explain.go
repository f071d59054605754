package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const explainWidth = 68 // leaves room for a label on a 100-column screen

// A markedFinding is a finding, and a row of carets to print under the input.
type markedFinding struct {
	normalize.Mark // the first
	carets         []byte
}

func explain(h *handlers, input string) (string, error) {
	d, routed, err := h.forInput(input)
	switch {
	case err != nil:
		return "", err
	case d == nil:
		return "No canonicalize handler of the config gets this request.\n", nil
	case routed != input:
		return "The handler gets it as:\n" + explanation(d, routed), nil
	}
	return explanation(d, input), nil
}

func explanation(d *decide.Decider, input string) string {
	var out strings.Builder
	shown := logtext.Printable(input)
	v, marks := d.Reference(input), d.Engine.Explain(input)
	// Where the raw path is forwarded, it can be disguised although the canonical one is not.
	if v.Rejection != nil && v.Rejection.Cause.Finding == policy.Disguised {
		cause := v.Rejection.Cause
		path, _ := rawurl.CutQuery(input[cause.Offset:])
		marks = append(marks, normalize.Mark{Found: cause.Found, Offset: cause.Offset, Length: len(path)})
	}
	findings := markFindings(input, marks)
	for start := 0; start < len(shown); start += explainWidth {
		end := min(start+explainWidth, len(shown))
		fmt.Fprintln(&out, shown[start:end])
		for _, f := range findings {
			if row := f.carets[start:end]; bytes.ContainsRune(row, '^') {
				fmt.Fprintf(&out, "%-*s  %s\n", min(explainWidth, len(shown)), row, f.Found)
			}
		}
	}
	if len(findings) == 0 {
		out.WriteString("\nNo findings.\n")
	}
	for _, f := range findings {
		fmt.Fprintf(&out, "\n%s at offset %d: %s\n", f.Found, f.Offset, f.Finding.Meaning())
		if v.Rejection != nil && f.Finding == policy.Disguised && v.Rejection.Cause.Found == f.Found {
			fmt.Fprintf(&out, "  Rejected, because %s.\n", v.Rejection.Cause.Disguise)
			continue
		}
		fmt.Fprintf(&out, "  %s. To change that: %s\n", whatWasDone(f.Found, d.Action), howToChange(f.Mark, d.Action))
	}

	fmt.Fprintf(&out, "\nResult under policy %s: ", d.PolicyID)
	if v.Rejection != nil {
		fmt.Fprintf(&out, "rejected for %s; to allow: %s\n", v.Rejection.Cause.Found, v.Rejection.Hint)
	} else {
		fmt.Fprintf(&out, "%s\n%s\n", v.Outcome, logtext.Printable(cmp.Or(v.Location, v.Forward)))
	}
	return out.String()
}

// markFindings groups marks by finding and param line, in the order of the input.
func markFindings(input string, marks []normalize.Mark) []markedFinding {
	column := make([]int, len(input)+1) // where each byte is shown
	for i := range len(input) {
		column[i+1] = column[i] + len(logtext.Printable(input[i:i+1]))
	}
	slices.SortStableFunc(marks, func(a, b normalize.Mark) int { return a.Offset - b.Offset })
	var findings []markedFinding
	for _, m := range marks {
		i := slices.IndexFunc(findings, func(f markedFinding) bool { return f.Found == m.Found && f.Param == m.Param })
		if i < 0 {
			i = len(findings)
			findings = append(findings, markedFinding{m, bytes.Repeat([]byte(" "), column[len(input)])})
		}
		for c := column[m.Offset]; c < column[m.Offset+m.Length]; c++ {
			findings[i].carets[c] = '^'
		}
	}
	return findings
}

func whatWasDone(f normalize.Found, action policy.Action) string {
	switch {
	case f.Treatment == policy.Reject:
		return "Rejected"
	case action == policy.ActionPass:
		return "Passed on under action pass"
	case f.Treatment == policy.Keep:
		return "Kept"
	case action == policy.ActionReject && decide.IsAvoidable(f):
		return "Refused under action reject"
	case f.Treatment == policy.Replace:
		return "Replaced with U+FFFD"
	}
	return "Fixed, which " + f.Finding.Remedy()
}

func howToChange(mark normalize.Mark, action policy.Action) string {
	if mark.Param.Finding != 0 {
		return "in the query block, edit " + config.ParamLine(mark.Param)
	}
	f := mark.Found
	var lines []string
	for _, t := range f.Finding.Treatments() {
		// Under action pass, all that counts is whether it is rejected.
		hasEffect := action != policy.ActionPass || t == policy.Reject || f.Treatment == policy.Reject
		if t != f.Treatment && hasEffect {
			lines = append(lines, t.String()+" "+f.Finding.String())
		}
	}
	switch block := string(config.BlockOf(f.Component)); {
	case lines != nil && block != "":
		return "in the " + block + " block, " + strings.Join(lines, " or ")
	case lines != nil:
		return strings.Join(lines, " or ")
	case f.Treatment == policy.Reject:
		return config.HintToAllow(f)
	case action == policy.ActionPass:
		return "action rewrite"
	}
	return "in the query block, edit " + f.Finding.Setting()
}
