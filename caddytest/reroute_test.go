package caddytest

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
)

const guard = "canonicalize {\npreset guard\n}\n"

// eachSiteForm runs a test on a site with a host name, whose routes Caddy nests in a subroute, and on one without.
func eachSiteForm(t *testing.T, e *edge, namedRoutes, directives string, test func(t *testing.T)) {
	t.Helper()
	for _, host := range []string{"example.com", ""} {
		t.Run("host "+host, func(t *testing.T) {
			e.move(t)
			site := fmt.Sprintf("%s\nhttp://%s:%s {\n%s\nreverse_proxy UPSTREAM\n}\n", namedRoutes, host, port(e.plain), directives)
			e.load(t, adapt(t, strings.ReplaceAll(site, "UPSTREAM", e.upstream.address)))
			test(t)
		})
	}
}

func TestAnInternalRedirectLooksLikeOneRequest(t *testing.T) {
	e := newEdge(t)
	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, r.RequestURI, r.Header["X-Added"], r.Header["X-Id"], `{{"{{1}}"}}`, strings.Repeat(" ", 1000))
	})
	site := metricsRoute + `log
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
			ann ` + passwordHash(t) + `
		}
		forward_auth @counted ` + auth.address + ` {
			uri /
			header_up X-Id {http.request.uuid}
		}
		handle @counted {
			` + guard + origin.proxy() + `
		}`
	eachSiteForm(t, e, "", site, func(t *testing.T) {
		before := e.counters(t)
		e.oneEntry(t, accessLogger)
		header := asAnn()
		header.Set("Accept-Encoding", "gzip")
		res := e.send(t, request{target: "/%61;x", header: header})
		expect(t, "the response's header", fmt.Sprint(res.header["X-Site"], res.header["X-Deferred"],
			res.header["Content-Encoding"], res.header["Location"]), "[1] [1] [gzip] []")
		unzipped, err := gzip.NewReader(strings.NewReader(res.body))
		must(t, err)
		page, err := io.ReadAll(unzipped)
		must(t, err)
		questions := auth.take()
		id := questions[0].Header.Get("X-Id")
		expect(t, "the page", strings.TrimSpace(string(page)), "/a[1] ["+id+"]{{1}}")
		expect(t, "the second pass's uuid", questions[1].Header.Get("X-Id"), id)

		var entries []logEntry
		eventually(t, "the access log", func() bool {
			entries = append(entries, e.takeLog(t, "http.")...)
			return len(entries) > 0 && entries[len(entries)-1].Canonicalize != nil
		})
		expect(t, "entries", len(entries), 2)
		expect(t, "ours", fmt.Sprint(entries[0].Raw, " ", entries[0].Canonical, entries[0].Findings),
			"/%61;x /a[path.needless_escape path.path_param]")
		expect(t, "the access log", entries[1].Request.URI+" "+entries[1].Canonicalize.Outcome, "/%61;x rewritten")
		log, err := os.ReadFile(e.logFile())
		must(t, err)
		line := regexp.MustCompile(`.*"uuid":"` + id + `".*`).FindString(string(log))
		for _, field := range []string{`"once":`, `"uuid":`, `"canonicalize":`, `"user_id":"ann"`} {
			expect(t, field, strings.Count(line, field), 1)
		}
		expectEqual(t, "metrics", e.countedSince(t, before), map[string]int{
			"requests_total{dry_run=false,outcome=rewritten}":                      1,
			"findings_total{component=path,finding=needless_escape,treatment=fix}": 1,
			"findings_total{component=path,finding=path_param,treatment=fix}":      1,
		})
		e.oneEntry(t, accessLogger)
	})
}

func TestARequestIsReportedOnceHoweverItsSecondPassEnds(t *testing.T) {
	e := startEdge(t, metricsRoute+"canonicalize @counted {\ndry_run\nform_body 1KiB\nlog off\n}\nbasic_auth /admin/* {\nann "+
		passwordHash(t)+"\n}\nhandle /api/* {\ncanonicalize strict\n}\n"+
		"handle @counted {\ncanonicalize {\nfix path_param\nform_body 1KiB\nquery {\nreject control\n}\n}\n}")
	for _, c := range []struct {
		request
		status int
		want   string
	}{
		{request{target: "/admin;x/a"}, 401, "rewritten [path.path_param]"},
		{request{target: "/api;x/a?%"}, 400, "rejected [query.bad_escape]"},
		{form("/%61", "a=%62"), 200, "rewritten [path.needless_escape form.needless_escape]"},
		{form("/%61", "a=%0A"), 400, "rejected [form.control]"},
	} {
		before := e.counters(t)
		expect(t, c.target, e.send(t, c.request).status, c.status)
		entry := e.oneEntry(t, handlerLogger)
		expect(t, c.target, fmt.Sprint(entry.Raw, " ", entry.Outcome, " ", entry.Findings), c.target+" "+c.want)
		counts := map[bool]int{}
		for series, n := range e.countedSince(t, before) {
			if strings.HasPrefix(series, "requests_total") {
				counts[strings.Contains(series, "dry_run=true")] += n
			}
		}
		expectEqual(t, "counts, by dry run", counts, map[bool]int{false: 1, true: 1})
	}
}

func TestUploadsStreamsAndWebSocketsAfterAnInternalRedirect(t *testing.T) {
	firstChunk, mayFinish := make(chan string, 1), make(chan struct{})
	defer close(mayFinish)
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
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
	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	e := startEdge(t, "forward_auth "+auth.address+" {\nuri /\n}\nhandle {\n"+guard+origin.proxy()+"}")

	upload := strings.Repeat("0123456789", 20_000)
	for _, r := range eachFraming(request{method: http.MethodPut, target: "/%66ile", body: upload}) {
		expect(t, r.over.String(), e.send(t, r).body, fmt.Sprintf("/file %x", sha256.Sum256([]byte(upload))))
	}

	ws, err := websocket.Dial("ws://"+e.plain+"/%63hat", "", "http://"+e.plain)
	must(t, err)
	defer ws.Close()
	var echo string
	must(t, websocket.Message.Send(ws, "hello"))
	must(t, websocket.Message.Receive(ws, &echo))
	expect(t, "the echo", echo, "hello")

	// Each side waits for the other's chunk, so any buffering would stall this.
	conn, err := dial(e.plain, "POST /%75p HTTP/1.1\r\nHost: a\r\nTrailer: X-Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\na\n\r\n")
	must(t, err)
	defer conn.Close()
	eventually(t, "the first chunk", func() bool { return len(firstChunk) > 0 })
	fmt.Fprint(conn, "1\r\nb\r\n0\r\nX-Sum: 7\r\n\r\n")
	res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // Close would wait for the end
	must(t, err)
	line, err := bufio.NewReader(res.Body).ReadString('\n')
	must(t, err)
	expect(t, "the response's first chunk", line, "b 7\n")
}

// Run this under the race detector, as .ci/run does.
func TestRerouteWithACacheThatWorksInTheBackground(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, insisting(habits["a final slash"], false))
	proxy := "reverse_proxy " + origin.address + " {\nheader_up X-Target {uri}\nheader_up X-Id {http.request.uuid}\n}\n"
	for _, action := range []string{"action rewrite", "action redirect"} {
		late := "canonicalize {\n" + action + "\nfix trailing_slash tracking_param\n}\n"
		for name, site := range map[string]string{
			"before": "test_cache\nhandle {\n" + late + proxy + "}",
			"after":  "tracing\n" + late + "test_cache\nhandle {\n" + proxy + "}",
		} {
			e.serve(t, site)
			for link, want := range map[string]string{"/%61/": "/a/", "/b/?utm_id=1": "/b/", "/%63/d": "/c/d/"} {
				e.expectPage(t, link)
				for _, v := range inParallel(make([]int, 20), func(int) visit { return e.browse(link) }) {
					expect(t, action+", a cache "+name+": "+link, v.body, want)
				}
			}
			revalidations.Wait()
			for _, r := range origin.take() {
				expect(t, "the placeholder of "+r.RequestURI, r.Header.Get("X-Target"), r.RequestURI)
			}
		}
	}
}

func TestACacheBeforeTheDirectiveStoresNoRedirectThatWouldLoop(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, wantsEscapedCommas)
	for _, action := range []string{"action rewrite", "action redirect"} {
		e.serve(t, "test_cache\nhandle {\ncanonicalize {\npreset cache\n"+action+"\n}"+origin.proxy()+"}")
		for range 3 {
			v := e.expectPage(t, "/?a=b%2C")
			expect(t, action, fmt.Sprint(strings.Fields(v.body)[0], v.header["Cache-Control"]), "/?a=b%2C[]")
			revalidations.Wait()
		}
	}
}

func TestWhereNoInternalRedirectIsPossibleTheClientIsSent(t *testing.T) {
	e := newEdge(t)
	eachSiteForm(t, e, "", "test_read_body\ncanonicalize {\nfix trailing_dot\n}", func(t *testing.T) {
		res := e.answered(t, form("/%61?b", "c=1"), http.StatusPermanentRedirect)
		expect(t, "the redirect", res.header.Get("Location")+" "+res.header.Get("Cache-Control"), "/a?b no-store")
		expect(t, "the body", e.proxied(t, form("/a?%7e", "c=1")).body, "c=1")
		e.expectForwarded(t, "/%61", "/a")
		e.expectRefused(t, form("/.//evil.test", "c=1"), "path.dot_segment")
	})
	r := form("/", "c=1")
	r.host = "%65xample.com"
	e.expectRefused(t, r, "host.host_spelling")

	// Caddy provisions a named route too late for a gate on a site without a host name.
	const named = "&(app) {\ncanonicalize {\nfix trailing_slash\n}\n}"
	eachSiteForm(t, e, named, "redir /blog /blog/\ninvoke app", func(t *testing.T) {
		hasGate := strings.Contains(t.Name(), "example.com")
		v := e.expectPage(t, "/%62log/")
		expect(t, "the visit", fmt.Sprint(v.body, v.redirects), map[bool]string{true: "/blog/0", false: "/blog/1"}[hasGate])
		log, err := os.ReadFile(e.logFile())
		must(t, err)
		expect(t, "a warning at load", strings.Contains(string(log), "can neither reroute"), !hasGate)
	})
	eachSiteForm(t, e, named, "invoke app", func(t *testing.T) {
		e.upstream.take()
		e.expectForwarded(t, "/%61/", "/a") // there it is first
	})
}

func TestWhatAnEarlierRewriteProduces(t *testing.T) {
	e := newEdge(t)
	const late = "\nhandle {\ncanonicalize {\npreset guard\nfix trailing_slash tracking_param\nquery {\nonly page\n}\n}\n}"
	for rewrite, want := range map[string]string{
		"/app/{uri}":               "/app//a?page=2",
		"{path}/":                  "/a/?page=2",
		"/a.php?p={path}&{query}":  "/a.php?p=%2Fa&page=2",
		"/app{path}?{query}&b=%7e": "/app/a?page=2&b=%7e",
	} {
		e.serve(t, "rewrite * "+rewrite+late)
		e.expectForwarded(t, "/%61;x?utm_id=1&page=2&other", want)
	}
	e.serve(t, "rewrite * /app;v=1{uri}"+late)
	e.takeLog(t, handlerLogger)
	e.expectRefused(t, request{target: "/a"}, "path.path_param")
	expect(t, "the hint", strings.HasPrefix(e.oneEntry(t, handlerLogger).Hint, "move the directive to the top"), true)
}

func TestAnEndingStaysWhereItKeepsARequestInItsBlock(t *testing.T) {
	e := newEdge(t)
	const late = "canonicalize {\nfix trailing_slash index_file\n}\nreverse_proxy UPSTREAM\n"
	for name, site := range map[string]string{
		"a prefix":  "handle /api/* {\n" + late + "}",
		"a pattern": "@api path_regexp ^/api/\nhandle @api {\n" + late + "}",
		"nested":    "handle /a* {\nhandle /api/* {\n" + late + "}\n}",
	} {
		eachSiteForm(t, e, "", site+"\nrespond other", func(t *testing.T) {
			t.Log(name)
			e.expectForwarded(t, "/api/", "/api/", "/%61pi/index.html", "/api/index.html", "/api/a/", "/api/a")
		})
	}
	eachSiteForm(t, e, "", "handle_path /api/* {\n"+late+"}\nrespond other", func(t *testing.T) {
		e.expectForwarded(t, "/api/", "/", "/api/./", "/", "/api/a/index.html", "/a")
	})
}

func TestActionRedirectAfterAPlugin(t *testing.T) {
	e := newEdge(t)
	site := "test_read_body\ncanonicalize {\naction redirect 301\nfix trailing_slash\n}\nredir /blog /blog/"
	eachSiteForm(t, e, "", site, func(t *testing.T) {
		res := e.answered(t, request{target: "/docs/"}, http.StatusMovedPermanently)
		expect(t, "the redirect", res.header.Get("Location")+" "+res.header.Get("Cache-Control"), "/docs max-age=300")
		expect(t, "a page that needs its slash", e.expectPage(t, "/blog/").body, "/blog/")
		e.upstream.take()
	})
}

func TestARandomSplitRejectsNothing(t *testing.T) {
	e := newEdge(t)
	split := "@half expression {http.request.uuid} < '8'\nhandle @half {\nreverse_proxy UPSTREAM\n}"
	for _, directive := range []string{"canonicalize /api/*\n", "tracing\ncanonicalize /api/*\n"} {
		e.serve(t, directive+split)
		for range 30 {
			expect(t, directive, e.proxied(t, form("/api/v1%2E2", "a=1")).target, "/api/v1.2")
		}
	}
}

func TestNoFixOfTheHostGetsPastAHostsRule(t *testing.T) {
	e := newEdge(t)
	const fixes, proxy = "canonicalize {\nfix trailing_dot\n}\n", "reverse_proxy UPSTREAM\n"
	const rule = "@admin host admin.a.test\nhandle @admin {\nrespond 403\n}\n"
	for sites, status := range map[string]int{
		"http://admin.a.test:PORT {\nrespond 403\n}\nhttp://:PORT {\n" + fixes + proxy + "}":          400,
		"http://admin.a.test:PORT {\nrespond 403\n}\nhttp://:PORT {\ntracing\n" + fixes + proxy + "}": 400,
		"http://:PORT {\n" + rule + "handle {\n" + fixes + proxy + "}\n}":                             403,
		"http://b.test:PORT {\n}\nhttp://:PORT {\n" + rule + "handle {\n" + fixes + proxy + "}\n}":    403,
		"http://:PORT {\n" + fixes + rule + proxy + "}":                                               403,
	} {
		e.move(t)
		e.load(t, adapt(t, strings.NewReplacer("PORT", port(e.plain), "UPSTREAM", e.upstream.address).Replace(sites)))
		for host, finding := range map[string]string{"%61dmin.a.test": "host.host_spelling", "admin.a.test.": "host.trailing_dot"} {
			if r := (request{target: "/", host: host}); status == http.StatusBadRequest {
				e.expectRefused(t, r, finding)
			} else {
				e.answered(t, r, status)
			}
		}
		expect(t, "another host", e.proxied(t, request{target: "/", host: "%77ww.a.test."}).host, "www.a.test")
	}

	e.serve(t, "request_header Host %61dmin.a.test\nroute {\ncanonicalize\n}")
	e.expectRefused(t, request{target: "/"}, "host.host_spelling")
}
