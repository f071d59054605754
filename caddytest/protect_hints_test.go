package caddytest

import (
	"net/http"
	"strings"
	"testing"
)

func TestAnHonestLinkIsAdmittedAsItsHintSays(t *testing.T) {
	e := newEdge(t)
	for _, link := range []string{"/admin.css", "/Admin/x", "/index.php/admin/x"} {
		e.serve(t, "canonicalize {\nprotect /admin /admin/*\n}")
		expect(t, link, e.get(t, link).status, http.StatusBadRequest)
		hint := e.oneEntry(t, handlerLogger).Hint
		if !strings.Contains(hint, "read the path as /admin") ||
			!strings.Contains(hint, "list its path in protect too") ||
			strings.Contains(hint, link) {
			t.Errorf("%s has the hint %q", link, hint)
		}
		e.serve(t, "canonicalize {\nprotect /admin /admin/* "+link+"\n}")
		for _, target := range []string{link, "/admin/x", "/admin/users.php"} {
			expect(t, target, e.get(t, target).status, http.StatusOK)
		}
	}
}

func TestExplainSaysHowAPathIsDisguised(t *testing.T) {
	config := writeFile(t, t.TempDir(), "Caddyfile", ":80\ncanonicalize {\nprotect /admin/*\n}")
	got := runCommand(t, "", "explain", "--config", config, "/Admin;x/y?a").stdout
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
