package routes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddycanonicalize/caddy-canonicalize"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// The tests write a Caddyfile on one line. <a> is a directive named a.
var expand = strings.NewReplacer("; ", "\n", " { ", " {\n", " }", "\n}", "<", "canonicalize {\nname ", ">", "\n}")

func parse(t *testing.T, text string) *routes.Config {
	t.Helper()
	config := []byte(text)
	if !strings.HasPrefix(text, "{") {
		var err error
		if config, _, err = caddyconfig.GetAdapter("caddyfile").Adapt([]byte(expand.Replace(text)), nil); err != nil {
			t.Fatal(err)
		}
	}
	model, err := routes.Parse(config)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func nameOf(h *routes.Handler) string {
	if h == nil {
		return "none"
	}
	return routes.Member[string](h, "name")
}

func directives(steps []*routes.Step) (names []string, byName map[string]routes.Position) {
	byName = map[string]routes.Position{}
	for _, step := range steps {
		if step.IsDirective() {
			names, byName[nameOf(step.Handler)] = append(names, nameOf(step.Handler)), step.Position
		}
	}
	return names, byName
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}

func TestTheWalkEntersEverything(t *testing.T) {
	server := parse(t, "&(r) { <named> }; a.test { handle_errors { <error> }; <top>; invoke r; invoke r; "+
		"route { <route> }; reverse_proxy app:80 { handle_response { <response> } } }").Servers[0]
	names, _ := directives(server.Sites()[0].Steps)
	expect(t, "the site", names, "[top named named route response error]")
	names, _ = directives(server.Steps())
	expect(t, "as --handler counts", names, "[named top route response error]")
}

func TestJSONOfAnyShape(t *testing.T) {
	const directive = `{"handler": "canonicalize", "name": "a", "@id": "x"}`
	const list = `[null, {"handle": [null, ` + directive + `]}]`
	inServer := func(handler string) string {
		return `{"apps": {"http": {"servers": {"s": {"routes": [{"handle": [` + handler + `]}]}, "t": null}}}}`
	}
	for _, config := range []string{
		directive,
		`{"handle": [` + directive + `]}`,
		inServer(`{"handler": "subroute", "routes": ` + list + `}`),
		inServer(`{"handler": "subroute", "errors": {"routes": ` + list + `}}`),
		inServer(`{"handler": "plugin", "cases": [{"then": ` + list + `}]}`),
	} {
		names, _ := directives(parse(t, config).Servers[0].Sites()[0].Steps)
		expect(t, config, names, "[a]")
	}
	if _, err := routes.Parse([]byte(inServer(`{"handler": "subroute", "routes": 5}`))); err == nil {
		t.Error("routes that are no list were taken for none")
	}
}

func TestNamedRoutesThatNeverEnd(t *testing.T) {
	config := func(named string) string {
		return `{"apps": {"http": {"servers": {"s": {"routes": [{"handle": [{"handler": "invoke", "name": "0"}]}],
			"named_routes": {` + named + `}}}}}}`
	}
	twice := func(name, invoked int) string {
		call := fmt.Sprintf(`{"handler": "invoke", "name": "%d"}`, invoked)
		return fmt.Sprintf(`"%d": {"handle": [%s, %[2]s]}`, name, call)
	}
	expect(t, "steps of a cycle", len(parse(t, config(twice(0, 0))).Servers[0].Sites()[0].Steps), "3")
	var chain []string
	for i := range 60 {
		chain = append(chain, twice(i, i+1))
	}
	expect(t, "a chain is cut", parse(t, config(strings.Join(chain, ","))).Servers[0].Sites()[0].IsCut, "true")
}

func TestSites(t *testing.T) {
	var got []string
	for _, server := range parse(t, "a.test, b.test { <ab> }; *.test { <any>; handle_errors { <error> } }; "+
		"http://c.test:8080 { <c> }; :8080 { <rest> }").Servers {
		for _, site := range server.Sites() {
			names, _ := directives(site.Steps)
			got = append(got, fmt.Sprint(site.Name, names))
		}
	}
	// Caddy gives the errors of a site without handle_errors to a wildcard site that has it.
	expect(t, "sites", got, "[a.test, b.test[ab error] *.test[any error] c.test:8080[c] :8080[rest]]")
}

func TestOrder(t *testing.T) {
	for site, want := range map[string]string{
		"<p>; handle /a { <q> }":                                      "always",
		"handle /a/* { <p>; handle /a/b { <q> } }":                    "always",
		"route /a/* { <p> }; route { route /a/b { <q> } }":            "always",
		"handle /a { <p> }; route { <q> }":                            "may",
		"route { route /a { <p> }; rewrite /b /a; route /a { <q> } }": "may",
		"handle { <p>; respond hi }; handle_errors { <q> }":           "may",
		"intercept { handle_response { <p> } }; route { <q> }":        "may",
		"handle /a { <p> }; handle { <q> }":                           "never",
		"route /a { <p>; reverse_proxy app:80 }; route { <q> }":       "never",
		"<q>; route { <p> }":                                          "never",
		"@x host x; @y host y; route @x { <p> }; route @y { <q> }":    "never",
	} {
		s := parse(t, ":80 { "+site+" }").Servers[0].Sites()[0]
		_, at := directives(s.Steps)
		got := "never"
		if s.AlwaysPrecedes(at["p"], at["q"]) {
			got = "always"
		} else if at["p"].MayPrecede(at["q"]) {
			got = "may"
		}
		expect(t, site, got, want)
	}
}

func TestTheRouterRemembersOnlyWhatHoldsForAWholeSite(t *testing.T) {
	router, err := routes.NewRouter(parse(t, "a.test { <a> }; b.test { route /x { <x> }; route { <b> } }"))
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, input := range []string{"a.test /x", "a.test /y", "b.test /y", "b.test /x", "b.test /y"} {
		host, target, _ := strings.Cut(input, " ")
		arrivals, _ := router.Route(routes.Input{Method: "GET", Host: host, Target: target})
		got = append(got, nameOf(arrivals[0].Directive)+arrivals[0].Target)
	}
	expect(t, "arrivals", got, "[a/x a/y b/y x/x b/y]")
}

func TestRouter(t *testing.T) {
	const proxy = "; reverse_proxy app:80 }; "
	router, err := routes.NewRouter(parse(t, "http://a.test:8080 { handle_path /x/* { <a> }"+proxy+
		"http://*.b.test:8080 { <b>"+proxy+"http://c.*.test:9090 { <c>"+proxy+"http://:6082 { <purges>"+proxy))
	if err != nil {
		t.Fatal(err)
	}
	for host, want := range map[string]string{
		"a.test:8080":  "[a /y]",
		"A.test":       "[a /y]",
		"a.test:443":   "[a /y]",
		"w.b.test":     "[b /x/y]",
		"c.w.test":     "[c /x/y]",
		"a.test:6082":  "[purges /x/y]",
		"unknown.test": "[purges /x/y]",
		"":             "[a /y b /x/y c /x/y purges /x/y]",
	} {
		arrivals, _ := router.Route(routes.Input{Method: "GET", Host: host, Target: "/x/y"})
		var got []string
		for _, a := range arrivals {
			got = append(got, nameOf(a.Directive)+" "+a.Target)
		}
		slices.Sort(got)
		expect(t, host, got, want)
	}
}
