package caddytest

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

func TestBehindVarnishNoVisitorGetsAnothers(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			w.Header().Set("Cache-Control", "public, max-age=60")
			redirectTo(w, "/new")
			return
		}
		routeWithRedirects(w, r)
	})
	e := newEdge(t)
	for _, action := range []string{"action rewrite", "action redirect"} {
		e.serve(t, "canonicalize {\n"+action+"\npreset guard\nfix tracking_param\nquery {\nonly page\n}\n}\n"+
			"redir /echo /new{orig_?query} permanent\n"+
			"redir /away //www.example.com/new{orig_?query} permanent"+origin.proxy())
		// This cache ignores the campaign, as many are set up to.
		dir, cache := serverDir(t), freeAddress(t)
		vcl := writeFile(t, dir, "front.vcl", `vcl 4.1;
			backend edge { .host = "127.0.0.1"; .port = "`+port(e.plain)+`"; }
			sub vcl_hash { hash_data(regsub(req.url, "\?mc_eid=.*", "")); return (lookup); }`)
		startServer(t, cache, program(t, "varnishd"), "-F", "-T", "none", "-a", cache, "-f", vcl, "-n", dir+"/work")

		var links []string
		for _, path := range []string{"/old", "/%7ea", "/echo", "/away"} {
			links = append(links, path+"?mc_eid=VISITOR")
		}
		for way := range waysToStayPrivate {
			links = append(links, "/me/"+way, "/me/"+way+"?ref=mail")
		}
		for _, link := range links {
			for visitor, other := range map[string]string{"alice": "bob", "bob": "alice"} {
				target := strings.Replace(link, "VISITOR", visitor, 1)
				v := followFrom(cache, request{target: target, header: http.Header{"X-Visitor": {visitor}}})
				got := fmt.Sprint(v.address, v.body, v.header)
				if v.status != http.StatusOK || strings.Contains(got, other) || !strings.Contains(got, visitor) {
					t.Errorf("%s: %s gets %d %s for %s", action, visitor, v.status, got, target)
				}
			}
		}
	}
}

func TestWhatTheFinalAnswerKeepsOfADroppedRedirect(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	e.serve(t, "canonicalize {\npreset cache\nquery {\ndrop view\n}\n}"+origin.proxy())
	const public, private, cosmetic, adding = "public, max-age=60", "private, max-age=60", "?a=b%2C", "?a=b,&view=1"
	for _, c := range []struct {
		status                  int
		field, location, wanted string
	}{
		{301, "X-None: 1", adding, public}, {302, "X-None: 1", cosmetic, public},
		{302, "Cache-Control: max-age=9", adding, public}, {301, "Cache-Control: max-age=0", cosmetic, public},
		{302, "X-None: 1", adding, private}, {303, "Expires: 0", adding, private},
		{301, "Cache-Control: private", cosmetic, private}, {308, "Cache-Control: no-store", cosmetic, private},
		{301, "Cache-Control: no-cache", cosmetic, private}, {301, "Set-Cookie: a=1", cosmetic, private},
	} {
		origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
			if "?"+r.URL.RawQuery == c.location {
				w.Header().Set("Vary", "Accept, Origin")
				w.Header().Set("Cache-Control", public)
				return
			}
			name, value, _ := strings.Cut(c.field, ": ")
			w.Header().Set(name, value)
			w.Header().Set("Vary", "Accept-Language, accept")
			w.Header().Set("Location", c.location)
			w.WriteHeader(c.status)
		})
		res := e.answered(t, request{target: "/?a=b%2C"}, http.StatusOK)
		expect(t, fmt.Sprint(c), res.header.Get("Cache-Control"), c.wanted)
		expectEqual(t, "Vary", res.header["Vary"], []string{"Accept, Origin", "Accept-Language"})
	}
}

func TestAnAnswerToCredentialsStaysPrivate(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Cache-Control", "max-age=60"); r.URL.RawQuery == "" {
			redirectTo(w, "?view=alice")
		}
	})
	e := startEdge(t, "canonicalize {\nquery {\nonly page\n}\n}"+origin.proxy())
	res := e.send(t, request{target: "/me?ref=mail", header: http.Header{"Authorization": {"Bearer alice"}}})
	expect(t, "Cache-Control", res.header.Get("Cache-Control"), "private, max-age=60")
}

func TestASecondRequestHasNothingOfTheDroppedAnswer(t *testing.T) {
	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	origin := startMockOrigin(t, escapesOneComma)
	e := startEdge(t, "header >X-Outer {rp.header.X-Commas}\nhandle {\n"+cachePreset+
		"forward_auth "+auth.address+" {\nuri /\ncopy_headers X-Commas\n}"+origin.proxy()+"}")
	res := e.answered(t, request{target: "/?a=%2C"}, http.StatusOK)
	expect(t, "what forward_auth copies", origin.take()[1].Header.Get("X-Commas"), "")
	expect(t, "what an earlier handler reads", res.header.Get("X-Outer"), "0")
}

func TestASecondRequestIsNeverCaddysEcho(t *testing.T) {
	auth := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	e := startEdge(t, "canonicalize {\npreset guard\n}\nforward_auth "+auth.address+" {\nuri /\n}\n"+
		"handle {\nredir /priv/* https://{host}{orig_uri}\nbasic_auth /priv/* {\nann "+passwordHash(t)+"\n}\n}")
	res := e.answered(t, request{target: "/priv;x/page"}, http.StatusFound)
	expect(t, "Location", res.header.Get("Location"), "https://example.com/priv/page")
}

func TestASecondRequestThroughACacheInsideCaddy(t *testing.T) {
	e, origin := newEdge(t), startMockOrigin(t, nil)
	for name, habit := range habits {
		if name == "a tracking parameter" { // its value is new each time, so there is no page to compare with
			continue
		}
		origin.setAnswer(insisting(habit, false))
		e.serve(t, "canonicalize {\npreset cache\nfix trailing_slash\n}\ntest_cache\nheader -Via\n"+
			"handle {\nreverse_proxy "+origin.address+" {\nheader_up X-Target {uri}\n}\n}")
		links := []string{"/t/%7eann/?q=a+b&z=%c3%a9", "/t/%c3%a9/?a=1&b=2", "/t/%61/?q=a+b"}
		for _, link := range links {
			want := e.expectPage(t, link).body
			for _, v := range inParallel(make([]int, 20), func(int) visit { return e.browse(link) }) {
				expect(t, name+" "+link, fmt.Sprint(v.isLoop, v.body, v.header["X-Stored-As"]),
					fmt.Sprint(false, want, []string{want}))
			}
		}
		revalidations.Wait()
		for _, r := range origin.take() {
			expect(t, "the placeholder of "+r.RequestURI, r.Header.Get("X-Target"), r.RequestURI)
		}
	}
}

func TestASecondRequestWaitsForNoDroppedBody(t *testing.T) {
	for name, writeBody := range map[string]http.HandlerFunc{
		"endless": func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 4096))
			}
		},
		"stalled":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"cut short": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		t.Run(name, func(t *testing.T) {
			origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case strings.Contains(r.RequestURI, ","):
					redirectTo(w, strings.ReplaceAll(r.RequestURI, ",", "%2C"))
					w.(http.Flusher).Flush()
					writeBody(w, r)
				case r.URL.Path == "/fails":
					panic(http.ErrAbortHandler)
				default:
					fmt.Fprint(w, "the page")
				}
			})
			e := startEdge(t, cachePreset+"handle_errors {\nreverse_proxy UPSTREAM\n}"+origin.proxy())
			for _, over := range protocols {
				expect(t, over.String(), e.send(t, request{over: over, target: "/?a=%2C"}).body, "the page")
				failing := request{over: over, target: "/fails?a=%2C"}
				expect(t, "the error route", e.proxied(t, failing).target, failing.target)
			}
		})
	}
}

// escapesOneComma takes as many redirects as the query has raw commas.
func escapesOneComma(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Commas", fmt.Sprint(strings.Count(r.RequestURI, ",")))
	if strings.Contains(r.RequestURI, ",") {
		redirectTo(w, strings.Replace(r.RequestURI, ",", "%2C", 1))
	}
}

func TestASecondRequestFollowsUpToThreeRedirects(t *testing.T) {
	origin := startMockOrigin(t, escapesOneComma)
	e := startEdge(t, cachePreset+origin.proxy())
	for commas, want := range map[int]int{2: http.StatusOK, 3: http.StatusOK, 4: http.StatusMovedPermanently} {
		e.answered(t, request{target: "/?a=" + strings.Repeat("%2C", commas)}, want)
		expect(t, "trips", len(origin.take()), 1+min(commas, 3))
	}
	origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
		redirectTo(w, map[bool]string{true: "?a=%2C", false: "?a=%2c"}[r.URL.RawQuery != "a=%2C"])
	})
	e.answered(t, request{target: "/?a=%2C"}, http.StatusMovedPermanently)
	expectEqual(t, "each spelling once", origin.takeTargets(), []string{"/?a=,", "/?a=%2C", "/?a=%2c"})
}

func TestASecondRequestLooksLikeOne(t *testing.T) {
	origin := startMockOrigin(t, escapesOneComma)
	e := startEdge(t, "log\nlog_append outer {http.reverse_proxy.upstream.hostport}\nheader +Set-Cookie outer=1\n"+
		"handle {\n"+cachePreset+"header +Set-Cookie inner={http.request.uuid}\n"+
		"request_header X-Id {http.request.uuid}\n"+
		"map {query} {spelling} {\n~%2C$ escaped\ndefault raw\n}\nlog_append spelling {spelling}\n"+
		"log_append commas {http.response.header.X-Commas}"+origin.proxy()+"}")
	res := e.answered(t, request{target: "/?a=%2C,"}, http.StatusOK)
	trips := origin.take()
	id := trips[0].Header.Get("X-Id")
	expect(t, "the last trip's uuid", trips[2].Header.Get("X-Id"), id)
	expectEqual(t, "cookies", res.header["Set-Cookie"], []string{"outer=1", "inner=" + id})

	e.oneEntry(t, accessLogger)
	log, err := os.ReadFile(e.logFile())
	must(t, err)
	fields := regexp.MustCompile(`"(uuid|commas|spelling|outer)":"[^"]*"`).FindAllString(string(log), -1)
	expect(t, "the access log's fields", strings.Join(fields, " "),
		`"uuid":"`+id+`" "commas":"0" "spelling":"escaped" "outer":"`+origin.address+`"`)
}

func TestTheErrorRoutesAndTheLogKnowTheSecondRequest(t *testing.T) {
	e, dir := newEdge(t), t.TempDir()
	writeTree(t, dir, "502.html")
	const site = "canonicalize {\nfix trailing_slash\n}\nredir /app /app/\n"
	e.serve(t, site+"vars /app dropped yes\n"+
		"handle /app/* {\nroot * "+dir+"\nreverse_proxy "+freeAddress(t)+"\n}\n"+
		"@app path_regexp app ^/(.+)/$\nvars @app matched yes\n"+
		"handle_errors {\nheader X-URL \"{orig_uri} {http.canonicalize.uri} {re.app.1}\"\n"+
		"header X-Dropped {vars.dropped}\nrewrite /app/* /502.html\nfile_server\n}")
	res := e.answered(t, request{target: "/app/"}, http.StatusBadGateway)
	expect(t, "the error page", res.body, "502.html")
	expect(t, "the placeholders", res.header.Get("X-URL"), "/app/ /app/ app")
	expect(t, "a variable of the dropped request", res.header.Get("X-Dropped"), "")

	e.serve(t, site+"log\nlog_skip /app\nlog_name /app/* own\nredir /quiet /quiet/\nlog_skip /quiet/")
	e.expectForwarded(t, "/quiet/", "/quiet/", "/app/", "/app/")
	expect(t, "the entry in the route's own log", e.oneEntry(t, accessLogger+".own").Request.URI, "/app/")
	log, err := os.ReadFile(e.logFile())
	must(t, err)
	expect(t, "a skipped request is logged", strings.Contains(string(log), `"uri":"/quiet/"`), false)
}

func TestARestoredCampaignFitsIntoARequest(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			redirectTo(w, "/new?"+strings.Repeat("a", 9000))
		}
	})
	e := startEdge(t, "canonicalize {\nfix tracking_param\n}"+origin.proxy())
	for size, isRestored := range map[int]bool{100: true, 12000: false} {
		_, query := rawurl.CutQuery(e.expectPage(t, "/old?utm_id="+strings.Repeat("b", size)).address)
		expect(t, "restored", strings.Contains(query, "utm_id"), isRestored)
	}
}
