package accesslog

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// The fields before the request, which are the same for AWS's application and
// classic load balancers: time name client target, three durations, and then
// status target_status received_bytes sent_bytes.
const (
	balancerTime   = 0
	balancerClient = 2
	balancerStatus = 7
	balancerSize   = 10
	balancerFields = 11
)

// balancerRedirect is the place of redirect_url among the quoted fields after the request.
const balancerRedirect = 6

func readLoadBalancer(_ *file, e *entry) outcome {
	head, rest, _ := strings.Cut(e.text, ` "`)
	var fields [balancerFields]string
	for i := balancerFields - 1; i >= 0; i-- {
		head, fields[i] = cutLastField(head)
	}
	isTime := strings.Contains(fields[balancerTime], "T") && strings.HasSuffix(fields[balancerTime], "Z")
	requestLine, rest, isClosed := unquote(rest)
	switch {
	case !isTime || !isClosed || !isNumber(fields[balancerSize]):
		return unknown
	case strings.HasPrefix(requestLine, "- - -"): // A TCP listener has no request to log.
		return ignored
	case !e.setRequestLine(requestLine):
		return damaged
	}
	// The balancer always writes a port, whether or not the client did.
	switch e.Scheme {
	case "http", "ws":
		e.Host = strings.TrimSuffix(e.Host, ":80")
	case "https", "wss":
		e.Host = strings.TrimSuffix(e.Host, ":443")
	}
	e.setAnswer(fields[balancerStatus], fields[balancerSize])
	e.setClient(fields[balancerClient])
	if decide.IsRedirect(e.Status) {
		e.Location = undashed(quotedField(rest, balancerRedirect))
	}
	return read
}

// quotedField returns the nth quoted field of s, counted from 1, or "".
func quotedField(s string, n int) (field string) {
	for range n {
		_, s, _ = strings.Cut(s, `"`)
		field, s, _ = unquote(s)
	}
	return field
}
