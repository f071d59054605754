package accesslog

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const (
	cloudFrontWarning = "Some URLs in a CloudFront log are not percent-encoded a second time, as CloudFront documents, " +
		"so they were taken as written and the others may have been decoded once too often."
	w3cQueryWarning = "A W3C log has no cs-uri-query field, so its requests were read without their queries."
)

// w3cRowStart matches the date and time that W3C rows usually start with.
var w3cRowStart = regexp.MustCompile(`^\d{4}-\d\d-\d\d[ \t]\d\d:\d\d:\d\d[ \t]`)

// A w3cLayout is what the latest directives of a W3C extended log said. The
// format leaves escaping to the writer, so the URLs of an unknown one are taken as written.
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

// cellsOf cuts a row at its tabs, or else at its spaces.
func (w *w3cLayout) cellsOf(text string) []string {
	cells := strings.Split(text, "\t")
	if len(cells) != len(w.columns) {
		cells = strings.Fields(text)
	}
	if len(cells) > len(w.columns) {
		cells = quotedOrBareCell.FindAllString(text, -1)
	}
	for i, cell := range cells {
		if len(cell) > 1 && cell[0] == '"' && cell[len(cell)-1] == '"' {
			cells[i] = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
	}
	return cells
}

// path returns the path of a row, or its whole target or URL.
func (r w3cRow) path() string {
	return cmp.Or(r.cell("cs-uri-stem"), r.cell("cs-uri-path"), r.cell("cs-uri"))
}

func (r w3cRow) host() string { return cmp.Or(r.cell("cs-host"), r.cell("cs(host)")) }

// readW3CRow takes the fields that all writers share, except for the target.
func readW3CRow(f *file, e *entry, cells []string) (row w3cRow, ok bool) {
	row = w3cRow{f.w3c.columns, cells}
	if len(cells) != len(row.columns) {
		return row, false
	}
	path, method := row.path(), row.cell("cs-method")
	isPath := startsAsURL(path) || path == "*"
	if !isPath || (method != "" && !isMethod(method)) {
		return row, false
	}
	e.Method = method
	e.setAnswer(row.cell("sc-status"), cmp.Or(row.cell("sc-bytes"), row.cell("bytes")))
	e.setClient(row.cell("c-ip"))
	hasQuery := slices.Contains(row.columns, "cs-uri-query") || slices.Contains(row.columns, "cs-uri")
	f.hasW3CWithoutQuery = f.hasW3CWithoutQuery || !hasQuery
	return row, true
}

func readIIS(f *file, e *entry) outcome {
	if !f.w3c.isIIS {
		return unknown
	}
	row, ok := readW3CRow(f, e, f.w3c.cellsOf(e.text))
	if !ok {
		return unknown
	}
	e.Host = row.host()
	// IIS logs the path decoded, with + for a space. By default it rejects a real + there.
	e.setDecodedTarget(strings.ReplaceAll(row.path(), "+", " "), row.cell("cs-uri-query"))
	return read
}

func readW3C(f *file, e *entry) outcome {
	if f.w3c.columns == nil || f.w3c.isIIS || f.w3c.isCloudFront {
		return unknown
	}
	row, ok := readW3CRow(f, e, f.w3c.cellsOf(e.text))
	if !ok {
		return unknown
	}
	e.Scheme, e.Host, e.Location = row.cell("cs-uri-scheme"), row.host(), row.cell("sc(location)")
	target := cmp.Or(row.cell("cs-uri"), row.path())
	if !strings.Contains(target, "?") {
		target = withQuery(target, strings.TrimPrefix(row.cell("cs-uri-query"), "?"))
	}
	e.setTarget(target)
	return read
}

// quotedOrBareCell is for writers that quote a cell which holds spaces, and double a quote in it.
var quotedOrBareCell = regexp.MustCompile(`"(?:[^"]|"")*"|\S+`)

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
	setCloudFrontTarget(f, e, withQuery(row.path(), row.cell("cs-uri-query")))
	return read
}

func setCloudFrontTarget(f *file, e *entry, target string) {
	if e.Target = target; isEscapedByCloudFront(target) {
		e.Target = rawurl.Decode(target)
	} else {
		f.hasOddCloudFrontField = true
	}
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
