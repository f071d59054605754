package replay

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

// The limits of one request.
const (
	timeLimit = 10 * time.Second
	bodyLimit = 1 << 20
	headLimit = 256 << 10
)

// A destination is the only place that a replay connects to.
//
// Requests are written by hand, because net/http would normalize the target. That
// also leaves no way for a proxy variable, a redirect or a cookie to take part.
type destination struct {
	url       *url.URL
	address   string
	header    http.Header // the operator's, which wins over ours
	timeLimit time.Duration
}

func parseDestination(address string, header http.Header) (*destination, error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.User != nil || strings.Trim(u.RequestURI(), "/") != "" {
		u = new(url.URL)
	}
	port, isWeb := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	if !isWeb {
		return nil, errors.New("--replay takes a scheme, a host and a port, with no path or password, " +
			"as in http://127.0.0.1:8081")
	}
	return &destination{u, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), header, timeLimit}, nil
}

// CanSend reports whether a logged host and target fit in a request without changing its meaning.
func CanSend(host, target string) bool {
	breaksLine := func(r rune) bool { return r <= ' ' || r == 0x7f }
	return httpguts.ValidHostHeader(host) && strings.HasPrefix(target, "/") && !strings.ContainsFunc(target, breaksLine)
}

// An answer has status 0 if there was none.
type answer struct {
	status int
	header http.Header
	body   string // decoded, up to bodyLimit
	text   string // what is compared of it

	// The body was cut at no fixed place, by the time limit or the connection, or has an unknown encoding.
	isUnreadable bool
}

var errCannotConnect = errors.New("cannot connect to the upstream")

func (d *destination) get(ctx context.Context, scheme, host, target string) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, d.timeLimit)
	defer cancel()
	host = cmp.Or(host, d.url.Host)
	conn, err := d.dial(ctx, host)
	if err != nil {
		return answer{}, fmt.Errorf("%w: %w", errCannotConnect, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	// An upstream may answer and close before it has read a long target, so only the response counts.
	fmt.Fprint(conn, d.request(scheme, host, target))
	wire := bufio.NewReader(io.LimitReader(conn, headLimit+2*bodyLimit))
	for {
		res, err := http.ReadResponse(wire, nil) //nolint:bodyclose // Close would read to the end; conn is closed
		if ctx.Err() != nil {
			return answer{}, fmt.Errorf("no response within %v", d.timeLimit)
		}
		if err != nil {
			return answer{}, errors.New("it closed the connection, or does not speak HTTP") // err may quote its bytes
		}
		if res.StatusCode >= http.StatusOK {
			body, err := readBody(res)
			return answer{status: res.StatusCode, header: res.Header, body: string(body), isUnreadable: err != nil}, nil
		}
	}
}

// request has the X-Forwarded fields that reverse_proxy would add. Without them, many an
// application redirects to HTTPS.
func (d *destination) request(scheme, host, target string) string {
	header := http.Header{
		"User-Agent":        {"caddy-canonicalize-replay"},
		"Accept":            {"*/*"},
		"Connection":        {"close"},
		"X-Forwarded-Proto": {cmp.Or(scheme, d.url.Scheme)},
		"X-Forwarded-Host":  {host},
	}
	maps.Copy(header, d.header)
	var text strings.Builder
	fmt.Fprintf(&text, "GET %s HTTP/1.1\r\nHost: %s\r\n", target, host)
	_ = header.Write(&text) // a Builder takes everything
	return text.String() + "\r\n"
}

// readBody decodes gzip, which some upstreams send without being asked.
func readBody(res *http.Response) (body []byte, err error) {
	var decoded io.Reader = res.Body
	switch strings.ToLower(res.Header.Get("Content-Encoding")) {
	case "", "identity":
	case "gzip", "x-gzip":
		if decoded, err = gzip.NewReader(res.Body); err != nil {
			return nil, err
		}
	default:
		return nil, errors.ErrUnsupported
	}
	return io.ReadAll(io.LimitReader(decoded, bodyLimit))
}

// dial checks an HTTPS upstream's certificate against the site's name, as a proxy in front of it would.
func (d *destination) dial(ctx context.Context, host string) (net.Conn, error) {
	if d.url.Scheme == "http" {
		return new(net.Dialer).DialContext(ctx, "tcp", d.address)
	}
	name := (&url.URL{Host: host}).Hostname()
	return (&tls.Dialer{Config: &tls.Config{ServerName: name}}).DialContext(ctx, "tcp", d.address)
}
