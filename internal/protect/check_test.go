package protect

import (
	"strings"
	"testing"
)

func TestWhatIsRejected(t *testing.T) {
	for _, c := range []struct{ entries, rejected, allowed string }{
		{"/admin /admin/*", "/Admin /admin;v/x /admin%2Fx /index.php/admin/x /admin.json", "/admin/x.php /administer /x/admin"},
		{"/metrics", "/metrics;a/b /metrics/ /metrics%23x", "/metrics /metrics/a /metric;s"},
		{"/up/*.php", "/up/a.php/x /up/a.php;v /up/a.php/ /up/a%2Fb.php /up/a.php.", "/up/a.php /up/A.PHP /up/2026/a.php /up/a.phpx"},
		{"/t/*/admin/*", "/t/a/admin;v/x /t/a%2Fadmin/x /t//a/admin/x", "/t/a/admin/x /t/a/admins/x /t/a/b/admin/x"},
		{"*.css", "/account;x.css /account%3F.css /account%23.css /account.php/x.css /a.css/", "/a.css /a/b.CSS /a;v/b /a.css.map"},
		{"*/.git/*", "/a/.git;v/config /a/.git%2Fconfig /a/.git./config", "/a/.git/config /a/.github/x /a.git/config"},

		// A listed prefix excuses the characters that it contains, and no others.
		{"/pluginfile.php/* *.png", "/other.php/1/a.png /pluginfile.php/a;.png", "/pluginfile.php/1/a.png"},
		{"/account/* *.css", "/account/me;x.css", "/account/me.css"},
		{"/up/* *.php", "/up/a.php/x", "/up/a.php"},
		{"/account;x.css *.css", "/account;y.css", "/account;x.css"},
	} {
		set := New(strings.Fields(c.entries))
		for path := range strings.FieldsSeq(c.rejected) {
			if listed, _ := Check(set, path); listed == "" || set.IsFarFrom(path) {
				t.Errorf("%s is allowed under %s", path, c.entries)
			}
		}
		for path := range strings.FieldsSeq(c.allowed) {
			if listed, how := Check(set, path); listed != "" {
				t.Errorf("%s is rejected under %s: %s", path, c.entries, how.Describe(listed))
			}
		}
	}
}

func TestARejectionSaysWhichServerDisagrees(t *testing.T) {
	set := New([]string{"/up/*.php", "*.css"})
	for path, want := range map[string]string{
		"/up/a.php;v":        "a server that ends the path at a semicolon can read the path as /up/*.php",
		"/up/a.php/x":        "a server that runs a PHP script whatever follows its name can read the path as /up/*.php",
		"/account%3F.css":    "the path matches *.css, but not for a server that decodes percent-encoding and ends the path at ?, # or byte 0",
		"/account.php/x.css": "the path matches *.css, but not for a server that runs a PHP script whatever follows its name",
	} {
		if listed, how := Check(set, path); how.Describe(listed) != want {
			t.Errorf("%s: got %q, want %q", path, how.Describe(listed), want)
		}
	}
}

func TestEntryToAllow(t *testing.T) {
	for _, c := range []struct{ entry, path, want string }{
		{"/npm/@secret/*", "/npm/@secret%2Fcore", "/npm/@secret%2F*"},
		{"/npm/*/private/*", "/npm/@a%2Fprivate%2Fcore", "/npm/@a%2Fprivate%2F*"},
		{"/admin/*", "/Admin/x", "/Admin/*"},
		{"/metrics", "/Metrics", "/Metrics"},

		// Caddy's matcher finds these outside, so listing them would open the bypass again.
		{"/admin/*", "/admin;x/users", ""},
		{"/admin/*", "/%2561dmin/x", ""},
		{"*.css", "/account;x.css", ""},
		{"*.php", "/a.php/x", ""},
	} {
		listed, how := Check(New([]string{c.entry}), c.path)
		if got := EntryToAllow(c.path, listed, how); listed == "" || got != c.want {
			t.Errorf("%s under %s: got %q for %q, want %q", c.path, c.entry, got, listed, c.want)
		}
		if c.want == "" {
			continue
		}
		if listed, _ := Check(New([]string{c.entry, c.want}), c.path); listed != "" {
			t.Errorf("%s is still rejected with %s", c.path, c.want)
		}
	}
}

func TestALongPathIsRejectedOnlyIfItIsAmbiguous(t *testing.T) {
	set := New([]string{"*.css", "/t/*/admin/*"})
	for path, isRejected := range map[string]bool{
		strings.Repeat("/ab", 5000) + ".css":            false,
		strings.Repeat("/a%2Fb", 2500) + ".js":          false,
		strings.Repeat("/a%2Fb", 2500) + ".css":         true, // for the work that it would take
		"/t/" + strings.Repeat("a", 15000) + "/admin/x": false,
	} {
		if listed, _ := Check(set, path); (listed != "") != isRejected {
			t.Errorf("%.20s…%s: got %q", path, path[len(path)-10:], listed)
		}
	}
}
