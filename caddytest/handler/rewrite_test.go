package handler

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/websocket"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// Where Go does not let a target in, this pins that it does not.
func TestVectors(t *testing.T) {
	e := NewEdge(t)
	bySettings := map[testkit.Settings][]testkit.Vector{}
	for _, v := range testkit.TargetVectors(t) {
		bySettings[v.Settings] = append(bySettings[v.Settings], v)
	}
	for settings, vectors := range bySettings {
		e.Serve(t, settings.Directive())
		for _, v := range vectors {
			for _, over := range Protocols {
				r := Request{Over: over, Target: v.Input}
				switch {
				case !ReachesHandlers(over, v.Input) && v.Input[0] == '/':
					res, err := e.Try(r)
					if err == nil && (res.Status != http.StatusBadRequest || res.Header.Get("Canonicalize-Error") != "") {
						t.Fatalf("%s %q was let in: status %d", over, v.Input, res.Status)
					}
				case !ReachesHandlers(over, v.Input):
				case v.Rejection != "":
					e.ExpectRejected(t, r, v.Rejection)
				default:
					Expect(t, fmt.Sprintf("%s: %s %q", settings, over, v.Input), e.Proxied(t, r).Target, v.Canonical)
				}
			}
		}
	}
}

func TestBrowserTrafficKeepsItsMeaning(t *testing.T) {
	targets := testkit.BrowserTargets(t)
	Expect(t, "targets", len(targets), 20603)
	e := StartEdge(t, "canonicalize")
	changed, stopped := 0, 0
	for _, target := range targets {
		if !ReachesHandlers(HTTP2, target) {
			stopped++
			t.Logf("Go refuses %q", target)
			continue
		}
		arrived := e.Proxied(t, Request{Over: HTTP2, Target: target}).Target
		Expect(t, "the meaning of "+target, testkit.Meaning(arrived), testkit.Meaning(target))
		if arrived != target {
			changed++
		}
	}
	Expect(t, "targets that Go refuses", stopped, 0)
	Expect(t, "targets that were rewritten", changed, 240)
}

func TestLaterHandlersAndTheUpstreamGetOneURL(t *testing.T) {
	e := NewEdge(t)
	testkit.Check(t, 40, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		n, err := normalize.New(p)
		Must(t, err)
		e.Serve(t, Directive(p)+"request_header X-Views \"{uri} {http.canonicalize.uri}\"")
		for _, target := range AllowedTargets(t, 25) {
			want, err := n.Target(target)
			if rejection, ok := errors.AsType[*normalize.Error](err); ok {
				e.ExpectRejected(t, Request{Target: target}, rejection.Found.String())
				continue
			}
			arrived := e.Proxied(t, Request{Target: target})
			Expect(t, target, arrived.Target, want.Canonical)
			Expect(t, target, arrived.Header.Get("X-Views"), want.Canonical+" "+want.Canonical)
		}
	})
}

func TestAnEncodedSlashSurvivesBesideARawByte(t *testing.T) {
	e := StartEdge(t, "")
	e.ExpectForwarded(t, "/a%2Fb|c", "/a/b%7Cc") // the damage that stock Caddy does
	e.Serve(t, "canonicalize")
	e.ExpectForwarded(t, "/a%2Fb|c", "/a%2Fb%7Cc", "http://example.com/a%2fb|c?", "/a%2Fb%7Cc?")

	e.Serve(t, "route {\nuri query +b 2\ncanonicalize\n}")
	e.ExpectForwarded(t, "/a%2Fb|c?a=1", "/a%2Fb%7Cc?a=1&b=2")
	e.Serve(t, "route {\nrewrite * /%7enew?b\ncanonicalize\n}")
	e.ExpectForwarded(t, "/old%2F|", "/~new?b")
}

func TestAuthenticationSeesTheCanonicalPath(t *testing.T) {
	e := StartEdge(t, "basic_auth /admin* {\nann "+PasswordHash(t)+"\n}\ncanonicalize {\nfix backslash\n}")
	for _, over := range Protocols {
		for _, target := range []string{"/%61dmin", "/x/../admin", "/x/%2e%2E/admin", `/x\..\admin`} {
			e.Answered(t, Request{Over: over, Target: target}, http.StatusUnauthorized)
			signedIn := Request{Over: over, Target: target, Header: AsAnn()}
			Expect(t, target, e.Proxied(t, signedIn).Target, "/admin")
		}
		e.ExpectRejected(t, Request{Over: over, Target: "/a%2Fb/../admin/x"}, "path.ambiguous_traversal")
	}
}

func TestForwardAuthSeesWhatIsProxied(t *testing.T) {
	e := StartEdge(t, "forward_auth UPSTREAM {\nuri /check\n}\ncanonicalize {\npreset cache\n}")
	e.Get(t, "/x/../%61%2fb|?b=+&a")
	arrived := e.Upstream.Take()
	Expect(t, "requests", len(arrived), 2)
	Expect(t, "checked", arrived[0].Header.Get("X-Forwarded-Uri"), "/a%2Fb%7C?a&b=%20")
	Expect(t, "proxied", arrived[1].Target, "/a%2Fb%7C?a&b=%20")
}

func TestTargetsThatAreNotPaths(t *testing.T) {
	e := StartEdge(t, "canonicalize {\nlog all\n}\nrespond \"{method} {uri} {hostport}\" 202")
	for _, r := range []Request{{Target: "*"}, {Over: H3, Method: http.MethodOptions, Target: "*"}} {
		Expect(t, "*", strings.Fields(e.Answered(t, r, http.StatusAccepted).Body)[1], "*")
	}
	connect := e.Answered(t, Request{Method: http.MethodConnect, Target: "Example.com:80"}, http.StatusAccepted)
	Expect(t, "CONNECT", connect.Body, "CONNECT / Example.com:80")
	Expect(t, "log entries", len(e.TakeLog(t, HandlerLogger)), 0)

	Expect(t, "no path", e.Get(t, "HTTP://u:p@Example.com:80?%61").Body, "GET /?a example.com")
	Expect(t, "raw", e.OneEntry(t, HandlerLogger).Raw, "/?%61")
	for _, target := range []string{"x:y", "x:", "x:?a", "http:u:p@y"} {
		e.ExpectRejected(t, Request{Target: target}, "bad_target")
		Expect(t, "userinfo in the log", strings.Contains(e.OneEntry(t, HandlerLogger).Raw, "u:p"), false)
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
	e := StartEdge(t, "canonicalize {\naction redirect\n}\nreverse_proxy /chat* "+echo.Listener.Addr().String())
	// The answer to a path that starts with // is watched, so that hijacks through the wrapper.
	for target, want := range map[string]string{"/%63hat?r=%7e": "/chat?r=~", "//%63hat": "//chat"} {
		ws, err := websocket.Dial("ws://"+e.Plain+target, "", "http://"+e.Plain)
		Must(t, err)
		for _, message := range []string{"one", "two"} {
			var answer string
			Must(t, websocket.Message.Send(ws, message))
			Must(t, websocket.Message.Receive(ws, &answer))
			Expect(t, "answer", answer, want+" "+message)
		}
		Must(t, ws.Close())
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
	e := StartEdge(t, "canonicalize {\nform_body 1KiB\n}\nreverse_proxy /up* "+origin.Listener.Addr().String())

	conn, err := Dial(e.Plain, "POST /%75p HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n4\r\n%61\n\r\n")
	Must(t, err)
	defer conn.Close()
	Eventually(t, "the first chunk", func() bool { return len(firstChunk) > 0 })
	Expect(t, "first chunk", <-firstChunk, "/up %61\n")
	fmt.Fprint(conn, "4\r\n%62\n\r\n0\r\n\r\n")
	res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Close would wait for the end; conn is closed instead
	Must(t, err)
	line, err := bufio.NewReader(res.Body).ReadString('\n')
	Must(t, err)
	Expect(t, "the answer's first chunk", line, "%62\n")
}

func TestHost(t *testing.T) {
	e := StartEdge(t, "canonicalize {\nfix trailing_dot\naction redirect\n}")
	for _, c := range []struct {
		over       Protocol
		host, want string
	}{
		{HTTP1, "ExAmple.COM.:80", "example.com"},
		{HTTP1, "example.com:443", "example.com:443"},
		{HTTP1, "%45xample.com:", "example.com"},
		{HTTP1, "[2001:DB8:0::1]:8080", "[2001:db8::1]:8080"},
		{HTTP1, "A%2Fb", "A%2Fb"},
		{HTTP2, "Example.com:443", "example.com"},
		{H3, "Example.com:80", "example.com:80"},
	} {
		Expect(t, c.host, e.Proxied(t, Request{Over: c.over, Target: "/", Host: c.host}).Host, c.want)
	}
	e.Serve(t, "canonicalize {\naction pass\nreject trailing_dot\n}")
	Expect(t, "under pass", e.Proxied(t, Request{Target: "/", Host: "Example.com:80"}).Host, "Example.com:80")
	e.ExpectRejected(t, Request{Target: "/", Host: "example.com."}, "host.trailing_dot")
}

func TestTheDefaultPortBehindAProxyThatEndsTLS(t *testing.T) {
	e := NewEdge(t)
	overTLS := http.Header{"X-Forwarded-Proto": {"https"}}
	for options, want := range map[string][2]string{
		"servers {\ntrusted_proxies static 127.0.0.1\n}": {"example.com", "example.com:80"},
		"": {"example.com:443", "example.com"}, // anyone else's claim is ignored
	} {
		e.ServeWithOptions(t, options, "canonicalize")
		for i, host := range []string{"example.com:443", "example.com:80"} {
			Expect(t, host, e.Proxied(t, Request{Target: "/", Host: host, Header: overTLS}).Host, want[i])
		}
	}
}
