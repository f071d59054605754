package harness

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
)

// An Upstream records what it is sent, and answers with the target. It reads
// the request line itself, because net/http would reject or normalize some.
type Upstream struct {
	Address string

	mu       sync.Mutex
	received []Received
}

type Received struct {
	Method, Target, Host string
	Header               http.Header
	Body                 string
	isChunked, IsCutOff  bool
}

func StartUpstream(t testing.TB) *Upstream {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	u := &Upstream{Address: listener.Addr().String()}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go u.serve(conn)
		}
	}()
	return u
}

func (u *Upstream) serve(conn net.Conn) {
	defer conn.Close()
	wire := bufio.NewReader(conn)
	for {
		line, err := wire.ReadString('\n')
		if err != nil {
			return
		}
		method, rest, _ := strings.Cut(line, " ")
		target := rest[:strings.LastIndexByte(rest, ' ')]
		// Clients wait for the answer, so the inner reader cannot take the next request.
		req, err := http.ReadRequest(bufio.NewReader(io.MultiReader(strings.NewReader("POST / HTTP/1.1\r\n"), wire)))
		if err != nil {
			return
		}
		body, err := io.ReadAll(req.Body)
		u.mu.Lock()
		u.received = append(u.received, Received{method, target, req.Host, req.Header, string(body), req.ContentLength < 0, err != nil})
		u.mu.Unlock()
		fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nCache-Control: max-age=3600\r\nContent-Length: %d\r\n\r\n", len(target))
		if method != http.MethodHead {
			fmt.Fprint(conn, target)
		}
	}
}

// Take returns what has arrived since the last call.
func (u *Upstream) Take() []Received {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := u.received
	u.received = nil
	return taken
}

// Proxied sends a request that must reach the upstream once, and returns what arrived.
func (e *Edge) Proxied(t Checker, r Request) Received {
	t.Helper()
	res := e.Send(t, r)
	arrived := e.Upstream.Take()
	if res.Status != http.StatusOK || len(arrived) != 1 {
		t.Fatalf("%s %q: status %d (%s), and %d requests upstream", r.Over, r.Target, res.Status, res.Header.Get("Canonicalize-Error"), len(arrived))
	}
	return arrived[0]
}

// Answered sends a request that must get a status and never reach the upstream.
func (e *Edge) Answered(t Checker, r Request, status int) Response {
	t.Helper()
	res := e.Send(t, r)
	if arrived := e.Upstream.Take(); res.Status != status || len(arrived) > 0 {
		t.Fatalf("%s %q: status %d, want %d; the upstream got %v", r.Over, r.Target, res.Status, status, arrived)
	}
	return res
}

// ExpectForwarded checks pairs of a target and what the upstream gets for it.
func (e *Edge) ExpectForwarded(t Checker, pairs ...string) {
	t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		Expect(t, pairs[i], e.Proxied(t, Request{Target: pairs[i]}).Target, pairs[i+1])
	}
}

// ExpectRejected checks that a request is rejected for a finding.
func (e *Edge) ExpectRejected(t Checker, r Request, finding string) Response {
	t.Helper()
	status := map[string]int{"too_long": http.StatusRequestURITooLong, "form.too_long": http.StatusRequestEntityTooLarge}[finding]
	res := e.Answered(t, r, max(status, http.StatusBadRequest))
	cause, _, _ := strings.Cut(res.Header.Get("Canonicalize-Error"), "; offset=")
	Expect(t, "the cause for "+r.Target, cause, finding)
	Expect(t, "Cache-Control", res.Header.Get("Cache-Control"), "no-store")
	return res
}

func (e *Edge) ExpectRedirect(t Checker, r Request, status int, location string) {
	t.Helper()
	Expect(t, "Location for "+r.Target, e.Answered(t, r, status).Header.Get("Location"), location)
}
