package accesslog

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

const nginxPathWarning = "The URLs in an nginx JSON log hardly ever hold a query or percent-encoding, " +
	"so they were taken for the decoded $uri; log $request_uri under the name request_uri."

// readNginx reads a log_format whose keys are named after nginx's variables, or
// have their usual short names.
func readNginx(f *file, e *entry) outcome {
	o := e.json
	if o == nil {
		return unknown
	}
	status := o.text("status", "status_code", "response_status", "response")
	if !setNginxTarget(f, e, status != "") {
		if status != "" && o.member("request").isString() {
			return damaged
		}
		return unknown
	}
	if e.Method == "" {
		e.Method = o.text("request_method", "method", "verb")
	}
	if e.Host == "" {
		// $http_host is as the client sent it, and $host is in lower case and has no port.
		e.Host, e.Scheme = o.text("http_host", "host", "vhost"), o.text("scheme")
	}
	e.setAnswer(status, o.text("body_bytes_sent", "bytes_sent", "response_body_size", "bytes", "size", "length"))
	e.setClient(o.text("remote_addr", "client_ip", "remote_ip", "client", "ip"))
	e.setHeaders(o, "sent_http_")
	return read
}

// setNginxTarget takes the field that is most sure to be as the client sent it.
func setNginxTarget(f *file, e *entry, hasStatus bool) bool {
	o := e.json
	request := o.text("request")
	if e.setRequestLine(request) {
		return true
	}
	if target := o.text("request_uri"); target != "" {
		e.setTarget(target)
		return true
	}
	if startsAsURL(request) {
		e.setTarget(request)
		return true
	}

	// Any JSON may have these short names, so they count only next to a status.
	path := o.text("uri", "url", "path", "request_path")
	if !hasStatus || !startsAsURL(path) {
		return false
	}
	hasQueryField := o.has("args") || o.has("query_string") || o.has("query")
	query := o.text("args", "query_string", "query")
	var isRaw bool
	switch {
	case path[0] != '/':
		isRaw = true
	case query != "":
		// Only $request_uri repeats the query, so this settles the lines that follow too.
		isRaw = strings.HasSuffix(path, "?"+query)
		f.nginxPaths.repeatQuery = isRaw
	case hasQueryField:
		isRaw = f.nginxPaths.repeatQuery || looksRaw(path)
	default:
		f.nginxPaths.add(path)
		isRaw = !f.nginxPaths.seemDecoded() || looksRaw(path)
	}
	if isRaw {
		e.setTarget(path)
	} else {
		e.setDecodedTarget(path, query)
	}
	return true
}

// nginxPathSigns tells what a key such as "uri" holds. People log both
// $request_uri and the decoded $uri under such names.
type nginxPathSigns struct {
	all, raw    int
	repeatQuery bool
}

func (n *nginxPathSigns) add(path string) {
	n.all++
	n.raw += oneIf(looksRaw(path))
}

// seemDecoded allows one raw look in a hundred, because /a%3Fb decodes to /a?b.
func (n *nginxPathSigns) seemDecoded() bool { return 100*n.raw < n.all }

// looksRaw reports whether s has a query or an escape.
func looksRaw(s string) bool {
	for i := range len(s) {
		if b, width := rawurl.At(s, i); b == '?' || width > 1 {
			return true
		}
	}
	return false
}
