package caddytest

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/webdav"
)

func startWebDAV(t *testing.T) *mockOrigin {
	return startMockOrigin(t, (&webdav.Handler{FileSystem: webdav.NewMemFS(), LockSystem: webdav.NewMemLS()}).ServeHTTP)
}

func TestLitmusGivesTheSameResults(t *testing.T) {
	litmus, e := program(t, "litmus"), newEdge(t)
	run := func(directives, suites string) []string {
		e.serve(t, directives+startWebDAV(t).proxy())
		cmd := exec.Command(litmus, "--keep-going", "http://"+e.plain+"/", "ann", "secret")
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TESTS="+suites)
		out, _ := cmd.CombinedOutput() // Go's server fails a few of its tests
		return regexp.MustCompile(`\d+\. \w+\.* (pass|FAIL|SKIPPED|WARNING)`).FindAllString(string(out), -1)
	}
	const suites = "basic copymove props locks"
	without := run("", suites+" http")
	t.Logf("%d results, of which %d pass", len(without), strings.Count(strings.Join(without, ""), " pass"))
	expect(t, "enough tests ran", len(without) > 80, true)
	for _, lines := range []string{"", "preset cache", "preset guard\nfix index_file", "hex lower"} {
		expectEqual(t, lines, run("canonicalize {\n"+lines+"\n}", suites+" http"), without)
	}

	// litmus follows no redirect, and gets none once it signs in. Its suite http cannot sign in.
	signIn := "basic_auth {\nann " + passwordHash(t) + "\n}\n"
	expectEqual(t, "action redirect", run(signIn+"canonicalize {\naction redirect\npreset cache\n}", suites), run(signIn, suites))
}

func TestALockedPutOnARespelledHost(t *testing.T) {
	const host, lockInfo = "Dav.Example:80", `<lockinfo xmlns="DAV:"><lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>`
	e := startEdge(t, "canonicalize {\nfix path_case\n}"+startWebDAV(t).proxy())
	token := e.answered(t, request{method: "LOCK", target: "/%7eA", host: host, body: lockInfo}, http.StatusCreated).header.Get("Lock-Token")
	put := request{method: http.MethodPut, target: "/%7eA", host: host, body: "text"}
	e.answered(t, put, http.StatusLocked)
	put.header = http.Header{"If": {"<http://" + host + "/%7eA> (" + token + ")"}}
	e.answered(t, put, http.StatusCreated)
}

func TestAMoveCreatesOnlyWhatCanBeFetched(t *testing.T) {
	const host = "Example.COM:80"
	e := startEdge(t, "canonicalize {\npreset guard\nfix path_case not_nfc\n}"+startWebDAV(t).proxy())
	for path, refusal := range map[string]string{
		"/%62": "", "/Report": "", "/cafe%CC%81": "", "/c;jsessionid=2": "",
		"/a%5Cb": "header.backslash", "/%2541": "header.double_encoding", "/a%00": "header.nul",
		"/c;v=2": "header.path_param", "/x/../d": "header.dot_segment",
	} {
		for _, destination := range []string{"http://" + host + path, "https://example.com" + path, "//" + host + path, path, path[1:]} {
			if destination == "x/../d" {
				continue // a relative path keeps its dots
			}
			e.send(t, request{method: http.MethodPut, target: "/a", host: host, body: destination})
			move := request{method: "MOVE", target: "/a", host: host, header: http.Header{"Destination": {destination}, "Overwrite": {"T"}}}
			if refusal != "" {
				e.expectRefused(t, move, refusal)
				continue
			}
			e.send(t, move)
			expect(t, "the file at "+path, e.get(t, path).body, destination)
		}
	}
}

func TestHeadersFollowTheRequest(t *testing.T) {
	sent := request{target: "/", header: http.Header{"Referer": {"http://Example.com/%7e?b&a"}, "X-Back": {"/%7e"}}}
	e := startEdge(t, "canonicalize {\npreset cache\naction redirect\nheaders referer\n}")
	arrived := e.proxied(t, sent)
	expect(t, "fields", arrived.header.Get("Referer")+" "+arrived.header.Get("X-Back"), "http://example.com/~?a&b /%7e")
	entry := e.oneEntry(t, handlerLogger)
	expect(t, "outcome", entry.Outcome, "rewritten")
	expectEqual(t, "findings", entry.Findings, []string{"header.needless_escape", "header.unsorted", "header.host_spelling"})
}
