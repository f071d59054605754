package caddytest

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestTheFilterPrintsWhatTheUpstreamGets(t *testing.T) {
	e := newEdge(t)
	testkit.Check(t, 30, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		action := rapid.SampledFrom([]policy.Action{policy.ActionRewrite, policy.ActionPass, policy.ActionReject, policy.ActionRedirect}).Draw(t, "action")
		if rules, _ := p.Resolve(); action.Validate(rules) != nil {
			action = policy.ActionRewrite
		}
		e.move(t)
		config := e.caddyfile(directive(p, "action "+string(action)))
		e.load(t, adapt(t, config))

		targets := admittedTargets(t, 40)
		var want strings.Builder
		for _, target := range targets {
			res := e.get(t, target)
			if location := res.header.Get("Location"); location != "" {
				res = e.get(t, location)
			}
			want.WriteString(res.body + "\n")
		}
		got := runCommand(t, strings.Join(targets, "\n"), "--config", writeFile(t, e.dir, "Caddyfile", config))
		expect(t, "output", got.stdout, want.String())
	})
}

func TestFilter(t *testing.T) {
	const stray = "warning: white space at its start or end, or a CR without LF, is taken as part of the URL\n"
	const nul = "path.nul at offset 1: byte 0, which ends a string in C; to admit: keep nul # in the path block\n"
	for _, c := range []struct {
		stdin string
		args  []string
		want  commandResult
	}{
		{"", []string{"/%7e#", "HTTP://A:80#%7e", "abc%2fdef?%61"}, commandResult{stdout: "/~%23\nhttp://a/#~\nabc%2Fdef?a\n"}},
		{"", []string{"--", "audit"}, commandResult{stdout: "audit\n"}},
		{"", []string{"--mode", "lossy", "--preset", "cache", "/%?b&a"}, commandResult{stdout: "/%EF%BF%BD?a&b\n"}},
		{"/%61\n\n/%00\n \t\n/\xff", nil, commandResult{"/a\n\n\n\n/%FF\n", "line 3: " + nul, 1}},
		{"\uFEFF/%61\r\n\r\n/b\r\n", nil, commandResult{stdout: "/a\n\n/b\n"}},
		{"\xff\xfe/\x00\xe9\x00\r\x00\n\x00", nil, commandResult{stdout: "/%C3%A9\n"}},
		{"/a \n/b\r/c", nil, commandResult{"/a%20\n/b%0D/c\n", "line 1: " + stray + "line 2: " + stray, 0}},
		{"", nil, commandResult{}},
		{"/" + strings.Repeat("a", 1<<20) + "\n/b\n", nil, commandResult{"\n/b\n", "line 1: too_long at offset 0: more bytes than the limit allows; to admit: a larger max_length\n", 1}},
		{"b=%7e+&&a", []string{"--form", "--preset", "cache"}, commandResult{stdout: "b=~%20&&a"}},
		{"a=1\n", []string{"--form"}, commandResult{"a=1%0A", "warning: a byte-order mark, a line break or a raw space is taken as part of the body\n", 0}},
	} {
		expect(t, fmt.Sprintf("%.40q %q", c.stdin, c.args), runCommand(t, c.stdin, c.args...), c.want)
	}
}

func TestTheFilterAnswersBeforeItsInputEnds(t *testing.T) {
	for separator, args := range map[byte][]string{'\n': nil, '&': {"--form"}} {
		cmd := canonicalizeCommand(t, args...)
		in, err := cmd.StdinPipe()
		must(t, err)
		out, err := cmd.StdoutPipe()
		must(t, err)
		must(t, cmd.Start())
		answers := bufio.NewReader(out)
		for range 2 {
			_, err := io.WriteString(in, "/%61"+string(separator))
			must(t, err)
			answer, err := answers.ReadString(separator)
			must(t, err)
			expect(t, "answer", answer, "/a"+string(separator))
		}
		must(t, in.Close())
		must(t, cmd.Wait())
	}
}

func expectFailure(t *testing.T, got commandResult, cause string) {
	t.Helper()
	if got.status != 1 || !strings.Contains(got.stderr, cause) {
		t.Errorf("got %+v, want status 1 and %q", got, cause)
	}
}

func TestChoosingAPolicy(t *testing.T) {
	dir := t.TempDir()
	several, native := testkit.Path(t, releaseDir+"signed-urls.Caddyfile"), testkit.Read(t, "examples/caddy.json")
	const target = "/%61?cb&b&a"
	for want, args := range map[string][]string{
		target:      {"--config", several, "--handler", "1"},
		"/a?a&b&cb": {"--config", several, "--handler", "3"},
		"/a?a&b":    {"-c", writeFile(t, dir, "saved", "\uFEFF"+strings.ReplaceAll(native, "\n", "\r\n"))},
		"/":         {"-c", writeFile(t, dir, "ids.json", strings.NewReplacer(`"mode"`, `"@id": "p", "mode"`, `"action"`, `"@id": "h", "action"`).Replace(native)), "/?gclid"},
		"/a?cb&b&a": {"-c", writeFile(t, dir, "site.conf", "\uFEFFa.test {\r\n\tcanonicalize\r\n}\r\nb.test {\r\n\tcanonicalize tolerant\r\n}\r\n")},
	} {
		expect(t, "output", runCommand(t, target, args...), commandResult{stdout: want + "\n"})
	}
	for cause, args := range map[string][]string{
		"pick one with --handler N":                  {"--config", several, "relative"},
		`[{"path":["/bucket/*"]}]  {"action":"pass"`: {"--config", several, "relative"},
		"no handler 4":                               {"--config", several, "--handler", "4"},
		"no handler 0":                               {"--config", several, "--handler", "0"},
		"--handler needs --config":                   {"--handler", "1"},
		"either --config":                            {"--config", several, "--mode", "strict"},
		"valid choices: strict, tolerant, lossy":     {"--mode", "lax"},
		"no such file":                               {"--config", dir + "/missing"},
		"no canonicalize handler":                    {"--config", writeFile(t, dir, "Caddyfile", ":80\nrespond hi")},
		"unexpected end of JSON":                     {"--config", writeFile(t, dir, "cut.json", native[:50])},
		`unknown field "acton"`:                      {"--config", writeFile(t, dir, "typo.json", strings.Replace(native, "action", "acton", 1))},
		"it is empty":                                {"--config", writeFile(t, dir, "empty", "\n")},
		"at byte 3":                                  {"--config", writeFile(t, dir, "comma.json", "{ ,}")},
		"takes no argument":                          {"--form", "a=1"},
	} {
		expectFailure(t, runCommand(t, "", args...), cause)
	}
	expectFailure(t, runCommand(t, "a&%", "--form", "--mode", "strict"), "form.bad_escape at offset 2")
	expectFailure(t, runCommand(t, strings.Repeat("a", 8<<20+1), "--form"), "a pair may have 8 MiB")
}

func TestExplain(t *testing.T) {
	expect(t, "explanation", runCommand(t, "", "explain", "/\x1b/a%2fb"), commandResult{stdout: `/\x1B/a%2fb
 ^^^^        path.unescaped
 ^^^^        path.control
       ^^^   path.hex_case
       ^^^   path.encoded_slash

path.unescaped at offset 1: a raw byte that must be escaped here
  Fixed, which escapes it. To change that: in the path block, reject unescaped

path.control at offset 1: a control character, such as a line break
  Kept. To change that: in the path block, reject control

path.hex_case at offset 4: an escape with hex digits in the wrong case
  Fixed, which changes the case. To change that: in the path block, keep hex_case or reject hex_case

path.encoded_slash at offset 4: an escaped slash, which some servers take for a separator
  Kept. To change that: in the path block, fix encoded_slash or reject encoded_slash

Result under policy ` + defaultPolicyID + `: rewritten
/%1B/a%2Fb
`})
	for input, want := range map[string]string{
		"/a":                                "No findings.",
		"x:y":                               "rejected for bad_target",
		"/%00?a=%":                          "query.bad_escape at offset 7",
		"/" + strings.Repeat("a", 70) + "|": "\naaa|\n   ^ ",
	} {
		if got := runCommand(t, "", "explain", input).stdout; !strings.Contains(got, want) {
			t.Errorf("%q: %q lacks %q", input, got, want)
		}
	}
}

func TestExplainFollowsTheAction(t *testing.T) {
	for action, want := range map[string][]string{
		"redirect": {"Fixed, which decodes it", "redirected\n/a?gclid\n"},
		"reject":   {"Refused under action reject", "Fixed, which removes the pair", "to admit: action rewrite"},
		"pass":     {"pass. To change that: in the path block, reject needless_escape\n", "pass. To change that: action rewrite", "passed\n/%61?gclid\n"},
	} {
		config := writeFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\nfix tracking_param\naction "+action+"\n}")
		got := runCommand(t, "", "explain", "--config", config, "/%61?gclid").stdout
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("action %s: %q lacks %q", action, got, part)
			}
		}
	}
}

// The setting that a refusal names must admit the request, as it is written.
func TestHintsAdmit(t *testing.T) {
	e, tried := newEdge(t), 0
	for _, v := range testkit.TargetVectors(t) {
		component, _, hasSetting := strings.Cut(v.Rejection, ".")
		if !hasSetting || strings.Contains(string(v.Settings), component+" reject") || !reachesHandlers(http1, v.Input) {
			continue
		}
		config := v.Settings.Directive()
		e.serve(t, config)
		e.get(t, v.Input)
		hint := e.oneEntry(t, handlerLogger).Hint
		expect(t, hint, strings.HasSuffix(hint, "# in the "+component+" block"), true)
		e.serve(t, strings.TrimSuffix(config, "}")+"log off\n"+component+" {\n"+hint+"\n}\n}")
		res := e.get(t, v.Input)
		cause, _, _ := strings.Cut(res.header.Get("Canonicalize-Error"), ";")
		if res.status != http.StatusOK {
			t.Errorf("%q with %q gets %d %s", v.Input, hint, res.status, cause)
		}
		tried++
	}
	expect(t, "enough hints were tried", tried > 20, true)
}
