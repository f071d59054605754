package harness

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

type Protocol int

const (
	HTTP1 Protocol = iota
	HTTP2
	H3
)

var Protocols = []Protocol{HTTP1, HTTP2, H3}

func (p Protocol) String() string { return [...]string{"HTTP/1.1", "HTTP/2.0", "HTTP/3.0"}[p] }

// A Request goes on the wire with its target and host exactly as given.
type Request struct {
	Over           Protocol
	Method, Target string
	Host           string
	Header         http.Header
	Body           string
	IsChunked      bool
}

type Response struct {
	Status int
	Header http.Header
	Body   string
}

type Clients struct {
	h2 *http.Transport
	h3 *http3.Transport
}

// A route is where one request may connect. It may do so only twice, because
// Go's HTTP/2 client answers a reset stream by dialling again, without end.
type route struct {
	address string
	dials   atomic.Int32
}

type routeKey struct{}

// NewClients returns clients that connect to the edge, whatever host a request names.
func NewClients(roots *x509.CertPool) Clients {
	address := func(ctx context.Context) string { return ctx.Value(routeKey{}).(*route).address }
	config := &tls.Config{RootCAs: roots, ServerName: "localhost"}
	return Clients{
		h2: &http.Transport{
			TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true,
			DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
				if ctx.Value(routeKey{}).(*route).dials.Add(1) > 2 {
					return nil, errors.New("the stream was reset on a new connection too")
				}
				return new(net.Dialer).DialContext(ctx, network, address(ctx))
			},
		},
		h3: &http3.Transport{
			TLSClientConfig: config.Clone(),
			Dial: func(ctx context.Context, _ string, config *tls.Config, options *quic.Config) (*quic.Conn, error) {
				return quic.DialAddr(ctx, address(ctx), config, options)
			},
		},
	}
}

func (c Clients) Close() {
	c.h2.CloseIdleConnections()
	c.h3.Close()
}

const requestTimeout = 20 * time.Second

func (e *Edge) Get(t Checker, target string) Response {
	t.Helper()
	return e.Send(t, Request{Target: target})
}

func (e *Edge) Send(t Checker, r Request) Response {
	t.Helper()
	res, err := e.Try(r)
	if err != nil {
		t.Fatalf("%s %q: %v", r.Over, r.Target, err)
	}
	return res
}

func (e *Edge) Try(r Request) (Response, error) {
	r.Method, r.Host = cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Host, "example.com")
	if r.Over == HTTP1 {
		return SendHTTP1(e.Plain, r)
	}
	ctx, cancel := context.WithTimeout(context.WithValue(context.Background(), routeKey{}, &route{address: e.secure}), requestTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, r.Method, "https://"+r.Host, strings.NewReader(r.Body))
	if err != nil {
		return Response{}, err
	}
	// Both clients cut "https://host" off an opaque URL, and send the rest as it is.
	req.URL = &url.URL{Scheme: "https", Host: r.Host, Opaque: "//" + r.Host + r.Target}
	req.Host = r.Host
	if r.Header != nil {
		req.Header = r.Header.Clone()
	}
	if r.IsChunked {
		req.ContentLength = -1
	}
	transport := map[Protocol]http.RoundTripper{HTTP2: e.Clients.h2, H3: e.Clients.h3}[r.Over]
	res, err := transport.RoundTrip(req)
	if err != nil {
		return Response{}, err
	}
	return readResponse(res, r.Over)
}

func SendHTTP1(address string, r Request) (Response, error) {
	var wire bytes.Buffer
	fmt.Fprintf(&wire, "%s %s HTTP/1.1\r\nHost: %s\r\n", r.Method, r.Target, r.Host)
	if err := r.Header.Write(&wire); err != nil {
		return Response{}, err
	}
	switch {
	case r.IsChunked:
		wire.WriteString("Transfer-Encoding: chunked\r\n\r\n")
		for chunk := range slices.Chunk([]byte(r.Body), 2) { // so that escapes are cut
			fmt.Fprintf(&wire, "%x\r\n%s\r\n", len(chunk), chunk)
		}
		wire.WriteString("0\r\n\r\n")
	case r.Body != "":
		fmt.Fprintf(&wire, "Content-Length: %d\r\n\r\n%s", len(r.Body), r.Body)
	default:
		wire.WriteString("\r\n")
	}
	conn, err := Dial(address, wire.String())
	if err != nil {
		return Response{}, err
	}
	defer conn.Close()
	// A reset leaves no TIME_WAIT, so that long replays do not run out of ports.
	if err := conn.SetLinger(0); err != nil {
		return Response{}, err
	}
	res, err := http.ReadResponse(bufio.NewReader(conn), &http.Request{Method: r.Method})
	if err != nil {
		return Response{}, err
	}
	return readResponse(res, HTTP1)
}

// Dial connects and writes the first bytes.
func Dial(address, first string) (*net.TCPConn, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	if err = conn.SetDeadline(time.Now().Add(requestTimeout)); err == nil {
		_, err = io.WriteString(conn, first)
	}
	return conn.(*net.TCPConn), err
}

func readResponse(res *http.Response, over Protocol) (Response, error) {
	defer res.Body.Close()
	if res.Proto != over.String() {
		return Response{}, fmt.Errorf("answered over %s", res.Proto)
	}
	body, err := io.ReadAll(res.Body)
	return Response{res.StatusCode, res.Header, string(body)}, err
}

// ReachesHandlers reports whether Go's servers let a target in over a protocol.
func ReachesHandlers(over Protocol, target string) bool {
	_, err := url.ParseRequestURI(target)
	return err == nil && (over == HTTP1 && !strings.Contains(target, " ") || over != HTTP1 && target[0] == '/')
}
