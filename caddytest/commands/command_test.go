package commands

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestTheFilterPrintsWhatTheUpstreamGets(t *testing.T) {
	e := NewEdge(t)
	testkit.Check(t, 30, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		action := rapid.SampledFrom([]policy.Action{policy.ActionRewrite, policy.ActionPass, policy.ActionReject, policy.ActionRedirect}).Draw(t, "action")
		if rules, _ := p.Resolve(); action.Validate(rules) != nil {
			action = policy.ActionRewrite
		}
		e.Move(t)
		config := e.Caddyfile(Directive(p, "action "+string(action)))
		e.Load(t, Adapt(t, config))

		targets := AllowedTargets(t, 40)
		var want strings.Builder
		for _, target := range targets {
			res := e.Get(t, target)
			if location := res.Header.Get("Location"); location != "" {
				res = e.Get(t, location)
			}
			want.WriteString(res.Body + "\n")
		}
		got := RunCommand(t, strings.Join(targets, "\n"), "--config", WriteFile(t, e.Dir, "Caddyfile", config))
		Expect(t, "output", got.Stdout, want.String())
	})
}

func TestFilter(t *testing.T) {
	const stray = "warning: white space at its start or end, or a CR without LF, is taken as part of the URL\n"
	const nul = "path.nul at offset 1: byte 0, which ends a string in C; to allow: keep nul # in the path block\n"
	for _, c := range []struct {
		stdin string
		args  []string
		want  CommandResult
	}{
		{"", []string{"/%7e#", "HTTP://A:80#%7e", "abc%2fdef?%61"}, CommandResult{Stdout: "/~%23\nhttp://a/#~\nabc%2Fdef?a\n"}},
		{"", []string{"--", "audit"}, CommandResult{Stdout: "audit\n"}},
		{"", []string{"--mode", "lossy", "--preset", "cache", "/%?b&a"}, CommandResult{Stdout: "/%EF%BF%BD?a&b\n"}},
		{"/%61\n\n/%00\n \t\n/\xff", nil, CommandResult{Stdout: "/a\n\n\n\n/%FF\n", Stderr: "line 3: " + nul, Status: 1}},
		{"\uFEFF/%61\r\n\r\n/b\r\n", nil, CommandResult{Stdout: "/a\n\n/b\n"}},
		{"\xff\xfe/\x00\xe9\x00\r\x00\n\x00", nil, CommandResult{Stdout: "/%C3%A9\n"}},
		{"/a \n/b\r/c", nil, CommandResult{Stdout: "/a%20\n/b%0D/c\n", Stderr: "line 1: " + stray + "line 2: " + stray, Status: 0}},
		{"", nil, CommandResult{}},
		{"/" + strings.Repeat("a", 1<<20) + "\n/b\n", nil, CommandResult{Stdout: "\n/b\n", Stderr: "line 1: too_long at offset 0: more bytes than the limit allows; to allow: a larger max_length\n", Status: 1}},
		{"b=%7e+&&a", []string{"--form", "--preset", "cache"}, CommandResult{Stdout: "b=~%20&&a"}},
		{"a=1\n", []string{"--form"}, CommandResult{Stdout: "a=1%0A", Stderr: "warning: a byte-order mark, a line break or a raw space is taken as part of the body\n", Status: 0}},
	} {
		Expect(t, fmt.Sprintf("%.40q %q", c.stdin, c.args), RunCommand(t, c.stdin, c.args...), c.want)
	}
}

func TestTheFilterAnswersBeforeItsInputEnds(t *testing.T) {
	for separator, args := range map[byte][]string{'\n': nil, '&': {"--form"}} {
		cmd := CanonicalizeCommand(t, args...)
		in, err := cmd.StdinPipe()
		Must(t, err)
		out, err := cmd.StdoutPipe()
		Must(t, err)
		Must(t, cmd.Start())
		answers := bufio.NewReader(out)
		for range 2 {
			_, err := io.WriteString(in, "/%61"+string(separator))
			Must(t, err)
			answer, err := answers.ReadString(separator)
			Must(t, err)
			Expect(t, "answer", answer, "/a"+string(separator))
		}
		Must(t, in.Close())
		Must(t, cmd.Wait())
	}
}

func expectFailure(t *testing.T, got CommandResult, cause string) {
	t.Helper()
	if got.Status != 1 || !strings.Contains(got.Stderr, cause) {
		t.Errorf("got %+v, want status 1 and %q", got, cause)
	}
}

func TestChoosingAPolicy(t *testing.T) {
	dir := t.TempDir()
	several, native := testkit.Path(t, ReleaseDir+"signed-urls.Caddyfile"), testkit.Read(t, "examples/caddy.json")
	const target = "/%61?cb&b&a"
	for want, args := range map[string][]string{
		target:      {"--config", several, "--handler", "1"},
		"/a?a&b&cb": {"--config", several, "--handler", "3"},
		"/a?a&b":    {"-c", WriteFile(t, dir, "saved", "\uFEFF"+strings.ReplaceAll(native, "\n", "\r\n"))},
		"/":         {"-c", WriteFile(t, dir, "ids.json", strings.NewReplacer(`"mode"`, `"@id": "p", "mode"`, `"action"`, `"@id": "h", "action"`).Replace(native)), "/?gclid"},
		"/a?cb&b&a": {"-c", WriteFile(t, dir, "site.conf", "\uFEFFa.test {\r\n\tcanonicalize\r\n}\r\nb.test {\r\n\tcanonicalize tolerant\r\n}\r\n")},
	} {
		Expect(t, "output", RunCommand(t, target, args...), CommandResult{Stdout: want + "\n"})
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
		"no canonicalize handler":                    {"--config", WriteFile(t, dir, "Caddyfile", ":80\nrespond hi")},
		"unexpected end of JSON":                     {"--config", WriteFile(t, dir, "cut.json", native[:50])},
		`unknown field "acton"`:                      {"--config", WriteFile(t, dir, "typo.json", strings.Replace(native, "action", "acton", 1))},
		"it is empty":                                {"--config", WriteFile(t, dir, "empty", "\n")},
		"at byte 3":                                  {"--config", WriteFile(t, dir, "comma.json", "{ ,}")},
		"takes no argument":                          {"--form", "a=1"},
	} {
		expectFailure(t, RunCommand(t, "", args...), cause)
	}
	expectFailure(t, RunCommand(t, "a&%", "--form", "--mode", "strict"), "form.bad_escape at offset 2")
	expectFailure(t, RunCommand(t, strings.Repeat("a", 8<<20+1), "--form"), "a parameter may have 8 MiB")
}

func TestExplain(t *testing.T) {
	Expect(t, "explanation", RunCommand(t, "", "explain", "/\x1b/a%2fb"), CommandResult{Stdout: `/\x1B/a%2fb
 ^^^^        path.unescaped
 ^^^^        path.control
       ^^^   path.hex_case
       ^^^   path.encoded_slash

path.unescaped at offset 1: a character that must be percent-encoded
  Fixed, which percent-encodes it. To change that: in the path block, reject unescaped

path.control at offset 1: a control character, such as a line break
  Kept. To change that: in the path block, reject control

path.hex_case at offset 4: percent-encoding with hex digits in the wrong case
  Fixed, which changes the case. To change that: in the path block, keep hex_case or reject hex_case

path.encoded_slash at offset 4: a percent-encoded slash, which some servers take for a separator
  Kept. To change that: in the path block, fix encoded_slash or reject encoded_slash

Result under policy ` + DefaultPolicyID + `: rewritten
/%1B/a%2Fb
`})
	for input, want := range map[string]string{
		"/a":                                "No findings.",
		"x:y":                               "rejected for bad_target",
		"/%00?a=%":                          "query.bad_escape at offset 7",
		"/" + strings.Repeat("a", 70) + "|": "\naaa|\n   ^ ",
	} {
		if got := RunCommand(t, "", "explain", input).Stdout; !strings.Contains(got, want) {
			t.Errorf("%q: %q lacks %q", input, got, want)
		}
	}
}

func TestExplainFollowsTheAction(t *testing.T) {
	for action, want := range map[string][]string{
		"redirect": {"Fixed, which decodes it", "redirected\n/a?gclid\n"},
		"reject":   {"Refused under action reject", "Fixed, which removes the parameter", "to allow: action rewrite"},
		"pass":     {"pass. To change that: in the path block, reject needless_escape\n", "pass. To change that: action rewrite", "passed\n/%61?gclid\n"},
	} {
		config := WriteFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\nfix tracking_param\naction "+action+"\n}")
		got := RunCommand(t, "", "explain", "--config", config, "/%61?gclid").Stdout
		for _, part := range want {
			if !strings.Contains(got, part) {
				t.Errorf("action %s: %q lacks %q", action, got, part)
			}
		}
	}
}

// The setting that a rejection names must allow the request, as it is written.
func TestHintsAllow(t *testing.T) {
	e, tried := NewEdge(t), 0
	for _, v := range testkit.TargetVectors(t) {
		component, _, hasSetting := strings.Cut(v.Rejection, ".")
		if !hasSetting || strings.Contains(string(v.Settings), component+" reject") || !ReachesHandlers(HTTP1, v.Input) {
			continue
		}
		config := v.Settings.Directive()
		e.Serve(t, config)
		e.Get(t, v.Input)
		hint := e.OneEntry(t, HandlerLogger).Hint
		Expect(t, hint, strings.HasSuffix(hint, "# in the "+component+" block"), true)
		e.Serve(t, strings.TrimSuffix(config, "}")+"log off\n"+component+" {\n"+hint+"\n}\n}")
		res := e.Get(t, v.Input)
		cause, _, _ := strings.Cut(res.Header.Get("Canonicalize-Error"), ";")
		if res.Status != http.StatusOK {
			t.Errorf("%q with %q gets %d %s", v.Input, hint, res.Status, cause)
		}
		tried++
	}
	Expect(t, "enough hints were tried", tried > 20, true)
}
