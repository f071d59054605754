package caddytest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

type logEntry struct {
	Level, Logger                   string
	Outcome, Raw, Canonical, Policy string
	Findings                        []string
	DryRun                          bool `json:"dry_run"`
	Method, Host                    string
	ClientIP                        string `json:"client_ip"`
	Finding, Hint                   string
	Offset, Skipped                 int
	Name, Location, Error           string

	Canonicalize *logEntry // in the access log
	Request      struct{ URI string }
}

const (
	handlerLogger = "http.handlers.canonicalize"
	accessLogger  = "http.log.access"
)

func (e *edge) logFile() string { return filepath.Join(e.dir, "caddy.log") }

// takeLog returns one logger's entries since the last call that returned any.
func (e *edge) takeLog(t checker, logger string) (entries []logEntry) {
	t.Helper()
	data, err := os.ReadFile(e.logFile())
	must(t, err)
	text := string(data[:strings.LastIndexByte(string(data), '\n')+1])
	for line := range strings.Lines(text[e.logRead:]) {
		isWarningAtLoad := strings.Contains(line, `"kind":`)
		if strings.Contains(line, `"logger":"`+logger) && !isWarningAtLoad {
			var entry logEntry
			must(t, json.Unmarshal([]byte(line), &entry))
			entries, e.logRead = append(entries, entry), len(text)
		}
	}
	return entries
}

// oneEntry waits for an entry, since the access log is written after the answer.
func (e *edge) oneEntry(t checker, logger string) logEntry {
	t.Helper()
	var entries []logEntry
	eventually(t, "an entry from "+logger, func() bool {
		entries = e.takeLog(t, logger)
		return entries != nil
	})
	expect(t, "entries from "+logger, len(entries), 1)
	return entries[0]
}

// metricsRoute serves the metrics. Instances must have the matcher @counted.
const metricsRoute = "@counted not path /metrics\nmetrics /metrics\n"

// Prometheus reads an empty label as no label.
var emptyLabel = regexp.MustCompile(`,\w+=""`)

// counters scrapes our metrics, by name and labels without the common prefix.
func (e *edge) counters(t checker) map[string]int {
	t.Helper()
	counters := map[string]int{}
	for line := range strings.Lines(e.get(t, "/metrics").body) {
		if sample, ok := strings.CutPrefix(line, "caddy_http_canonicalize_"); ok {
			series, value, _ := strings.Cut(strings.TrimSpace(sample), " ")
			n, err := strconv.ParseFloat(value, 64)
			must(t, err)
			counters[strings.ReplaceAll(emptyLabel.ReplaceAllString(series, ""), `"`, "")] = int(n)
		}
	}
	return counters
}

// countedSince returns the counters that have moved. They belong to the
// process, so other tests have moved them before.
func (e *edge) countedSince(t checker, before map[string]int) map[string]int {
	t.Helper()
	moved := map[string]int{}
	for series, n := range e.counters(t) {
		if n != before[series] {
			moved[series] = n - before[series]
		}
	}
	return moved
}

func expectEqual[T any](t checker, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}
