package accesslog

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
)

// Read reads one file, which may be compressed with gzip, zstd or bzip2. It
// calls request for each request, and skip with the number of each line that
// it cannot read. It reads and parses on other goroutines, which have ended when it returns.
//
// It returns ErrEmpty for a file with nothing in it to read, and an
// *UnreadableError for junk. Junk is known only at the end of the file, so
// after any error but ErrEmpty the requests passed on must not be reported.
func (r *Reader) Read(in io.Reader, request func(Request), skip func(line int)) error {
	f := &file{tallies: make([]tally, len(formats)), request: request, skip: skip}
	err := f.read(in)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the compressed data is truncated: %w", err)
	}
	if err != nil {
		return err
	}
	if err := f.verdict(); err != nil {
		return err
	}
	r.remember(f)
	return nil
}

// A file is the state of one call of Read.
type file struct {
	request func(Request)
	skip    func(line int)
	pending parsed // These have not been passed on yet.

	line    lines.Line // This is the line being read, as it stands in the file.
	entry   entry
	scanner jsonScanner
	w3c     w3cLayout

	tallies                    []tally // They are in the order of formats.
	requests, unknown, damaged int
	firstUnknown, firstDamaged lines.Line

	// These are the signs from which the warnings are drawn.
	list                  listShape
	queryFilter           queryFilterSigns
	nginxPaths            nginxPathSigns
	longestVarnishTarget  int
	hasCutHAProxyLine     bool
	hasOddCloudFrontField bool
	hasW3CWithoutQuery    bool
	isTraefik             bool
}

func (f *file) read(in io.Reader) error {
	text, err := decompressed(in)
	if err != nil {
		return err
	}
	buffered := bufio.NewReaderSize(text, bufferSize)
	start, err := buffered.Peek(bufferSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if t := findTable(start); t != nil {
		return f.readTable(t, buffered)
	}
	return f.readLines(buffered)
}

// count takes in what the current line has turned out to be.
func (f *file) count(format int, result outcome) {
	line := f.line
	switch result {
	case read:
		f.entry.Method = cmp.Or(f.entry.Method, http.MethodGet)
		f.requests++
		f.tallies[format].add(&f.entry)
		f.pending.requests = append(f.pending.requests, f.entry.Request)
	case unknown:
		if f.unknown == 0 {
			f.firstUnknown = line
		}
		f.unknown++
		f.pending.skipped = append(f.pending.skipped, line.Number)
	case damaged:
		if f.damaged == 0 {
			f.firstDamaged = line
		}
		f.damaged++
		f.pending.skipped = append(f.pending.skipped, line.Number)
	}
}

// unknownPerLogLine is how many unknown lines each line of a real log makes up
// for. The journal and container logs mix in much other output. A line of a
// list makes up for only one, as any text may have a line that starts with "/".
const unknownPerLogLine = 9

// verdict returns an error if the file cannot be reported on.
func (f *file) verdict() error {
	if err := f.list.tableError(f.firstUnknown); err != nil {
		return err
	}
	tolerated := f.list.lines + unknownPerLogLine*(f.requests-f.list.lines)
	switch {
	case f.unknown > tolerated:
		share := "no readable line"
		if f.requests > 0 {
			share = fmt.Sprintf("only %d of %d lines can be read", f.requests, f.requests+f.unknown+f.damaged)
		}
		first := f.firstUnknown
		return unreadable(first, fmt.Sprintf("%s: line %d %s", share, first.Number, hintAt(first.Text)))
	case f.requests > 0:
		return nil
	case f.damaged > 0:
		first := f.firstDamaged
		return unreadable(first, fmt.Sprintf("no readable line: line %d holds no whole request", first.Number))
	}
	return ErrEmpty
}

func unreadable(line lines.Line, cause string) error {
	return &UnreadableError{Line: line.Number, Text: line.Text, Cause: cause}
}

func (f *file) warnings() []string {
	return slices.DeleteFunc([]string{
		warnIf(f.queryFilter.shows(), queryFilterWarning),
		warnIf(f.longestVarnishTarget == varnishCut, varnishWarning),
		warnIf(f.hasCutHAProxyLine, haproxyWarning),
		warnIf(f.nginxPaths.seemDecoded(), nginxPathWarning),
		warnIf(f.hasOddCloudFrontField, cloudFrontWarning),
		warnIf(f.hasW3CWithoutQuery, w3cQueryWarning),
		warnIf(f.isTraefik, traefikWarning),
		warnIf(f.list.mayBeTable(), tableWarning),
	}, func(warning string) bool { return warning == "" })
}

func warnIf(condition bool, warning string) string {
	if condition {
		return warning
	}
	return ""
}
