package handler

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const cuttingPolicy = "canonicalize {\npreset guard\nfix index_file\n}\n"

func TestAWriteKeepsItsWholeName(t *testing.T) {
	e := StartEdge(t, cuttingPolicy)
	for _, method := range []string{"PUT", "DELETE", "MOVE", "COPY", "PATCH", "MKCOL", "LOCK", "PROPPATCH", "POST"} {
		for _, target := range []string{"/report;v2.txt", "/a;x/b", "/a;jsessionid=1;v2", "/a;"} {
			e.ExpectRejected(t, Request{Method: method, Target: target}, "path.path_param")
		}
		Expect(t, method, e.Proxied(t, Request{Method: method, Target: "/%61;jsessionid=1?b;c"}).Target, "/a?b;c")

		want := map[bool]string{true: "/docs/", false: "/docs/index.html"}[method == http.MethodPost]
		Expect(t, method, e.Proxied(t, Request{Method: method, Target: "//docs/%69ndex.html"}).Target, want)
	}
	for _, method := range []string{"GET", "HEAD", "OPTIONS", "PROPFIND", "PURGE", "BAN"} {
		Expect(t, method, e.Proxied(t, Request{Method: method, Target: "/docs;v2/index.html"}).Target, "/docs/")
	}
}

func TestADestinationKeepsItsWholeName(t *testing.T) {
	e := StartEdge(t, cuttingPolicy)
	moveTo := func(destination string) Request {
		return Request{Method: "MOVE", Target: "/a", Header: http.Header{"Destination": {destination}}}
	}
	res := e.ExpectRejected(t, moveTo("http://example.com/report;v2.txt"), "header.path_param")
	Expect(t, "the cause", res.Header.Get("Canonicalize-Error"), "header.path_param; offset=25")
	Expect(t, "the hint", e.OneEntry(t, HandlerLogger).Hint, "keep path_param # in the path block")

	for _, method := range []string{"MOVE", "POST"} {
		r := moveTo("/%64ocs/index.html")
		r.Method = method
		Expect(t, method, e.Proxied(t, r).Header.Get("Destination"), "/docs/index.html")
	}
}

func TestNoWriteTouchesAnotherFileOnWebDAV(t *testing.T) {
	e, dir := NewEdge(t), ServerDir(t)
	origin := "reverse_proxy /* " + StartRcloneWebDAV(t, dir)
	bystanders := []string{"report", "docs/a.txt", "a/b"}
	names := []string{"report;v2.txt", "docs/index.html", "a;v2/b", "docs;/a.txt"}
	changed := func(r Request) (files []string) {
		WriteTree(t, dir, slices.Concat(bystanders, names, []string{"source"})...)
		e.Send(t, r)
		for _, name := range bystanders {
			if text, _ := os.ReadFile(filepath.Join(dir, name)); string(text) != name {
				files = append(files, name)
			}
		}
		return files
	}
	e.Serve(t, cuttingPolicy+origin)
	moving := func(from, to string) Request {
		header := http.Header{"Destination": {"http://example.com/" + to}, "Overwrite": {"T"}}
		return Request{Method: "MOVE", Target: "/" + from, Header: header}
	}
	for _, name := range names {
		for _, r := range []Request{
			{Method: http.MethodPut, Target: "/" + name, Body: "new"}, {Method: http.MethodDelete, Target: "/" + name},
			moving(name, "moved"), moving("source", name),
		} {
			ExpectEqual(t, fmt.Sprint("other files that ", r, " changes"), changed(r), nil)
		}
	}

	// A client that escapes the semicolon, as most do, gets its own file.
	for _, target := range []string{"/report%3Bv2.txt", "/docs/index.html"} {
		ExpectEqual(t, target, changed(Request{Method: http.MethodDelete, Target: target}), nil)
		_, err := os.Stat(filepath.Join(dir, rawurl.Decode(target)))
		Expect(t, target+" is deleted", os.IsNotExist(err), true)
	}
}

func TestAWriteWithADotSegmentIsRejected(t *testing.T) {
	e := StartEdge(t, "canonicalize")
	for _, method := range []string{"PUT", "DELETE", "PATCH", "MOVE", "COPY", "MKCOL", "POST"} {
		for _, target := range []string{"/up/../report", "/up/%2E%2e", "/up/./.%2E/report?a"} {
			e.ExpectRejected(t, Request{Method: method, Target: target}, "path.dot_segment")
		}
		Expect(t, "dots in a name", e.Proxied(t, Request{Method: method, Target: "/%2E%2Ea/...?/.."}).Target, "/..a/...?/..")
		if singleDot := (Request{Method: method, Target: "/a/./b"}); method == http.MethodPost {
			Expect(t, method, e.Proxied(t, singleDot).Target, "/a/b")
		} else {
			e.ExpectRejected(t, singleDot, "path.dot_segment")
		}
	}
	e.TakeLog(t, HandlerLogger)
	moving := Request{Method: "MOVE", Target: "/a", Header: http.Header{"Destination": {"/up/../report"}}}
	res := e.ExpectRejected(t, moving, "header.dot_segment")
	Expect(t, "the cause", res.Header.Get("Canonicalize-Error"), "header.dot_segment; offset=4")
	Expect(t, "the hint", e.OneEntry(t, HandlerLogger).Hint, "keep dot_segment # in the path block")

	for _, setting := range []string{"keep dot_segment", "action pass"} {
		e.Serve(t, "canonicalize {\n"+setting+"\n}")
		moving.Target = "/a/../b"
		arrived := e.Proxied(t, moving)
		Expect(t, setting, arrived.Target+" "+arrived.Header.Get("Destination"), "/a/../b /up/../report")
	}

	// Other fixes can uncover a dot segment.
	e.Serve(t, "canonicalize {\nfix backslash encoded_slash path_param\n}")
	for _, target := range []string{`/a\..\b`, "/a%2F..%2Fb", "/a/.;jsessionid=1/b"} {
		e.ExpectRejected(t, Request{Method: http.MethodDelete, Target: target}, "path.dot_segment")
	}
}

func TestNoDeleteRemovesAnotherObjectOnExpress(t *testing.T) {
	e, proxy := NewEdge(t), "\nreverse_proxy /* "+StartExpress(t, ProtectedRoot(t))
	deleted := func(target string) string {
		return e.Send(t, Request{Method: http.MethodDelete, Target: target}).Body
	}
	e.Serve(t, proxy)
	Expect(t, "stock Caddy", deleted("/users/7/tags/%2E%2E"), "tag .. of user 7")
	e.Serve(t, "canonicalize"+proxy)
	Expect(t, "with the handler", deleted("/users/7/tags/%2E%2E"), "")
	Expect(t, "an ordinary tag", deleted("/users/7/tags/%7ea%2fb"), "tag ~a/b of user 7")
	e.Serve(t, "canonicalize {\nkeep dot_segment\n}"+proxy)
	Expect(t, "with the hint", deleted("/users/7/tags/%2E%2E"), "tag .. of user 7")
}

func TestTheAuditReportsAWriteWithADotSegment(t *testing.T) {
	got := RunCommand(t, CombinedLine(http.MethodDelete, "/bucket/up/../report"), "audit").Stdout
	Expect(t, got, strings.Contains(got, "path.dot_segment") && strings.Contains(got, "keep dot_segment"), true)
	counts := Audit(t, CombinedLine(http.MethodDelete, "/up/../a")+CombinedLine(http.MethodGet, "/up/../a"))
	Expect(t, "changed and rejected", fmt.Sprint(counts.Changed, counts.Rejected), "1 1")
}
