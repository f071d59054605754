package accesslog

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/lines"
)

// Read reads one file, which may be compressed with gzip, zstd or bzip2. It
// calls request for each request, and skip with the number of each line that
// it cannot read.
//
// It returns ErrEmpty for a file with nothing in it to read, and an
// *UnreadableError for junk. Junk is known only at the end of the file, so
// after any error but ErrEmpty the requests passed on must not be reported.
func (r *Reader) Read(in io.Reader, request func(Request), skip func(line int)) error {
	f := &file{tallies: make([]tally, len(formats))}
	text, err := decompressed(in)
	if err == nil {
		err = lines.Each(text, MaxLine, func(line lines.Line) error {
			f.take(line, request, skip)
			return nil
		})
	}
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
}

func (f *file) take(line lines.Line, request func(Request), skip func(line int)) {
	f.line = line
	format, result := 0, unknown
	if !line.IsTooLong {
		format, result = f.parse(line.Text)
	}
	switch result {
	case read:
		f.requests++
		f.tallies[format].add(&f.entry)
		request(f.entry.Request)
	case unknown:
		if f.unknown == 0 {
			f.firstUnknown = line
		}
		f.unknown++
		skip(line.Number)
	case damaged:
		if f.damaged == 0 {
			f.firstDamaged = line
		}
		f.damaged++
		skip(line.Number)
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
		warnIf(f.list.mayBeTable(), tableWarning),
	}, func(warning string) bool { return warning == "" })
}

func warnIf(condition bool, warning string) string {
	if condition {
		return warning
	}
	return ""
}
