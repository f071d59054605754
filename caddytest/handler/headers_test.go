package handler

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/webdav"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func startWebDAV(t *testing.T) *MockUpstream {
	return StartMockUpstream(t, (&webdav.Handler{FileSystem: webdav.NewMemFS(), LockSystem: webdav.NewMemLS()}).ServeHTTP)
}

func TestLitmusGivesTheSameResults(t *testing.T) {
	litmus, e := Program(t, "litmus"), NewEdge(t)
	run := func(directives, suites string) []string {
		e.Serve(t, directives+startWebDAV(t).Proxy())
		cmd := exec.Command(litmus, "--keep-going", "http://"+e.Plain+"/", "ann", "secret")
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "TESTS="+suites)
		out, _ := cmd.CombinedOutput() // Go's server fails a few of its tests
		return regexp.MustCompile(`\d+\. \w+\.* (pass|FAIL|SKIPPED|WARNING)`).FindAllString(string(out), -1)
	}
	const suites = "basic copymove props locks"
	without := run("", suites+" http")
	t.Logf("%d results, of which %d pass", len(without), strings.Count(strings.Join(without, ""), " pass"))
	Expect(t, "enough tests ran", len(without) > 80, true)
	for _, lines := range []string{"", "preset cache", "preset guard\nfix index_file", "hex lower"} {
		ExpectEqual(t, lines, run("canonicalize {\n"+lines+"\n}", suites+" http"), without)
	}

	// litmus follows no redirect, and gets none once it signs in. Its suite http cannot sign in.
	signIn := "basic_auth {\nann " + PasswordHash(t) + "\n}\n"
	ExpectEqual(t, "action redirect", run(signIn+"canonicalize {\naction redirect\npreset cache\n}", suites), run(signIn, suites))
}

func TestALockedPutOnARespelledHost(t *testing.T) {
	const host, lockInfo = "Dav.Example:80", `<lockinfo xmlns="DAV:"><lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>`
	e := StartEdge(t, "canonicalize {\nfix path_case\n}"+startWebDAV(t).Proxy())
	token := e.Answered(t, Request{Method: "LOCK", Target: "/%7eA", Host: host, Body: lockInfo}, http.StatusCreated).Header.Get("Lock-Token")
	put := Request{Method: http.MethodPut, Target: "/%7eA", Host: host, Body: "text"}
	e.Answered(t, put, http.StatusLocked)
	put.Header = http.Header{"If": {"<http://" + host + "/%7eA> (" + token + ")"}}
	e.Answered(t, put, http.StatusCreated)
}

func TestAMoveCreatesOnlyWhatCanBeFetched(t *testing.T) {
	const host = "Example.COM:80"
	e := StartEdge(t, "canonicalize {\npreset guard\nfix path_case not_nfc\n}"+startWebDAV(t).Proxy())
	for path, refusal := range map[string]string{
		"/%62": "", "/Report": "", "/cafe%CC%81": "", "/c;jsessionid=2": "",
		"/a%5Cb": "header.backslash", "/%2541": "header.double_encoding", "/a%00": "header.nul",
		"/c;v=2": "header.path_param", "/x/../d": "header.dot_segment",
	} {
		for _, destination := range []string{"http://" + host + path, "https://example.com" + path, "//" + host + path, path, path[1:]} {
			if destination == "x/../d" {
				continue // a relative path keeps its dots
			}
			e.Send(t, Request{Method: http.MethodPut, Target: "/a", Host: host, Body: destination})
			move := Request{Method: "MOVE", Target: "/a", Host: host, Header: http.Header{"Destination": {destination}, "Overwrite": {"T"}}}
			if refusal != "" {
				e.ExpectRejected(t, move, refusal)
				continue
			}
			e.Send(t, move)
			Expect(t, "the file at "+path, e.Get(t, path).Body, destination)
		}
	}
}

func TestHeadersFollowTheRequest(t *testing.T) {
	sent := Request{Target: "/", Header: http.Header{"Referer": {"http://Example.com/%7e?b&a"}, "X-Back": {"/%7e"}}}
	e := StartEdge(t, "canonicalize {\npreset cache\naction redirect\nheaders referer\n}")
	arrived := e.Proxied(t, sent)
	Expect(t, "fields", arrived.Header.Get("Referer")+" "+arrived.Header.Get("X-Back"), "http://example.com/~?a&b /%7e")
	entry := e.OneEntry(t, HandlerLogger)
	Expect(t, "outcome", entry.Outcome, "rewritten")
	ExpectEqual(t, "findings", entry.Findings, []string{"header.needless_escape", "header.unsorted", "header.host_spelling"})
}
