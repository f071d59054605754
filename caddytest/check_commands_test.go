package caddytest

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheCommandsFollowAConfigWithOneInstance(t *testing.T) {
	const proxy = "reverse_proxy 127.0.0.1:1\n}\n"
	file := writeFile(t, t.TempDir(), "Caddyfile",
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
		expect(t, input, runCommand(t, "", "--config", file, input), commandResult{stdout: want + "\n"})
	}
	expect(t, "a form", runCommand(t, "%61", "--config", file, "--form"), commandResult{stdout: "a"})
	expect(t, "with --handler", runCommand(t, "", "--config", file, "--handler", "1", "/git/a;b").stdout, "/git/a\n")
	explained := runCommand(t, "", "explain", "--config", file, "/git/a%2Fb").stdout
	expect(t, "explain", explained, "No canonicalize handler of the config gets this request.\n")
	counts := audit(t, "https://a.test/dj/%2F\nhttps://a.test/git/%2F\nhttps://b.test/dj/%2F\n", "--config", file)
	expect(t, "requests and refusals", fmt.Sprint(counts.Requests, counts.Rejected), "3 1")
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
		counts := audit(t, log, "--config", writeFile(t, t.TempDir(), "Caddyfile", caddyfile))
		expect(t, caddyfile, fmt.Sprint(counts.Requests, counts.Rejected), "2 1")
	}
}
