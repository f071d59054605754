package handler

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestBehindVarnishNoVisitorGetsAnothers(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			w.Header().Set("Cache-Control", "public, max-age=60")
			RedirectTo(w, "/new")
			return
		}
		RouteWithRedirects(w, r)
	})
	e := NewEdge(t)
	for _, action := range []string{"action rewrite", "action redirect"} {
		e.Serve(t, "canonicalize {\n"+action+"\npreset guard\nfix tracking_param\nquery {\nonly page\n}\n}\n"+
			"redir /echo /new{orig_?query} permanent\n"+
			"redir /away //www.example.com/new{orig_?query} permanent"+origin.Proxy())
		// This cache ignores the campaign, as many are set up to.
		dir, cache := ServerDir(t), FreeAddress(t)
		vcl := WriteFile(t, dir, "front.vcl", `vcl 4.1;
			backend edge { .host = "127.0.0.1"; .port = "`+Port(e.Plain)+`"; }
			sub vcl_hash { hash_data(regsub(req.url, "\?mc_eid=.*", "")); return (lookup); }`)
		StartServer(t, cache, Program(t, "varnishd"), "-F", "-T", "none", "-a", cache, "-f", vcl, "-n", dir+"/work")

		var links []string
		for _, path := range []string{"/old", "/%7ea", "/echo", "/away"} {
			links = append(links, path+"?mc_eid=VISITOR")
		}
		for way := range WaysToStayPrivate {
			links = append(links, "/me/"+way, "/me/"+way+"?ref=mail")
		}
		for _, link := range links {
			for visitor, other := range map[string]string{"alice": "bob", "bob": "alice"} {
				target := strings.Replace(link, "VISITOR", visitor, 1)
				v := FollowFrom(cache, Request{Target: target, Header: http.Header{"X-Visitor": {visitor}}})
				got := fmt.Sprint(v.Address, v.Body, v.Header)
				if v.Status != http.StatusOK || strings.Contains(got, other) || !strings.Contains(got, visitor) {
					t.Errorf("%s: %s gets %d %s for %s", action, visitor, v.Status, got, target)
				}
			}
		}
	}
}

func TestWhatTheFinalAnswerKeepsOfADroppedRedirect(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	e.Serve(t, "canonicalize {\npreset cache\nquery {\ndrop view\n}\n}"+origin.Proxy())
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
		origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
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
		res := e.Answered(t, Request{Target: "/?a=b%2C"}, http.StatusOK)
		Expect(t, fmt.Sprint(c), res.Header.Get("Cache-Control"), c.wanted)
		ExpectEqual(t, "Vary", res.Header["Vary"], []string{"Accept, Origin", "Accept-Language"})
	}
}

func TestAnAnswerToCredentialsStaysPrivate(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Cache-Control", "max-age=60"); r.URL.RawQuery == "" {
			RedirectTo(w, "?view=alice")
		}
	})
	e := StartEdge(t, "canonicalize {\nquery {\nonly page\n}\n}"+origin.Proxy())
	res := e.Send(t, Request{Target: "/me?ref=mail", Header: http.Header{"Authorization": {"Bearer alice"}}})
	Expect(t, "Cache-Control", res.Header.Get("Cache-Control"), "private, max-age=60")
}

func TestASecondRequestHasNothingOfTheDroppedAnswer(t *testing.T) {
	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	origin := StartMockUpstream(t, escapesOneComma)
	e := StartEdge(t, "header >X-Outer {rp.header.X-Commas}\nhandle {\n"+CachePreset+
		"forward_auth "+auth.Address+" {\nuri /\ncopy_headers X-Commas\n}"+origin.Proxy()+"}")
	res := e.Answered(t, Request{Target: "/?a=%2C"}, http.StatusOK)
	Expect(t, "what forward_auth copies", origin.Take()[1].Header.Get("X-Commas"), "")
	Expect(t, "what an earlier handler reads", res.Header.Get("X-Outer"), "0")
}

func TestASecondRequestIsNeverCaddysEcho(t *testing.T) {
	auth := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	e := StartEdge(t, "canonicalize {\npreset guard\n}\nforward_auth "+auth.Address+" {\nuri /\n}\n"+
		"handle {\nredir /priv/* https://{host}{orig_uri}\nbasic_auth /priv/* {\nann "+PasswordHash(t)+"\n}\n}")
	res := e.Answered(t, Request{Target: "/priv;x/page"}, http.StatusFound)
	Expect(t, "Location", res.Header.Get("Location"), "https://example.com/priv/page")
}

func TestASecondRequestThroughACacheInsideCaddy(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, nil)
	for name, habit := range Habits {
		if name == "a tracking parameter" { // its value is new each time, so there is no page to compare with
			continue
		}
		origin.SetAnswer(insisting(habit, false))
		e.Serve(t, "canonicalize {\npreset cache\nfix trailing_slash\n}\ntest_cache\nheader -Via\n"+
			"handle {\nreverse_proxy "+origin.Address+" {\nheader_up X-Target {uri}\n}\n}")
		links := []string{"/t/%7eann/?q=a+b&z=%c3%a9", "/t/%c3%a9/?a=1&b=2", "/t/%61/?q=a+b"}
		for _, link := range links {
			want := e.ExpectPage(t, link).Body
			for _, v := range InParallel(make([]int, 20), func(int) Visit { return e.Browse(link) }) {
				Expect(t, name+" "+link, fmt.Sprint(v.IsLoop, v.Body, v.Header["X-Stored-As"]),
					fmt.Sprint(false, want, []string{want}))
			}
		}
		Revalidations.Wait()
		for _, r := range origin.Take() {
			Expect(t, "the placeholder of "+r.RequestURI, r.Header.Get("X-Target"), r.RequestURI)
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
			origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case strings.Contains(r.RequestURI, ","):
					RedirectTo(w, strings.ReplaceAll(r.RequestURI, ",", "%2C"))
					w.(http.Flusher).Flush()
					writeBody(w, r)
				case r.URL.Path == "/fails":
					panic(http.ErrAbortHandler)
				default:
					fmt.Fprint(w, "the page")
				}
			})
			e := StartEdge(t, CachePreset+"handle_errors {\nreverse_proxy UPSTREAM\n}"+origin.Proxy())
			for _, over := range Protocols {
				Expect(t, over.String(), e.Send(t, Request{Over: over, Target: "/?a=%2C"}).Body, "the page")
				failing := Request{Over: over, Target: "/fails?a=%2C"}
				Expect(t, "the error route", e.Proxied(t, failing).Target, failing.Target)
			}
		})
	}
}

// escapesOneComma takes as many redirects as the query has raw commas.
func escapesOneComma(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Commas", fmt.Sprint(strings.Count(r.RequestURI, ",")))
	if strings.Contains(r.RequestURI, ",") {
		RedirectTo(w, strings.Replace(r.RequestURI, ",", "%2C", 1))
	}
}

func TestASecondRequestFollowsUpToThreeRedirects(t *testing.T) {
	origin := StartMockUpstream(t, escapesOneComma)
	e := StartEdge(t, CachePreset+origin.Proxy())
	for commas, want := range map[int]int{2: http.StatusOK, 3: http.StatusOK, 4: http.StatusMovedPermanently} {
		e.Answered(t, Request{Target: "/?a=" + strings.Repeat("%2C", commas)}, want)
		Expect(t, "trips", len(origin.Take()), 1+min(commas, 3))
	}
	origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
		RedirectTo(w, map[bool]string{true: "?a=%2C", false: "?a=%2c"}[r.URL.RawQuery != "a=%2C"])
	})
	e.Answered(t, Request{Target: "/?a=%2C"}, http.StatusMovedPermanently)
	ExpectEqual(t, "each spelling once", origin.TakeTargets(), []string{"/?a=,", "/?a=%2C", "/?a=%2c"})
}

func TestASecondRequestLooksLikeOne(t *testing.T) {
	origin := StartMockUpstream(t, escapesOneComma)
	e := StartEdge(t, "log\nlog_append outer {http.reverse_proxy.upstream.hostport}\nheader +Set-Cookie outer=1\n"+
		"handle {\n"+CachePreset+"header +Set-Cookie inner={http.request.uuid}\n"+
		"request_header X-Id {http.request.uuid}\n"+
		"map {query} {spelling} {\n~%2C$ escaped\ndefault raw\n}\nlog_append spelling {spelling}\n"+
		"log_append commas {http.response.header.X-Commas}"+origin.Proxy()+"}")
	res := e.Answered(t, Request{Target: "/?a=%2C,"}, http.StatusOK)
	trips := origin.Take()
	id := trips[0].Header.Get("X-Id")
	Expect(t, "the last trip's uuid", trips[2].Header.Get("X-Id"), id)
	ExpectEqual(t, "cookies", res.Header["Set-Cookie"], []string{"outer=1", "inner=" + id})

	e.OneEntry(t, AccessLogger)
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	fields := regexp.MustCompile(`"(uuid|commas|spelling|outer)":"[^"]*"`).FindAllString(string(log), -1)
	Expect(t, "the access log's fields", strings.Join(fields, " "),
		`"uuid":"`+id+`" "commas":"0" "spelling":"escaped" "outer":"`+origin.Address+`"`)
}

func TestTheErrorRoutesAndTheLogKnowTheSecondRequest(t *testing.T) {
	e, dir := NewEdge(t), t.TempDir()
	WriteTree(t, dir, "502.html")
	const site = "canonicalize {\nfix trailing_slash\n}\nredir /app /app/\n"
	e.Serve(t, site+"vars /app dropped yes\n"+
		"handle /app/* {\nroot * "+dir+"\nreverse_proxy "+FreeAddress(t)+"\n}\n"+
		"@app path_regexp app ^/(.+)/$\nvars @app matched yes\n"+
		"handle_errors {\nheader X-URL \"{orig_uri} {http.canonicalize.uri} {re.app.1}\"\n"+
		"header X-Dropped {vars.dropped}\nrewrite /app/* /502.html\nfile_server\n}")
	res := e.Answered(t, Request{Target: "/app/"}, http.StatusBadGateway)
	Expect(t, "the error page", res.Body, "502.html")
	Expect(t, "the placeholders", res.Header.Get("X-URL"), "/app/ /app/ app")
	Expect(t, "a variable of the dropped request", res.Header.Get("X-Dropped"), "")

	e.Serve(t, site+"log\nlog_skip /app\nlog_name /app/* own\nredir /quiet /quiet/\nlog_skip /quiet/")
	e.ExpectForwarded(t, "/quiet/", "/quiet/", "/app/", "/app/")
	Expect(t, "the entry in the route's own log", e.OneEntry(t, AccessLogger+".own").Request.URI, "/app/")
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	Expect(t, "a skipped request is logged", strings.Contains(string(log), `"uri":"/quiet/"`), false)
}

func TestARestoredCampaignFitsIntoARequest(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			RedirectTo(w, "/new?"+strings.Repeat("a", 9000))
		}
	})
	e := StartEdge(t, "canonicalize {\nfix tracking_param\n}"+origin.Proxy())
	for size, isRestored := range map[int]bool{100: true, 12000: false} {
		_, query := rawurl.CutQuery(e.ExpectPage(t, "/old?utm_id="+strings.Repeat("b", size)).Address)
		Expect(t, "restored", strings.Contains(query, "utm_id"), isRestored)
	}
}
