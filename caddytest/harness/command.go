package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

type AuditReport struct {
	Verdict  string
	Reasons  []string
	Requests int
	Sections []struct {
		Prefix              string
		Harmed, Differences int
	}
	Refusals, Hazards []struct {
		Kind, Hint string
		Examples   []struct{ Raw, Canonical, Other string }
	}
	Next   struct{ Caddyfile string }
	Replay replayResult

	CommandResult
}

type replayResult struct {
	Sampled, Same, Unstable, Mismatched, Skipped int
	Incomplete                                   bool
	Mismatches                                   []struct{ Cause, Raw string }
	Differences                                  []Difference
}

func (r replayResult) Compared() int { return r.Same + len(r.Differences) }

func (r AuditReport) Summary() string {
	return fmt.Sprintf("%s %q, with %d of %d compared %v", r.Verdict, r.Reasons, r.Replay.Compared(), r.Replay.Sampled,
		r.Replay.Differences[:min(len(r.Replay.Differences), 1)])
}

type Difference struct {
	Kind, Raw, Canonical, Detail, Excerpt, Hint string
	Findings                                    []string
}

func AuditOf(t *testing.T, log string, args ...string) (report AuditReport) {
	t.Helper()
	report.CommandResult = RunCommand(t, log, append([]string{"audit", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(report.Stdout), &report); err != nil {
		t.Fatalf("%v: %+v", err, report.CommandResult)
	}
	return report
}

func (r AuditReport) HazardKinds() (kinds []string) {
	for _, h := range r.Hazards {
		kinds = append(kinds, h.Kind)
	}
	return kinds
}

func ConfigFlag(t *testing.T, directive string) []string {
	return []string{"--config", WriteFile(t, t.TempDir(), "Caddyfile", ":80\n"+directive)}
}

// WithHint writes a hint's lines into the blocks that they name.
func WithHint(directive, hint string) string {
	for line := range strings.Lines(hint + "\n") {
		for _, block := range []string{"path", "query"} {
			if strings.HasSuffix(line, "# in the "+block+" block\n") {
				line = block + " {\n" + line + "}\n"
			}
		}
		directive = strings.TrimSuffix(strings.TrimSpace(directive), "}") + line + "}"
	}
	return directive
}

func ReplayFlags(origin string) []string {
	return []string{"--replay", "http://" + origin, "--rate", "1000"}
}

type AuditCounts struct {
	Requests, Skipped, Rejected, Changed int
	Before                               int `json:"distinct_before"`
	After                                int `json:"distinct_after"`
}

func Audit(t *testing.T, stdin string, args ...string) (counts AuditCounts) {
	t.Helper()
	got := RunCommand(t, stdin, append([]string{"audit", "--json"}, args...)...)
	Expect(t, "messages", got.Stderr, "")
	Must(t, json.Unmarshal([]byte(got.Stdout), &counts))
	return counts
}

func WaitForLines(t *testing.T, file, marker string, count int) {
	t.Helper()
	Eventually(t, file, func() bool {
		text, _ := os.ReadFile(file)
		return strings.Count(string(text), marker) == count
	})
}

func CombinedLine(method, target string) string {
	return fmt.Sprintf("192.0.2.1 - - [25/Dec/2026:10:00:00 +0000] \"%s %s HTTP/1.1\" 200 5\n", method, target)
}

// WithoutIdleParams removes the warnings about param lines that do nothing, as generated ones may.
func WithoutIdleParams(messages string) string {
	return regexp.MustCompile(`(?m)^warning: .* param .* does nothing: .*\n`).ReplaceAllString(messages, "")
}
