package apps

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

var exampleTests = map[string]func(*testing.T, example){
	"quickstart.Caddyfile":     testQuickstart,
	"varnish.Caddyfile":        testVarnishExample,
	"nginx-cache.Caddyfile":    testNginxCacheExample,
	"php.Caddyfile":            testPHPExample,
	"dry-run.Caddyfile":        testDryRunExample,
	"strict-api.Caddyfile":     testStrictAPIExample,
	"signed-urls.Caddyfile":    testSignedURLsExample,
	"redirect.Caddyfile":       testRedirectExample,
	"caddy.json":               testJSONExample,
	"services.Caddyfile":       testServicesExample,
	"wordpress.Caddyfile":      testWordPressExample,
	"mediawiki.Caddyfile":      testMediaWikiExample,
	"purge-listener.Caddyfile": testPurgeListenerExample,
	"access-control.Caddyfile": testAccessControlExample,
	"alerts.yml":               testAlertRules,
}

func TestExamples(t *testing.T) {
	paths, err := filepath.Glob(testkit.Path(t, "examples/*"))
	Must(t, err)
	Expect(t, "examples with a test", len(exampleTests), len(paths))
	for name, test := range exampleTests {
		t.Run(name, func(t *testing.T) {
			text := testkit.Read(t, "examples/"+name)
			if filepath.Ext(name) == ".Caddyfile" {
				Expect(t, "as caddy fmt writes it", string(caddyfile.Format([]byte(text))), text)
			}
			e := example{NewEdge(t), text}
			test(t, e)
			log, _ := os.ReadFile(e.LogFile()) // there is none if no config was loaded
			for _, warning := range []string{`"kind":`, "literal name"} {
				Expect(t, "a warning at load", strings.Contains(string(log), warning), false)
			}
		})
	}
}

var siteAddress = regexp.MustCompile(`(?m)^([a-z0-9.]*example\.com) \{`)

type example struct {
	*Edge
	text string
}

// run serves the example with pairs of an old and a new string replaced, and
// with its usual upstream replaced by the test's.
func (e example) run(t *testing.T, replacements ...string) {
	t.Helper()
	e.Move(t)
	replacements = append(replacements, "127.0.0.1:8081", e.Upstream.Address, ":8080", ":"+Port(e.Plain))
	config := []byte(strings.NewReplacer(replacements...).Replace(e.text))
	if !json.Valid(config) {
		// Without "http://", the site would have TLS.
		config = Adapt(t, siteAddress.ReplaceAllString(string(config), "http://$1:"+Port(e.Plain)+" {"))
	}
	e.Load(t, config)
}

func testQuickstart(t *testing.T, e example) {
	origin := FreeAddress(t)
	e.run(t, "127.0.0.1:8081", origin, ":8081", ":"+Port(origin))
	readme := testkit.Read(t, "README.md")
	sessions := regexp.MustCompile(`(?m)^\$ curl 'http://localhost:8080(.*)'\n(.*\n)`).FindAllStringSubmatch(readme, -1)
	Expect(t, "the README's requests", len(sessions), strings.Count(readme, "$ curl"))
	for _, session := range sessions {
		Expect(t, session[1], e.Get(t, session[1]).Body, session[2])
	}
}

func testVarnishExample(t *testing.T, e example) {
	e.run(t, "127.0.0.1:6081", StartVarnish(t, e.Upstream.Address))
	Expect(t, "origin fetches", e.ReplaySpellings(t), 10)
	e.ExpectSeparateObjects(t)
	arrived := e.Proxied(t, Request{Target: "/new?utm_source=mail"})
	Expect(t, "target", arrived.Target, "/new")
	Expect(t, "dropped", arrived.Header.Get("X-Dropped-Params"), "utm_source=mail")
	e.Answered(t, Request{Target: "/new?gclid=1"}, http.StatusOK) // from the cache
}

func testNginxCacheExample(t *testing.T, e example) {
	const key = "proxy_cache_key $http_x_url_policy$host$request_uri;"
	Expect(t, "the example names the key", strings.Contains(e.text, key), true)
	cache, _ := StartNginx(t, "proxy_cache cache; "+key+" proxy_pass http://"+e.Upstream.Address+";")
	e.run(t, "127.0.0.1:8081", cache)
	Expect(t, "origin fetches", e.ReplaySpellings(t), 10)
	e.ExpectSeparateObjects(t)
	e.run(t, "127.0.0.1:8081", cache, "preset cache", "preset cache\nreject control")
	Expect(t, "origin fetches under a new policy id", e.ReplaySpellings(t), 10)
}

func testPHPExample(t *testing.T, e example) {
	php, root := StartPHP(t, `<?php echo $_SERVER["REQUEST_URI"], " ", $_SERVER["QUERY_STRING"], " ", json_encode($_GET);`)
	const target = "/%7eann/x/../a%2fb?q=a+b&utm_source=mail&f[]=%31"
	e.run(t, "127.0.0.1:9000", php, "/srv/www", root)
	Expect(t, "PHP sees", e.Get(t, target).Body, `/~ann/a%2Fb?f%5B%5D=1&q=a%20b f%5B%5D=1&q=a%20b {"f":["1"],"q":"a b"}`)
	Expect(t, "PHP sees", e.Get(t, "/index.php?gclid=1").Body, "/index.php  []")

	e.run(t, "127.0.0.1:9000", php, "/srv/www", root, "preset cache", "dry_run")
	Expect(t, "REQUEST_URI in a dry run", strings.Fields(e.Get(t, target).Body)[0], target)
}

func testDryRunExample(t *testing.T, e example) {
	e.run(t)
	e.ExpectForwarded(t, "/%61?b&a", "/a?b&a", "/%61?b=%", "/a?b=%")
	var got []string
	for _, entry := range e.TakeLog(t, HandlerLogger) {
		got = append(got, fmt.Sprint(entry.DryRun, " ", entry.Outcome, " ", entry.Canonical))
	}
	ExpectEqual(t, "log", got, []string{"true rewritten /a?a&b", "false rewritten /a?b&a", "true rejected ", "false rewritten /a?b=%"})
}

func testStrictAPIExample(t *testing.T, e example) {
	e.run(t)
	e.ExpectForwarded(t, "/v1/a%2fb?f[x]=1", "/v1/a%2Fb?f%5Bx%5D=1")
	for finding, r := range map[string]Request{
		"query.bad_escape":     {Target: `/v1?a="%`},
		"path.double_encoding": {Target: "/v1/%252F"},
		"too_long":             {Target: "/" + strings.Repeat("a", 8192)},
		"form.control":         Form("/v1", "a=%01"),
	} {
		res := e.ExpectRejected(t, r, finding)
		var page struct{ Error, Finding string }
		Must(t, json.Unmarshal([]byte(res.Body), &page))
		Expect(t, "finding", page.Finding, finding)
		Expect(t, "type", res.Header.Get("Content-Type"), "application/json")
		Expect(t, "CORS", res.Header.Get("Access-Control-Allow-Origin"), "*")
	}
	e.run(t, "127.0.0.1:8081", FreeAddress(t))
	Expect(t, "another error", e.Answered(t, Request{Target: "/"}, http.StatusBadGateway).Body, "Bad Gateway")
}

func testSignedURLsExample(t *testing.T, e example) {
	signer, sign := StartSigner(t, "md5", e.Upstream.Address)
	const unsigned = "/files/%7eann/a%2fb?name=q1+report&as=attachment;inline"
	link := sign(unsigned)

	e.Serve(t, "canonicalize\nreverse_proxy /files* "+signer)
	e.Answered(t, Request{Target: link}, http.StatusForbidden)
	e.run(t, "127.0.0.1:8081", signer)
	e.ExpectForwarded(t, link, link)
	e.Answered(t, Request{Target: unsigned + "&md5=forged"}, http.StatusForbidden)

	e.run(t, "127.0.0.1:9000", e.Upstream.Address)
	e.ExpectForwarded(t, "/other/./%7e?b&a&md5=x", "/other/~?a&b&md5=x")
	const key = "/bucket/a//./%7e?b&a"
	Expect(t, "an S3 key", e.Proxied(t, Request{Host: "s3.example.com", Target: key}).Target, key)

	// The upstream reads a path as loosely as any server does.
	origin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		withoutParams := regexp.MustCompile(`;[^/]*`).ReplaceAllString(r.URL.EscapedPath(), "")
		loose := strings.ReplaceAll(rawurl.Decode(withoutParams), `\`, "/")
		for _, view := range []string{r.URL.Path, path.Clean(loose), path.Clean(rawurl.Decode(loose))} {
			if strings.HasPrefix(view, "/admin") {
				fmt.Fprint(w, "PROTECTED")
			}
		}
	}))
	defer origin.Close()
	var targets []string
	for _, spelling := range PathSpellings(400, false, "admin", "x") {
		for _, dodge := range []string{"%s?md5=x", "/files/..%s?md5=x", "%s/../../files/y?md5=x", "%s/../../bucket/y"} {
			targets = append(targets, fmt.Sprintf(dodge, spelling))
		}
	}
	released := example{e.Edge, testkit.Read(t, ReleaseDir+"signed-urls.Caddyfile")}
	for _, rule := range []string{"respond /admin* 403", startPrefixGuard(t, "/admin")} {
		guarded := []string{"reverse_proxy 127.0.0.1:8081", rule + "\nreverse_proxy " + origin.Listener.Addr().String()}
		e.run(t, guarded...)
		ExpectEqual(t, "what gets past "+rule, bypasses(t, e.Edge, targets, nil, "PROTECTED"), nil)
		released.run(t, guarded...)
		Expect(t, "an exemption by parameter is bypassed", len(bypasses(t, e.Edge, targets, nil, "PROTECTED")) > 0, true)
	}
}

func testServicesExample(t *testing.T, e example) {
	e.run(t)
	e.ExpectForwarded(t,
		"//a;x/%7e?b=1&utm_id=1&a=1", "/a/~?a=1&b=1",
		"/npm//@scope%2fname?b&a", "/npm/@scope%2Fname?a&b",
		"/assets/a;x.js?v=1&cb=2", "/assets/a?v=1",
	)
	e.ExpectRejected(t, Request{Target: "/a%2Fb"}, "path.encoded_slash")
	e.ExpectRejected(t, Request{Target: "/npm/" + strings.Repeat("a", 8192)}, "too_long")
	e.ExpectRejected(t, Request{Target: "/api/a?b=%"}, "query.bad_escape")
	var names []string
	for _, entry := range e.TakeLog(t, HandlerLogger) {
		names = append(names, entry.Name)
	}
	ExpectEqual(t, "names in the log", names, []string{"site", "npm", "assets", "site", "npm", "api"})
}

func testAlertRules(t *testing.T, e example) {
	dir := t.TempDir()
	WriteFile(t, dir, "alerts.yml", e.text)
	cases := WriteFile(t, dir, "cases.yml", testkit.Read(t, "caddytest/testdata/alert-cases.yml"))
	Expect(t, "promtool", strings.Contains(RunProgram(t, nil, "", "promtool", "test", "rules", cases), "SUCCESS"), true)

	e.Serve(t, MetricsRoute+"canonicalize @counted")
	exposed := e.Get(t, "/metrics").Body
	for _, metric := range regexp.MustCompile(`caddy_\w+`).FindAllString(e.text, -1) {
		Expect(t, metric+" exists", strings.Contains(exposed, metric+"{"), true)
	}
}

func testRedirectExample(t *testing.T, e example) {
	e.run(t)
	e.ExpectRedirect(t, Request{Target: "//blog//%7eann?utm_source=x&p=2"}, http.StatusMovedPermanently, "/blog/~ann?p=2&utm_source=x")
	e.ExpectForwarded(t, "/blog/~ann?p=2&utm_source=x", "/blog/~ann?p=2")
	Expect(t, "POST", e.Proxied(t, Form("//blog", "a")).Target, "/blog")
}

func testJSONExample(t *testing.T, e example) {
	e.run(t)
	e.ExpectRedirect(t, Request{Target: "/s?q=a+b%2c&cb=1&n=2"}, http.StatusMovedPermanently, "/s?n=2&q=a%20b%2C&cb=1")
	e.ExpectForwarded(t, "/s?n=2&cb=1&gclid=2", "/s?n=2")
	e.ExpectRejected(t, Request{Target: "/s?q=%0A"}, "query.control")
}
