package accesslog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const (
	cloudFrontWarning = "Some URLs in a CloudFront log are not escaped a second time, as CloudFront documents, " +
		"so they were taken as written and the others may have been decoded once too often."
	w3cQueryWarning = "A W3C log has no cs-uri-query field, so its requests were read without their queries."
)

// w3cRowStart matches the date and time that W3C rows usually start with.
var w3cRowStart = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ \t]\d\d:\d\d:\d\d[ \t]`)

// A w3cLayout is what the latest directives of a W3C extended log said. The
// format leaves escaping to the writer, so only known writers are read.
type w3cLayout struct {
	columns             []string // They are in lower case.
	isMicrosoft         bool
	isCloudFront, isIIS bool
}

func (w *w3cLayout) readDirective(text string) {
	if software, ok := strings.CutPrefix(text, "#Software:"); ok {
		w.isMicrosoft = strings.Contains(software, "Microsoft")
	}
	names, ok := strings.CutPrefix(text, "#Fields:")
	if !ok {
		return
	}
	names = strings.ToLower(names)
	w.columns = strings.Fields(names)
	hasIISColumn := strings.Contains(names, "sc-win32-status") || strings.Contains(names, "s-sitename")
	w.isCloudFront = strings.Contains(names, "x-edge-") || strings.Contains(names, "x-host-header")
	w.isIIS = !w.isCloudFront && (w.isMicrosoft || hasIISColumn)
}

type w3cRow struct{ columns, cells []string }

func (r w3cRow) cell(column string) string {
	if i := slices.Index(r.columns, column); i >= 0 {
		return undashed(r.cells[i])
	}
	return ""
}

// readW3CRow takes the fields that both writers share, except for the target.
func readW3CRow(f *file, e *entry, cells []string) (row w3cRow, ok bool) {
	row = w3cRow{f.w3c.columns, cells}
	if len(cells) != len(row.columns) {
		return row, false
	}
	path, method := row.cell("cs-uri-stem"), row.cell("cs-method")
	isPath := strings.HasPrefix(path, "/") || path == "*"
	if !isPath || (method != "" && !isMethod(method)) {
		return row, false
	}
	e.Method = method
	e.setAnswer(row.cell("sc-status"), row.cell("sc-bytes"))
	f.hasW3CWithoutQuery = f.hasW3CWithoutQuery || !slices.Contains(row.columns, "cs-uri-query")
	return row, true
}

func readIIS(f *file, e *entry) outcome {
	if !f.w3c.isIIS {
		return unknown
	}
	cells := strings.Fields(e.text)
	if len(cells) > len(f.w3c.columns) {
		cells = quotedOrBareCell.FindAllString(e.text, -1)
	}
	row, ok := readW3CRow(f, e, cells)
	if !ok {
		return unknown
	}
	e.Host = cmp.Or(row.cell("cs-host"), row.cell("cs(host)"))
	// IIS logs the path decoded, with + for a space. By default it refuses a real + there.
	e.setDecodedTarget(strings.ReplaceAll(row.cell("cs-uri-stem"), "+", " "), row.cell("cs-uri-query"))
	return read
}

// quotedOrBareCell is needed because IIS's Advanced Logging quotes cells that hold spaces.
var quotedOrBareCell = regexp.MustCompile(`"[^"]*"|\S+`)

func readCloudFront(f *file, e *entry) outcome {
	if !f.w3c.isCloudFront {
		return unknown
	}
	row, ok := readW3CRow(f, e, strings.Split(e.text, "\t"))
	if !ok {
		return unknown
	}
	// cs(Host) is the distribution's own name, whatever the client asked for.
	e.Scheme, e.Host = row.cell("cs-protocol"), row.cell("x-host-header")
	e.Target = withQuery(row.cell("cs-uri-stem"), row.cell("cs-uri-query"))
	if isEscapedByCloudFront(e.Target) {
		e.Target = string(rawurl.AppendDecoded(nil, e.Target))
	} else {
		f.hasOddCloudFrontField = true
	}
	return read
}

// isEscapedByCloudFront reports whether CloudFront could have made every escape
// in s. It escapes % too, so a client's %20 is logged as %2520. It would also
// escape a space or a control byte, but no request line can hold one.
func isEscapedByCloudFront(s string) bool {
	for i := range len(s) {
		if s[i] != '%' {
			continue
		}
		b, width := rawurl.At(s, i)
		isListed := b >= 0x80 || strings.IndexByte("<>\"#%{}|\\^~[]`'", b) >= 0
		if width == 1 || !isListed {
			return false
		}
	}
	return true
}
