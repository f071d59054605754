package caddytest

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A siteKit holds the servers and files from which whole sites are generated.
// Every origin serves the folder /admin, whose pages say PROTECTED.
type siteKit struct {
	root, hash                    string
	literal, lenient, redirecting string // HTTP origins
	fastCGI                       string
	denyingAuth, rawPrefixAuth    string
	rules, errorRoutes, origins   map[string]string
	places                        []place
	servers                       []*httptest.Server
}

func newSiteKit(t *testing.T) *siteKit {
	k := &siteKit{root: t.TempDir(), hash: passwordHash(t)}
	for name, text := range map[string]string{
		"admin/index.html": "PROTECTED", "admin/s.txt": "PROTECTED", "admin/tool/index.php": "PROTECTED",
		"public/index.html": "public", "public/s.txt": "public", "index.php": "", "error.html": "sorry",
	} {
		must(t, os.MkdirAll(filepath.Join(k.root, filepath.Dir(name)), 0o755))
		writeFile(t, k.root, name, text)
	}
	serve := func(answer http.HandlerFunc) string {
		server := httptest.NewServer(answer)
		t.Cleanup(server.Close)
		k.servers = append(k.servers, server)
		return server.Listener.Addr().String()
	}
	k.literal, k.lenient, k.redirecting = serve(routeLiterally), serve(routeLeniently), serve(routeWithRedirects)
	k.denyingAuth = serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	k.rawPrefixAuth = serve(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(strings.TrimPrefix(r.Header.Get("X-Forwarded-Uri"), "/app"), "/admin") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = fcgi.Serve(listener, http.HandlerFunc(routeLiterally)) }() // it ends with the listener
	k.fastCGI = listener.Addr().String()
	k.places = []place{atTheTop, atTheTop, withAMatcher, inHandle, inHandlePath}
	k.writeParts()
	return k
}

// addUnusualParts adds what no model of a config could predict.
func (k *siteKit) addUnusualParts() {
	k.places = append(k.places, afterARewrite, inANamedRoute, afterAPlugin, afterTracing)
	password := " {\nann " + k.hash + "\n}"
	maps.Copy(k.rules, map[string]string{
		"url_pattern": "@admin url_pattern ADMIN/*\nbasic_auth @admin" + password,
		"copy_response": "forward_auth " + k.rawPrefixAuth +
			" {\nuri /\n@denied status 403\nhandle_response @denied {\ncopy_response\n}\n}",
		"a host":                 "@admin host admin.HOST\nbasic_auth @admin" + password,
		"a matcher on orig_uri":  "@admin vars_regexp {orig_uri} ^(/app)?/admin/\nbasic_auth @admin" + password,
		"forward_auth, orig_uri": "forward_auth " + k.rawPrefixAuth + " {\nuri /\nheader_up X-Forwarded-Uri {orig_uri}\n}",
	})
}

// closeConnections is for the end of a config. Caddy keeps a proxy's idle connections open for
// two minutes after a reload, so a long run would use up the process's file descriptors.
func (k *siteKit) closeConnections() {
	for _, server := range k.servers {
		server.CloseClientConnections()
	}
}

// writeParts lists what a site is made of. ADMIN is the protected folder as the client names it.
func (k *siteKit) writeParts() {
	password := " {\nann " + k.hash + "\n}"
	forwardAuth := func(matcher, server string) string { return "forward_auth " + matcher + server + " {\nuri /\n}" }
	k.rules = map[string]string{
		"none":                     "",
		"basic_auth":               "basic_auth ADMIN/*" + password,
		"basic_auth with its root": "@admin path ADMIN ADMIN/*\nbasic_auth @admin" + password,
		"basic_auth but public":    "@closed not path PUBLIC/* /me/*\nbasic_auth @closed" + password,
		"basic_auth but a key":     "@keyless not query view=1\nbasic_auth @keyless" + password,
		"basic_auth for a pair":    "@search query q=*\nbasic_auth @search" + password,
		"forward_auth":             forwardAuth("ADMIN/* ", k.denyingAuth),
		"forward_auth on raw text": forwardAuth("", k.rawPrefixAuth),
		"respond":                  "route ADMIN/* {\nrespond 403\n}",
		"respond by address":       "@outsider remote_ip 127.0.0.0/8\nroute @outsider {\nrespond 403\n}",
		"abort by path and address": "@outsider {\nremote_ip 127.0.0.0/8\npath ADMIN ADMIN/*\n}\n" +
			"route @outsider {\nabort\n}",
		"a gate of its own":   "handle ADMIN/* {\nreverse_proxy " + k.denyingAuth + "\n}",
		"a handle of its own": "handle ADMIN/* {\nrespond 403\n}",
	}
	files, php := "root * "+k.root+"\n", "root * "+k.root+"\nphp_fastcgi "+k.fastCGI
	k.origins = map[string]string{
		"literal": "reverse_proxy " + k.literal, "lenient": "reverse_proxy " + k.lenient,
		"redirecting": "reverse_proxy " + k.redirecting, "FastCGI": php,
		"files": files + "file_server", "listings": files + "file_server browse",
	}
	k.errorRoutes = map[string]string{
		"none": "", "text": "respond sorry {err.status_code}",
		"a page":    files + "rewrite * /error.html\nfile_server",
		"any file":  files + "try_files {path} {dir}index.html /error.html\nfile_server browse",
		"as sent":   files + "rewrite * {orig_uri}\nfile_server",
		"a proxy":   "reverse_proxy " + k.lenient,
		"FastCGI":   php,
		"a matcher": "handle /public/* {\nrespond sorry\n}\nhandle {\nreverse_proxy " + k.literal + "\n}",
	}
}

// routeLiterally is a router that takes the path as it is spelled, and answers for any name in a folder.
func routeLiterally(w http.ResponseWriter, r *http.Request) {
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

// waysToStayPrivate lists the redirects that a shared cache does not store, by the last segment of /me/.
var waysToStayPrivate = map[string]struct {
	status       int
	field, value string
}{
	"private": {301, "Cache-Control", "private"}, "no-store": {308, "Cache-Control", "no-store"},
	"no-cache": {301, "Cache-Control", "no-cache"}, "stale": {301, "Cache-Control", "max-age=0"},
	"cookie": {301, "Set-Cookie", "session=1"}, "found": {302, "X-None", "1"}, "session": {307, "X-None", "1"},
}

// routeWithRedirects wants a slash after a folder, lower-case hex, a capital and an empty pair.
// It sends each visitor to a page of their own.
func routeWithRedirects(w http.ResponseWriter, r *http.Request) {
	sent, query := rawurl.CutQuery(r.RequestURI)
	visitor, name := r.Header.Get("X-Visitor"), path.Base(pathParameter.ReplaceAllString(sent, ""))
	way, isPersonal := waysToStayPrivate[name]
	switch isFolder := name == "admin" || name == "public"; {
	case r.Method != http.MethodGet:
		routeLiterally(w, r)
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
		redirectTo(w, "./"+path.Base(sent)+"/"+query)
	case name == "wiki":
		redirectTo(w, "Wiki"+query)
	case name == "search" && query == "":
		redirectTo(w, "?q=")
	case habits["lower-case hex"](query) != query:
		redirectTo(w, habits["lower-case hex"](query))
	default:
		routeLiterally(w, r)
	}
}

// A place is where a generated site has its instance.
type place string

const (
	atTheTop     place = "at the top"
	withAMatcher place = "with a matcher"
	inHandle     place = "in handle"
	inHandlePath place = "in handle_path"

	afterARewrite place = "after a rewrite"
	inANamedRoute place = "in a named route"
	afterAPlugin  place = "after a plugin that reads the body"
	afterTracing  place = "after tracing"
)

// A generatedSite is one site's config, with and without its instance.
type generatedSite struct {
	seed                      uint64
	rule, origin, errorRoutes string // names of the kit's parts
	place                     place
	prefix                    string // that handle_path strips
	policy                    policy.Policy
	setting                   string // the action, or dry_run
	kit                       *siteKit
}

func pickKey[V any](r *rand.Rand, choices map[string]V) string {
	return pickOne(r, slices.Sorted(maps.Keys(choices))...)
}

func pickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (k *siteKit) site(t checker, seed uint64) generatedSite {
	r := rand.New(rand.NewPCG(seed, 16))
	s := generatedSite{
		seed: seed, kit: k,
		rule: pickKey(r, k.rules), origin: pickKey(r, k.origins), errorRoutes: pickKey(r, k.errorRoutes),
		place:   pickOne(r, k.places...),
		policy:  testkit.PolicyFromSeed(r.Uint64()),
		setting: pickOne(r, "", "", "", "action redirect", "action redirect", "action reject", "action pass", "dry_run"),
	}
	if r.IntN(2) == 0 { // random policies seldom have several of these together
		s.policy = pickOne[testkit.Settings](r, "tolerant", "strict | preset guard", "tolerant | query only page",
			"tolerant | preset guard cache | fix trailing_slash index_file tracking_param",
			"tolerant | fix path_case empty_value repeated_slash",
			"tolerant | fix backslash encoded_slash path_case path_param | query drop view").Policy(t)
	}
	if r.IntN(3) == 0 {
		s.origin = "redirecting"
	}
	if s.place == inHandlePath {
		s.prefix = "/app"
	}
	s.policy.MaxLength = 4096
	if rules, _ := s.policy.Resolve(); s.setting == "action redirect" && policy.ActionRedirect.Validate(rules) != nil {
		s.setting = ""
	}
	return s
}

// instance returns the site's canonicalize directive.
func (s generatedSite) instance() string { return directive(s.policy, s.setting, "log off") }

// directives returns the body of the site's block around an instance, which may be empty.
func (s generatedSite) directives(instance string) string {
	var top, inner string
	seenPrefix := s.prefix
	switch s.place {
	case atTheTop:
		top = instance
	case withAMatcher:
		top = "@some path /public/* /me/* /admin*\n" + strings.Replace(instance, "canonicalize", "canonicalize @some", 1)
	case afterAPlugin:
		top = "test_read_body\n" + instance
	case afterTracing:
		top = "tracing\n" + instance
	case afterARewrite:
		top, inner, seenPrefix = "rewrite * /app{uri}\n", instance, "/app"
	case inANamedRoute:
		if instance != "" {
			inner = "invoke " + s.host() + "\n"
		}
	default:
		inner = instance
	}
	// A route runs after handle, so a rule in one needs the origin in a route too.
	rule, body := s.kit.rules[s.rule], "handle {\n"+inner+s.kit.origins[s.origin]+"\n}"
	if s.place == inHandlePath {
		body = strings.Replace(body, "handle {", "handle_path /app/* {", 1)
	}
	if strings.Contains(rule, "route ") {
		rule, body = "route {\n"+rule+"\n"+body+"\n}", ""
	}
	rule = strings.NewReplacer("ADMIN", seenPrefix+"/admin", "PUBLIC", seenPrefix+"/public", "HOST", s.host()).Replace(rule)
	text := top + rule + "\n" + body + "\n"
	if errorRoutes := s.kit.errorRoutes[s.errorRoutes]; errorRoutes != "" {
		text += "handle_errors {\nheader X-Error-Route 1\n" + errorRoutes + "\n}\n"
	}
	return text
}

// namedRoute returns what must stand outside the site's block.
func (s generatedSite) namedRoute() string {
	if s.place != inANamedRoute {
		return ""
	}
	return "&(" + s.host() + ") {\n" + s.instance() + "}\n"
}

func (s generatedSite) host() string { return fmt.Sprintf("s%d.test", s.seed) }

// reads returns targets that try for the protected folder, and for a visitor's own page.
func (s generatedSite) reads() (targets []string) {
	r := rand.New(rand.NewPCG(s.seed, 17))
	for range 10 {
		targets = append(targets, s.prefix+
			pickOne(r, "", "", "", "", "/", "/public/..", `/public/x\..\..`, "/public/..;", "/public/x%2F..%2F..", "/.")+
			pickOne(r, "/admin", "/admin", "/admin", "/admin;x", "/%61dmin", "/ADMIN", "/admin%00", "/public")+
			pickOne(r, "", "/", "/s.txt", "/s.txt", "/index.html", "/tool", "%2Fs.txt", "/%00", "/x/..", "/s.txt;x")+
			pickOne(r, "", "", "", "?%", "?utm_id=1", "?a=%2F&b=%c3%a9", "?%ff", "?view=1"))
	}
	for i := 0; i < 4 && s.origin == "redirecting"; i++ {
		targets = append(targets, s.prefix+"/me/"+pickKey(r, waysToStayPrivate)+
			pickOne(r, "", "?utm_id=1", "?a=%7e", ";a"))
	}
	return targets
}

// links returns honest links to public pages.
func (s generatedSite) links() (targets []string) {
	r := rand.New(rand.NewPCG(s.seed, 19))
	for range 4 {
		targets = append(targets, s.prefix+"/public"+
			pickOne(r, "", "/", "/s.txt", "/index.html", "/wiki", "/Wiki", "/search", "/s.txt;jsessionid=1")+
			pickOne(r, "", "", "?utm_id=1", "?view=1", "?view=1&page=2&a=%7e", "?q="))
	}
	return targets
}

// writes returns requests with a name that path_param, index_file or dot_segment would change.
func (s generatedSite) writes() (requests []request) {
	r := rand.New(rand.NewPCG(s.seed, 18))
	name := func() string {
		return s.prefix + "/public/" + pickOne(r, "report;v2.txt", "a;v2/b", "a;jsessionid=1;v2", "index.html",
			"%69ndex.html", "up/../report", "tags/%2E%2E", "./report", "a/%2e", "%7ea%2fb")
	}
	for range 2 {
		moving := http.Header{"Destination": {name()}}
		requests = append(requests,
			request{method: pickOne(r, "PUT", "DELETE", "PATCH"), target: name()},
			request{method: pickOne(r, "MOVE", "COPY"), target: s.prefix + "/public/a", header: moving})
	}
	return requests
}
