package commands

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestALegitimateLinkIsAllowedAsItsHintSays(t *testing.T) {
	e := NewEdge(t)
	for _, link := range []string{"/admin.css", "/index.php/admin/x"} {
		e.Serve(t, "canonicalize {\nprotect /admin /admin/*\n}")
		Expect(t, link, e.Get(t, link).Status, http.StatusBadRequest)
		hint := e.OneEntry(t, HandlerLogger).Hint
		if !strings.Contains(hint, "read the path as /admin") ||
			!strings.Contains(hint, "list its path in protect too") ||
			strings.Contains(hint, link) {
			t.Errorf("%s has the hint %q", link, hint)
		}
		e.Serve(t, "canonicalize {\nprotect /admin /admin/* "+link+"\n}")
		for _, target := range []string{link, "/admin/x", "/admin/users.php"} {
			Expect(t, target, e.Get(t, target).Status, http.StatusOK)
		}
	}
}

func TestExplainSaysHowAPathIsDisguised(t *testing.T) {
	config := WriteFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\nprotect /admin/*\n}")
	got := RunCommand(t, "", "explain", "--config", config, "/Admin;x/y?a").Stdout
	for _, part := range []string{
		"\n^^^^^^^^^^    path.disguised\n",
		"because a server that ignores case and cuts a segment at a semicolon can read the path as /admin/*.\n",
		"the access rule must then cover it",
	} {
		if !strings.Contains(got, part) {
			t.Errorf("%q lacks %q", got, part)
		}
	}
}
