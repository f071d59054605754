package commands

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const severalSites = `
http://a.test:PORT {
	@versioned {
		path *.js *.css
		not query v=*
	}
	@numbered path_regexp ^/\d+/
	@long expression size({http.request.uri.query}) > 20
	canonicalize strict {
		dry_run
	}
	canonicalize /signed/* {
		action pass
	}
	canonicalize @versioned {
		query {
			drop *
		}
	}
	canonicalize @numbered lossy
	canonicalize @long {
		preset wordpress
	}
	canonicalize {
		preset cache
	}
	@curl header User-Agent curl*
	header @curl X-Hello curl
	reverse_proxy UPSTREAM
}
http://*.b.test:PORT {
	handle_path /api/* {
		canonicalize {
			preset guard
		}
		reverse_proxy UPSTREAM
	}
	handle /signed/* {
		reverse_proxy UPSTREAM
	}
	handle {
		canonicalize {
			fix path_case tracking_param
		}
		reverse_proxy UPSTREAM
	}
}
http://c.test:PORT {
	reverse_proxy UPSTREAM
}`

// changesItsHandle reports a path such as /api/x/.., which is /api to Caddy's matcher and /api/ once
// it is canonical. The live handler sends such a request to its other handle, and the filter does not.
func changesItsHandle(r Request) bool {
	path, _ := rawurl.CutQuery(r.Target)
	cleaned := caddyhttp.CleanPath(strings.ToLower(rawurl.Decode(path)), true)
	return r.Host == "x.b.test" && (cleaned == "/api" || cleaned == "/signed")
}

func TestTheFilterRoutesAsCaddyDoes(t *testing.T) {
	e := NewEdge(t)
	config := strings.NewReplacer("PORT", Port(e.Plain), "UPSTREAM", e.Upstream.Address).Replace(severalSites)
	e.Load(t, Adapt(t, config))
	file := WriteFile(t, e.Dir, "Caddyfile", config)
	hosts := rapid.SampledFrom([]string{"a.test", "a.test", "A.test", "x.b.test", "c.test"})
	prefixes := rapid.SampledFrom([]string{"", "/signed", "/%73igned", "/api", "/API/", "/12", "/x/../api", "/a.js?", "/a.js?v=1&"})
	testkit.Check(t, 15, func(t *rapid.T) {
		var inputs, want []string
		for _, target := range AllowedTargets(t, 150) {
			// In a whole URL, a # would start the fragment.
			r := Request{Host: hosts.Draw(t, "host"), Target: prefixes.Draw(t, "prefix") + strings.ReplaceAll(target, "#", "")}
			if ReachesHandlers(HTTP1, r.Target) && !changesItsHandle(r) {
				inputs, want = append(inputs, "http://"+r.Host+r.Target), append(want, e.Send(t, r).Body)
			}
		}
		got := strings.Split(RunCommand(t, strings.Join(inputs, "\n"), "--config", file).Stdout, "\n")
		Expect(t, "lines", len(got), len(inputs)+1)
		for i, input := range inputs {
			parts, _ := rawurl.Split(got[i])
			Expect(t, input, parts.Target, want[i])
		}
	})

	Expect(t, "with --host", RunCommand(t, "", "--config", file, "--host", "a.test", "/a.js?b", "/signed/%61").Stdout, "/a.js\n/signed/%61\n")
	expectFailure(t, RunCommand(t, "", "--config", file, "/a.js?b"), "depends on the host, which the input lacks; give --host")
	expectFailure(t, RunCommand(t, "/a.js?b", "audit", "--config", file), "depends on the host")
	explained := RunCommand(t, "", "explain", "--config", file, "http://c.test/%61").Stdout
	Expect(t, "explain", explained, "No canonicalize handler of the config gets this request.\n")
	counts := Audit(t, "http://a.test/%61\nhttp://a.test/signed/%61\nhttp://c.test/%61\nhttp://x.b.test/api/a%2F\n", "--config", file)
	Expect(t, "the audit", fmt.Sprint(counts.Requests, counts.Changed, counts.Rejected), "4 1 1")
}

func TestAMatcherThatTheInputCannotAnswer(t *testing.T) {
	config := ConfigFlag(t, "@api {\npath /api/*\nheader X-Key *\n}\ncanonicalize @api strict\ncanonicalize\nreverse_proxy 127.0.0.1:1")
	Expect(t, "where it does not count", RunCommand(t, "/%61", config...), CommandResult{Stdout: "/a\n"})
	expectFailure(t, RunCommand(t, "/api/%61", config...), "depends on a header, which the input lacks; pick one with --handler N")
	Expect(t, "with --handler", RunCommand(t, "/api/%61", append(config, "--handler", "1")...).Stdout, "/api/a\n")

	config = ConfigFlag(t, "@post method POST\ncanonicalize @post {\naction reject\n}\ncanonicalize")
	counts := Audit(t, CombinedLine(http.MethodPost, "/%61")+CombinedLine(http.MethodGet, "/%61"), config...)
	Expect(t, "by method", fmt.Sprint(counts.Changed, counts.Rejected), "1 1")
}

func TestEnvFileAndAdapter(t *testing.T) {
	dir := t.TempDir()
	config := WriteFile(t, dir, "site.json", ":80\ncanonicalize {\nquery {\ndrop {$NAMES} {$MORE}\n}\n}")
	const env = "# names\n\nexport NAMES=\"a b\" # two\nMORE=c\n"
	for _, text := range []string{env, "\uFEFF" + strings.ReplaceAll(env, "\n", "\r\n")} {
		args := []string{"--config", config, "--adapter", "caddyfile", "--envfile", WriteFile(t, dir, "env", text), "/?a&b&c&d"}
		Expect(t, "output", RunCommand(t, "", args...), CommandResult{Stdout: "/?d\n"})
	}
	expectFailure(t, RunCommand(t, "", "--config", config, "--envfile", WriteFile(t, dir, "env", "\nA = 1")), "line 2 is not KEY=VALUE")
	withCRs := WriteFile(t, dir, "env", strings.ReplaceAll(env, "\n", "\r"))
	expectFailure(t, RunCommand(t, "", "--config", config, "--envfile", withCRs), "lines end in CR alone")
	expectFailure(t, RunCommand(t, "", "--config", config, "--adapter", "toml"), `no config adapter "toml"`)
}

func TestANamedRouteThatIsInvokedTwice(t *testing.T) {
	const site = "&(h) {\nheader A b\n}\n:80 {\ncanonicalize /x\nroute {\ninvoke h\ninvoke h\n" + CachePreset + "}\n}"
	Expect(t, "output", RunCommand(t, "/?b&a", "--config", WriteFile(t, t.TempDir(), "Caddyfile", site)).Stdout, "/?a&b\n")
}

// A scanner asks for the server's address, which is no site's host.
func TestAHostThatNoSiteServesEndsNoCommand(t *testing.T) {
	const sites = "a.test {\ncanonicalize {\npreset cache\n}\n}\nb.test {\ncanonicalize\n}\n"
	const inputs = "https://a.test/?b&a\nhttps://192.0.2.1/%61?b&a\nhttps://b.test/%62\n"
	file := WriteFile(t, t.TempDir(), "Caddyfile", sites)
	for host, want := range map[string]string{
		"": "/%61?b&a", "c.test": "/%61?b&a", "a.test": "/a?a&b", "b.test": "/a?b&a",
	} {
		args := []string{"--config", file, "--host", host}
		Expect(t, "the filter with --host "+host, RunCommand(t, inputs, args...),
			CommandResult{Stdout: "https://a.test/?a&b\nhttps://192.0.2.1" + want + "\nhttps://b.test/b\n"})
		got := RunCommand(t, inputs, append(args, "audit")...)
		Expect(t, "the audit with --host "+host, got.Status, 0)
		Expect(t, got.Stdout, strings.Contains(got.Stdout, "No canonicalize directive gets 1 of them"), want[1] == '%')
	}
}
