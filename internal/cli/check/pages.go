package check

import (
	"cmp"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// An upstream is a proxy, PHP or a file server.
type upstream struct {
	*routes.Step
	name          string // two with one name have the same pages
	root          string
	isPHP, isFile bool
}

var sameMachine = strings.NewReplacer("127.0.0.1:", "localhost:", "[::1]:", "localhost:", " :", " localhost:")

func (s *site) findUpstreams() {
	for _, step := range s.Steps {
		if !step.Serves() {
			continue
		}
		transport := routes.Member[struct{ Protocol, Root string }](step.Handler, "transport")
		u := &upstream{Step: step, name: step.Name, isFile: step.Name == "file_server"}
		u.root = cmp.Or(transport.Root, routes.Member[string](step.Handler, "root"))
		if transport.Protocol == "fastcgi" {
			u.name = "php_fastcgi"
		}
		u.isPHP = strings.HasPrefix(u.name, "php")
		for _, address := range routes.Member[[]struct{ Dial string }](step.Handler, "upstreams") {
			u.name += sameMachine.Replace(" " + address.Dial)
		}
		headers := routes.Member[struct{ Request struct{ Set http.Header } }](step.Handler, "headers")
		if host := headers.Request.Set.Get("Host"); host != "" && !strings.Contains(host, "{") {
			u.name += " (" + host + ")"
		}
		s.upstreams = append(s.upstreams, u)
	}
}

// A page is an upstream together with what it gets.
type page struct {
	*upstream
	root   string
	path   string // percent-encoded
	query  string
	script string // that PHP runs; path is then the one in REQUEST_URI
}

var scriptName = regexp.MustCompile(`(?i)^.*?\.php`)

func (w *walk) reach(u *upstream) (hasEnded bool) {
	if u.isFile && routes.Member[bool](u.Handler, "pass_thru") && !w.files.has(w.request.URL.Path) {
		return false
	}
	w.page = page{upstream: u, root: cmp.Or(u.root, w.page.root), path: "/" + strings.TrimPrefix(w.path(), "/")}
	w.page.query = w.request.URL.RawQuery
	switch {
	case u.isPHP:
		w.page.script = scriptName.FindString(path.Join("/", w.request.URL.Path))
		if original, _ := w.request.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); !w.isScript() {
			w.page.path = original.URL.EscapedPath()
		}
	case !u.isFile:
		w.page.root = ""
	}
	return true
}

// isScript tells a script that the client has named from a front controller.
func (w *walk) isScript() bool { return w.page.script != "/index.php" && w.page.script != "" }

// isSame reports whether a server could take p for a plain page. If that has no upstream, any will do.
func (p page) isSame(plain page) bool {
	switch {
	case p.query == "" && plain.query != "": // the rule is about a parameter that the policy removes
		return false
	case p.upstream == nil || (plain.upstream != nil && (p.name != plain.name || p.root != plain.root)):
		return false
	case p.isFile:
		return fileName(p.path) == fileName(plain.path)
	case p.isPHP && strings.HasSuffix(plain.path, ".php"):
		return p.script == rawurl.Decode(plain.path)
	case p.isPHP && p.script != plain.script:
		return false
	}
	// Some routers resolve no dot segments, and some run a script whatever follows its name.
	unresolved, _, _ := strings.Cut(p.path, "/..")
	want := interpret(plain.path)
	if p.isPHP {
		return strings.TrimSuffix(strings.TrimPrefix(unresolved, p.script), "/") == strings.TrimSuffix(plain.path, "/")
	}
	return interpret(p.path) == want || interpret(unresolved) == want || scriptName.FindString(p.path) == want
}

func fileName(escaped string) string {
	if strings.HasSuffix(escaped, "/") {
		escaped += "index.html"
	}
	return path.Clean(rawurl.Decode(escaped))
}

var pathParameter = regexp.MustCompile(`;[^/]*`)

// interpret reads a path as the most lenient of servers would. One that leads above the root keeps its "..".
func interpret(escaped string) string {
	if strings.Contains(escaped, ";") {
		escaped = pathParameter.ReplaceAllString(escaped, "")
	}
	decoded := strings.ToLower(strings.ReplaceAll(rawurl.Decode(escaped), `\`, "/"))
	return strings.TrimSuffix("/"+path.Clean("."+decoded), "/index.html")
}
