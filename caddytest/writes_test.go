package caddytest

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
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

func TestNoWriteTouchesAnotherFileOnWebDAV(t *testing.T) {
	e, dir := newEdge(t), serverDir(t)
	origin := "reverse_proxy /* " + startRcloneWebDAV(t, dir)
	bystanders := []string{"report", "docs/a.txt", "a/b"}
	names := []string{"report;v2.txt", "docs/index.html", "a;v2/b", "docs;/a.txt"}
	changed := func(r request) (files []string) {
		writeTree(t, dir, slices.Concat(bystanders, names, []string{"source"})...)
		e.send(t, r)
		for _, name := range bystanders {
			if text, _ := os.ReadFile(filepath.Join(dir, name)); string(text) != name {
				files = append(files, name)
			}
		}
		return files
	}
	e.serve(t, cuttingPolicy+origin)
	moving := func(from, to string) request {
		header := http.Header{"Destination": {"http://example.com/" + to}, "Overwrite": {"T"}}
		return request{method: "MOVE", target: "/" + from, header: header}
	}
	for _, name := range names {
		for _, r := range []request{
			{method: http.MethodPut, target: "/" + name, body: "new"}, {method: http.MethodDelete, target: "/" + name},
			moving(name, "moved"), moving("source", name),
		} {
			expectEqual(t, fmt.Sprint("other files that ", r, " changes"), changed(r), nil)
		}
	}

	// A client that escapes the semicolon, as most do, gets its own file.
	for _, target := range []string{"/report%3Bv2.txt", "/docs/index.html"} {
		expectEqual(t, target, changed(request{method: http.MethodDelete, target: target}), nil)
		_, err := os.Stat(filepath.Join(dir, rawurl.Decode(target)))
		expect(t, target+" is deleted", os.IsNotExist(err), true)
	}
}

func TestAWriteWithADotSegmentIsRejected(t *testing.T) {
	e := startEdge(t, "canonicalize")
	for _, method := range []string{"PUT", "DELETE", "PATCH", "MOVE", "COPY", "MKCOL", "POST"} {
		for _, target := range []string{"/up/../report", "/up/%2E%2e", "/up/./.%2E/report?a"} {
			e.expectRefused(t, request{method: method, target: target}, "path.dot_segment")
		}
		expect(t, "dots in a name", e.proxied(t, request{method: method, target: "/%2E%2Ea/...?/.."}).target, "/..a/...?/..")
		if singleDot := (request{method: method, target: "/a/./b"}); method == http.MethodPost {
			expect(t, method, e.proxied(t, singleDot).target, "/a/b")
		} else {
			e.expectRefused(t, singleDot, "path.dot_segment")
		}
	}
	e.takeLog(t, handlerLogger)
	moving := request{method: "MOVE", target: "/a", header: http.Header{"Destination": {"/up/../report"}}}
	res := e.expectRefused(t, moving, "header.dot_segment")
	expect(t, "the cause", res.header.Get("Canonicalize-Error"), "header.dot_segment; offset=4")
	expect(t, "the hint", e.oneEntry(t, handlerLogger).Hint, "keep dot_segment # in the path block")

	for _, setting := range []string{"keep dot_segment", "action pass"} {
		e.serve(t, "canonicalize {\n"+setting+"\n}")
		moving.target = "/a/../b"
		arrived := e.proxied(t, moving)
		expect(t, setting, arrived.target+" "+arrived.header.Get("Destination"), "/a/../b /up/../report")
	}

	// Other fixes can uncover a dot segment.
	e.serve(t, "canonicalize {\nfix backslash encoded_slash path_param\n}")
	for _, target := range []string{`/a\..\b`, "/a%2F..%2Fb", "/a/.;jsessionid=1/b"} {
		e.expectRefused(t, request{method: http.MethodDelete, target: target}, "path.dot_segment")
	}
}

func TestNoDeleteRemovesAnotherObjectOnExpress(t *testing.T) {
	e, proxy := newEdge(t), "\nreverse_proxy /* "+startExpress(t, protectedRoot(t))
	deleted := func(target string) string {
		return e.send(t, request{method: http.MethodDelete, target: target}).body
	}
	e.serve(t, proxy)
	expect(t, "stock Caddy", deleted("/users/7/tags/%2E%2E"), "tag .. of user 7")
	e.serve(t, "canonicalize"+proxy)
	expect(t, "with the handler", deleted("/users/7/tags/%2E%2E"), "")
	expect(t, "an ordinary tag", deleted("/users/7/tags/%7ea%2fb"), "tag ~a/b of user 7")
	e.serve(t, "canonicalize {\nkeep dot_segment\n}"+proxy)
	expect(t, "with the hint", deleted("/users/7/tags/%2E%2E"), "tag .. of user 7")
}

func TestTheAuditReportsAWriteWithADotSegment(t *testing.T) {
	got := runCommand(t, combinedLine(http.MethodDelete, "/bucket/up/../report"), "audit").stdout
	expect(t, got, strings.Contains(got, "path.dot_segment") && strings.Contains(got, "keep dot_segment"), true)
	counts := audit(t, combinedLine(http.MethodDelete, "/up/../a")+combinedLine(http.MethodGet, "/up/../a"))
	expect(t, "changed and rejected", fmt.Sprint(counts.Changed, counts.Rejected), "1 1")
}
