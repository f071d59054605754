package caddytest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

// Where Go does not let a target in, this pins that it does not.
func TestVectors(t *testing.T) {
	e := newEdge(t)
	bySettings := map[testkit.Settings][]testkit.Vector{}
	for _, v := range testkit.TargetVectors(t) {
		bySettings[v.Settings] = append(bySettings[v.Settings], v)
	}
	for settings, vectors := range bySettings {
		e.serve(t, settings.Directive())
		for _, v := range vectors {
			for _, over := range protocols {
				r := request{over: over, target: v.Input}
				switch {
				case !reachesHandlers(over, v.Input) && v.Input[0] == '/':
					res, err := e.try(r)
					if err == nil && (res.status != http.StatusBadRequest || res.header.Get("Canonicalize-Error") != "") {
						t.Fatalf("%s %q was let in: status %d", over, v.Input, res.status)
					}
				case !reachesHandlers(over, v.Input):
				case v.Rejection != "":
					e.expectRefused(t, r, v.Rejection)
				default:
					expect(t, fmt.Sprintf("%s: %s %q", settings, over, v.Input), e.proxied(t, r).target, v.Canonical)
				}
			}
		}
	}
}

func TestBrowserTrafficKeepsItsMeaning(t *testing.T) {
	targets := testkit.BrowserTargets(t)
	expect(t, "targets", len(targets), 20603)
	e := startEdge(t, "canonicalize")
	changed, stopped := 0, 0
	for _, target := range targets {
		if !reachesHandlers(http2, target) {
			stopped++
			t.Logf("Go refuses %q", target)
			continue
		}
		arrived := e.proxied(t, request{over: http2, target: target}).target
		expect(t, "the meaning of "+target, testkit.Meaning(arrived), testkit.Meaning(target))
		if arrived != target {
			changed++
		}
	}
	expect(t, "targets that Go refuses", stopped, 0)
	expect(t, "targets that were rewritten", changed, 240)
}

func TestLaterHandlersAndTheUpstreamGetOneURL(t *testing.T) {
	e := newEdge(t)
	testkit.Check(t, 40, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		n, err := normalize.New(p)
		must(t, err)
		e.serve(t, directive(p)+"request_header X-Views \"{uri} {http.canonicalize.uri}\"")
		for _, target := range admittedTargets(t, 25) {
			want, err := n.Target(target)
			if rejection, ok := errors.AsType[*normalize.Error](err); ok {
				e.expectRefused(t, request{target: target}, rejection.Found.String())
				continue
			}
			arrived := e.proxied(t, request{target: target})
			expect(t, target, arrived.target, want.Canonical)
			expect(t, target, arrived.header.Get("X-Views"), want.Canonical+" "+want.Canonical)
		}
	})
}

// admittedTargets draws targets that Go lets in over HTTP/1.1.
func admittedTargets(t *rapid.T, most int) []string {
	targets := rapid.SliceOfN(testkit.Targets(), most, most).Draw(t, "targets")
	return slices.DeleteFunc(targets, func(target string) bool { return !reachesHandlers(http1, target) })
}

func TestAnEncodedSlashSurvivesBesideARawByte(t *testing.T) {
	e := startEdge(t, "")
	e.expectForwarded(t, "/a%2Fb|c", "/a/b%7Cc") // the damage that stock Caddy does
	e.serve(t, "canonicalize")
	e.expectForwarded(t, "/a%2Fb|c", "/a%2Fb%7Cc", "http://example.com/a%2fb|c?", "/a%2Fb%7Cc?")

	e.serve(t, "route {\nuri query +b 2\ncanonicalize\n}")
	e.expectForwarded(t, "/a%2Fb|c?a=1", "/a%2Fb%7Cc?a=1&b=2")
	e.serve(t, "route {\nrewrite * /%7enew?b\ncanonicalize\n}")
	e.expectForwarded(t, "/old%2F|", "/~new?b")
}

func TestAuthenticationSeesTheCanonicalPath(t *testing.T) {
	e := startEdge(t, "basic_auth /admin* {\nann "+passwordHash(t)+"\n}\ncanonicalize {\nfix backslash\n}")
	for _, over := range protocols {
		for _, target := range []string{"/%61dmin", "/x/../admin", "/x/%2e%2E/admin", `/x\..\admin`} {
			e.answered(t, request{over: over, target: target}, http.StatusUnauthorized)
			signedIn := request{over: over, target: target, header: asAnn()}
			expect(t, target, e.proxied(t, signedIn).target, "/admin")
		}
		e.expectRefused(t, request{over: over, target: "/a%2Fb/../admin/x"}, "path.ambiguous_traversal")
	}
}

func TestForwardAuthSeesWhatIsProxied(t *testing.T) {
	e := startEdge(t, "forward_auth UPSTREAM {\nuri /check\n}\ncanonicalize {\npreset cache\n}")
	e.get(t, "/x/../%61%2fb|?b=+&a")
	arrived := e.upstream.take()
	expect(t, "requests", len(arrived), 2)
	expect(t, "checked", arrived[0].header.Get("X-Forwarded-Uri"), "/a%2Fb%7C?a&b=%20")
	expect(t, "proxied", arrived[1].target, "/a%2Fb%7C?a&b=%20")
}

func TestTargetsThatAreNotPaths(t *testing.T) {
	e := startEdge(t, "canonicalize {\nlog all\n}\nrespond \"{method} {uri} {hostport}\" 202")
	for _, r := range []request{{target: "*"}, {over: h3, method: http.MethodOptions, target: "*"}} {
		expect(t, "*", strings.Fields(e.answered(t, r, http.StatusAccepted).body)[1], "*")
	}
	connect := e.answered(t, request{method: http.MethodConnect, target: "Example.com:80"}, http.StatusAccepted)
	expect(t, "CONNECT", connect.body, "CONNECT / Example.com:80")
	expect(t, "log entries", len(e.takeLog(t, handlerLogger)), 0)

	expect(t, "no path", e.get(t, "HTTP://u:p@Example.com:80?%61").body, "GET /?a example.com")
	expect(t, "raw", e.oneEntry(t, handlerLogger).Raw, "/?%61")
	for _, target := range []string{"x:y", "x:", "x:?a", "http:u:p@y"} {
		e.expectRefused(t, request{target: target}, "bad_target")
		expect(t, "userinfo in the log", strings.Contains(e.oneEntry(t, handlerLogger).Raw, "u:p"), false)
	}
}

func TestWebSocket(t *testing.T) {
	echo := httptest.NewServer(websocket.Handler(func(ws *websocket.Conn) {
		var message string
		for websocket.Message.Receive(ws, &message) == nil && websocket.Message.Send(ws, ws.Request().RequestURI+" "+message) == nil {
			continue
		}
	}))
	defer echo.Close()
	// An upgrade is rewritten, because WebSocket clients follow no redirect.
	e := startEdge(t, "canonicalize {\naction redirect\n}\nreverse_proxy /chat* "+echo.Listener.Addr().String())
	// The answer to a path that starts with // is watched, so that hijacks through the wrapper.
	for target, want := range map[string]string{"/%63hat?r=%7e": "/chat?r=~", "//%63hat": "//chat"} {
		ws, err := websocket.Dial("ws://"+e.plain+target, "", "http://"+e.plain)
		must(t, err)
		for _, message := range []string{"one", "two"} {
			var answer string
			must(t, websocket.Message.Send(ws, message))
			must(t, websocket.Message.Receive(ws, &answer))
			expect(t, "answer", answer, want+" "+message)
		}
		must(t, ws.Close())
	}
}

// Each side waits for the other's chunk, so any buffering would stall this.
func TestBodiesStreamBothWays(t *testing.T) {
	firstChunk, mayFinish := make(chan string, 1), make(chan struct{})
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := bufio.NewReader(r.Body)
		line, _ := body.ReadString('\n')
		firstChunk <- r.RequestURI + " " + line
		rest, _ := io.ReadAll(body)
		fmt.Fprintf(w, "%s", rest)
		w.(http.Flusher).Flush()
		<-mayFinish
	}))
	defer origin.Close()
	defer close(mayFinish)
	e := startEdge(t, "canonicalize {\nform_body 1KiB\n}\nreverse_proxy /up* "+origin.Listener.Addr().String())

	conn, err := dial(e.plain, "POST /%75p HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n%61\n\r\n")
	must(t, err)
	defer conn.Close()
	eventually(t, "the first chunk", func() bool { return len(firstChunk) > 0 })
	expect(t, "first chunk", <-firstChunk, "/up %61\n")
	fmt.Fprint(conn, "4\r\n%62\n\r\n0\r\n\r\n")
	res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Close would wait for the end; conn is closed instead
	must(t, err)
	line, err := bufio.NewReader(res.Body).ReadString('\n')
	must(t, err)
	expect(t, "the answer's first chunk", line, "%62\n")
}

func TestHost(t *testing.T) {
	e := startEdge(t, "canonicalize {\nfix trailing_dot\naction redirect\n}")
	for _, c := range []struct {
		over       protocol
		host, want string
	}{
		{http1, "ExAmple.COM.:80", "example.com"},
		{http1, "example.com:443", "example.com:443"},
		{http1, "%45xample.com:", "example.com"},
		{http1, "[2001:DB8:0::1]:8080", "[2001:db8::1]:8080"},
		{http1, "A%2Fb", "A%2Fb"},
		{http2, "Example.com:443", "example.com"},
		{h3, "Example.com:80", "example.com:80"},
	} {
		expect(t, c.host, e.proxied(t, request{over: c.over, target: "/", host: c.host}).host, c.want)
	}
	e.serve(t, "canonicalize {\naction pass\nreject trailing_dot\n}")
	expect(t, "under pass", e.proxied(t, request{target: "/", host: "Example.com:80"}).host, "Example.com:80")
	e.expectRefused(t, request{target: "/", host: "example.com."}, "host.trailing_dot")
}

func TestTheDefaultPortBehindAProxyThatEndsTLS(t *testing.T) {
	e := newEdge(t)
	overTLS := http.Header{"X-Forwarded-Proto": {"https"}}
	for options, want := range map[string][2]string{
		"servers {\ntrusted_proxies static 127.0.0.1\n}": {"example.com", "example.com:80"},
		"": {"example.com:443", "example.com"}, // anyone else's claim is ignored
	} {
		e.serveWithOptions(t, options, "canonicalize")
		for i, host := range []string{"example.com:443", "example.com:80"} {
			expect(t, host, e.proxied(t, request{target: "/", host: host, header: overTLS}).host, want[i])
		}
	}
}
