package reroute_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A probe stands in for the handler, and records its position under its name.
type probe struct {
	config.Settings
}

var (
	layouts   = map[*caddyhttp.Server]*reroute.Layout{}
	positions = map[string]*reroute.Position{}
)

func init() {
	caddy.RegisterModule(probe{})
	httpcaddyfile.RegisterHandlerDirective("canonicalize", func(h httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
		settings, err := config.Parse(h.Dispenser)
		return &probe{settings}, err
	})
	httpcaddyfile.RegisterDirectiveOrder("canonicalize", httpcaddyfile.Before, "map")
}

func (probe) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.canonicalize", New: func() caddy.Module { return new(probe) }}
}

func (*probe) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	return next.ServeHTTP(w, r)
}

func (p *probe) Provision(ctx caddy.Context) error {
	server := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if layouts[server] == nil {
		layouts[server] = reroute.NewLayout(server, routes.FromLoading(server))
	}
	d, err := decide.New(p.Settings)
	if err == nil {
		positions[p.Name], err = layouts[server].Locate(ctx, d)
	}
	return err
}

// The tests write a config on one line, with "; " for a line break, and a capital for a directive of that name.
var (
	directive = regexp.MustCompile(`\b([A-D])\b( /[^\s;]+)?( redirects)?`)
	lines     = strings.NewReplacer("; ", "\n", " { ", " {\n", " }", "\n}", " redirects", "\naction redirect")
)

// provision returns the only server of a config, which it does not start.
func provision(t *testing.T, caddyfile string) (server *caddyhttp.Server) {
	t.Helper()
	t.Setenv("XDG_DATA_HOME", t.TempDir())
	clear(layouts)
	clear(positions)
	caddyfile = lines.Replace("{\nauto_https off\n}\n" + directive.ReplaceAllString(caddyfile, "canonicalize$2 { name $1$3 }"))
	text, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	cfg := new(caddy.Config)
	if err = cmp.Or(err, json.Unmarshal(text, cfg)); err == nil {
		err = caddy.Validate(cfg)
	}
	if err != nil {
		t.Fatalf("%s: %v", caddyfile, err)
	}
	if len(layouts) != 1 {
		t.Fatalf("%s: %d servers have a directive", caddyfile, len(layouts))
	}
	return slices.Collect(maps.Keys(layouts))[0]
}

func describePositions() string {
	var all []string
	for _, name := range slices.Sorted(maps.Keys(positions)) {
		text := name + map[bool]string{true: " late", false: " first"}[positions[name].IsLate]
		if positions[name].IsInResponse {
			text += " in a response"
		}
		all = append(all, text)
	}
	return strings.Join(all, ", ")
}

// This also pins the order in which Caddy provisions routes. In any other, no directive would be first.
func TestWhichDirectiveIsFirst(t *testing.T) {
	const proxy = "reverse_proxy app:80"
	for site, want := range map[string]string{
		"A; header X 1":       "A first",
		"A /a/*; B /b/*; C":   "A first, B first, C first",
		"route { A }":         "A first",
		"A redirects":         "A first",
		"A /a/* redirects; B": "A late, B first",
		"tracing; A":          "A late",
		"route /a/* { A }":    "A late",
		"A /a/*; handle /b/* { B }; handle { C }":                              "A first, B late, C late",
		"route { A /a/*; header X 1; B }":                                      "A first, B late",
		"tracing; A; handle_errors { B }":                                      "A late, B first",
		"A; handle_errors 404 { B }":                                           "A first, B late",
		proxy + " { handle_response { A } }":                                   "A first in a response",
		"tracing; " + proxy + " { handle_response { A } }":                     "A late in a response",
		"&(n) { A } | invoke n":                                                "A first",
		"&(n) { header /x X 1; route { A } } | invoke n":                       "A late",
		"&(n) { A } | invoke /a/* n":                                           "A late",
		"&(n) { A } | tracing; " + proxy + " { handle_response { invoke n } }": "A late in a response",
	} {
		named, directives, hasNamed := strings.Cut(site, " | ")
		if !hasNamed {
			named, directives = "", site
		}
		for _, start := range []string{":80", "http://a.test", "http://other.test { tracing; handle_errors { tracing } }; :80"} {
			provision(t, named+"; "+start+" { "+directives+" }")
			if got := describePositions(); got != want {
				t.Errorf("%s in %s: got %q, want %q", site, start, got, want)
			}
		}
	}
}

func TestOnlyASiteThatNeedsAGateHasOne(t *testing.T) {
	server := provision(t, "http://a.test { A; header X 1 }; http://b.test { tracing; B }; http://c.test { header X 1 }; "+
		"http://d.test { tracing; canonicalize { dry_run } }")
	var got []string
	for _, route := range server.Routes {
		got = append(got, fmt.Sprintf("%T", route.Handlers[0].(*caddyhttp.Subroute).Routes[0].Handlers[0]))
	}
	if want := "[*reroute_test.probe *reroute.gate *headers.Handler *tracing.Tracing]"; fmt.Sprint(got) != want {
		t.Errorf("the sites start with %s, want %s", got, want)
	}
}

func TestInAnotherOrderOfProvisioningNoDirectiveIsFirst(t *testing.T) {
	clear(positions)
	route := func(handlers ...string) (r caddyhttp.Route) {
		for _, handler := range handlers {
			r.HandlersRaw = append(r.HandlersRaw, json.RawMessage(handler))
		}
		return r
	}
	server := &caddyhttp.Server{Routes: caddyhttp.RouteList{
		route(`{"handler": "canonicalize", "name": "A"}`),
		route(`{"handler": "vars"}`, `{"handler": "canonicalize", "name": "B"}`),
	}}
	ctx, cancel := caddy.NewContext(caddy.Context{Context: context.WithValue(t.Context(), caddyhttp.ServerCtxKey, server)})
	defer cancel()
	for i := range slices.Backward(server.Routes) {
		if err := server.Routes[i].Provision(ctx, nil); err != nil {
			t.Fatal(err)
		}
	}
	if got := describePositions(); got != "A late, B late" {
		t.Errorf("got %q", got)
	}
}
