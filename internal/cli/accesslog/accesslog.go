// Package accesslog reads requests from the access logs of web servers,
// proxies and CDNs, and from lists of URLs.
//
// Each line is offered to the entries of one table, in formats.go, so a file
// may mix formats. Only a CSV or TSV file is read as a whole, in table.go.
// What no single line can show is checked when the file ends: whether it is junk,
// what it does not record, and whether its writer cut or normalized the URLs.
package accesslog

import "slices"

// MaxLine is the length past which a line is skipped.
const MaxLine = 1 << 20

// A Request is what a line says of one request. Its strings share memory with
// the whole line, so clone those that are kept for long.
type Request struct {
	Method, Scheme, Host, Target string // Scheme and Host are empty if not recorded.

	Client string // This is its address, without a port. It is empty if not recorded.
	Fields Fields

	Status int   // It is 0 if not recorded.
	Size   int64 // It is -1 if not recorded.

	// These are response headers, where recorded. Encoding is Content-Encoding.
	// Several Cache-Control values are joined by ", ".
	Location, ETag, Encoding, CacheControl string
	Vary, Expires, Date                    string // Date is read only next to Expires.
	SetsCookie                             bool

	// IsRespelled says that the log holds only the decoded path. The path in
	// Target is then a reconstruction, whose percent-encoding raises no
	// finding by itself. The query, if the log has one, is as it was sent.
	IsRespelled bool

	// IsOwn marks an entry of the handler's own log. LeftOut is how many its rate limit has skipped before this one.
	IsOwn   bool
	LeftOut int
}

// Fields is what a log shows of the request's header fields that the handler checks by.
type Fields struct {
	AuthScheme  string // This is the first word of Authorization, or REDACTED as Caddy logs it by default.
	Destination string
	IsSigned    bool // There is a header such as X-Hub-Signature.

	// If the handler has rejected the request, these are the finding and, in its own log, the hint.
	// Unless that was a dry run, no upstream saw the request, and so it has no status.
	RejectedAs, Hint string
	IsDryRun         bool
}

// A Gap is something that a log does not tell.
type Gap string

// The gaps, in the order in which they are listed.
const (
	GapHost     Gap = "host"
	GapStatus   Gap = "status"
	GapSize     Gap = "size"
	GapLocation Gap = "location"
	GapSpelling Gap = "spelling"
)

var allGaps = []Gap{GapHost, GapStatus, GapSize, GapLocation, GapSpelling}

// A FormatSeen is a format that requests were read from.
type FormatSeen struct {
	Name     string `json:"name"`
	Requests int    `json:"requests"`
	Lacks    []Gap  `json:"lacks"` // Most requests of at least one file lacked each of these.
}

// A Reader reads logs, and remembers what it saw across files. The zero value
// is ready to use. A file for which Read returns an error leaves no trace.
type Reader struct {
	tallies  map[formatName][]tally // There is one tally for each file.
	warnings []string
}

// ShowsRejections reports a format that tells the handler's own 400 from an upstream's.
func (f FormatSeen) ShowsRejections() bool {
	return slices.Contains([]formatName{ownLog, caddyJSON, caddyConsole}, formatName(f.Name))
}

// Formats returns the formats seen so far, in a fixed order. Neither the
// result nor any Lacks in it is nil.
func (r *Reader) Formats() []FormatSeen {
	all := []FormatSeen{}
	for _, format := range formats {
		tallies := r.tallies[format.name]
		if len(tallies) == 0 {
			continue
		}
		seen := FormatSeen{Name: string(format.name), Lacks: []Gap{}}
		for _, t := range tallies {
			seen.Requests += t.requests
		}
		for _, gap := range allGaps {
			if slices.ContainsFunc(tallies, func(t tally) bool { return t.lacks(gap) }) {
				seen.Lacks = append(seen.Lacks, gap)
			}
		}
		all = append(all, seen)
	}
	return all
}

// Warnings returns one sentence for each reason to doubt the logs read so far.
// No sentence quotes a log.
func (r *Reader) Warnings() []string { return slices.Clone(r.warnings) }

// remember keeps what a file showed, once it has been read to its end.
func (r *Reader) remember(f *file) {
	if r.tallies == nil {
		r.tallies = map[formatName][]tally{}
	}
	for i, t := range f.tallies {
		if t.requests == 0 {
			continue
		}
		name := formats[i].name
		isCaddy := name == caddyJSON || name == caddyConsole
		t.isFiltered = isCaddy && f.queryFilter.shows()
		r.tallies[name] = append(r.tallies[name], t)
	}
	for _, warning := range f.warnings() {
		if !slices.Contains(r.warnings, warning) {
			r.warnings = append(r.warnings, warning)
		}
	}
}
