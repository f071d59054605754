package harness

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// Spellings returns ten URLs as 16 encoder recipes write them. The columns of
// the file are the URL's id, the encoder and the target.
func Spellings(t *testing.T) (targets []string) {
	t.Helper()
	for line := range strings.Lines(testkit.Read(t, "caddytest/testdata/spellings.tsv")) {
		targets = append(targets, strings.Fields(line)[2])
	}
	Expect(t, "spellings", len(targets), 272)
	return targets
}

// ReplaySpellings returns how many of the forms reached the upstream.
func (e *Edge) ReplaySpellings(t *testing.T) int {
	t.Helper()
	for _, target := range Spellings(t) {
		Expect(t, target, e.Get(t, target).Status, http.StatusOK)
	}
	return len(e.Upstream.Take())
}

// ExpectSeparateObjects checks that a cache keeps apart URLs that differ in meaning.
func (e *Edge) ExpectSeparateObjects(t *testing.T) {
	t.Helper()
	targets := strings.Fields("/a%2Fb /a/b /q?a=1&a=2 /q?a=2&a=1 /q?a=+ /q?a=%2B /q?a /q?a= /p+ /p%20")
	pages := map[string]bool{}
	for range 2 {
		for _, target := range targets {
			pages[e.Get(t, target).Body] = true
		}
	}
	Expect(t, "distinct pages", len(pages), len(targets))
	Expect(t, "origin fetches", len(e.Upstream.Take()), len(targets))
}

// StartStaticCacheNginx returns the address of an nginx in front of a server, which stores static files by their extension.
func StartStaticCacheNginx(t *testing.T, server string) string {
	t.Helper()
	address, _ := StartNginxServer(t, `location / { proxy_pass http://`+server+`; }
		set $dynamic 1;
		if ($request_uri ~ "\.(css|js|html)$") { set $dynamic 0; }
		proxy_cache cache; proxy_cache_valid 200 1h; proxy_no_cache $dynamic;
		add_header X-Cache $upstream_cache_status;`)
	return address
}

// StartStaticVarnish returns the address of a Varnish that stores static files by their extension, whoever asks.
func StartStaticVarnish(t *testing.T, upstream string) string {
	t.Helper()
	return startVarnishWith(t, "static.vcl", upstream)
}
