package handler

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const printsRequestURI = `<?php echo $_SERVER["REQUEST_URI"];`

func TestPHPGetsThePathThatTheRulesJudged(t *testing.T) {
	php, root := StartPHP(t, printsRequestURI)
	const directive = "canonicalize {\npreset guard cache\nfix tracking_param\n}\n"
	e, application := NewEdge(t), "root * "+root+"\nphp_fastcgi "+php+"\n"
	for name, site := range map[string]string{
		"plain":              directive + "handle {\n" + application + "}",
		"after tracing":      "tracing\n" + directive + "handle {\n" + application + "}",
		"before handle_path": directive + "handle_path /app/* {\n" + application + "}",
		"inside handle_path": "handle_path /app/* {\n" + directive + application + "}",
	} {
		e.Serve(t, site)
		for target, want := range map[string]string{
			"/app/%61dmin;x/page?b=1&a=2":    "/app/admin/page?a=2&b=1",
			"/app/admin/files/../../public":  "/app/public",
			"//app//admin":                   "/app/admin",
			"/app/a?utm_id=1&q=%7e":          "/app/a?q=~",
			"/app/%7ea%2c?b=x+y&a=%c3%a9&&c": "/app/%7ea%2c?b=x+y&a=%c3%a9&&c", // a signature may cover it
		} {
			Expect(t, name+": "+target, e.Get(t, target).Body, want)
		}
	}
}

func TestAfterAnEarlierRewritePHPGetsTheCanonicalURL(t *testing.T) {
	php, root := StartPHP(t, printsRequestURI)
	e := NewEdge(t)
	site := "canonicalize {\npreset guard\nfix tracking_param\n}\nroot * " + root + "\nphp_fastcgi " + php + "\n"
	e.Serve(t, "handle_path /app/* {\n"+site+"}")
	Expect(t, "a path that handle_path cleans", e.Get(t, "/app/admin/x/..").Body, "/app/admin/")
	e.Serve(t, "route {\nrewrite * /index.php?via=rewrite&{query}\n"+site+"}")
	Expect(t, "a path that a rewrite has replaced", e.Get(t, "/admin;x/a?utm_id=1&b").Body, "/admin/a?b")
}

func TestPHPGetsThePathAsSentIfThePolicyLeavesItAlone(t *testing.T) {
	php, root := StartPHP(t, printsRequestURI)
	e := NewEdge(t)
	site := " {\ncanonicalize {\nfix tracking_param\n}\nroot * " + root + "\nphp_fastcgi " + php + "\n}"
	for block, path := range map[string]string{
		"handle_path /app/*":      "/app/u/https://a.test/b",
		"rewrite /en/* /\nhandle": "/en/a%2Fb%3Bc/",
	} {
		e.Serve(t, block+site)
		Expect(t, block, e.Get(t, path).Body, path)
		Expect(t, block+", with a campaign", e.Get(t, path+"?utm_id=1").Body, path)
	}
}

func TestTheOriginalPlaceholdersAreCanonicalAndTheAccessLogIsAsSent(t *testing.T) {
	const target = "/a;x/%62%2Cc;y?utm_id=1&d"
	placeholders := "respond `{orig_uri} {orig_path} {orig_query} {orig_?query} {orig_path.dir} {orig_path.file} " +
		"{http.request.orig_uri.path.file_escaped} {http.request.orig_uri.path.0} {http.request.orig_uri.path.2}`"
	e := StartEdge(t, placeholders)
	want, cosmetic := e.Get(t, "/a/b%2Cc?d").Body, e.Get(t, "/a%2cb?%7e").Body
	for _, earlier := range []string{"", "tracing\n"} {
		e.Serve(t, earlier+"log\ncanonicalize {\nfix path_param tracking_param\n}\nheader X-Raw {http.canonicalize.raw}\n"+placeholders)
		res := e.Get(t, target)
		Expect(t, "the placeholders", res.Body, want)
		Expect(t, "the raw form", res.Header.Get("X-Raw"), target)
		Expect(t, "the access log", e.OneEntry(t, AccessLogger).Request.URI, target)
		Expect(t, "after a cosmetic change", e.Get(t, "/a%2cb?%7e").Body, cosmetic)
		e.OneEntry(t, AccessLogger)
	}
}

func TestAnErrorRouteGetsThePathThatTheRulesJudged(t *testing.T) {
	for _, inner := range []string{"", "canonicalize\n"} {
		e := StartEdge(t, "canonicalize {\npreset guard\n}\nerror 502\n"+
			"handle_errors {\n"+inner+"reverse_proxy UPSTREAM\n}")
		e.ExpectForwarded(t, "/admin/x/../../public;x", "/public")
	}
}

func TestAnErrorRouteGetsTheCanonicalEnding(t *testing.T) {
	failover := "\nhandle {\nreverse_proxy " + FreeAddress(t) + "\n}\nhandle_errors {\nreverse_proxy UPSTREAM\n}"
	e := StartEdge(t, "canonicalize {\npreset guard\nfix trailing_slash index_file\n}"+failover)
	e.ExpectForwarded(t, "/x/../a;v/", "/a", "/%61/index.html", "/a")
	e.Serve(t, "canonicalize {\npreset guard\nkeep trailing_slash index_file\n}"+failover)
	e.ExpectForwarded(t, "/x/../a;v/", "/a/", "/%61/index.html", "/a/index.html")
}

func TestPHPsOwnRedirectBringsNoDroppedParameterBack(t *testing.T) {
	php, root := StartPHP(t, "")
	Must(t, os.MkdirAll(filepath.Join(root, "a", "blog"), 0o755))
	WriteFile(t, root, "a/blog/index.php", `<?php echo $_SERVER["REQUEST_URI"], json_encode($_GET);`)
	e := NewEdge(t)
	for _, action := range []string{"action redirect", "action rewrite"} {
		e.Serve(t, "canonicalize {\n"+action+"\nfix trailing_slash encoded_slash\nquery {\ndrop debug\n}\n}\n"+
			"handle {\nroot * "+root+"\nphp_fastcgi "+php+"\n}")
		for _, link := range []string{"/a/blog?debug=1", "/a/blog/?debug=1", "/a%2Fblog?debug=1"} {
			Expect(t, action+" "+link, e.ExpectPage(t, link).Body, "/a/blog/[]")
		}
	}
}

func TestTheHostsPlaceholdersAfterTracing(t *testing.T) {
	e := NewEdge(t)
	for _, first := range []string{"", "tracing\n"} {
		e.Serve(t, first+"canonicalize {\nfix trailing_dot\n}\n"+
			"respond `{host} {hostport} <{port}> {labels.0} {labels.1}`")
		for _, host := range []string{"A.test.:80", "A.test:80"} {
			Expect(t, first+host, e.Answered(t, Request{Target: "/", Host: host}, http.StatusOK).Body, "a.test a.test <> test a")
		}
	}
}

func TestAPostToAFolderOfPHPKeepsItsBody(t *testing.T) {
	php, root := StartPHP(t, "")
	WriteTree(t, root, "blog/index.php")
	WriteFile(t, root, "blog/index.php", `<?php echo $_SERVER["REQUEST_URI"], json_encode($_POST);`)
	e := NewEdge(t)
	for _, earlier := range []string{"", "tracing\n"} {
		e.Serve(t, earlier+"canonicalize {\nfix trailing_slash\n}\nhandle {\nroot * "+root+"\nphp_fastcgi "+php+"\n}")
		Expect(t, earlier, e.Send(t, Form("/blog/", "a=1")).Body, `/blog/{"a":"1"}`)
	}
}
