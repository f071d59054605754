package harness

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// RouteLiterally is a router that takes the path as it is written, and answers for any name in a folder.
func RouteLiterally(w http.ResponseWriter, r *http.Request) {
	sent, _ := rawurl.CutQuery(r.URL.RequestURI())
	answerForPath(w, r, sent)
}

// routeLeniently decodes the path, and takes out its parameters and dots.
func routeLeniently(w http.ResponseWriter, r *http.Request) {
	answerForPath(w, r, path.Clean(pathParameter.ReplaceAllString(r.URL.Path, "")))
}

var pathParameter = regexp.MustCompile(`;[^/]*`)

func answerForPath(w http.ResponseWriter, r *http.Request, routed string) {
	if r.Method == http.MethodPost {
		body, _ := io.ReadAll(r.Body) // a part of it would differ from stock Caddy's
		w.Header().Set("X-Got-Body", string(body))
	}
	w.Header().Set("X-Got", r.URL.RequestURI())
	switch routed = strings.TrimPrefix(routed, "/app"); {
	case r.Method != http.MethodGet && r.Method != http.MethodPost:
		fmt.Fprintf(w, "WROTE %s %s", r.URL.RequestURI(), r.Header.Get("Destination"))
	case strings.HasPrefix(routed, "/admin/") || strings.HasPrefix(r.Host, "admin."):
		fmt.Fprint(w, "PROTECTED")
	default:
		fmt.Fprint(w, "public")
	}
}

// WaysToStayPrivate lists the redirects that a shared cache does not store, by the last segment of /me/.
var WaysToStayPrivate = map[string]struct {
	status       int
	field, value string
}{
	"private": {301, "Cache-Control", "private"}, "no-store": {308, "Cache-Control", "no-store"},
	"no-cache": {301, "Cache-Control", "no-cache"}, "stale": {301, "Cache-Control", "max-age=0"},
	"cookie": {301, "Set-Cookie", "session=1"}, "found": {302, "X-None", "1"}, "session": {307, "X-None", "1"},
}

// RouteWithRedirects wants a slash after a folder, lower-case hex, a capital and an empty query parameter.
// It sends each visitor to a page of their own.
func RouteWithRedirects(w http.ResponseWriter, r *http.Request) {
	sent, query := rawurl.CutQuery(r.RequestURI)
	visitor, name := r.Header.Get("X-Visitor"), path.Base(pathParameter.ReplaceAllString(sent, ""))
	way, isPersonal := WaysToStayPrivate[name]
	switch isFolder := name == "admin" || name == "public"; {
	case r.Method != http.MethodGet:
		RouteLiterally(w, r)
	case isPersonal && strings.Contains(r.RequestURI, "="+visitor):
		w.Header().Set("Cache-Control", "public, max-age=60")
		w.Header().Set("X-Got", r.RequestURI)
		fmt.Fprint(w, "PAGE OF ", visitor)
	case isPersonal:
		w.Header().Set(way.field, way.value)
		marker := map[bool]string{true: ";jsessionid=", false: "?view="}[name == "session"]
		w.Header().Set("Location", name+marker+visitor)
		w.WriteHeader(way.status)
	case isFolder && !strings.HasSuffix(sent, "/"):
		RedirectTo(w, "./"+path.Base(sent)+"/"+query)
	case name == "wiki":
		RedirectTo(w, "Wiki"+query)
	case name == "search" && query == "":
		RedirectTo(w, "?q=")
	case Habits["lower-case hex"](query) != query:
		RedirectTo(w, Habits["lower-case hex"](query))
	default:
		RouteLiterally(w, r)
	}
}
