package accesslog

import (
	"regexp"
	"strings"
)

const haproxyWarning = "HAProxy cut some long requests short, and their lines were skipped; " +
	"raise tune.http.logurilen and the len of its log line."

// haproxyHead matches what "option httplog" writes before the request: [time]
// frontend backend/server timers status bytes. The bytes have a + under logasap.
var haproxyHead = regexp.MustCompile(`^\[\d\d/\w+/[\d:.]+\] (\S+) \S+ (?:[-+]?\d+/){4}[-+]?\d+ (-?\d+) (\+?\d+) `)

func readHAProxy(f *file, e *entry) outcome {
	// Quotes in captured headers are escaped, so the first one opens the request.
	head, rest, hasRequest := strings.Cut(e.text, `"`)
	fields := haproxyFields(head)
	if fields == nil {
		return unknown
	}
	frontend, status, size := fields[1], fields[2], fields[3]
	requestLine, _, _ := strings.Cut(rest, `"`)
	if hasRequest && requestLine == "<BADREQ>" {
		return damaged
	}
	// A cut target would show escapes and parameters that nobody sent.
	if !strings.Contains(requestLine, " HTTP/") {
		f.hasCutHAProxyLine = true
		return damaged
	}
	if strings.HasSuffix(frontend, "~") {
		e.Scheme = "https"
	}
	if !e.setRequestLine(decodeHAProxy(requestLine)) {
		return damaged
	}
	e.setAnswer(status, size)
	beforeTime, _, _ := strings.Cut(head, " "+fields[0])
	_, client := cutLastField(beforeTime)
	e.setClient(client[:max(strings.LastIndexByte(client, ':'), 0)]) // It has a port, and IPv6 has no brackets.
	return read
}

// haproxyFields tries each bracket, because a prefix such as "haproxy[7]:" has one too.
func haproxyFields(head string) []string {
	const mostBrackets = 8
	for range mostBrackets {
		i := strings.IndexByte(head, '[')
		if i < 0 {
			return nil
		}
		if fields := haproxyHead.FindStringSubmatch(head[i:]); fields != nil {
			return fields
		}
		head = head[i+1:]
	}
	return nil
}

// decodeHAProxy undoes #XX, which stands for a quote, a # or a byte that is not printable ASCII.
func decodeHAProxy(s string) string {
	var decoded strings.Builder
	for {
		before, after, found := strings.Cut(s, "#")
		decoded.WriteString(before)
		if !found {
			return decoded.String()
		}
		b, ok := hexByte(after)
		if ok {
			s = after[2:]
		} else {
			b, s = '#', after
		}
		decoded.WriteByte(b)
	}
}
