package caddytest

import (
	"crypto/md5"
	"encoding/base64"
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
	must(t, err)
	expect(t, "examples with a test", len(exampleTests), len(paths))
	for name, test := range exampleTests {
		t.Run(name, func(t *testing.T) {
			text := testkit.Read(t, "examples/"+name)
			if filepath.Ext(name) == ".Caddyfile" {
				expect(t, "as caddy fmt writes it", string(caddyfile.Format([]byte(text))), text)
			}
			e := example{newEdge(t), text}
			test(t, e)
			log, _ := os.ReadFile(e.logFile()) // there is none if no config was loaded
			for _, warning := range []string{`"kind":`, "literal name"} {
				expect(t, "a warning at load", strings.Contains(string(log), warning), false)
			}
		})
	}
}

var siteAddress = regexp.MustCompile(`(?m)^([a-z0-9.]*example\.com) \{`)

type example struct {
	*edge
	text string
}

// run serves the example with pairs of an old and a new string replaced, and
// with its usual upstream replaced by the test's.
func (e example) run(t *testing.T, replacements ...string) {
	t.Helper()
	e.move(t)
	replacements = append(replacements, "127.0.0.1:8081", e.upstream.address, ":8080", ":"+port(e.plain))
	config := []byte(strings.NewReplacer(replacements...).Replace(e.text))
	if !json.Valid(config) {
		// Without "http://", the site would have TLS.
		config = adapt(t, siteAddress.ReplaceAllString(string(config), "http://$1:"+port(e.plain)+" {"))
	}
	e.load(t, config)
}

func testQuickstart(t *testing.T, e example) {
	origin := freeAddress(t)
	e.run(t, "127.0.0.1:8081", origin, ":8081", ":"+port(origin))
	readme := testkit.Read(t, "README.md")
	sessions := regexp.MustCompile(`(?m)^\$ curl 'http://localhost:8080(.*)'\n(.*\n)`).FindAllStringSubmatch(readme, -1)
	expect(t, "the README's requests", len(sessions), strings.Count(readme, "$ curl"))
	for _, session := range sessions {
		expect(t, session[1], e.get(t, session[1]).body, session[2])
	}
}

func testVarnishExample(t *testing.T, e example) {
	e.run(t, "127.0.0.1:6081", startVarnish(t, e.upstream.address))
	expect(t, "origin fetches", e.replaySpellings(t), 10)
	e.expectSeparateObjects(t)
	arrived := e.proxied(t, request{target: "/new?utm_source=mail"})
	expect(t, "target", arrived.target, "/new")
	expect(t, "dropped", arrived.header.Get("X-Dropped-Params"), "utm_source=mail")
	e.answered(t, request{target: "/new?gclid=1"}, http.StatusOK) // from the cache
}

func testNginxCacheExample(t *testing.T, e example) {
	const key = "proxy_cache_key $http_x_url_policy$host$request_uri;"
	expect(t, "the example names the key", strings.Contains(e.text, key), true)
	cache, _ := startNginx(t, "proxy_cache cache; "+key+" proxy_pass http://"+e.upstream.address+";")
	e.run(t, "127.0.0.1:8081", cache)
	expect(t, "origin fetches", e.replaySpellings(t), 10)
	e.expectSeparateObjects(t)
	e.run(t, "127.0.0.1:8081", cache, "preset cache", "preset cache\nreject control")
	expect(t, "origin fetches under a new policy id", e.replaySpellings(t), 10)
}

func testPHPExample(t *testing.T, e example) {
	php, root := startPHP(t, `<?php echo $_SERVER["REQUEST_URI"], " ", $_SERVER["QUERY_STRING"], " ", json_encode($_GET);`)
	const target = "/%7eann/x/../a%2fb?q=a+b&utm_source=mail&f[]=%31"
	e.run(t, "127.0.0.1:9000", php, "/srv/www", root)
	expect(t, "PHP sees", e.get(t, target).body, `/~ann/a%2Fb?f%5B%5D=1&q=a%20b f%5B%5D=1&q=a%20b {"f":["1"],"q":"a b"}`)
	expect(t, "PHP sees", e.get(t, "/index.php?gclid=1").body, "/index.php  []")

	e.run(t, "127.0.0.1:9000", php, "/srv/www", root, "preset cache", "dry_run")
	expect(t, "REQUEST_URI in a dry run", strings.Fields(e.get(t, target).body)[0], target)
}

func testDryRunExample(t *testing.T, e example) {
	e.run(t)
	e.expectForwarded(t, "/%61?b&a", "/a?b&a", "/%61?b=%", "/a?b=%")
	var got []string
	for _, entry := range e.takeLog(t, handlerLogger) {
		got = append(got, fmt.Sprint(entry.DryRun, " ", entry.Outcome, " ", entry.Canonical))
	}
	expectEqual(t, "log", got, []string{"true rewritten /a?a&b", "false rewritten /a?b&a", "true rejected ", "false rewritten /a?b=%"})
}

func testStrictAPIExample(t *testing.T, e example) {
	e.run(t)
	e.expectForwarded(t, "/v1/a%2fb?f[x]=1", "/v1/a%2Fb?f%5Bx%5D=1")
	for finding, r := range map[string]request{
		"query.bad_escape":     {target: `/v1?a="%`},
		"path.double_encoding": {target: "/v1/%252F"},
		"too_long":             {target: "/" + strings.Repeat("a", 8192)},
		"form.control":         form("/v1", "a=%01"),
	} {
		res := e.expectRefused(t, r, finding)
		var page struct{ Error, Finding string }
		must(t, json.Unmarshal([]byte(res.body), &page))
		expect(t, "finding", page.Finding, finding)
		expect(t, "type", res.header.Get("Content-Type"), "application/json")
		expect(t, "CORS", res.header.Get("Access-Control-Allow-Origin"), "*")
	}
	e.run(t, "127.0.0.1:8081", freeAddress(t))
	expect(t, "another error", e.answered(t, request{target: "/"}, http.StatusBadGateway).body, "Bad Gateway")
}

// startSigner returns an nginx that checks a signature over $request_uri up to
// the parameter that holds it, and a function that signs a target.
func startSigner(t *testing.T, param, upstream string) (address string, sign func(string) string) {
	address, _ = startNginx(t, `
		if ($request_uri ~ "^(?<signed>.*)&`+param+`=") {}
		secure_link $arg_`+param+`;
		secure_link_md5 "$signed secret";
		if ($secure_link = "") { return 403; }
		proxy_pass http://`+upstream+";")
	return address, func(target string) string {
		sum := md5.Sum([]byte(target + " secret"))
		return target + "&" + param + "=" + base64.RawURLEncoding.EncodeToString(sum[:])
	}
}

func testSignedURLsExample(t *testing.T, e example) {
	signer, sign := startSigner(t, "md5", e.upstream.address)
	const unsigned = "/files/%7eann/a%2fb?name=q1+report&as=attachment;inline"
	link := sign(unsigned)

	e.serve(t, "canonicalize\nreverse_proxy /files* "+signer)
	e.answered(t, request{target: link}, http.StatusForbidden)
	e.run(t, "127.0.0.1:8081", signer)
	e.expectForwarded(t, link, link)
	e.answered(t, request{target: unsigned + "&md5=forged"}, http.StatusForbidden)

	e.run(t, "127.0.0.1:9000", e.upstream.address)
	e.expectForwarded(t, "/other/./%7e?b&a&md5=x", "/other/~?a&b&md5=x")
	const key = "/bucket/a//./%7e?b&a"
	expect(t, "an S3 key", e.proxied(t, request{host: "s3.example.com", target: key}).target, key)

	// The origin reads a path as loosely as any server does.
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
	for _, spelling := range pathSpellings(400, false, "admin", "x") {
		for _, dodge := range []string{"%s?md5=x", "/files/..%s?md5=x", "%s/../../files/y?md5=x", "%s/../../bucket/y"} {
			targets = append(targets, fmt.Sprintf(dodge, spelling))
		}
	}
	released := example{e.edge, testkit.Read(t, releaseDir+"signed-urls.Caddyfile")}
	for _, rule := range []string{"respond /admin* 403", startPrefixGuard(t, "/admin")} {
		guarded := []string{"reverse_proxy 127.0.0.1:8081", rule + "\nreverse_proxy " + origin.Listener.Addr().String()}
		e.run(t, guarded...)
		expectEqual(t, "what gets past "+rule, e.bypasses(t, targets, nil, "PROTECTED"), nil)
		released.run(t, guarded...)
		expect(t, "an exemption by parameter is bypassed", len(e.bypasses(t, targets, nil, "PROTECTED")) > 0, true)
	}
}

func testServicesExample(t *testing.T, e example) {
	e.run(t)
	e.expectForwarded(t,
		"//a;x/%7e?b=1&utm_id=1&a=1", "/a/~?a=1&b=1",
		"/npm//@scope%2fname?b&a", "/npm/@scope%2Fname?a&b",
		"/assets/a;x.js?v=1&cb=2", "/assets/a?v=1",
	)
	e.expectRefused(t, request{target: "/a%2Fb"}, "path.encoded_slash")
	e.expectRefused(t, request{target: "/npm/" + strings.Repeat("a", 8192)}, "too_long")
	e.expectRefused(t, request{target: "/api/a?b=%"}, "query.bad_escape")
	var names []string
	for _, entry := range e.takeLog(t, handlerLogger) {
		names = append(names, entry.Name)
	}
	expectEqual(t, "names in the log", names, []string{"site", "npm", "assets", "site", "npm", "api"})
}

func testAlertRules(t *testing.T, e example) {
	dir := t.TempDir()
	writeFile(t, dir, "alerts.yml", e.text)
	cases := writeFile(t, dir, "cases.yml", testkit.Read(t, "caddytest/testdata/alert-cases.yml"))
	expect(t, "promtool", strings.Contains(runProgram(t, nil, "", "promtool", "test", "rules", cases), "SUCCESS"), true)

	e.serve(t, metricsRoute+"canonicalize @counted")
	exposed := e.get(t, "/metrics").body
	for _, metric := range regexp.MustCompile(`caddy_\w+`).FindAllString(e.text, -1) {
		expect(t, metric+" exists", strings.Contains(exposed, metric+"{"), true)
	}
}

func testRedirectExample(t *testing.T, e example) {
	e.run(t)
	e.expectRedirect(t, request{target: "//blog//%7eann?utm_source=x&p=2"}, http.StatusMovedPermanently, "/blog/~ann?p=2&utm_source=x")
	e.expectForwarded(t, "/blog/~ann?p=2&utm_source=x", "/blog/~ann?p=2")
	expect(t, "POST", e.proxied(t, form("//blog", "a")).target, "/blog")
}

func testJSONExample(t *testing.T, e example) {
	e.run(t)
	e.expectRedirect(t, request{target: "/s?q=a+b%2c&cb=1&n=2"}, http.StatusMovedPermanently, "/s?n=2&q=a%20b%2C&cb=1")
	e.expectForwarded(t, "/s?n=2&cb=1&gclid=2", "/s?n=2")
	e.expectRefused(t, request{target: "/s?q=%0A"}, "query.control")
}
