package handler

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

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func insisting(habit func(string) string, setsCookie bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if setsCookie {
			w.Header().Set("Set-Cookie", "visitor=1")
		}
		if own := habit(r.RequestURI); own != r.RequestURI {
			RedirectTo(w, "http://example.com"+own)
			return
		}
		fmt.Fprint(w, r.RequestURI)
	}
}

func TestNoUpstreamSendsAVisitorInCircles(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	links := rapid.StringMatching(`(/(a|B|%7e|é|%c3%A9|a,b|a%2Cb|x%20y)){1,3}/?` +
		`(\?(q|b|z|utm_id)=(1|a\+b|a%20b|a,b|%2f|é|it's)(&(a|y|gclid)=(2|c\+d|%3a)){0,2})?`)
	var pages, secondTrips int
	testkit.Check(t, 200, func(t *rapid.T) {
		p, action := testkit.Policies().Draw(t, "policy"), "action rewrite"
		if rapid.Bool().Draw(t, "redirects") {
			p, action = testkit.RedirectablePolicies().Draw(t, "policy"), "action redirect"
		}
		p.MaxLength = 4096
		habit := rapid.SampledFrom(slices.Sorted(maps.Keys(Habits))).Draw(t, "habit")
		origin.SetAnswer(insisting(Habits[habit], rapid.Bool().Draw(t, "sets a cookie")))
		e.Serve(t, Directive(p, action, "log off")+origin.Proxy())
		for _, link := range rapid.SliceOfN(links, 8, 8).Draw(t, "links") {
			v := e.Browse(link)
			isRejected := v.Header.Get("Canonicalize-Error") != "" // the policy may reject the upstream's form
			if v.Err != nil || v.IsLoop || (v.Status != http.StatusOK && !isRejected) {
				t.Fatalf("%s ends at %s with %d, %v; the origin got %q", link, v.Address, v.Status, v.Err, origin.TakeTargets())
			}
			origin.Take()
			for _, target := range []string{AsBrowserSends(link), v.Address} {
				e.Get(t, target)
				trips := len(origin.Take())
				Expect(t, "at most two trips for "+target, trips <= 2, true)
				secondTrips += trips / 2
			}
			pages++
		}
	})
	t.Logf("%d links; %d requests took a second trip", pages, secondTrips)
	Expect(t, "enough second trips", secondTrips > 200, true)
}

func TestTheSecondRequestMeetsTheSameHandlers(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, WantsEscapedCommas)
	proxy := origin.Proxy()
	for name, c := range map[string]struct{ site, want string }{
		"plain":              {CachePreset + proxy, "/app/a?b=c%2Cd []"},
		"before handle":      {CachePreset + "handle /app/* {" + proxy + "}\nhandle {\nrespond wrong\n}", "/app/a?b=c%2Cd []"},
		"inside handle":      {"handle /app/* {\n" + CachePreset + "}\nhandle {\nrespond wrong\n}" + proxy, "/app/a?b=c%2Cd []"},
		"inside route":       {"route {\nrequest_header +X-Added 1\n" + CachePreset + proxy + "}", "/app/a?b=c%2Cd [1]"},
		"before handle_path": {CachePreset + "handle_path /app/* {" + proxy + "}", "/a?b=c%2Cd []"},
		"inside handle_path": {"handle_path /app/* {\n" + CachePreset + proxy + "}", "/a?b=c%2Cd []"},
		"rewrite":            {CachePreset + "rewrite /app/* /v2{path}" + proxy, "/v2/app/a?b=c%2Cd []"},
		"request_header":     {CachePreset + "request_header +X-Added 1" + proxy, "/app/a?b=c%2Cd [1]"},
		"encode":             {CachePreset + "encode gzip" + proxy, "/app/a?b=c%2Cd []"},
		"an earlier map": {
			"map {host} {who} {\ndefault ann\n}\nhandle {\n" + CachePreset + "request_header X-Added {who}" + proxy + "}",
			"/app/a?b=c%2Cd [ann]",
		},
		"basic_auth": {
			CachePreset + "basic_auth {\nann " + PasswordHash(t) + "\n}\nrequest_header -Authorization\n" +
				"request_header X-Added {http.auth.user.id}" + proxy,
			"/app/a?b=c%2Cd [ann]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e.Serve(t, "log\nlog_append once 1\nheader +X-Site 1\nheader {\n+X-Deferred 1\ndefer\n}\n"+c.site)
			for _, over := range Protocols {
				signedIn := AsAnn()
				res := e.Send(t, Request{Over: over, Target: "/app/a?b=c%2Cd", Header: signedIn})
				Expect(t, over.String(), fmt.Sprint(res.Status, " ", strings.TrimSpace(res.Body)), "200 "+c.want)
				Expect(t, "trips", len(origin.Take()), 2)
				Expect(t, "the dropped answer", regexp.MustCompile(`Dropped|Location`).FindString(fmt.Sprint(res.Header)), "")
				Expect(t, "the site's fields", fmt.Sprint(res.Header["X-Site"], res.Header["X-Deferred"], len(res.Header["Via"])), "[1] [1] 1")
				e.OneEntry(t, AccessLogger)
			}
		})
	}
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	Expect(t, "a repeated field in the access log", regexp.MustCompile(`"once".*"once"`).Match(log), false)
}

func TestTheSecondRequestIsAuthorizedAndMayFail(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, WantsEscapedCommas)
	auth := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("X-Forwarded-Uri"), "denied%2C") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	e.Serve(t, CachePreset+"forward_auth "+auth.Address+" {\nuri /\n}\nhandle_errors {\nrespond sorry {err.status_code}\n}"+origin.Proxy())
	for _, over := range Protocols {
		origin.SetAnswer(WantsEscapedCommas)
		Expect(t, "status", e.Send(t, Request{Over: over, Target: "/?a=b%2C"}).Status, http.StatusOK)
		Expect(t, "checks", len(auth.Take()), 2)
		Expect(t, "status", e.Send(t, Request{Over: over, Target: "/?a=denied%2C"}).Status, http.StatusForbidden)
		ExpectEqual(t, "the origin got", origin.TakeTargets(), []string{"/?a=b,", "/?a=b%2C", "/?a=denied,"})

		origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.RequestURI, "%2C") {
				panic(http.ErrAbortHandler)
			}
			WantsEscapedCommas(w, r)
		})
		res := e.Send(t, Request{Over: over, Target: "/?a=b%2C"})
		Expect(t, "the error page", fmt.Sprint(res.Status, res.Body, res.Header["Location"], res.Header["X-Dropped"]), "502sorry[] []")
		auth.Take()
	}
}

func TestWhatIsFollowedAndReported(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, WantsEscapedCommas)
	e.Serve(t, MetricsRoute+"canonicalize @counted {\npreset cache\n}"+origin.Proxy())
	before := e.Counters(t)
	Expect(t, "HEAD", e.Send(t, Request{Method: http.MethodHead, Target: "/?a=b%2C"}).Status, http.StatusOK)
	entry := e.TakeLog(t, HandlerLogger)[1]
	Expect(t, "the entry", strings.Join([]string{entry.Level, entry.Canonical, entry.Location, entry.Hint}, " | "),
		`warn | /?a=b, | /?a=b%2C | decode "" # in the query block`)
	Expect(t, "followed", e.CountedSince(t, before)["origin_redirects_total{action=followed}"], 1)

	offersH2C := http.Header{"Connection": {"Upgrade"}, "Upgrade": {"h2c"}}
	Expect(t, "with an offer of h2c", e.Send(t, Request{Target: "/?a=b%2C", Header: offersH2C}).Status, http.StatusOK)

	leftAlone := []Request{
		{Method: http.MethodPost, Target: "/?a=b%2C"},
		{Target: "/?a=b%2C", Header: http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}},
		{Target: "/?a=b,"},
	}
	for _, r := range append(leftAlone, eachFraming(Request{Target: "/?a=b%2C", Body: "text"})...) {
		Expect(t, fmt.Sprint(r), e.Send(t, r).Status, http.StatusMovedPermanently)
	}
	e.Serve(t, "canonicalize {\npreset cache\nquery {\ndecode \"\"\n}\n}"+origin.Proxy())
	origin.Take()
	e.ExpectPage(t, "/?a=b%2C")
	Expect(t, "trips with the hint applied", len(origin.Take()), 1)

	e.Serve(t, "canonicalize {\npreset cache\norigin_redirects keep\n}"+origin.Proxy())
	Expect(t, "a loop under keep", e.Browse("/?a=b%2C").IsLoop, true)
}

func TestARedirectThatSetsACookieReachesTheClientOnce(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", fmt.Sprint("had_comma=", strings.Contains(r.RequestURI, ",")))
		WantsEscapedCommas(w, r)
	})
	e := StartEdge(t, CachePreset+origin.Proxy())
	v := e.ExpectPage(t, "/?a=b%2c")
	Expect(t, "the visit", fmt.Sprint(v.Redirects, v.Address, v.Header["Set-Cookie"]), "1/?a=b%2C[had_comma=false]")
}

func TestCampaignsSurviveCaddysOwnRedirects(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "docs/index.html")
	for setting, want := range map[string]string{"": "utm_source=mail", "origin_redirects keep": "", "action reject": "utm_source=mail"} {
		e.Serve(t, MetricsRoute+"canonicalize @counted {\nfix tracking_param\n"+setting+"\n}\nredir /old /docs/#top\n"+
			"handle /docs* {\nroot * "+dir+"\nfile_server\n}")
		before := e.Counters(t)
		for _, link := range []string{"/docs?utm_source=mail", "/old?utm_source=mail"} {
			_, query, _ := strings.Cut(e.ExpectPage(t, link).Address, "?")
			Expect(t, setting+": "+link, query, want)
		}
		Expect(t, "restored", e.CountedSince(t, before)["origin_redirects_total{action=restored}"], 2*min(len(want), 1))
	}
}

func TestCampaignsSurviveARedirectToTheSitesOtherName(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	for _, c := range []struct{ host, target, location, want string }{
		{"www.shop.test", "/?gclid=9", "https://shop.test{uri}", "https://shop.test/?gclid=9"},
		{"shop.test", "/a?gclid=9&b=1", "https://www.shop.test/en", "https://www.shop.test/en?gclid=9"},
		{"old.test", "/a?gclid=9&b=1", "https://shop.test{uri}", "https://shop.test/a?b=1&gclid=9"},
		{"shop.test", "/?gclid=9", "https://other.test{uri}", "https://other.test/"},
		{"shop.test", "/a?gclid=9", "https://login.test/in", "https://login.test/in"},
	} {
		origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
			RedirectTo(w, strings.Replace(c.location, "{uri}", r.RequestURI, 1))
		})
		for _, redirecting := range []string{"redir " + c.location + " permanent", origin.Proxy()} {
			e.Serve(t, "canonicalize {\nfix tracking_param\n}\n"+redirecting)
			res := e.Answered(t, Request{Host: c.host, Target: c.target}, http.StatusMovedPermanently)
			Expect(t, redirecting, res.Header.Get("Location"), c.want)
			Expect(t, "private", res.Header.Get("Cache-Control") == "private", strings.Contains(c.want, "gclid"))
		}
	}
}

func TestFileServerRedirectsTheOtherWay(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "index.html", "docs/index.html", "docs/a.txt")
	for _, action := range []policy.Action{policy.ActionRedirect, policy.ActionRewrite} {
		e.Serve(t, "canonicalize {\naction "+string(action)+"\nfix trailing_slash index_file\n}\nhandle {\nroot * "+dir+"\nfile_server\n}")
		for link, page := range map[string]string{
			"/docs": "docs/index.html", "/docs/": "docs/index.html", "/docs/index.html?a": "docs/index.html",
			"/index.html": "index.html", "/docs/a.txt/": "docs/a.txt",
		} {
			v := e.ExpectPage(t, link)
			Expect(t, string(action)+" "+link, v.Body, page)
			if action == policy.ActionRedirect && page == "docs/index.html" {
				Expect(t, "the address", strings.TrimSuffix(v.Address, "?a"), "/docs")
			}
		}
	}
}

// The upstream sends each part only once the client has the last, so any buffering would stall this.
func TestStreamsWorkThroughAWatchedRequest(t *testing.T) {
	const downloadSize = 64 << 20
	received := make(chan struct{})
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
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
	e := StartEdge(t, "canonicalize"+origin.Proxy())
	open := func(target string) *bufio.Reader {
		conn, err := Dial(e.Plain, "GET "+target+" HTTP/1.1\r\nHost: a\r\n\r\n")
		Must(t, err)
		t.Cleanup(func() { conn.Close() })
		res, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // conn is closed instead
		Must(t, err)
		return bufio.NewReader(res.Body)
	}
	events := open("/%65vents")
	for i := range 3 {
		line, err := events.ReadString('\n')
		Must(t, err)
		Expect(t, "event", line, fmt.Sprintf("data: %d\n", i))
		received <- struct{}{}
	}
	size, err := io.Copy(io.Discard, open("/%64ownload"))
	Must(t, err)
	Expect(t, "bytes", size, downloadSize)
}
