package accesslog

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
)

// The names of the columns that are read, the best first, in the form that columnName gives.
var (
	urlColumns = strings.Fields(`requesturi clientrequesturi requesturl url urls uri fullurl pageurl csuri target
		requesttarget request address link loc requestpath csuristem urlpath pagepath path page toppages landingpage`)

	queryColumns    = strings.Fields("query querystring args csuriquery")
	methodColumns   = strings.Fields("method requestmethod httpmethod clientrequestmethod csmethod verb")
	schemeColumns   = strings.Fields("scheme clientrequestscheme")
	hostColumns     = strings.Fields("host hostname httphost clientrequesthost cshost authority")
	statusColumns   = strings.Fields("status statuscode httpstatus responsecode edgeresponsestatus scstatus")
	sizeColumns     = strings.Fields("size sizebytes bytes bodybytessent bytessent edgeresponsebytes scbytes")
	locationColumns = strings.Fields("location redirecturl")
	clientColumns   = strings.Fields("clientip client ip remoteip remoteaddr cip")
)

// columnName makes one name of "Status Code", status_code and statusCode.
func columnName(cell string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, cell)
}

// A table is the layout of a CSV or TSV file whose header names a column of URLs.
type table struct {
	header    lines.Line
	separator rune
	names     []string
	url       int // This is the index of the column of URLs.
}

// findTable looks for a header in the start of a file, and returns nil if there
// is none. A title such as "URL report" is no header, because no URLs stand below it.
func findTable(start []byte) *table {
	const mostTitleLines, rowsTried = 30, 5
	var top []lines.Line
	_ = lines.Each(bytes.NewReader(start), len(start), func(line lines.Line) error { // Memory cannot fail.
		if trimmed(line.Text) != "" {
			top = append(top, line)
		}
		return nil
	})
	var found *table
	var log file
	for i, line := range top[:min(len(top), mostTitleLines)] {
		if _, result := log.parse(line.Text); result == read || log.w3c.columns != nil {
			break
		}
		// The tab comes first, so that the URLs of a single column keep their commas.
		for _, separator := range "\t,;|" {
			t := &table{header: line, separator: separator}
			rows := top[i+1 : min(len(top), i+1+rowsTried)]
			if t.readHeader(rows) && (found == nil || len(t.names) > len(found.names)) {
				found = t
			}
		}
	}
	return found
}

// readHeader reports whether the header names a column in which one of the rows has a URL.
func (t *table) readHeader(rows []lines.Line) bool {
	cells := t.cellsOf(t.header)
	if slices.ContainsFunc(cells, startsAsURL) {
		return false
	}
	for _, cell := range cells {
		t.names = append(t.names, columnName(cell))
	}
	candidates := slices.Clone(urlColumns)
	for _, name := range t.names {
		isOfAnotherPage := strings.Contains(name, "refer") || slices.Contains(locationColumns, name)
		if (strings.HasSuffix(name, "url") || strings.HasSuffix(name, "uri")) && !isOfAnotherPage {
			candidates = append(candidates, name)
		}
	}
	for _, name := range candidates {
		t.url = slices.Index(t.names, name)
		if t.url < 0 || (t.url == 0 && isComment(trimmed(t.header.Text))) {
			continue
		}
		isRequest := func(row lines.Line) bool { return t.readRow(new(entry), t.cellsOf(row)) == read }
		if slices.ContainsFunc(rows, isRequest) {
			return true
		}
	}
	return false
}

func (t *table) newReader(text io.Reader) *csv.Reader {
	rows := csv.NewReader(text)
	rows.Comma, rows.FieldsPerRecord = t.separator, -1
	rows.TrimLeadingSpace = t.separator != '\t' // It would take an empty cell's tab for a space.
	rows.LazyQuotes = len(t.names) == 1         // A plain list may have a quote inside a URL.
	return rows
}

// cellsOf returns those that stand on the line, since a quoted cell may go on in the next.
func (t *table) cellsOf(line lines.Line) []string {
	cells, _ := t.newReader(strings.NewReader(line.Text)).Read()
	return cells
}

func (t *table) readRow(e *entry, cells []string) outcome {
	*e = entry{Request: Request{Size: -1}}
	for i := range cells {
		cells[i] = trimmed(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	cell := func(names []string) string {
		for _, name := range names {
			if i := slices.Index(t.names, name); 0 <= i && i < len(cells) {
				return undashed(cells[i])
			}
		}
		return ""
	}
	url := cell(t.names[t.url : t.url+1])
	switch {
	case len(cells) == 0:
		return ignored
	case len(cells) > len(t.names): // A separator in a URL was not quoted, so the cells have shifted.
		return unknown
	case strings.ContainsAny(url, "\r\n"):
		return unknown
	case startsAsURL(url):
		e.Method, e.Scheme, e.Host = strings.ToUpper(cell(methodColumns)), cell(schemeColumns), cell(hostColumns)
		e.setListedURL(url)
	case columnName(url) == t.names[t.url], cells[0] != "" && isComment(cells[0]): // Joined files repeat the header.
		return ignored
	case !strings.Contains(url, " HTTP/") || !e.setRequestLine(url):
		return unknown
	}
	if e.Method != "" && !isMethod(e.Method) {
		return unknown
	}
	if !strings.Contains(e.Target, "?") {
		e.Target = withQuery(e.Target, strings.TrimPrefix(cell(queryColumns), "?"))
	}
	status, _, _ := strings.Cut(cell(statusColumns), " ") // It may be "200 OK".
	e.setAnswer(wholeNumber(status), wholeNumber(cell(sizeColumns)))
	e.Location = cell(locationColumns)
	e.setClient(cell(clientColumns))
	return read
}

// wholeNumber undoes a spreadsheet's format, as in 200.0 or 5,120. A status and a size have no fraction.
func wholeNumber(cell string) string {
	for _, zeros := range []string{".0", ",0", ".00", ",00"} {
		cell = strings.TrimSuffix(cell, zeros)
	}
	if groupedDigits.MatchString(cell) {
		return strings.Join(strings.FieldsFunc(cell, func(r rune) bool { return !unicode.IsDigit(r) }), "")
	}
	return cell
}

var groupedDigits = regexp.MustCompile(`^\d{1,3}([,.'\pZ]\d{3})+$`)

// readTable reads the rows below the header. It does not go line by line,
// because a quoted cell may hold a line break.
func (f *file) readTable(t *table, text io.Reader) error {
	limited := &io.LimitedReader{R: lines.Text(text), N: MaxLine}
	buffered := bufio.NewReader(limited)
	for range t.header.Number {
		if _, err := buffered.ReadString('\n'); err != nil {
			return err
		}
	}
	for rows := t.newReader(buffered); ; {
		limited.N = MaxLine
		cells, err := rows.Read()
		badQuote, isMisquoted := errors.AsType[*csv.ParseError](err)
		switch {
		case limited.N == 0:
			return fmt.Errorf("the row after line %d is over 1 MiB long, or has a quote that is never closed",
				max(f.line.Number, t.header.Number))
		case errors.Is(err, io.EOF):
			return nil
		case isMisquoted:
			for number := badQuote.StartLine; number <= badQuote.Line; number++ {
				f.line = lines.Line{Number: t.header.Number + number}
				f.count(tableFormat, damaged)
			}
		case err != nil:
			return err
		default:
			number, _ := rows.FieldPos(0)
			f.line = lines.Line{Number: t.header.Number + number, Text: strings.Join(cells, string(t.separator))}
			f.count(tableFormat, t.readRow(&f.entry, cells))
		}
		f.passOn(f.pending)
		f.pending = parsed{}
	}
}
