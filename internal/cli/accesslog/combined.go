package accesslog

import (
	"net/netip"
	"strings"
)

const varnishWarning = "The longest URLs in a varnishncsa log end where Varnish cuts its records, at 255 bytes, " +
	"so they are probably incomplete; raise varnishd's vsl_reclen."

// varnishCut is the longest target that fits a record of 255 bytes with its final NUL.
const varnishCut = 254

// readCombined reads: [vhost:port] client ident user [time] "GET /target HTTP/1.1" status size ...
func readCombined(f *file, e *entry) outcome {
	head, rest, ok := strings.Cut(e.text, `] "`)
	// The request comes before any JSON, as in a User-Agent, and never inside it.
	isInJSON := e.jsonAt >= 0 && e.jsonAt < len(head)
	if !ok || isInJSON {
		return unknown
	}
	requestLine, rest, _ := unquote(rest)
	rest, hasAnswer := strings.CutPrefix(rest, " ")
	status, rest, _ := strings.Cut(rest, " ")
	size, _, _ := strings.Cut(rest, " ")
	isStatus := status == "-" || isNumber(status)
	if !hasAnswer || !isStatus {
		return unknown
	}
	if !e.setRequestLine(requestLine) {
		return damaged
	}
	e.setAnswer(status, size)
	beforeClient, client := cutClient(head)
	e.setClient(client)
	// Traefik adds its router, such as "web@docker", the upstream and a duration.
	f.isTraefik = f.isTraefik || (strings.HasSuffix(rest, "ms") && strings.Contains(rest, "@"))
	if e.Scheme == "" {
		e.Host = virtualHost(beforeClient, client)
	} else {
		// varnishncsa writes every target as a whole URL, which clients rarely do.
		f.longestVarnishTarget = max(f.longestVarnishTarget, len(e.Target))
	}
	return read
}

// cutClient counts fields from the time backwards, so that a prefix does not matter.
func cutClient(head string) (before, client string) {
	head = head[:max(strings.LastIndexByte(head, '[')-1, 0)]
	head, _ = cutLastField(head) // This is the user.
	head, _ = cutLastField(head) // This is the ident.
	return cutLastField(head)
}

// virtualHost returns the name:port that Apache's vhost_combined puts before the client, or "".
func virtualHost(beforeClient, client string) string {
	_, field := cutLastField(beforeClient)
	field = strings.TrimPrefix(field, "\x1b[0m") // Compose ends its colour after the space.

	colon := strings.LastIndexByte(field, ':')
	if colon < 0 || !strings.ContainsAny(client, ".:") {
		return ""
	}
	start := strings.LastIndexByte(field[:colon], ':') + 1 // grep joins the file's name with a colon.
	name, port := field[start:colon], field[colon+1:]
	isUsualPort := port == "80" || port == "443"
	// An address with another port is a client's, as in "192.0.2.1:40001 a.test - -".
	isServer := isHostName(name) || (isUsualPort && isAddress(name) && isAddress(client))
	switch {
	case !isServer || !isNumber(port):
		return ""
	case isUsualPort:
		return name // The port is the server's, and not something that a client sent.
	}
	return field[start:]
}

// isHostName wants a last label that starts with a letter, which rules out
// addresses and the parts of a time.
func isHostName(s string) bool {
	first := byteAt(s, strings.LastIndexByte(s, '.')+1) | 0x20
	return 'a' <= first && first <= 'z' && !strings.ContainsAny(s, "/[]")
}

func isAddress(s string) bool {
	_, err := netip.ParseAddr(s)
	return err == nil
}
