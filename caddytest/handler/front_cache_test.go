package handler

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// serveAccounts shows each visitor their own page, and says nothing about caching it.
func serveAccounts(w http.ResponseWriter, r *http.Request) {
	switch r.RequestURI {
	case "/account", "/account/":
		fmt.Fprint(w, "page of ", r.Header.Get("Cookie"), r.Header.Get("Authorization"))
	case "/site.css":
		w.Header().Set("Cache-Control", "public, max-age=60")
	case "/shared.css":
		w.Header().Set("Cache-Control", "s-maxage=60")
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func TestNoFixMakesACacheInFrontStoreAVisitorsPage(t *testing.T) {
	e, origin := NewEdge(t), StartMockUpstream(t, serveAccounts)
	const fixes = "canonicalize {\npreset guard\nfix index_file\npath {\nfix backslash encoded_slash\n}\n}\n"
	for name, site := range map[string]string{
		"first":           fixes + origin.Proxy(),
		"in handle":       "@css path *;*.css\nheader @css Cache-Control public\nhandle {\n" + fixes + origin.Proxy() + "}",
		"by a backup":     fixes + "error 502\nhandle_errors {" + origin.Proxy() + "}",
		"without a watch": strings.Replace(fixes, "{", "{\norigin_redirects keep", 1) + origin.Proxy(),
	} {
		e.Serve(t, site)
		cache := StartStaticCacheNginx(t, e.Plain)
		get := func(target string, header http.Header) Response {
			res, err := SendHTTP1(cache, Request{Method: http.MethodGet, Target: target, Host: "a.test", Header: header})
			Must(t, err)
			return res
		}
		for field, targets := range map[string]string{
			"Cookie":        `/account;x.css /account/index.html /a.css/..%2Faccount;.js /a\..\account/;y.css`,
			"Authorization": `/account;z.css /a/../account/index.html`,
		} {
			for target := range strings.FieldsSeq(targets) {
				Expect(t, name+": "+target, get(target, http.Header{field: {"Bearer alice"}}).Body, "page of Bearer alice")
				Expect(t, name+": the next visitor of "+target, get(target, nil).Body, "page of ")
			}
		}
		stored := map[string]http.Header{"/account;anonymous.css": nil}
		if name != "by a backup" { // the handler does not see what handle_errors responds
			stored["/site.css;v.css"], stored["/a/../shared.css"] = AsAnn(), AsAnn()
		}
		for target, header := range stored {
			get(target, header)
			Expect(t, name+": "+target, get(target, nil).Header.Get("X-Cache"), "HIT")
		}
	}
}
