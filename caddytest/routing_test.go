package caddytest

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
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
func changesItsHandle(r request) bool {
	path, _ := rawurl.CutQuery(r.target)
	cleaned := caddyhttp.CleanPath(strings.ToLower(rawurl.Decode(path)), true)
	return r.host == "x.b.test" && (cleaned == "/api" || cleaned == "/signed")
}

func TestTheFilterRoutesAsCaddyDoes(t *testing.T) {
	e := newEdge(t)
	config := strings.NewReplacer("PORT", port(e.plain), "UPSTREAM", e.upstream.address).Replace(severalSites)
	e.load(t, adapt(t, config))
	file := writeFile(t, e.dir, "Caddyfile", config)
	hosts := rapid.SampledFrom([]string{"a.test", "a.test", "A.test", "x.b.test", "c.test"})
	prefixes := rapid.SampledFrom([]string{"", "/signed", "/%73igned", "/api", "/API/", "/12", "/x/../api", "/a.js?", "/a.js?v=1&"})
	testkit.Check(t, 15, func(t *rapid.T) {
		var inputs, want []string
		for _, target := range admittedTargets(t, 150) {
			// In a whole URL, a # would start the fragment.
			r := request{host: hosts.Draw(t, "host"), target: prefixes.Draw(t, "prefix") + strings.ReplaceAll(target, "#", "")}
			if reachesHandlers(http1, r.target) && !changesItsHandle(r) {
				inputs, want = append(inputs, "http://"+r.host+r.target), append(want, e.send(t, r).body)
			}
		}
		got := strings.Split(runCommand(t, strings.Join(inputs, "\n"), "--config", file).stdout, "\n")
		expect(t, "lines", len(got), len(inputs)+1)
		for i, input := range inputs {
			parts, _ := rawurl.Split(got[i])
			expect(t, input, parts.Target, want[i])
		}
	})

	expect(t, "with --host", runCommand(t, "", "--config", file, "--host", "a.test", "/a.js?b", "/signed/%61").stdout, "/a.js\n/signed/%61\n")
	expectFailure(t, runCommand(t, "", "--config", file, "/a.js?b"), "depends on the host, which the input lacks; give --host")
	expectFailure(t, runCommand(t, "/a.js?b", "audit", "--config", file), "depends on the host")
	explained := runCommand(t, "", "explain", "--config", file, "http://c.test/%61").stdout
	expect(t, "explain", explained, "No canonicalize handler of the config gets this request.\n")
	counts := audit(t, "http://a.test/%61\nhttp://a.test/signed/%61\nhttp://c.test/%61\nhttp://x.b.test/api/a%2F\n", "--config", file)
	expect(t, "the audit", fmt.Sprint(counts.Requests, counts.Changed, counts.Rejected), "4 1 1")
}

func TestAMatcherThatTheInputCannotAnswer(t *testing.T) {
	config := configFlag(t, "@api {\npath /api/*\nheader X-Key *\n}\ncanonicalize @api strict\ncanonicalize\nreverse_proxy 127.0.0.1:1")
	expect(t, "where it does not count", runCommand(t, "/%61", config...), commandResult{stdout: "/a\n"})
	expectFailure(t, runCommand(t, "/api/%61", config...), "depends on a header, which the input lacks; pick one with --handler N")
	expect(t, "with --handler", runCommand(t, "/api/%61", append(config, "--handler", "1")...).stdout, "/api/a\n")

	config = configFlag(t, "@post method POST\ncanonicalize @post {\naction reject\n}\ncanonicalize")
	counts := audit(t, combinedLine(http.MethodPost, "/%61")+combinedLine(http.MethodGet, "/%61"), config...)
	expect(t, "by method", fmt.Sprint(counts.Changed, counts.Rejected), "1 1")
}

func TestEnvFileAndAdapter(t *testing.T) {
	dir := t.TempDir()
	config := writeFile(t, dir, "site.json", ":80\ncanonicalize {\nquery {\ndrop {$NAMES} {$MORE}\n}\n}")
	const env = "# names\n\nexport NAMES=\"a b\" # two\nMORE=c\n"
	for _, text := range []string{env, "\uFEFF" + strings.ReplaceAll(env, "\n", "\r\n")} {
		args := []string{"--config", config, "--adapter", "caddyfile", "--envfile", writeFile(t, dir, "env", text), "/?a&b&c&d"}
		expect(t, "output", runCommand(t, "", args...), commandResult{stdout: "/?d\n"})
	}
	expectFailure(t, runCommand(t, "", "--config", config, "--envfile", writeFile(t, dir, "env", "\nA = 1")), "line 2 is not KEY=VALUE")
	withCRs := writeFile(t, dir, "env", strings.ReplaceAll(env, "\n", "\r"))
	expectFailure(t, runCommand(t, "", "--config", config, "--envfile", withCRs), "lines end in CR alone")
	expectFailure(t, runCommand(t, "", "--config", config, "--adapter", "toml"), `no config adapter "toml"`)
}

func TestANamedRouteThatIsInvokedTwice(t *testing.T) {
	const site = "&(h) {\nheader A b\n}\n:80 {\ncanonicalize /x\nroute {\ninvoke h\ninvoke h\n" + cachePreset + "}\n}"
	expect(t, "output", runCommand(t, "/?b&a", "--config", writeFile(t, t.TempDir(), "Caddyfile", site)).stdout, "/?a&b\n")
}

// A scanner asks for the server's address, which is no site's host.
func TestAHostThatNoSiteServesEndsNoCommand(t *testing.T) {
	const sites = "a.test {\ncanonicalize {\npreset cache\n}\n}\nb.test {\ncanonicalize\n}\n"
	const inputs = "https://a.test/?b&a\nhttps://192.0.2.1/%61?b&a\nhttps://b.test/%62\n"
	file := writeFile(t, t.TempDir(), "Caddyfile", sites)
	for host, want := range map[string]string{
		"": "/%61?b&a", "c.test": "/%61?b&a", "a.test": "/a?a&b", "b.test": "/a?b&a",
	} {
		args := []string{"--config", file, "--host", host}
		expect(t, "the filter with --host "+host, runCommand(t, inputs, args...),
			commandResult{stdout: "https://a.test/?a&b\nhttps://192.0.2.1" + want + "\nhttps://b.test/b\n"})
		got := runCommand(t, inputs, append(args, "audit")...)
		expect(t, "the audit with --host "+host, got.status, 0)
		expect(t, got.stdout, strings.Contains(got.stdout, "No canonicalize handler gets 1 of them"), want[1] == '%')
	}
}
