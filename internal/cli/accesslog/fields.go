package accesslog

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// setRequestLine takes "GET /target HTTP/1.1". It reports false, and sets
// nothing, for the garbage that servers log from clients that speak no HTTP.
func (r *Request) setRequestLine(line string) bool {
	method, target, _ := strings.Cut(line, " ")
	if i := strings.LastIndex(target, " HTTP/"); i >= 0 {
		target = target[:i]
	}
	if target == "" || !isMethod(method) {
		return false
	}
	r.Method = method
	r.setTarget(target)
	return true
}

// isMethod goes by the look of the word, because caches and WebDAV add methods
// of their own, such as PURGE and VERSION-CONTROL.
func isMethod(word string) bool {
	for i := range len(word) {
		isLetter := 'A' <= word[i] && word[i] <= 'Z'
		isJoiner := i > 0 && (word[i] == '-' || word[i] == '_')
		if !isLetter && !isJoiner {
			return false
		}
	}
	return word != ""
}

// setTarget splits an absolute-form target, whose host overrules the Host header.
func (r *Request) setTarget(target string) {
	r.Target = target
	if strings.HasPrefix(target, "/") {
		return
	}
	if parts, _ := rawurl.Split(target); parts.Slashes != "" {
		r.Scheme, r.Host, r.Target = parts.SchemeName(), parts.Host, parts.RequestTarget()+parts.Fragment
	}
}

// setDecodedTarget rebuilds a target from a decoded path and a raw query.
func (r *Request) setDecodedTarget(path, query string) {
	// net/url would also escape !'()*, which browsers send raw.
	r.Target = withQuery(rawAgain.Replace((&url.URL{Path: path}).EscapedPath()), query)
	r.IsRespelled = true
}

var rawAgain = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")

func withQuery(path, query string) string {
	if query == "" {
		return path
	}
	return path + "?" + query
}

// setAnswer takes a status and a size as they are written, if they are numbers.
func (r *Request) setAnswer(status, size string) {
	if code := number(status); 100 <= code && code <= 999 {
		r.Status = int(code)
	}
	r.Size = number(size)
}

// setClient takes an address, with or without a port, or the first of an X-Forwarded-For list.
func (r *Request) setClient(address string) {
	address, _, _ = strings.Cut(address, ",")
	if colon := strings.LastIndexByte(address, ':'); colon > 0 && isNumber(address[colon+1:]) {
		// The last group of a bare IPv6 address is no port.
		if host := address[:colon]; strings.HasSuffix(host, "]") || !strings.Contains(host, ":") {
			address = strings.Trim(host, "[]")
		}
	}
	r.Client = undashed(address)
}

// number returns the value of a run of digits, or -1. Unlike strconv, it takes
// no sign, and allocates no error for a dash.
func number(s string) int64 {
	const mostDigits = 18 // A longer number may not fit an int64.
	if len(s) > mostDigits || !isNumber(s) {
		return -1
	}
	var n int64
	for i := range len(s) {
		n = 10*n + int64(s[i]-'0')
	}
	return n
}

// setHeaders takes the response headers among the members whose keys have this
// prefix. Logs write the names as Cache-Control, cache-control or cache_control.
func (e *entry) setHeaders(members jsonObject, prefix string) {
	for i := range members {
		name, ok := strings.CutPrefix(members[i].key, prefix)
		if !ok {
			continue
		}
		e.hasHeaders = true
		switch name {
		case "Location", "location":
			e.Location = members[i].text()
		case "Etag", "ETag", "etag":
			e.ETag = members[i].text()
		case "Content-Encoding", "content-encoding", "content_encoding":
			e.Encoding = members[i].text()
		case "Cache-Control", "cache-control", "cache_control":
			e.CacheControl = members[i].text()
		case "Vary", "vary":
			e.Vary = members[i].text()
		case "Expires", "expires":
			e.Expires, e.Date = members[i].text(), members.text(prefix+"Date", prefix+"date")
		case "Set-Cookie", "set-cookie", "set_cookie":
			// Older versions of Caddy redact the header to an empty array.
			e.SetsCookie = members[i].raw == "[]" || members[i].text() != ""
		}
	}
}

// unquote decodes the escapes of nginx, Apache and Varnish up to the closing
// quote, and returns what follows that quote.
func unquote(s string) (text, rest string, isClosed bool) {
	// Most lines have no escape, and two searches for one byte are faster than IndexAny.
	if end := strings.IndexByte(s, '"'); end >= 0 && strings.IndexByte(s[:end], '\\') < 0 {
		return s[:end], s[end+1:], true
	}
	var decoded []byte
	for {
		i := strings.IndexAny(s, `"\`)
		switch {
		case i < 0:
			return "", "", false
		case s[i] == '"':
			return string(decoded) + s[:i], s[i+1:], true
		}
		b, width := backslashEscape(s[i:])
		decoded, s = append(append(decoded, s[:i]...), b), s[i+width:]
	}
}

// backslashEscape decodes the escape that s starts with. A backslash that
// starts none stands for itself.
func backslashEscape(s string) (b byte, width int) {
	letter := byteAt(s, 1)
	if i := strings.IndexByte(`"\bfnrtv`, letter); i >= 0 {
		return "\"\\\b\f\n\r\t\v"[i], 2
	}
	if letter == 'x' {
		if b, ok := hexByte(s[2:]); ok {
			return b, 4
		}
	}
	return '\\', 1
}

// hexByte decodes the two hex digits that s starts with.
func hexByte(s string) (byte, bool) {
	if len(s) < 2 {
		return 0, false
	}
	b, err := strconv.ParseUint(s[:2], 16, 8)
	return byte(b), err == nil
}

// cutLastField cuts s at its last space.
func cutLastField(s string) (before, field string) {
	i := strings.LastIndexByte(s, ' ')
	return s[:max(i, 0)], s[i+1:]
}

// undashed turns the dash that logs write for a missing value into no value.
func undashed(field string) string {
	if field == "-" {
		return ""
	}
	return field
}

func isNumber(s string) bool {
	for i := range len(s) {
		if !isDigit(s[i]) {
			return false
		}
	}
	return s != ""
}

func isDigit(b byte) bool { return '0' <= b && b <= '9' }
