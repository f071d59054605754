package handler

import (
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"weak"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	canonicalize "github.com/caddycanonicalize/caddy-canonicalize"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// Each request with its answer under the first config and under the second.
var reloadCases = []struct {
	Request
	answers [2]string
}{
	{Request{Target: "/a"}, [2]string{"200 /a", "200 /a"}},
	{Request{Target: "/%7e?b=+&a"}, [2]string{"200 /~?b=+&a", "200 /~?a&b=%20"}},
	{Request{Target: "/é?q=%"}, [2]string{"200 /%C3%A9?q=%", "400 query.bad_escape; offset=6"}},
	{Request{Target: "/..%2f"}, [2]string{"400 path.ambiguous_traversal; offset=1", "400 path.ambiguous_traversal; offset=1"}},
	{Form("/%66?utm_id=1", "a=%e9"), [2]string{"200 /f?utm_id=1", "400 form.bad_utf8; offset=2"}},
	{Form("/%66?utm_id=1", "a=%61"), [2]string{"200 /f?utm_id=1", "200 /f"}},
}

// Run this under the race detector, as .ci/run does.
func TestReloadsUnderLoad(t *testing.T) {
	e := NewEdge(t)
	var configs [2][]byte
	for i, directives := range []string{
		"log\ncanonicalize {\nform_body 1KiB\n}",
		"log\ncanonicalize lossy {\ndry_run\n}\ncanonicalize strict {\npreset cache\nfix tracking_param\nform_body 1KiB\n}",
	} {
		// An old config's idle upstream connections would stay for minutes.
		const proxy = "\nreverse_proxy /* UPSTREAM {\ntransport http {\nkeepalive off\n}\n}"
		configs[i] = e.Confined(t, Adapt(t, e.Caddyfile(directives+proxy)))
	}
	var answered [3][2]atomic.Int64 // by protocol and config
	var sent, dropped atomic.Int64
	var directives directiveWatch
	storm := func(reloads int) {
		e.Clients = NewClients(e.Roots)
		Must(t, caddy.Load(configs[1], true))
		var isOver atomic.Bool
		var workers sync.WaitGroup
		defer func() {
			isOver.Store(true)
			workers.Wait()
			e.Clients.Close()
			Must(t, caddy.Stop())
			e.Upstream.Take()
		}()
		for _, over := range slices.Concat(Protocols, Protocols) {
			workers.Go(func() {
				for i := 0; !isOver.Load(); i++ {
					c := reloadCases[i%len(reloadCases)]
					if c.Over = over; over == HTTP2 && i%30 == 0 {
						// An open HTTP/2 connection stays with the config that accepted it.
						c.Header = http.Header{"Connection": {"close"}}
					}
					res, err := e.Try(c.Request)
					sent.Add(1)
					if err != nil {
						dropped.Add(1)
						continue
					}
					answer := fmt.Sprintf("%d %s%s", res.Status, res.Body, res.Header.Get("Canonicalize-Error"))
					if which := slices.Index(c.answers[:], answer); which < 0 {
						t.Errorf("%s %q: got %q, want one of %q", over, c.Target, answer, c.answers)
					} else if c.answers[0] != c.answers[1] {
						answered[over][which].Add(1)
					}
				}
			})
		}
		for i := range reloads {
			Must(t, caddy.Load(configs[i%2], true))
			directives.watchActiveConfig(t)
			enough := sent.Load() + 100
			Eventually(t, "more requests", func() bool { return sent.Load() >= enough })
		}
	}

	goroutines := runtime.NumGoroutine()
	storm(40)
	Eventually(t, "goroutines to end", func() bool { return runtime.NumGoroutine() <= goroutines })
	// A leak keeps every directive. Without one a few configs stay all the same,
	// held by the pending write timeout of an HTTP/2 stream that a reload cut off.
	Expect(t, "directives were watched", len(directives.seen) >= 40, true)
	Eventually(t, "three quarters of the old directives to be freed", func() bool {
		runtime.GC()
		return directives.countAlive() <= len(directives.seen)/4
	})
	t.Logf("%d of %d directives stay in memory", directives.countAlive(), len(directives.seen))
	t.Logf("%d of %d requests lost their connection", dropped.Load(), sent.Load())

	// Each of the six clients may lose a few connections to each closing listener.
	if most := int64(6 * 3 * 40); dropped.Load() > most {
		t.Errorf("%d requests lost their connection; want at most %d", dropped.Load(), most)
	}

	// A closing listener drops connections that it has not read from. The access
	// log has every request that reached a handler, even one that panicked.
	if handled, answers := int64(len(e.TakeLog(t, AccessLogger))), sent.Load()-dropped.Load(); handled == 0 || handled > answers {
		t.Errorf("%d requests reached the handlers, and %d were answered", handled, answers)
	}
	for _, over := range Protocols {
		first, second := answered[over][0].Load(), answered[over][1].Load()
		if t.Logf("%s: %d and %d telling answers", over, first, second); first == 0 || second == 0 {
			t.Errorf("%s did not meet both configs", over)
		}
	}
}

// directiveWatch holds weak pointers to the handler's directives in each config.
type directiveWatch struct {
	seen []weak.Pointer[canonicalize.Handler]
}

func (w *directiveWatch) watchActiveConfig(t Checker) {
	app, err := caddy.ActiveContext().App("http")
	Must(t, err)
	for _, server := range app.(*caddyhttp.App).Servers {
		w.watch(server.Routes)
	}
}

func (w *directiveWatch) watch(routes caddyhttp.RouteList) {
	for _, route := range routes {
		for _, handler := range route.Handlers {
			switch handler := handler.(type) {
			case *canonicalize.Handler:
				w.seen = append(w.seen, weak.Make(handler))
			case *caddyhttp.Subroute:
				w.watch(handler.Routes)
			}
		}
	}
}

func (w *directiveWatch) countAlive() (alive int) {
	for _, directive := range w.seen {
		if directive.Value() != nil {
			alive++
		}
	}
	return alive
}
