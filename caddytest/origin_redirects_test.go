package caddytest

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Each habit is the spelling on which some origin insists. Spelling twice changes no more than once.
var habits = map[string]func(target string) string{
	"lower-case hex": func(target string) string {
		return regexp.MustCompile(`%[0-9a-fA-F]{2}`).ReplaceAllStringFunc(target, strings.ToLower)
	},
	"plus for a space": func(target string) string {
		path, query := rawurl.CutQuery(target)
		return path + strings.ReplaceAll(query, "%20", "+")
	},
	"its own order": func(target string) string {
		path, query, hasQuery := strings.Cut(target, "?")
		if !hasQuery {
			return target
		}
		pairs := strings.Split(query, "&")
		slices.SortStableFunc(pairs, func(a, b string) int { return strings.Compare(rawurl.PairName(b), rawurl.PairName(a)) })
		return path + "?" + strings.Join(pairs, "&")
	},
	"a tracking parameter": func(target string) string {
		switch {
		case strings.Contains(target, "utm_term="):
			return target
		case strings.Contains(target, "?"):
			return target + "&utm_term=" + rand.Text()
		}
		return target + "?utm_term=" + rand.Text()
	},
	"a final slash": func(target string) string {
		path, query := rawurl.CutQuery(target)
		return strings.TrimSuffix(path, "/") + "/" + query
	},
}

func insisting(habit func(string) string, setsCookie bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if setsCookie {
			w.Header().Set("Set-Cookie", "visitor=1")
		}
		if own := habit(r.RequestURI); own != r.RequestURI {
			redirectTo(w, "http://example.com"+own)
			return
		}
		fmt.Fprint(w, r.RequestURI)
	}
}

func TestNoOriginSendsAVisitorInCircles(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	links := rapid.StringMatching(`(/(a|B|%7e|é|%c3%A9|a,b|a%2Cb|x%20y)){1,3}/?` +
		`(\?(q|b|z|utm_id)=(1|a\+b|a%20b|a,b|%2f|é|it's)(&(a|y|gclid)=(2|c\+d|%3a)){0,2})?`)
	var pages, secondTrips int
	testkit.Check(t, 200, func(t *rapid.T) {
		p, action := testkit.Policies().Draw(t, "policy"), "action rewrite"
		if rapid.Bool().Draw(t, "redirects") {
			p, action = testkit.RedirectablePolicies().Draw(t, "policy"), "action redirect"
		}
		p.MaxLength = 4096
		habit := rapid.SampledFrom(slices.Sorted(maps.Keys(habits))).Draw(t, "habit")
		origin.setAnswer(insisting(habits[habit], rapid.Bool().Draw(t, "sets a cookie")))
		e.serve(t, directive(p, action, "log off")+origin.proxy())
		for _, link := range rapid.SliceOfN(links, 8, 8).Draw(t, "links") {
			v := e.browse(link)
			isRefused := v.header.Get("Canonicalize-Error") != "" // the policy may reject the origin's spelling
			if v.err != nil || v.isLoop || (v.status != http.StatusOK && !isRefused) {
				t.Fatalf("%s ends at %s with %d, %v; the origin got %q", link, v.address, v.status, v.err, origin.takeTargets())
			}
			origin.take()
			for _, target := range []string{asBrowserSends(link), v.address} {
				e.get(t, target)
				trips := len(origin.take())
				expect(t, "at most two trips for "+target, trips <= 2, true)
				secondTrips += trips / 2
			}
			pages++
		}
	})
	t.Logf("%d links; %d requests took a second trip", pages, secondTrips)
	expect(t, "enough second trips", secondTrips > 200, true)
}

// wantsEscapedCommas redirects with a chunked body, and with fields that must not reach the client.
func wantsEscapedCommas(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.URL.RawQuery, ",") {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, r.RequestURI, " ", r.Header["X-Added"], strings.Repeat(" ", 1000))
		return
	}
	w.Header().Set("X-Dropped", "1")
	w.Header().Set("Trailer", "X-Dropped-Trailer")
	redirectTo(w, "?"+strings.ReplaceAll(r.URL.RawQuery, ",", "%2C"))
	for range 3 {
		fmt.Fprint(w, strings.Repeat("DROPPED", 200))
		w.(http.Flusher).Flush()
	}
	w.Header().Set("X-Dropped-Trailer", "1")
}

const cachePreset = "canonicalize {\npreset cache\n}\n"

func TestTheSecondRequestMeetsTheSameHandlers(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, wantsEscapedCommas)
	proxy := origin.proxy()
	for name, c := range map[string]struct{ site, want string }{
		"plain":              {cachePreset + proxy, "/app/a?b=c%2Cd []"},
		"before handle":      {cachePreset + "handle /app/* {" + proxy + "}\nhandle {\nrespond wrong\n}", "/app/a?b=c%2Cd []"},
		"inside handle":      {"handle /app/* {\n" + cachePreset + "}\nhandle {\nrespond wrong\n}" + proxy, "/app/a?b=c%2Cd []"},
		"inside route":       {"route {\nrequest_header +X-Added 1\n" + cachePreset + proxy + "}", "/app/a?b=c%2Cd [1]"},
		"before handle_path": {cachePreset + "handle_path /app/* {" + proxy + "}", "/a?b=c%2Cd []"},
		"inside handle_path": {"handle_path /app/* {\n" + cachePreset + proxy + "}", "/a?b=c%2Cd []"},
		"rewrite":            {cachePreset + "rewrite /app/* /v2{path}" + proxy, "/v2/app/a?b=c%2Cd []"},
		"request_header":     {cachePreset + "request_header +X-Added 1" + proxy, "/app/a?b=c%2Cd [1]"},
		"encode":             {cachePreset + "encode gzip" + proxy, "/app/a?b=c%2Cd []"},
		"an earlier map": {
			"map {host} {who} {\ndefault ann\n}\nhandle {\n" + cachePreset + "request_header X-Added {who}" + proxy + "}",
			"/app/a?b=c%2Cd [ann]",
		},
		"basic_auth": {
			cachePreset + "basic_auth {\nann " + passwordHash(t) + "\n}\nrequest_header -Authorization\n" +
				"request_header X-Added {http.auth.user.id}" + proxy,
			"/app/a?b=c%2Cd [ann]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e.serve(t, "log\nlog_append once 1\nheader +X-Site 1\nheader {\n+X-Deferred 1\ndefer\n}\n"+c.site)
			for _, over := range protocols {
				signedIn := asAnn()
				res := e.send(t, request{over: over, target: "/app/a?b=c%2Cd", header: signedIn})
				expect(t, over.String(), fmt.Sprint(res.status, " ", strings.TrimSpace(res.body)), "200 "+c.want)
				expect(t, "trips", len(origin.take()), 2)
				expect(t, "the dropped answer", regexp.MustCompile(`Dropped|Location`).FindString(fmt.Sprint(res.header)), "")
				expect(t, "the site's fields", fmt.Sprint(res.header["X-Site"], res.header["X-Deferred"], len(res.header["Via"])), "[1] [1] 1")
				e.oneEntry(t, accessLogger)
			}
		})
	}
	log, err := os.ReadFile(e.logFile())
	must(t, err)
	expect(t, "a repeated field in the access log", regexp.MustCompile(`"once".*"once"`).Match(log), false)
}

func TestTheSecondRequestIsAuthorizedAndMayFail(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, wantsEscapedCommas)
	auth := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Forwarded-Uri"), "denied%2C") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	e.serve(t, cachePreset+"forward_auth "+auth.address+" {\nuri /\n}\nhandle_errors {\nrespond sorry {err.status_code}\n}"+origin.proxy())
	for _, over := range protocols {
		origin.setAnswer(wantsEscapedCommas)
		expect(t, "status", e.send(t, request{over: over, target: "/?a=b%2C"}).status, http.StatusOK)
		expect(t, "checks", len(auth.take()), 2)
		expect(t, "status", e.send(t, request{over: over, target: "/?a=denied%2C"}).status, http.StatusForbidden)
		expectEqual(t, "the origin got", origin.takeTargets(), []string{"/?a=b,", "/?a=b%2C", "/?a=denied,"})

		origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.RequestURI, "%2C") {
				panic(http.ErrAbortHandler)
			}
			wantsEscapedCommas(w, r)
		})
		res := e.send(t, request{over: over, target: "/?a=b%2C"})
		expect(t, "the error page", fmt.Sprint(res.status, res.body, res.header["Location"], res.header["X-Dropped"]), "502sorry[] []")
		auth.take()
	}
}

func TestWhatIsFollowedAndReported(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, wantsEscapedCommas)
	e.serve(t, metricsRoute+"canonicalize @counted {\npreset cache\n}"+origin.proxy())
	before := e.counters(t)
	expect(t, "HEAD", e.send(t, request{method: http.MethodHead, target: "/?a=b%2C"}).status, http.StatusOK)
	entry := e.takeLog(t, handlerLogger)[1]
	expect(t, "the entry", strings.Join([]string{entry.Level, entry.Canonical, entry.Location, entry.Hint}, " | "),
		`warn | /?a=b, | /?a=b%2C | decode "" # in the query block`)
	expect(t, "followed", e.countedSince(t, before)["origin_redirects_total{action=followed}"], 1)

	offersH2C := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"h2c"}}
	expect(t, "with an offer of h2c", e.send(t, request{target: "/?a=b%2C", header: offersH2C}).status, http.StatusOK)

	leftAlone := []request{
		{method: http.MethodPost, target: "/?a=b%2C"},
		{target: "/?a=b%2C", header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}},
		{target: "/?a=b,"},
	}
	for _, r := range append(leftAlone, eachFraming(request{target: "/?a=b%2C", body: "text"})...) {
		expect(t, fmt.Sprint(r), e.send(t, r).status, http.StatusMovedPermanently)
	}
	e.serve(t, "canonicalize {\npreset cache\nquery {\ndecode \"\"\n}\n}"+origin.proxy())
	origin.take()
	e.expectPage(t, "/?a=b%2C")
	expect(t, "trips with the hint applied", len(origin.take()), 1)

	e.serve(t, "canonicalize {\npreset cache\norigin_redirects keep\n}"+origin.proxy())
	expect(t, "a loop under keep", e.browse("/?a=b%2C").isLoop, true)
}

func TestARedirectThatSetsACookieReachesTheClientOnce(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", fmt.Sprint("had_comma=", strings.Contains(r.RequestURI, ",")))
		wantsEscapedCommas(w, r)
	})
	e := startEdge(t, cachePreset+origin.proxy())
	v := e.expectPage(t, "/?a=b%2c")
	expect(t, "the visit", fmt.Sprint(v.redirects, v.address, v.header["Set-Cookie"]), "1/?a=b%2C[had_comma=false]")
}

func TestCampaignsSurviveCaddysOwnRedirects(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "docs/index.html")
	for setting, want := range map[string]string{"": "utm_source=mail", "origin_redirects keep": "", "action reject": "utm_source=mail"} {
		e.serve(t, metricsRoute+"canonicalize @counted {\nfix tracking_param\n"+setting+"\n}\nredir /old /docs/#top\n"+
			"handle /docs* {\nroot * "+dir+"\nfile_server\n}")
		before := e.counters(t)
		for _, link := range []string{"/docs?utm_source=mail", "/old?utm_source=mail"} {
			_, query, _ := strings.Cut(e.expectPage(t, link).address, "?")
			expect(t, setting+": "+link, query, want)
		}
		expect(t, "restored", e.countedSince(t, before)["origin_redirects_total{action=restored}"], 2*min(len(want), 1))
	}
}

func TestCampaignsSurviveARedirectToTheSitesOtherName(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	for _, c := range []struct{ host, target, location, want string }{
		{"www.shop.test", "/?gclid=9", "https://shop.test{uri}", "https://shop.test/?gclid=9"},
		{"shop.test", "/a?gclid=9&b=1", "https://www.shop.test/en", "https://www.shop.test/en?gclid=9"},
		{"old.test", "/a?gclid=9&b=1", "https://shop.test{uri}", "https://shop.test/a?b=1&gclid=9"},
		{"shop.test", "/?gclid=9", "https://other.test{uri}", "https://other.test/"},
		{"shop.test", "/a?gclid=9", "https://login.test/in", "https://login.test/in"},
	} {
		origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
			redirectTo(w, strings.Replace(c.location, "{uri}", r.RequestURI, 1))
		})
		for _, redirecting := range []string{"redir " + c.location + " permanent", origin.proxy()} {
			e.serve(t, "canonicalize {\nfix tracking_param\n}\n"+redirecting)
			res := e.answered(t, request{host: c.host, target: c.target}, http.StatusMovedPermanently)
			expect(t, redirecting, res.header.Get("Location"), c.want)
			expect(t, "private", res.header.Get("Cache-Control") == "private", strings.Contains(c.want, "gclid"))
		}
	}
}

func TestFileServerRedirectsTheOtherWay(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "index.html", "docs/index.html", "docs/a.txt")
	for _, action := range []policy.Action{policy.ActionRedirect, policy.ActionRewrite} {
		e.serve(t, "canonicalize {\naction "+string(action)+"\nfix trailing_slash index_file\n}\nhandle {\nroot * "+dir+"\nfile_server\n}")
		for link, page := range map[string]string{
			"/docs": "docs/index.html", "/docs/": "docs/index.html", "/docs/index.html?a": "docs/index.html",
			"/index.html": "index.html", "/docs/a.txt/": "docs/a.txt",
		} {
			v := e.expectPage(t, link)
			expect(t, string(action)+" "+link, v.body, page)
			if action == policy.ActionRedirect && page == "docs/index.html" {
				expect(t, "the address", strings.TrimSuffix(v.address, "?a"), "/docs")
			}
		}
	}
}

// The origin sends each part only once the client has the last, so any buffering would stall this.
func TestStreamsWorkThroughAWatchedRequest(t *testing.T) {
	const downloadSize = 64 << 20
	received := make(chan struct{})
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/download" {
			_, _ = io.CopyN(w, rand.Reader, downloadSize) // the client counts them
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		for i := range 3 {
			fmt.Fprintf(w, "data: %d\n", i)
			w.(http.Flusher).Flush()
			<-received
		}
	})
	defer close(received)
	e := startEdge(t, "canonicalize"+origin.proxy())
	open := func(target string) *bufio.Reader {
		conn, err := dial(e.plain, "GET "+target+" HTTP/1.1\r\nHost: a\r\n\r\n")
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // conn is closed instead
		must(t, err)
		return bufio.NewReader(res.Body)
	}
	events := open("/%65vents")
	for i := range 3 {
		line, err := events.ReadString('\n')
		must(t, err)
		expect(t, "event", line, fmt.Sprintf("data: %d\n", i))
		received <- struct{}{}
	}
	size, err := io.Copy(io.Discard, open("/%64ownload"))
	must(t, err)
	expect(t, "bytes", size, downloadSize)
}
