package cachecontrol_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cachecontrol"
)

func header(lines string) http.Header {
	h := http.Header{}
	for line := range strings.SplitSeq(lines, "\n") {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

func TestReading(t *testing.T) {
	const date = "Date: Thu, 01 Jan 2026 00:00:00 GMT\n"
	for lines, want := range map[string]string{
		"Age: 1":                                           "false 0s false",
		"Cache-Control: Max-Age=5, max-age=9":              "false 5s true",
		"Cache-Control: max-age=5, s-maxage=60":            "false 1m0s true",
		"Cache-Control: max-age=soon":                      "false 0s true",
		`Cache-Control: no-cache="A, private"`:             "false 0s false",
		"Cache-Control: max-age=5\nCache-Control: private": "true 5s true",
		"Surrogate-Control: no-store":                      "true 0s false",
		date + "Expires: Thu, 01 Jan 2026 01:00:00 GMT":    "false 1h0m0s true",
		date + "Expires: 0":                                "false 0s true",
	} {
		lifetime, isStated := cachecontrol.Lifetime(header(lines))
		if got := fmt.Sprint(cachecontrol.IsPrivate(header(lines)), lifetime, isStated); got != want {
			t.Errorf("%q: got %s, want %s", lines, got, want)
		}
	}
}

func TestChanging(t *testing.T) {
	h := header("Cache-Control: public, max-age=5, S-Maxage=9\nCDN-Cache-Control: max-age=9\n" +
		"Surrogate-Control: max-age=9\nX-Accel-Expires: 9\nVary: Cookie")
	cachecontrol.MakePrivate(h)
	cachecontrol.AddVary(h, []string{"cookie, Accept", "Accept"})
	if got, want := fmt.Sprint(h), "map[Cache-Control:[private, max-age=5] Vary:[Cookie Accept]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
