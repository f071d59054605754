package handler

import (
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestUpstreamFetchesThroughVarnish(t *testing.T) {
	for name, c := range map[string]struct {
		directive string
		fetches   int
	}{"stock": {"", 62}, "default": {"canonicalize", 46}, "preset": {"canonicalize {\npreset cache\n}", 10}} {
		t.Run(name, func(t *testing.T) {
			e := NewEdge(t)
			e.Serve(t, c.directive+"\nreverse_proxy /* "+StartVarnish(t, e.Upstream.Address))
			Expect(t, "origin fetches", e.ReplaySpellings(t), c.fetches)
			e.ExpectSeparateObjects(t)
		})
	}
}
