package accesslog

import (
	"regexp"
	"strings"
)

// envoyLine matches Envoy's default format, and Istio's, which has three more
// fields after the flags. Envoy escapes nothing.
var envoyLine = regexp.MustCompile(`^(?P<request>.*? HTTP/[\d.]+)" (?P<status>\d+) [-A-Za-z,]+ (?:\S+ \S+ "[^"]*" )?` +
	`\d+ (?P<sent>\d+) \S+ \S+ "(?P<forwardedFor>[^"]*)" ".*?" "[^"]*" "(?P<authority>[^"]*)" "`)

// readEnvoy reads: [2026-12-25T10:00:00.000Z] "GET /target HTTP/1.1" status flags received sent ...
func readEnvoy(_ *file, e *entry) outcome {
	head, rest, ok := strings.Cut(e.text, `] "`)
	if !ok || !strings.HasSuffix(head, "Z") {
		return unknown
	}
	fields := envoyLine.FindStringSubmatch(rest)
	if fields == nil {
		return unknown
	}
	field := func(name string) string { return undashed(fields[envoyLine.SubexpIndex(name)]) }
	e.Host = field("authority")
	if !e.setRequestLine(field("request")) {
		return damaged
	}
	e.setAnswer(field("status"), field("sent"))
	e.setClient(field("forwardedFor"))
	return read
}

// readEnvoyJSON takes the keys that Istio and Envoy Gateway use. Envoy itself has no default.
func readEnvoyJSON(_ *file, e *entry) outcome {
	o := e.json
	if !o.has("response_code") {
		return unknown
	}
	target := o.text("x-envoy-origin-path", "path")
	if target == "" {
		return unknown
	}
	e.Method, e.Host = o.text("method"), o.text("authority", ":authority", "host")
	e.setTarget(target)
	e.setAnswer(o.text("response_code"), o.text("bytes_sent"))
	e.setClient(o.text("x_forwarded_for", "x-forwarded-for", "downstream_remote_address"))
	return read
}
