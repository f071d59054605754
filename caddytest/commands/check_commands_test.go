package commands

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestTheCommandsFollowAConfigWithOneDirective(t *testing.T) {
	const proxy = "reverse_proxy 127.0.0.1:1\n}\n"
	file := WriteFile(t, t.TempDir(), "Caddyfile",
		"a.test {\ncanonicalize /dj/* {\npreset guard\n}\n"+proxy+"b.test {\n"+proxy)
	for input, want := range map[string]string{
		"https://a.test/dj/a;b":    "https://a.test/dj/a",
		"https://a.test/git/a%2Fb": "https://a.test/git/a%2Fb",
		"https://b.test/dj/a;b":    "https://b.test/dj/a;b",
		"/git/a%2Fb":               "/git/a%2Fb",

		// These lack what would decide.
		"/dj/a;b":                     "/dj/a",
		"https://unknown.test/dj/a;b": "https://unknown.test/dj/a",
		"a;b":                         "a",
	} {
		Expect(t, input, RunCommand(t, "", "--config", file, input), CommandResult{Stdout: want + "\n"})
	}
	Expect(t, "a form", RunCommand(t, "%61", "--config", file, "--form"), CommandResult{Stdout: "a"})
	Expect(t, "with --handler", RunCommand(t, "", "--config", file, "--handler", "1", "/git/a;b").Stdout, "/git/a\n")
	explained := RunCommand(t, "", "explain", "--config", file, "/git/a%2Fb").Stdout
	Expect(t, "explain", explained, "No canonicalize handler of the config gets this request.\n")
	counts := Audit(t, "https://a.test/dj/%2F\nhttps://a.test/git/%2F\nhttps://b.test/dj/%2F\n", "--config", file)
	Expect(t, "requests and refusals", fmt.Sprint(counts.Requests, counts.Rejected), "3 1")
}

func TestALoggedHostWithoutAPortFindsItsSite(t *testing.T) {
	site := func(address, lines string) string {
		return address + " {\n" + lines + "\nreverse_proxy 127.0.0.1:1\n}\n"
	}
	a, b := site("http://a.test:8080", "canonicalize strict"), site("http://b.test:8080", "canonicalize")
	log := ""
	for _, host := range []string{"a.test", "b.test"} {
		log += `{"request": {"method": "GET", "host": "` + host + `", "uri": "/?%"}, "status": 200}` + "\n"
	}
	for _, caddyfile := range []string{
		a + b,
		a + b + site("http://:6082", "canonicalize lossy"),
		strings.Replace(a, "{\n", "{\nbind 127.0.0.1\n", 1) + site("http://:8080", "canonicalize"),
	} {
		counts := Audit(t, log, "--config", WriteFile(t, t.TempDir(), "Caddyfile", caddyfile))
		Expect(t, caddyfile, fmt.Sprint(counts.Requests, counts.Rejected), "2 1")
	}
}
