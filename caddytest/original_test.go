package caddytest

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
)

const printsRequestURI = `<?php echo $_SERVER["REQUEST_URI"];`

func TestPHPGetsThePathThatTheRulesJudged(t *testing.T) {
	php, root := startPHP(t, printsRequestURI)
	const instance = "canonicalize {\npreset guard cache\nfix tracking_param\n}\n"
	e, application := newEdge(t), "root * "+root+"\nphp_fastcgi "+php+"\n"
	for name, site := range map[string]string{
		"plain":              instance + "handle {\n" + application + "}",
		"after tracing":      "tracing\n" + instance + "handle {\n" + application + "}",
		"before handle_path": instance + "handle_path /app/* {\n" + application + "}",
		"inside handle_path": "handle_path /app/* {\n" + instance + application + "}",
	} {
		e.serve(t, site)
		for target, want := range map[string]string{
			"/app/%61dmin;x/page?b=1&a=2":    "/app/admin/page?a=2&b=1",
			"/app/admin/files/../../public":  "/app/public",
			"//app//admin":                   "/app/admin",
			"/app/a?utm_id=1&q=%7e":          "/app/a?q=~",
			"/app/%7ea%2c?b=x+y&a=%c3%a9&&c": "/app/%7ea%2c?b=x+y&a=%c3%a9&&c", // a signature may cover it
		} {
			expect(t, name+": "+target, e.get(t, target).body, want)
		}
	}
}

func TestAfterAnEarlierRewritePHPGetsTheCanonicalURL(t *testing.T) {
	php, root := startPHP(t, printsRequestURI)
	e := newEdge(t)
	site := "canonicalize {\npreset guard\nfix tracking_param\n}\nroot * " + root + "\nphp_fastcgi " + php + "\n"
	e.serve(t, "handle_path /app/* {\n"+site+"}")
	expect(t, "a path that handle_path cleans", e.get(t, "/app/admin/x/..").body, "/app/admin/")
	e.serve(t, "route {\nrewrite * /index.php?via=rewrite&{query}\n"+site+"}")
	expect(t, "a path that a rewrite has replaced", e.get(t, "/admin;x/a?utm_id=1&b").body, "/admin/a?b")
}

func TestPHPGetsThePathAsSentIfThePolicyLeavesItAlone(t *testing.T) {
	php, root := startPHP(t, printsRequestURI)
	e := newEdge(t)
	site := " {\ncanonicalize {\nfix tracking_param\n}\nroot * " + root + "\nphp_fastcgi " + php + "\n}"
	for block, path := range map[string]string{
		"handle_path /app/*":      "/app/u/https://a.test/b",
		"rewrite /en/* /\nhandle": "/en/a%2Fb%3Bc/",
	} {
		e.serve(t, block+site)
		expect(t, block, e.get(t, path).body, path)
		expect(t, block+", with a campaign", e.get(t, path+"?utm_id=1").body, path)
	}
}

func TestTheOriginalPlaceholdersAreCanonicalAndTheAccessLogIsAsSent(t *testing.T) {
	const target = "/a;x/%62%2Cc;y?utm_id=1&d"
	placeholders := "respond `{orig_uri} {orig_path} {orig_query} {orig_?query} {orig_path.dir} {orig_path.file} " +
		"{http.request.orig_uri.path.file_escaped} {http.request.orig_uri.path.0} {http.request.orig_uri.path.2}`"
	e := startEdge(t, placeholders)
	want, cosmetic := e.get(t, "/a/b%2Cc?d").body, e.get(t, "/a%2cb?%7e").body
	for _, earlier := range []string{"", "tracing\n"} {
		e.serve(t, earlier+"log\ncanonicalize {\nfix path_param tracking_param\n}\nheader X-Raw {http.canonicalize.raw}\n"+placeholders)
		res := e.get(t, target)
		expect(t, "the placeholders", res.body, want)
		expect(t, "the raw form", res.header.Get("X-Raw"), target)
		expect(t, "the access log", e.oneEntry(t, accessLogger).Request.URI, target)
		expect(t, "after a cosmetic change", e.get(t, "/a%2cb?%7e").body, cosmetic)
		e.oneEntry(t, accessLogger)
	}
}

func TestAnErrorRouteGetsThePathThatTheRulesJudged(t *testing.T) {
	for _, inner := range []string{"", "canonicalize\n"} {
		e := startEdge(t, "canonicalize {\npreset guard\n}\nerror 502\n"+
			"handle_errors {\n"+inner+"reverse_proxy UPSTREAM\n}")
		e.expectForwarded(t, "/admin/x/../../public;x", "/public")
	}
}

func TestAnErrorRouteGetsTheCanonicalEnding(t *testing.T) {
	failover := "\nhandle {\nreverse_proxy " + freeAddress(t) + "\n}\nhandle_errors {\nreverse_proxy UPSTREAM\n}"
	e := startEdge(t, "canonicalize {\npreset guard\nfix trailing_slash index_file\n}"+failover)
	e.expectForwarded(t, "/x/../a;v/", "/a", "/%61/index.html", "/a")
	e.serve(t, "canonicalize {\npreset guard\nkeep trailing_slash index_file\n}"+failover)
	e.expectForwarded(t, "/x/../a;v/", "/a/", "/%61/index.html", "/a/index.html")
}

func TestPHPsOwnRedirectBringsNoDroppedParameterBack(t *testing.T) {
	php, root := startPHP(t, "")
	must(t, os.MkdirAll(filepath.Join(root, "a", "blog"), 0o755))
	writeFile(t, root, "a/blog/index.php", `<?php echo $_SERVER["REQUEST_URI"], json_encode($_GET);`)
	e := newEdge(t)
	for _, action := range []string{"action redirect", "action rewrite"} {
		e.serve(t, "canonicalize {\n"+action+"\nfix trailing_slash encoded_slash\nquery {\ndrop debug\n}\n}\n"+
			"handle {\nroot * "+root+"\nphp_fastcgi "+php+"\n}")
		for _, link := range []string{"/a/blog?debug=1", "/a/blog/?debug=1", "/a%2Fblog?debug=1"} {
			expect(t, action+" "+link, e.expectPage(t, link).body, "/a/blog/[]")
		}
	}
}

func TestTheHostsPlaceholdersAfterTracing(t *testing.T) {
	e := newEdge(t)
	for _, first := range []string{"", "tracing\n"} {
		e.serve(t, first+"canonicalize {\nfix trailing_dot\n}\n"+
			"respond `{host} {hostport} <{port}> {labels.0} {labels.1}`")
		for _, host := range []string{"A.test.:80", "A.test:80"} {
			expect(t, first+host, e.answered(t, request{target: "/", host: host}, http.StatusOK).body, "a.test a.test <> test a")
		}
	}
}

func TestAPostToAFolderOfPHPKeepsItsBody(t *testing.T) {
	php, root := startPHP(t, "")
	writeTree(t, root, "blog/index.php")
	writeFile(t, root, "blog/index.php", `<?php echo $_SERVER["REQUEST_URI"], json_encode($_POST);`)
	e := newEdge(t)
	for _, earlier := range []string{"", "tracing\n"} {
		e.serve(t, earlier+"canonicalize {\nfix trailing_slash\n}\nhandle {\nroot * "+root+"\nphp_fastcgi "+php+"\n}")
		expect(t, earlier, e.send(t, form("/blog/", "a=1")).body, `/blog/{"a":"1"}`)
	}
}
