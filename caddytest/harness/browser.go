package harness

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Visit is where a link has led.
type Visit struct {
	Response
	Method          string // of the last request
	Address         string // the target in the address bar at the end
	Redirects       int
	IsLoop          bool
	RedirectHeaders []http.Header
	Err             error
}

// AsBrowserSends escapes what the WHATWG parser does.
func AsBrowserSends(target string) string {
	escape := func(s, more string) string {
		return rawurl.Escape(s, rawurl.UpperHex, func(b byte) bool {
			return b <= ' ' || b > '~' || strings.IndexByte(`"<>`+more, b) >= 0
		})
	}
	path, query := rawurl.CutQuery(target)
	return escape(path, "^`{}") + escape(query, "'")
}

// Browse follows a link as a browser without cookies does. Every Location is
// taken to be on the edge, so nothing else is ever asked.
func (e *Edge) Browse(link string) Visit {
	return FollowFrom(e.Plain, Request{Target: AsBrowserSends(link)})
}

// FollowFrom sends a request as it is, and follows its redirects at the same address.
func FollowFrom(address string, r Request) (v Visit) {
	const mostRedirects = 10
	r.Method, r.Host = cmp.Or(r.Method, http.MethodGet), cmp.Or(r.Host, "example.com")
	for v.Address = r.Target; v.Redirects <= mostRedirects; v.Redirects++ {
		r.Target, v.Method = v.Address, r.Method
		v.Response, v.Err = SendHTTP1(address, r)
		location := v.Header.Get("Location")
		if v.Err != nil || location == "" {
			return v
		}
		v.RedirectHeaders = append(v.RedirectHeaders, v.Header)
		if v.Status != http.StatusPermanentRedirect && v.Status != http.StatusTemporaryRedirect {
			r.Method, r.Body = http.MethodGet, ""
		}
		if parts := rawurl.SplitReference(location); parts.Slashes != "" {
			location = "//" + CrawledHost + parts.RequestTarget()
		}
		v.Address, _ = ResolveLink(v.Address, location)
	}
	v.IsLoop = true
	return v
}

// ExpectPage follows a link that must end in a page.
func (e *Edge) ExpectPage(t Checker, link string) Visit {
	t.Helper()
	v := e.Browse(link)
	if v.Err != nil || v.Status != http.StatusOK {
		t.Fatalf("%s ends at %s after %d redirects, with status %d, %v", link, v.Address, v.Redirects, v.Status, v.Err)
	}
	return v
}

// InParallel calls do for each input, a few at a time, and returns the results in order.
func InParallel[In, Out any](inputs []In, do func(In) Out) []Out {
	const workers = 4
	results := make([]Out, len(inputs))
	var all sync.WaitGroup
	for first := range workers {
		all.Go(func() {
			for i := first; i < len(inputs); i += workers {
				results[i] = do(inputs[i])
			}
		})
	}
	all.Wait()
	return results
}

// A MockUpstream answers as a test tells it to, and records what it is asked.
type MockUpstream struct {
	Address string

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []*http.Request
}

func StartMockUpstream(t testing.TB, answer http.HandlerFunc) *MockUpstream {
	o := &MockUpstream{answer: answer}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		answer := o.answer
		o.requests = append(o.requests, r.Clone(r.Context()))
		o.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	o.Address = server.Listener.Addr().String()
	return o
}

func (o *MockUpstream) SetAnswer(answer http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answer, o.requests = answer, nil
}

// Take returns the requests since the last call.
func (o *MockUpstream) Take() (requests []*http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	requests, o.requests = o.requests, nil
	return requests
}

func (o *MockUpstream) TakeTargets() (targets []string) {
	for _, r := range o.Take() {
		targets = append(targets, r.RequestURI)
	}
	return targets
}

// Proxy returns a directive that wins over the edge's own upstream.
func (o *MockUpstream) Proxy() string { return "\nreverse_proxy /* " + o.Address + "\n" }

func RedirectTo(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusMovedPermanently)
}
