package caddytest

import (
	"net/http"
	"testing"
)

const cuttingPolicy = "canonicalize {\npreset guard\nfix index_file\n}\n"

func TestAWriteKeepsItsWholeName(t *testing.T) {
	e := startEdge(t, cuttingPolicy)
	for _, method := range []string{"PUT", "DELETE", "MOVE", "COPY", "PATCH", "MKCOL", "LOCK", "PROPPATCH", "POST"} {
		for _, target := range []string{"/report;v2.txt", "/a;x/b", "/a;jsessionid=1;v2", "/a;"} {
			e.expectRefused(t, request{method: method, target: target}, "path.path_param")
		}
		expect(t, method, e.proxied(t, request{method: method, target: "/%61;jsessionid=1?b;c"}).target, "/a?b;c")

		want := map[bool]string{true: "/docs/", false: "/docs/index.html"}[method == http.MethodPost]
		expect(t, method, e.proxied(t, request{method: method, target: "//docs/%69ndex.html"}).target, want)
	}
	for _, method := range []string{"GET", "HEAD", "OPTIONS", "PROPFIND", "PURGE", "BAN"} {
		expect(t, method, e.proxied(t, request{method: method, target: "/docs;v2/index.html"}).target, "/docs/")
	}
}

func TestADestinationKeepsItsWholeName(t *testing.T) {
	e := startEdge(t, cuttingPolicy)
	moveTo := func(destination string) request {
		return request{method: "MOVE", target: "/a", header: http.Header{"Destination": {destination}}}
	}
	res := e.expectRefused(t, moveTo("http://example.com/report;v2.txt"), "header.path_param")
	expect(t, "the cause", res.header.Get("Canonicalize-Error"), "header.path_param; offset=25")
	expect(t, "the hint", e.oneEntry(t, handlerLogger).Hint, "keep path_param # in the path block")

	for _, method := range []string{"MOVE", "POST"} {
		r := moveTo("/%64ocs/index.html")
		r.method = method
		expect(t, method, e.proxied(t, r).header.Get("Destination"), "/docs/index.html")
	}
}
