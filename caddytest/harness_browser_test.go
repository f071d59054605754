package caddytest

import (
	"cmp"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A visit is where a link has led.
type visit struct {
	response
	method          string // of the last request
	address         string // the target in the address bar at the end
	redirects       int
	isLoop          bool
	redirectHeaders []http.Header
	err             error
}

// asBrowserSends escapes what the WHATWG parser does.
func asBrowserSends(target string) string {
	escape := func(s, more string) string {
		return rawurl.Escape(s, rawurl.UpperHex, func(b byte) bool {
			return b <= ' ' || b > '~' || strings.IndexByte(`"<>`+more, b) >= 0
		})
	}
	path, query := rawurl.CutQuery(target)
	return escape(path, "^`{}") + escape(query, "'")
}

// browse follows a link as a browser without cookies does. Every Location is
// taken to be on the edge, so nothing else is ever asked.
func (e *edge) browse(link string) visit {
	return followFrom(e.plain, request{target: asBrowserSends(link)})
}

// followFrom sends a request as it is, and follows its redirects at the same address.
func followFrom(address string, r request) (v visit) {
	const mostRedirects = 10
	r.method, r.host = cmp.Or(r.method, http.MethodGet), cmp.Or(r.host, "example.com")
	for v.address = r.target; v.redirects <= mostRedirects; v.redirects++ {
		r.target, v.method = v.address, r.method
		v.response, v.err = sendHTTP1(address, r)
		location := v.header.Get("Location")
		if v.err != nil || location == "" {
			return v
		}
		v.redirectHeaders = append(v.redirectHeaders, v.header)
		if v.status != http.StatusPermanentRedirect && v.status != http.StatusTemporaryRedirect {
			r.method, r.body = http.MethodGet, ""
		}
		if parts := rawurl.SplitReference(location); parts.Slashes != "" {
			location = "//" + crawledHost + parts.RequestTarget()
		}
		v.address, _ = resolveLink(v.address, location)
	}
	v.isLoop = true
	return v
}

// expectPage follows a link that must end in a page.
func (e *edge) expectPage(t checker, link string) visit {
	t.Helper()
	v := e.browse(link)
	if v.err != nil || v.status != http.StatusOK {
		t.Fatalf("%s ends at %s after %d redirects, with status %d, %v", link, v.address, v.redirects, v.status, v.err)
	}
	return v
}

// inParallel calls do for each input, a few at a time, and returns the results in order.
func inParallel[In, Out any](inputs []In, do func(In) Out) []Out {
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

// A mockOrigin answers as a test tells it to, and records what it is asked.
type mockOrigin struct {
	address string

	mu       sync.Mutex
	answer   http.HandlerFunc
	requests []*http.Request
}

func startMockOrigin(t testing.TB, answer http.HandlerFunc) *mockOrigin {
	o := &mockOrigin{answer: answer}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.mu.Lock()
		answer := o.answer
		o.requests = append(o.requests, r.Clone(r.Context()))
		o.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	o.address = server.Listener.Addr().String()
	return o
}

func (o *mockOrigin) setAnswer(answer http.HandlerFunc) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.answer, o.requests = answer, nil
}

// take returns the requests since the last call.
func (o *mockOrigin) take() (requests []*http.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	requests, o.requests = o.requests, nil
	return requests
}

func (o *mockOrigin) takeTargets() (targets []string) {
	for _, r := range o.take() {
		targets = append(targets, r.RequestURI)
	}
	return targets
}

// proxy returns a directive that wins over the edge's own upstream.
func (o *mockOrigin) proxy() string { return "\nreverse_proxy /* " + o.address + "\n" }

func redirectTo(w http.ResponseWriter, location string) {
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusMovedPermanently)
}
