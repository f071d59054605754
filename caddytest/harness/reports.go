package harness

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

type LogEntry struct {
	Level, Logger                   string
	Outcome, Raw, Canonical, Policy string
	Findings                        []string
	DryRun                          bool `json:"dry_run"`
	Method, Host                    string
	ClientIP                        string `json:"client_ip"`
	Finding, Hint                   string
	Offset, Skipped                 int
	Name, Location, Error           string

	Canonicalize *LogEntry // in the access log
	Request      struct{ URI string }
}

const (
	HandlerLogger = "http.handlers.canonicalize"
	AccessLogger  = "http.log.access"
)

func (e *Edge) LogFile() string { return filepath.Join(e.Dir, "caddy.log") }

// TakeLog returns one logger's entries since the last call that returned any.
func (e *Edge) TakeLog(t Checker, logger string) (entries []LogEntry) {
	t.Helper()
	data, err := os.ReadFile(e.LogFile())
	Must(t, err)
	text := string(data[:strings.LastIndexByte(string(data), '\n')+1])
	for line := range strings.Lines(text[e.LogRead:]) {
		isWarningAtLoad := strings.Contains(line, `"kind":`)
		if strings.Contains(line, `"logger":"`+logger) && !isWarningAtLoad {
			var entry LogEntry
			Must(t, json.Unmarshal([]byte(line), &entry))
			entries, e.LogRead = append(entries, entry), len(text)
		}
	}
	return entries
}

// OneEntry waits for an entry, since the access log is written after the answer.
func (e *Edge) OneEntry(t Checker, logger string) LogEntry {
	t.Helper()
	var entries []LogEntry
	Eventually(t, "an entry from "+logger, func() bool {
		entries = e.TakeLog(t, logger)
		return entries != nil
	})
	Expect(t, "entries from "+logger, len(entries), 1)
	return entries[0]
}

// MetricsRoute serves the metrics. Directives must have the matcher @counted.
const MetricsRoute = "@counted not path /metrics\nmetrics /metrics\n"

// Prometheus reads an empty label as no label.
var emptyLabel = regexp.MustCompile(`,\w+=""`)

// Counters scrapes our metrics, by name and labels without the common prefix.
func (e *Edge) Counters(t Checker) map[string]int {
	t.Helper()
	counters := map[string]int{}
	for line := range strings.Lines(e.Get(t, "/metrics").Body) {
		if sample, ok := strings.CutPrefix(line, "caddy_http_canonicalize_"); ok {
			series, value, _ := strings.Cut(strings.TrimSpace(sample), " ")
			n, err := strconv.ParseFloat(value, 64)
			Must(t, err)
			counters[strings.ReplaceAll(emptyLabel.ReplaceAllString(series, ""), `"`, "")] = int(n)
		}
	}
	return counters
}

// CountedSince returns the counters that have moved. They belong to the
// process, so other tests have moved them before.
func (e *Edge) CountedSince(t Checker, before map[string]int) map[string]int {
	t.Helper()
	moved := map[string]int{}
	for series, n := range e.Counters(t) {
		if n != before[series] {
			moved[series] = n - before[series]
		}
	}
	return moved
}

func ExpectEqual[T any](t Checker, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
