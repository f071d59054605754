package harness

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A SiteKit holds the servers and files from which whole sites are generated.
// Every upstream serves the folder /admin, whose pages say PROTECTED.
type SiteKit struct {
	root, Hash                    string
	literal, Lenient, Redirecting string // HTTP upstreams
	FastCGI                       string
	DenyingAuth, RawPrefixAuth    string
	Rules, errorRoutes, Origins   map[string]string
	places                        []place
	servers                       []*httptest.Server
}

func NewSiteKit(t *testing.T) *SiteKit {
	k := &SiteKit{root: t.TempDir(), Hash: PasswordHash(t)}
	for name, text := range map[string]string{
		"admin/index.html": "PROTECTED", "admin/s.txt": "PROTECTED", "admin/tool/index.php": "PROTECTED",
		"public/index.html": "public", "public/s.txt": "public", "admin/somepage": "PROTECTED", "index.php": "", "error.html": "sorry",
	} {
		Must(t, os.MkdirAll(filepath.Join(k.root, filepath.Dir(name)), 0o755))
		WriteFile(t, k.root, name, text)
	}
	serve := func(answer http.HandlerFunc) string {
		server := httptest.NewServer(answer)
		t.Cleanup(server.Close)
		k.servers = append(k.servers, server)
		return server.Listener.Addr().String()
	}
	k.literal, k.Lenient, k.Redirecting = serve(RouteLiterally), serve(routeLeniently), serve(RouteWithRedirects)
	k.DenyingAuth = serve(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) })
	k.RawPrefixAuth = serve(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(strings.TrimPrefix(r.Header.Get("X-Forwarded-Uri"), "/app"), "/admin") {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() { _ = fcgi.Serve(listener, http.HandlerFunc(RouteLiterally)) }() // it ends with the listener
	k.FastCGI = listener.Addr().String()
	k.places = []place{AtTheTop, AtTheTop, WithAMatcher, inHandle, InHandlePath}
	k.writeParts()
	return k
}

// AddUnusualParts adds what no model of a config could predict.
func (k *SiteKit) AddUnusualParts() {
	k.places = append(k.places, AfterARewrite, InANamedRoute, AfterAPlugin, afterTracing)
	password := " {\nann " + k.Hash + "\n}"
	maps.Copy(k.Rules, map[string]string{
		"url_pattern": "@admin url_pattern ADMIN/*\nbasic_auth @admin" + password,
		"copy_response": "forward_auth " + k.RawPrefixAuth +
			" {\nuri /\n@denied status 403\nhandle_response @denied {\ncopy_response\n}\n}",
		"a host":                 "@admin host admin.HOST\nbasic_auth @admin" + password,
		"a matcher on orig_uri":  "@admin vars_regexp {orig_uri} ^(/app)?/admin/\nbasic_auth @admin" + password,
		"forward_auth, orig_uri": "forward_auth " + k.RawPrefixAuth + " {\nuri /\nheader_up X-Forwarded-Uri {orig_uri}\n}",
	})
}

// CloseConnections is for the end of a config. Caddy keeps a proxy's idle connections open for
// two minutes after a reload, so a long run would use up the process's file descriptors.
func (k *SiteKit) CloseConnections() {
	for _, server := range k.servers {
		server.CloseClientConnections()
	}
}

// writeParts lists what a site is made of. ADMIN is the protected folder as the client names it.
func (k *SiteKit) writeParts() {
	password := " {\nann " + k.Hash + "\n}"
	forwardAuth := func(matcher, server string) string { return "forward_auth " + matcher + server + " {\nuri /\n}" }
	k.Rules = map[string]string{
		"none":                     "",
		"basic_auth":               "basic_auth ADMIN/*" + password,
		"basic_auth with its root": "@admin path ADMIN ADMIN/*\nbasic_auth @admin" + password,
		"basic_auth but public":    "@closed not path PUBLIC/* /me/*\nbasic_auth @closed" + password,
		"basic_auth but a key":     "@keyless not query view=1\nbasic_auth @keyless" + password,
		"basic_auth for a pair":    "@search query q=*\nbasic_auth @search" + password,
		"forward_auth":             forwardAuth("ADMIN/* ", k.DenyingAuth),
		"forward_auth on raw text": forwardAuth("", k.RawPrefixAuth),
		"respond":                  "route ADMIN/* {\nrespond 403\n}",
		"respond by address":       "@outsider remote_ip 127.0.0.0/8\nroute @outsider {\nrespond 403\n}",
		"abort by path and address": "@outsider {\nremote_ip 127.0.0.0/8\npath ADMIN ADMIN/*\n}\n" +
			"route @outsider {\nabort\n}",
		"a gate of its own":   "handle ADMIN/* {\nreverse_proxy " + k.DenyingAuth + "\n}",
		"a handle of its own": "handle ADMIN/* {\nrespond 403\n}",
	}
	files, php := "root * "+k.root+"\n", "root * "+k.root+"\nphp_fastcgi "+k.FastCGI
	k.Origins = map[string]string{
		"literal": "reverse_proxy " + k.literal, "lenient": "reverse_proxy " + k.Lenient,
		"redirecting": "reverse_proxy " + k.Redirecting, "FastCGI": php,
		"files": files + "file_server", "listings": files + "file_server browse",
	}
	k.errorRoutes = map[string]string{
		"none": "", "text": "respond sorry {err.status_code}",
		"a page":    files + "rewrite * /error.html\nfile_server",
		"any file":  files + "try_files {path} {dir}index.html /error.html\nfile_server browse",
		"as sent":   files + "rewrite * {orig_uri}\nfile_server",
		"a proxy":   "reverse_proxy " + k.Lenient,
		"FastCGI":   php,
		"a matcher": "handle /public/* {\nrespond sorry\n}\nhandle {\nreverse_proxy " + k.literal + "\n}",
	}
}

// A place is where a generated site has its directive.
type place string

const (
	AtTheTop     place = "at the top"
	WithAMatcher place = "with a matcher"
	inHandle     place = "in handle"
	InHandlePath place = "in handle_path"

	AfterARewrite place = "after a rewrite"
	InANamedRoute place = "in a named route"
	AfterAPlugin  place = "after a plugin that reads the body"
	afterTracing  place = "after tracing"
)

// A GeneratedSite is one site's config, with and without its directive.
type GeneratedSite struct {
	Seed                      uint64
	Rule, origin, errorRoutes string // names of the kit's parts
	Place                     place
	Prefix                    string // that handle_path strips
	Policy                    policy.Policy
	Setting                   string // the action, or dry_run
	kit                       *SiteKit
}

func pickKey[V any](r *rand.Rand, choices map[string]V) string {
	return PickOne(r, slices.Sorted(maps.Keys(choices))...)
}

func PickOne[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func (k *SiteKit) Site(t Checker, seed uint64) GeneratedSite {
	r := rand.New(rand.NewPCG(seed, 16))
	s := GeneratedSite{
		Seed: seed, kit: k,
		Rule: pickKey(r, k.Rules), origin: pickKey(r, k.Origins), errorRoutes: pickKey(r, k.errorRoutes),
		Place:   PickOne(r, k.places...),
		Policy:  testkit.PolicyFromSeed(r.Uint64()),
		Setting: PickOne(r, "", "", "", "action redirect", "action redirect", "action reject", "action pass", "dry_run"),
	}
	if r.IntN(2) == 0 { // random policies seldom have several of these together
		s.Policy = PickOne[testkit.Settings](r, "tolerant", "strict | preset guard", "tolerant | query only page",
			"tolerant | preset guard cache | fix trailing_slash index_file tracking_param",
			"tolerant | fix path_case empty_value repeated_slash",
			"tolerant | fix backslash encoded_slash path_case path_param | query drop view").Policy(t)
	}
	if r.IntN(3) == 0 {
		s.origin = "redirecting"
	}
	if s.Place == InHandlePath {
		s.Prefix = "/app"
	}
	s.Policy.MaxLength = 4096
	if rules, _ := s.Policy.Resolve(); s.Setting == "action redirect" && policy.ActionRedirect.Validate(rules) != nil {
		s.Setting = ""
	}
	return s
}

// Directive returns the site's canonicalize directive.
func (s GeneratedSite) Directive() string { return Directive(s.Policy, s.Setting, "log off") }

// Directives returns the body of the site's block around a directive, which may be empty.
func (s GeneratedSite) Directives(directive string) string {
	var top, inner string
	seenPrefix := s.Prefix
	switch s.Place {
	case AtTheTop:
		top = directive
	case WithAMatcher:
		top = "@some path /public/* /me/* /admin*\n" + strings.Replace(directive, "canonicalize", "canonicalize @some", 1)
	case AfterAPlugin:
		top = "test_read_body\n" + directive
	case afterTracing:
		top = "tracing\n" + directive
	case AfterARewrite:
		top, inner, seenPrefix = "rewrite * /app{uri}\n", directive, "/app"
	case InANamedRoute:
		if directive != "" {
			inner = "invoke " + s.Host() + "\n"
		}
	default:
		inner = directive
	}
	// A route runs after handle, so a rule in one needs the upstream in a route too.
	rule, body := s.kit.Rules[s.Rule], "handle {\n"+inner+s.kit.Origins[s.origin]+"\n}"
	if s.Place == InHandlePath {
		body = strings.Replace(body, "handle {", "handle_path /app/* {", 1)
	}
	if strings.Contains(rule, "route ") {
		rule, body = "route {\n"+rule+"\n"+body+"\n}", ""
	}
	rule = strings.NewReplacer("ADMIN", seenPrefix+"/admin", "PUBLIC", seenPrefix+"/public", "HOST", s.Host()).Replace(rule)
	text := top + rule + "\n" + body + "\n"
	if errorRoutes := s.kit.errorRoutes[s.errorRoutes]; errorRoutes != "" {
		text += "handle_errors {\nheader X-Error-Route 1\n" + errorRoutes + "\n}\n"
	}
	return text
}

// NamedRoute returns what must stand outside the site's block.
func (s GeneratedSite) NamedRoute() string {
	if s.Place != InANamedRoute {
		return ""
	}
	return "&(" + s.Host() + ") {\n" + s.Directive() + "}\n"
}

func (s GeneratedSite) Host() string { return fmt.Sprintf("s%d.test", s.Seed) }

// Reads returns targets that try for the protected folder, and for a visitor's own page.
func (s GeneratedSite) Reads() (targets []string) {
	r := rand.New(rand.NewPCG(s.Seed, 17))
	for range 10 {
		targets = append(targets, s.Prefix+
			PickOne(r, "", "", "", "", "/", "/public/..", `/public/x\..\..`, "/public/..;", "/public/x%2F..%2F..", "/.")+
			PickOne(r, "/admin", "/admin", "/admin", "/admin;x", "/%61dmin", "/ADMIN", "/admin%00", "/public")+
			PickOne(r, "", "/", "/s.txt", "/s.txt", "/index.html", "/tool", "%2Fs.txt", "/%00", "/x/..", "/s.txt;x")+
			PickOne(r, "", "", "", "?%", "?utm_id=1", "?a=%2F&b=%c3%a9", "?%ff", "?view=1"))
	}
	for i := 0; i < 4 && s.origin == "redirecting"; i++ {
		targets = append(targets, s.Prefix+"/me/"+pickKey(r, WaysToStayPrivate)+
			PickOne(r, "", "?utm_id=1", "?a=%7e", ";a"))
	}
	return targets
}

// Links returns legitimate links to public pages.
func (s GeneratedSite) Links() (targets []string) {
	r := rand.New(rand.NewPCG(s.Seed, 19))
	for range 4 {
		targets = append(targets, s.Prefix+"/public"+
			PickOne(r, "", "/", "/s.txt", "/index.html", "/wiki", "/Wiki", "/search", "/s.txt;jsessionid=1")+
			PickOne(r, "", "", "?utm_id=1", "?view=1", "?view=1&page=2&a=%7e", "?q="))
	}
	return targets
}

// Writes returns requests with a name that path_param, index_file or dot_segment would change.
func (s GeneratedSite) Writes() (requests []Request) {
	r := rand.New(rand.NewPCG(s.Seed, 18))
	name := func() string {
		return s.Prefix + "/public/" + PickOne(r, "report;v2.txt", "a;v2/b", "a;jsessionid=1;v2", "index.html",
			"%69ndex.html", "up/../report", "tags/%2E%2E", "./report", "a/%2e", "%7ea%2fb")
	}
	for range 2 {
		moving := http.Header{"Destination": {name()}}
		requests = append(requests,
			Request{Method: PickOne(r, "PUT", "DELETE", "PATCH"), Target: name()},
			Request{Method: PickOne(r, "MOVE", "COPY"), Target: s.Prefix + "/public/a", Header: moving})
	}
	return requests
}

var (
	GeneratedSites = flag.Uint64("sites", 400, "how many configs the differential test generates")
	FirstSite      = flag.Uint64("first-site", 0, "the seed of the first of them")
)
