package accesslog

import (
	"maps"
	"net/url"
	"slices"
	"strings"
)

const queryFilterWarning = "Every query in a Caddy log is sorted and encoded as the `query` log filter writes it; " +
	"if that filter is on, the log does not show how clients spelled their queries."

const (
	// Two names are in order by chance half of the time, so this many different
	// sets of names are all in order once in 4,000 logs.
	convincingNameSets = 12
	// Checking a query costs more than reading its line, so only these are checked.
	queriesToCheck = 10_000
)

// queryFilterSigns looks for Caddy's query log filter, which passes every query
// through url.Values.Encode. One query in any other form rules the filter out.
type queryFilterSigns struct {
	checked     int
	isRuledOut  bool
	hasRedacted bool // A value is REDACTED, as in the example in Caddy's manual.
	nameSets    map[string]bool
}

func (q *queryFilterSigns) add(target string) {
	if q.isRuledOut || q.checked == queriesToCheck {
		return
	}
	_, query, _ := strings.Cut(target, "?")
	if query == "" {
		return
	}
	q.checked++
	values, err := url.ParseQuery(query)
	if err != nil || values.Encode() != query {
		q.isRuledOut = true
		return
	}
	q.hasRedacted = q.hasRedacted || strings.Contains(query+"&", "=REDACTED&")
	if len(values) > 1 && len(q.nameSets) < convincingNameSets {
		if q.nameSets == nil {
			q.nameSets = map[string]bool{}
		}
		q.nameSets[strings.Join(slices.Sorted(maps.Keys(values)), "&")] = true
	}
}

func (q *queryFilterSigns) shows() bool {
	return !q.isRuledOut && (q.hasRedacted || len(q.nameSets) == convincingNameSets)
}
