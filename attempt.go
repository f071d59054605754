package canonicalize

import (
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A dropped body is read so that the connection to the origin can be used
// again, which is worth only this much.
const (
	mostDroppedBytes = 64 << 10
	mostDroppedTime  = 100 * time.Millisecond
)

// An attempt is one trip through the later handlers, and the writer of its answer. The
// follower sees the header before it is sent. Nothing is buffered, so streams and
// hijacked connections work through it.
type attempt struct {
	caddyhttp.ResponseWriterWrapper
	follower  *follower
	hasStatus bool

	follow       decide.Spelling // if set, the answer is being thrown away
	droppedBytes int
	deadline     *time.Timer
	ctx          abandonable
}

func (a *attempt) serve(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, f *follower) error {
	a.ResponseWriter, a.follower, a.ctx.Context = w, f, r.Context()
	*r = *r.WithContext(&a.ctx)
	defer func() {
		if !a.isDropped() {
			return
		}
		a.deadline.Stop()
		// reverse_proxy panics to cut off a broken answer, but the client has seen nothing of this one.
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // as net/http does
			panic(cause)
		}
	}()
	return next.ServeHTTP(a, r)
}

func (a *attempt) isDropped() bool { return a.follow.Target != "" }

func (a *attempt) WriteHeader(status int) {
	if status >= http.StatusOK { // 1xx answers come before the real one
		a.begin(status)
	}
	if !a.isDropped() {
		a.ResponseWriter.WriteHeader(status)
	}
}

// begin has the answer judged, the first time that any of it would be sent.
func (a *attempt) begin(status int) {
	if a.hasStatus {
		return
	}
	a.hasStatus = true
	if a.follow = a.follower.judgeAnswer(status, a.Header()); a.isDropped() {
		a.deadline = time.AfterFunc(mostDroppedTime, a.ctx.abandon)
	}
}

// A dropped answer must not reach the client by any way. A flush alone would
// commit a 200 with the redirect's header fields.

func (a *attempt) Write(p []byte) (int, error) {
	if a.begin(http.StatusOK); !a.isDropped() {
		return a.ResponseWriter.Write(p)
	}
	if a.droppedBytes += len(p); a.droppedBytes > mostDroppedBytes || a.ctx.Err() != nil {
		return 0, errAbandoned
	}
	return len(p), nil
}

func (a *attempt) ReadFrom(r io.Reader) (int64, error) {
	if a.begin(http.StatusOK); !a.isDropped() {
		return a.ResponseWriterWrapper.ReadFrom(r)
	}
	return io.Copy(struct{ io.Writer }{a}, r)
}

func (a *attempt) FlushError() error {
	if a.begin(http.StatusOK); !a.isDropped() {
		return http.NewResponseController(a.ResponseWriter).Flush()
	}
	return nil
}

// A sensedBody notices whether a body of unknown length has any bytes.
type sensedBody struct {
	io.ReadCloser
	hasBytes atomic.Bool // the proxy reads on a goroutine of its own
}

func senseBody(r *http.Request) *sensedBody {
	body := &sensedBody{ReadCloser: r.Body}
	r.Body = body
	return body
}

func (b *sensedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.hasBytes.Store(true)
	}
	return n, err
}

// Interface guard
var _ io.ReaderFrom = (*attempt)(nil)
