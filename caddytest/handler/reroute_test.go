package handler

import (
	"bufio"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/websocket"

	"github.com/caddyserver/caddy/v2"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// eachSiteForm runs a test on a site with a host name, whose routes Caddy nests in a subroute, and on one without.
func eachSiteForm(t *testing.T, e *Edge, namedRoutes, directives string, test func(t *testing.T)) {
	t.Helper()
	for _, host := range []string{"example.com", ""} {
		t.Run("host "+host, func(t *testing.T) {
			e.Move(t)
			site := fmt.Sprintf("%s\nhttp://%s:%s {\n%s\nreverse_proxy UPSTREAM\n}\n", namedRoutes, host, Port(e.Plain), directives)
			e.Load(t, Adapt(t, strings.ReplaceAll(site, "UPSTREAM", e.Upstream.Address)))
			test(t)
		})
	}
}

func TestAnInternalRedirectLooksLikeOneRequest(t *testing.T) {
	e := NewEdge(t)
	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, r.RequestURI, r.Header["X-Added"], r.Header["X-Id"], `{{"{{1}}"}}`, strings.Repeat(" ", 1000))
	})
	site := MetricsRoute + `log
		log_append once 1
		header +X-Site 1
		header {
			+X-Deferred 1
			defer
		}
		request_header +X-Added 1
		request_header X-Id {http.request.uuid}
		encode gzip
		templates
		basic_auth @counted {
			ann ` + PasswordHash(t) + `
		}
		forward_auth @counted ` + auth.Address + ` {
			uri /
			header_up X-Id {http.request.uuid}
		}
		handle @counted {
			` + Guard + origin.Proxy() + `
		}`
	eachSiteForm(t, e, "", site, func(t *testing.T) {
		before := e.Counters(t)
		e.OneEntry(t, AccessLogger)
		header := AsAnn()
		header.Set("Accept-Encoding", "gzip")
		res := e.Send(t, Request{Target: "/%61;x", Header: header})
		Expect(t, "the response's header", fmt.Sprint(res.Header["X-Site"], res.Header["X-Deferred"],
			res.Header["Content-Encoding"], res.Header["Location"]), "[1] [1] [gzip] []")
		unzipped, err := gzip.NewReader(strings.NewReader(res.Body))
		Must(t, err)
		page, err := io.ReadAll(unzipped)
		Must(t, err)
		questions := auth.Take()
		id := questions[0].Header.Get("X-Id")
		Expect(t, "the page", strings.TrimSpace(string(page)), "/a[1] ["+id+"]{{1}}")
		Expect(t, "the second pass's uuid", questions[1].Header.Get("X-Id"), id)

		var entries []LogEntry
		Eventually(t, "the access log", func() bool {
			entries = append(entries, e.TakeLog(t, "http.")...)
			return len(entries) > 0 && entries[len(entries)-1].Canonicalize != nil
		})
		Expect(t, "entries", len(entries), 2)
		Expect(t, "ours", fmt.Sprint(entries[0].Raw, " ", entries[0].Canonical, entries[0].Findings),
			"/%61;x /a[path.needless_escape path.path_param]")
		Expect(t, "the access log", entries[1].Request.URI+" "+entries[1].Canonicalize.Outcome, "/%61;x rewritten")
		log, err := os.ReadFile(e.LogFile())
		Must(t, err)
		line := regexp.MustCompile(`.*"uuid":"` + id + `".*`).FindString(string(log))
		for _, field := range []string{`"once":`, `"uuid":`, `"canonicalize":`, `"user_id":"ann"`} {
			Expect(t, field, strings.Count(line, field), 1)
		}
		ExpectEqual(t, "metrics", e.CountedSince(t, before), map[string]int{
			"requests_total{dry_run=false,outcome=rewritten}":                      1,
			"findings_total{component=path,finding=needless_escape,treatment=fix}": 1,
			"findings_total{component=path,finding=path_param,treatment=fix}":      1,
		})
		e.OneEntry(t, AccessLogger)
	})
}

func TestARequestIsReportedOnceHoweverItsSecondPassEnds(t *testing.T) {
	e := StartEdge(t, MetricsRoute+"canonicalize @counted {\ndry_run\nform_body 1KiB\nlog off\n}\nbasic_auth /admin/* {\nann "+
		PasswordHash(t)+"\n}\nhandle /api/* {\ncanonicalize strict\n}\n"+
		"handle @counted {\ncanonicalize {\nfix path_param\nform_body 1KiB\nquery {\nreject control\n}\n}\n}")
	for _, c := range []struct {
		Request
		status int
		want   string
	}{
		{Request{Target: "/admin;x/a"}, 401, "rewritten [path.path_param]"},
		{Request{Target: "/api;x/a?%"}, 400, "rejected [query.bad_escape]"},
		{Form("/%61", "a=%62"), 200, "rewritten [path.needless_escape form.needless_escape]"},
		{Form("/%61", "a=%0A"), 400, "rejected [form.control]"},
	} {
		before := e.Counters(t)
		Expect(t, c.Target, e.Send(t, c.Request).Status, c.status)
		entry := e.OneEntry(t, HandlerLogger)
		Expect(t, c.Target, fmt.Sprint(entry.Raw, " ", entry.Outcome, " ", entry.Findings), c.Target+" "+c.want)
		counts := map[bool]int{}
		for series, n := range e.CountedSince(t, before) {
			if strings.HasPrefix(series, "requests_total") {
				counts[strings.Contains(series, "dry_run=true")] += n
			}
		}
		ExpectEqual(t, "counts, by dry run", counts, map[bool]int{false: 1, true: 1})
	}
}

func TestUploadsStreamsAndWebSocketsAfterAnInternalRedirect(t *testing.T) {
	firstChunk, mayFinish := make(chan string, 1), make(chan struct{})
	defer close(mayFinish)
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/chat":
			websocket.Handler(func(ws *websocket.Conn) { _, _ = io.Copy(ws, ws) }).ServeHTTP(w, r) // until the client closes
		case "/up":
			body := bufio.NewReader(r.Body)
			line, _ := body.ReadString('\n')
			firstChunk <- line
			rest, _ := io.ReadAll(body)
			fmt.Fprintf(w, "%s %s\n", rest, r.Trailer.Get("X-Sum"))
			w.(http.Flusher).Flush()
			<-mayFinish
		default:
			sum := sha256.New()
			_, _ = io.Copy(sum, r.Body) // the client compares the sum
			fmt.Fprintf(w, "%s %x", r.RequestURI, sum.Sum(nil))
		}
	})
	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	e := StartEdge(t, "forward_auth "+auth.Address+" {\nuri /\n}\nhandle {\n"+Guard+origin.Proxy()+"}")

	upload := strings.Repeat("0123456789", 20_000)
	for _, r := range eachFraming(Request{Method: http.MethodPut, Target: "/%66ile", Body: upload}) {
		Expect(t, r.Over.String(), e.Send(t, r).Body, fmt.Sprintf("/file %x", sha256.Sum256([]byte(upload))))
	}

	ws, err := websocket.Dial("ws://"+e.Plain+"/%63hat", "", "http://"+e.Plain)
	Must(t, err)
	defer ws.Close()
	var echo string
	Must(t, websocket.Message.Send(ws, "hello"))
	Must(t, websocket.Message.Receive(ws, &echo))
	Expect(t, "the echo", echo, "hello")

	// Each side waits for the other's chunk, so any buffering would stall this.
	conn, err := Dial(e.Plain, "POST /%75p HTTP/1.1\r\nHost: a\r\nTrailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n")
	Must(t, err)
	defer conn.Close()
	Eventually(t, "the first chunk", func() bool { return len(firstChunk) > 0 })
	fmt.Fprint(conn, "1\r\nb\r\n0\r\nX-Sum: 7\r\n\r\n")
	res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Close would wait for the end
	Must(t, err)
	line, err := bufio.NewReader(res.Body).ReadString('\n')
	Must(t, err)
	Expect(t, "the response's first chunk", line, "b 7\n")
}

// Run this under the race detector, as .ci/run does.
func TestRerouteWithACacheThatWorksInTheBackground(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, insisting(Habits["a trailing slash"], false))
	proxy := "reverse_proxy " + origin.Address + " {\nheader_up X-Target {uri}\nheader_up X-Id {http.request.uuid}\n}\n"
	for _, action := range []string{"action rewrite", "action redirect"} {
		late := "canonicalize {\n" + action + "\nfix trailing_slash tracking_param\n}\n"
		for name, site := range map[string]string{
			"before": "test_cache\nhandle {\n" + late + proxy + "}",
			"after":  "tracing\n" + late + "test_cache\nhandle {\n" + proxy + "}",
		} {
			e.Serve(t, site)
			for link, want := range map[string]string{"/%61/": "/a/", "/b/?utm_id=1": "/b/", "/%63/d": "/c/d/"} {
				e.ExpectPage(t, link)
				for _, v := range InParallel(make([]int, 20), func(int) Visit { return e.Browse(link) }) {
					Expect(t, action+", a cache "+name+": "+link, v.Body, want)
				}
			}
			Revalidations.Wait()
			for _, r := range origin.Take() {
				Expect(t, "the placeholder of "+r.RequestURI, r.Header.Get("X-Target"), r.RequestURI)
			}
		}
	}
}

func TestACacheBeforeTheDirectiveStoresNoRedirectThatWouldLoop(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, WantsEscapedCommas)
	for _, action := range []string{"action rewrite", "action redirect"} {
		e.Serve(t, "test_cache\nhandle {\ncanonicalize {\npreset cache\n"+action+"\n}"+origin.Proxy()+"}")
		for range 3 {
			v := e.ExpectPage(t, "/?a=b%2C")
			Expect(t, action, fmt.Sprint(strings.Fields(v.Body)[0], v.Header["Cache-Control"]), "/?a=b%2C[]")
			Revalidations.Wait()
		}
	}
}

func TestWhereNoInternalRedirectIsPossibleTheClientIsSent(t *testing.T) {
	e := NewEdge(t)
	eachSiteForm(t, e, "", "test_read_body\ncanonicalize {\nfix trailing_dot\n}", func(t *testing.T) {
		res := e.Answered(t, Form("/%61?b", "c=1"), http.StatusPermanentRedirect)
		Expect(t, "the redirect", res.Header.Get("Location")+" "+res.Header.Get("Cache-Control"), "/a?b no-store")
		Expect(t, "the body", e.Proxied(t, Form("/a?%7e", "c=1")).Body, "c=1")
		e.ExpectForwarded(t, "/%61", "/a")
		e.ExpectRejected(t, Form("/.//evil.test", "c=1"), "path.dot_segment")
	})
	r := Form("/", "c=1")
	r.Host = "%65xample.com"
	e.ExpectRejected(t, r, "host.host_spelling")

	// Caddy provisions a named route too late for a gate on a site without a host name.
	const named = "&(app) {\ncanonicalize {\nfix trailing_slash\n}\n}"
	eachSiteForm(t, e, named, "redir /blog /blog/\ninvoke app", func(t *testing.T) {
		hasGate := strings.Contains(t.Name(), "example.com")
		v := e.ExpectPage(t, "/%62log/")
		Expect(t, "the visit", fmt.Sprint(v.Body, v.Redirects), map[bool]string{true: "/blog/0", false: "/blog/1"}[hasGate])
		log, err := os.ReadFile(e.LogFile())
		Must(t, err)
		Expect(t, "a warning at load", strings.Contains(string(log), "can neither reroute"), !hasGate)
	})
	eachSiteForm(t, e, named, "invoke app", func(t *testing.T) {
		e.Upstream.Take()
		e.ExpectForwarded(t, "/%61/", "/a") // there it is first
	})
}

func TestWhatAnEarlierRewriteProduces(t *testing.T) {
	e := NewEdge(t)
	const late = "\nhandle {\ncanonicalize {\npreset guard\nfix trailing_slash tracking_param\nquery {\nonly page\n}\n}\n}"
	for rewrite, want := range map[string]string{
		"/app/{uri}":               "/app//a?page=2",
		"{path}/":                  "/a/?page=2",
		"/a.php?p={path}&{query}":  "/a.php?p=%2Fa&page=2",
		"/app{path}?{query}&b=%7e": "/app/a?page=2&b=%7e",
	} {
		e.Serve(t, "rewrite * "+rewrite+late)
		e.ExpectForwarded(t, "/%61;x?utm_id=1&page=2&other", want)
	}
	e.Serve(t, "rewrite * /app;v=1{uri}"+late)
	e.TakeLog(t, HandlerLogger)
	e.ExpectRejected(t, Request{Target: "/a"}, "path.path_param")
	Expect(t, "the hint", strings.HasPrefix(e.OneEntry(t, HandlerLogger).Hint, "move the directive to the top"), true)
}

func TestAnEndingStaysWhereItKeepsARequestInItsBlock(t *testing.T) {
	e := NewEdge(t)
	const late = "canonicalize {\nfix trailing_slash index_file\n}\nreverse_proxy UPSTREAM\n"
	for name, site := range map[string]string{
		"a prefix":   "handle /api/* {\n" + late + "}",
		"a pattern":  "@api path_regexp ^/api/\nhandle @api {\n" + late + "}",
		"a variable": "map {path} {area} {\n~^/api/ api\n}\n@api vars {area} api\nhandle @api {\n" + late + "}",
		"nested":     "handle /a* {\nhandle /api/* {\n" + late + "}\n}",
	} {
		eachSiteForm(t, e, "", site+"\nrespond other", func(t *testing.T) {
			e.ExpectForwarded(t, "/api/", "/api/", "/%61pi/index.html", "/api/index.html")
			if name != "a variable" { // there the handler cannot tell, so every ending stays
				e.ExpectForwarded(t, "/api/a/", "/api/a")
			}
		})
	}
	eachSiteForm(t, e, "", "handle_path /api/* {\n"+late+"}\nrespond other", func(t *testing.T) {
		e.ExpectForwarded(t, "/api/", "/", "/api/./", "/", "/api/a/index.html", "/a")
	})
}

func TestActionRedirectAfterAPlugin(t *testing.T) {
	e := NewEdge(t)
	site := "test_read_body\ncanonicalize {\naction redirect 301\nfix trailing_slash\n}\nredir /blog /blog/"
	eachSiteForm(t, e, "", site, func(t *testing.T) {
		res := e.Answered(t, Request{Target: "/docs/"}, http.StatusMovedPermanently)
		Expect(t, "the redirect", res.Header.Get("Location")+" "+res.Header.Get("Cache-Control"), "/docs max-age=300")
		Expect(t, "a page that needs its slash", e.ExpectPage(t, "/blog/").Body, "/blog/")
		e.Upstream.Take()
	})
}

func TestARandomSplitRejectsNothing(t *testing.T) {
	e := NewEdge(t)
	split := "@half expression {http.request.uuid} < '8'\nhandle @half {\nreverse_proxy UPSTREAM\n}"
	for _, directive := range []string{"canonicalize /api/*\n", "tracing\ncanonicalize /api/*\n"} {
		e.Serve(t, directive+split)
		for range 30 {
			Expect(t, directive, e.Proxied(t, Form("/api/v1%2E2", "a=1")).Target, "/api/v1.2")
		}
	}
}

func TestNoFixOfTheHostGetsPastAHostsRule(t *testing.T) {
	e := NewEdge(t)
	const fixes, proxy = "canonicalize {\nfix trailing_dot\n}\n", "reverse_proxy UPSTREAM\n"
	const rule = "@admin host admin.a.test\nhandle @admin {\nrespond 403\n}\n"
	for sites, status := range map[string]int{
		"http://admin.a.test:PORT {\nrespond 403\n}\nhttp://:PORT {\n" + fixes + proxy + "}":          400,
		"http://admin.a.test:PORT {\nrespond 403\n}\nhttp://:PORT {\ntracing\n" + fixes + proxy + "}": 400,
		"http://:PORT {\n" + rule + "handle {\n" + fixes + proxy + "}\n}":                             403,
		"http://b.test:PORT {\n}\nhttp://:PORT {\n" + rule + "handle {\n" + fixes + proxy + "}\n}":    403,
		"http://:PORT {\n" + fixes + rule + proxy + "}":                                               403,
	} {
		e.Move(t)
		e.Load(t, Adapt(t, strings.NewReplacer("PORT", Port(e.Plain), "UPSTREAM", e.Upstream.Address).Replace(sites)))
		for host, finding := range map[string]string{"%61dmin.a.test": "host.host_spelling", "admin.a.test.": "host.trailing_dot"} {
			if r := (Request{Target: "/", Host: host}); status == http.StatusBadRequest {
				e.ExpectRejected(t, r, finding)
			} else {
				e.Answered(t, r, status)
			}
		}
		Expect(t, "another host", e.Proxied(t, Request{Target: "/", Host: "%77ww.a.test."}).Host, "www.a.test")
	}

	e.Serve(t, "request_header Host %61dmin.a.test\nroute {\ncanonicalize\n}")
	e.ExpectRejected(t, Request{Target: "/"}, "host.host_spelling")
}

func TestAPostSurvivesARedirectBackToItsSlash(t *testing.T) {
	e := NewEdge(t)
	const fix = "canonicalize {\nfix trailing_slash\n}\n"
	for _, site := range []string{
		fix + "redir /docs /docs/", "redir /docs /docs/\nhandle {\n" + fix + "}", "test_read_body\n" + fix + "redir /docs /docs/ 308",
	} {
		e.Serve(t, site)
		arrived := e.Proxied(t, Form("/docs/", "a=1"))
		Expect(t, site, arrived.Method+" "+arrived.Target+" "+arrived.Body, "POST /docs/ a=1")
	}
}

func TestAnEarlierInterceptSendsNoWriteTwice(t *testing.T) {
	e := StartEdge(t, "intercept {\n@moved status 3xx\nhandle_response @moved {\nreverse_proxy UPSTREAM\n}\n}\nhandle {\ncanonicalize\n}")
	for _, r := range []Request{{Method: http.MethodDelete, Target: "/%61"}, Form("/%61", "a=1")} {
		e.Proxied(t, Request{Target: "/"}) // so that the proxy has a connection
		arrived := e.Proxied(t, r)
		Expect(t, r.Method, arrived.Target+" "+arrived.Body, "/a "+r.Body)
	}
}

func TestTheSitesOwnCacheControlReachesARedirect(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, _ *http.Request) { RedirectTo(w, "/users/alice") })
	e := StartEdge(t, "header ?Cache-Control no-store\nhandle {\ncanonicalize"+origin.Proxy()+"}")
	ExpectEqual(t, "Cache-Control", e.Get(t, "/me?a=%2c").Header["Cache-Control"], []string{"no-store"})
}

func TestAMalformedTrackingParameterHidesNothingFromAnEarlierRule(t *testing.T) {
	e := StartEdge(t, "@staff query view=staff\nroute {\nrespond @staff 403\ncanonicalize {\nfix tracking_param\n}\n}")
	for _, value := range []string{"%zz", "a;b"} {
		e.Answered(t, Request{Target: "/p?view=staff&utm_source=" + value}, http.StatusForbidden)
		e.ExpectForwarded(t, "/p?utm_source="+value, "/p")
	}
}

func TestAClientCannotSteerAFollowedRedirectPastProtect(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) { RedirectTo(w, r.Referer()) })
	e := StartEdge(t, "canonicalize {\nprotect /admin/* /back\nfix trailing_slash\n}"+origin.Proxy())
	for _, referer := range []string{"/admin/%2e%2e/back", "/back/"} {
		e.Send(t, Request{Target: "/./back", Header: http.Header{"Referer": {referer}}})
		ExpectEqual(t, referer, origin.TakeTargets(), []string{"/back"})
	}
}

func TestALaterChangeOfTheHostShowsInItsPlaceholder(t *testing.T) {
	e := StartEdge(t, "header X-Site 1\nroute {\ncanonicalize\nrequest_header Host inner.test\nrespond {host}\n}")
	Expect(t, "the host", e.Send(t, Request{Target: "/", Host: "A.test"}).Body, "inner.test")
}

func TestNamedRoutesInsideAndOutsideHandleResponseAreALoadError(t *testing.T) {
	e := NewEdge(t)
	config := Adapt(t, "&(a) {\n"+Guard+"}\n&(b) {\ncanonicalize\n}\n"+
		e.Caddyfile("invoke /a/* a\nreverse_proxy /b/* UPSTREAM {\nhandle_response {\ninvoke b\n}\n}"))
	err := caddy.Load(e.Confined(t, config), true)
	Expect(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "write the directive into handle_response itself"), true)
}
