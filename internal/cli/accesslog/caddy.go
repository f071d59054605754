package accesslog

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

const (
	accessLogger  = "http.log.access"
	accessMessage = "handled request"
)

// consoleStart matches the time and level of a console line, with or without
// colour. The journal shows a tab as spaces. Syslog writes #011 for a tab, and
// #033 for the escape byte.
var consoleStart = regexp.MustCompile(
	`\d(\t|#011|  +)((\x1b|#033)\[\d+m)?(DEBUG|INFO|WARN|ERROR|debug|info|warn|error)(\t|#0|  |\x1b)`)

// readCaddyConsole reads: time, level, logger, message, {"request": ...}
func readCaddyConsole(f *file, e *entry) outcome {
	// Behind a mere prefix, the object starts with the level.
	if e.prefix == "" || (e.json != nil && isLevel(e.json[0])) {
		return unknown
	}
	switch {
	case strings.Contains(e.prefix, accessLogger), strings.Contains(e.prefix, accessMessage):
		return readCaddyFields(f, e)
	case !e.json.has("request") || !consoleStart.MatchString(e.prefix):
		return unknown
	case hasAnswerFields(e.json):
		return readCaddyFields(f, e)
	}
	return ignored
}

// readCaddyJSON reads access entries only. Error and debug entries describe
// requests too, which would count twice.
func readCaddyJSON(f *file, e *entry) outcome {
	logger := caddyLogger(e.json)
	switch {
	case strings.HasPrefix(logger, accessLogger):
		return readCaddyFields(f, e)
	case logger != "":
		return ignored
	case !e.json.object("request").has("uri"):
		return unknown
	case hasAnswerFields(e.json) || !hasOtherMessage(e.json):
		return readCaddyFields(f, e)
	}
	return ignored
}

// caddyLogger returns the logger's name, or "". The name_key option renames its
// key, so the names of the HTTP loggers are also known by their values.
func caddyLogger(o jsonObject) string {
	for i := range o {
		m := &o[i]
		isHTTPLogger := strings.HasPrefix(m.raw, `"http.log.`) || strings.HasPrefix(m.raw, `"http.handlers.`)
		isLoggerKey := m.key == "logger" && o.has("msg")
		if isHTTPLogger || isLoggerKey {
			return m.text()
		}
	}
	return ""
}

// hasAnswerFields looks for fields that only access entries have.
func hasAnswerFields(o jsonObject) bool { return o.has("resp_headers") || o.has("size") }

// hasOtherMessage reports whether an entry has a message, under any key, that
// is not the message of an access entry.
func hasOtherMessage(o jsonObject) bool {
	isAccessMessage := func(m jsonMember) bool { return m.text() == accessMessage || m.text() == "NOP" }
	mayBeMessage := func(m jsonMember) bool { return m.isString() && m.key != "ts" && !isLevel(m) }
	return !slices.ContainsFunc(o, isAccessMessage) && slices.ContainsFunc(o, mayBeMessage)
}

// isOtherJSONEntry knows a server's own messages, once no format has found a
// request in them. An entry with a status is rather an unknown access log.
func isOtherJSONEntry(o jsonObject) bool {
	return (o.has("msg") || hasLevel(o)) && !o.has("status")
}

func hasLevel(o jsonObject) bool { return slices.ContainsFunc(o, isLevel) }

func isLevel(m jsonMember) bool {
	switch m.raw {
	case `"debug"`, `"info"`, `"warn"`, `"error"`, `"DEBUG"`, `"INFO"`, `"WARN"`, `"ERROR"`:
		return true
	}
	return false
}

func readCaddyFields(f *file, e *entry) outcome {
	request := e.json.object("request")
	target := request.text("uri")
	if target == "" {
		return damaged
	}
	e.Method, e.Host = request.text("method"), request.text("host")
	if request.has("tls") {
		e.Scheme = "https"
	}
	e.setTarget(target)
	e.setAnswer(e.json.text("status"), e.json.text("size"))
	e.hasHeaders = e.json.has("resp_headers")
	e.setHeaders(e.json.object("resp_headers"), "")
	e.setClient(request.text("client_ip", "remote_ip", "remote_addr"))
	e.Fields = fieldsOf(request.object("headers"))
	if ours := e.json.object("canonicalize"); ours.text("outcome") == "rejected" {
		e.setRejection(ours.text("findings"), ours)
	} else if e.Status == http.StatusBadRequest || e.Status == http.StatusRequestURITooLong {
		finding, _, _ := strings.Cut(e.json.object("resp_headers").text("Canonicalize-Error"), ";")
		e.setRejection(finding, nil) // another Caddy is behind this one
	}
	f.queryFilter.add(e.Target)
	return read
}

// readOwnLog reads the entries that the handler itself writes, as JSON or for the console.
func readOwnLog(_ *file, e *entry) outcome {
	o := e.json
	if !o.has("raw") || !o.has("outcome") || !o.has("policy") {
		return unknown
	}
	e.IsOwn, e.LeftOut, e.Method, e.Host = true, int(max(number(o.text("skipped")), 0)), o.text("method"), o.text("host")
	e.Target = rawurl.DecodeByteEscapes(strings.TrimSuffix(o.text("raw"), logtext.CutMark))
	e.setClient(o.text("client_ip"))
	if e.setRejection(o.text("finding"), o); e.Fields.RejectedAs != "" {
		e.Fields.Hint = o.text("hint")
	}
	return read
}

func (e *entry) setRejection(finding string, ours jsonObject) {
	if finding == "" {
		return
	}
	dryRun := ours.member("dry_run")
	if e.Fields.RejectedAs, e.Fields.IsDryRun = finding, dryRun != nil && dryRun.raw == "true"; !e.Fields.IsDryRun {
		e.Status, e.Size = 0, -1
	}
}

func fieldsOf(o jsonObject) Fields {
	scheme, _, _ := strings.Cut(o.text("Authorization"), " ")
	isSignature := func(m jsonMember) bool {
		return signature.IsHeader(m.key) || (scheme == logtext.Redacted && goesWithSignature.MatchString(m.key))
	}
	return Fields{AuthScheme: scheme, Destination: o.text("Destination"), IsSigned: slices.ContainsFunc(o, isSignature)}
}

// Caddy's log hides the scheme of Authorization, but these headers are sent only to be signed.
var goesWithSignature = regexp.MustCompile(`^X-(Amz|Goog|Ms|Oss)-(Date|Content-Sha256)$|^(Content-)?Digest$`)
