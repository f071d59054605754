package reroute

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A dropped body is read so that the connection to the upstream can be used again, which is worth only this much.
const (
	mostDroppedBytes = 64 << 10
	mostDroppedTime  = 100 * time.Millisecond
)

var errDropped = errors.New("canonicalize has dropped this response, and does not need its body")

// A Pass is one run through the handlers, and the writer of its response.
// Nothing is buffered, so streams and hijacked connections work through it.
type Pass struct {
	caddyhttp.ResponseWriterWrapper
	*loop
	body     *body // nil if the request has none
	request  *http.Request
	hasBegun bool

	next         Hop // if set, the response is being dropped
	droppedBytes int
	deadline     *time.Timer
	cancel       context.CancelCauseFunc
}

const passVar = "http.handlers.canonicalize.pass"

// PassOf returns the pass that a request belongs to, or nil if it is in no loop.
func PassOf(r *http.Request) *Pass {
	p, _ := vars(r)[passVar].(*Pass)
	return p
}

// Attach gives the loop its guide, unless it has one.
func (p *Pass) Attach(guide Guide) { p.guide.CompareAndSwap(nil, &guide) }

// ClientHeader returns the request's header as it was before the site changed it. It must only be read.
func (p *Pass) ClientHeader() http.Header { return p.header }

// CanRepeat is false once a handler has read from the body.
func (p *Pass) CanRepeat() bool {
	return p.own != nil && (p.body == nil || p.body.state.Load() != isRead)
}

// ReplaceBody takes a reader that gives the whole body again, and returns the body for this pass and the next.
func (p *Pass) ReplaceBody(whole io.ReadCloser) io.ReadCloser {
	if p.CanRepeat() { // it is a body that the site has set
		return whole
	}
	p.source, p.body = whole, &body{ReadCloser: whole}
	return p.body
}

// Abandon takes the body from the handlers and cancels their work, for a pass whose response will be dropped.
func (p *Pass) Abandon() {
	p.body.revoke()
	p.cancel(errDropped)
}

func (p *Pass) isDropped() bool { return p.next != Hop{} }

func (p *Pass) serve(next caddyhttp.Handler) (err error) {
	defer func() {
		if !p.isDropped() {
			p.finish(err != nil)
			return
		}
		p.deadline.Stop()
		// reverse_proxy panics to cut off a broken response, but the client has seen nothing of this one.
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // as net/http does
			panic(cause)
		}
	}()
	err = next.ServeHTTP(p, p.request)
	p.begin(0)
	return err
}

// begin has the response inspected, the first time that any of it would be sent.
func (p *Pass) begin(status int) {
	if p.hasBegun {
		return
	}
	p.hasBegun = true
	if guide := p.guide.Load(); guide != nil {
		p.next = (*guide).Inspect(status, p.Header(), p.CanRepeat())
	}
	if p.isDropped() {
		p.body.revoke()
		p.deadline = time.AfterFunc(mostDroppedTime, p.Abandon)
	}
}

// WriteHeader lets a 1xx response through, because that comes before the real one.
func (p *Pass) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		p.begin(status)
	}
	if !p.isDropped() {
		p.ResponseWriter.WriteHeader(status)
	}
}

func (p *Pass) Write(data []byte) (int, error) {
	if p.begin(http.StatusOK); !p.isDropped() {
		return p.ResponseWriter.Write(data)
	}
	if p.droppedBytes += len(data); p.droppedBytes > mostDroppedBytes || p.request.Context().Err() != nil {
		return 0, errDropped
	}
	return len(data), nil
}

// ReadFrom keeps sendfile working.
func (p *Pass) ReadFrom(r io.Reader) (int64, error) {
	if p.begin(http.StatusOK); !p.isDropped() {
		return p.ResponseWriterWrapper.ReadFrom(r)
	}
	return io.Copy(struct{ io.Writer }{p}, r)
}

// FlushError sends nothing of a dropped response. A flush alone would commit a 200 with its header.
func (p *Pass) FlushError() error {
	if p.begin(http.StatusOK); !p.isDropped() {
		return http.NewResponseController(p.ResponseWriter).Flush()
	}
	return nil
}

// A body is one pass's access to the request's body. Another pass can have that only if this one has read none of it.
type body struct {
	io.ReadCloser
	state atomic.Int32 // the proxy reads on a goroutine of its own
}

const (
	isUnread int32 = iota
	isRead
	isRevoked
)

func (b *body) revoke() {
	if b != nil {
		b.state.CompareAndSwap(isUnread, isRevoked)
	}
}

func (b *body) Read(data []byte) (int, error) {
	isFirstRead := b.state.CompareAndSwap(isUnread, isRead)
	if b.state.Load() == isRevoked {
		return 0, errDropped
	}
	n, err := b.ReadCloser.Read(data)
	if isFirstRead && n == 0 && err == io.EOF { // over HTTP/3, only reading tells that a GET has no body
		b.state.Store(isUnread)
	}
	return n, err
}

func (b *body) Close() error {
	if b.state.Load() != isRead {
		return nil // the server closes it in the end
	}
	return b.ReadCloser.Close()
}
