package handler

import (
	"runtime"
	"testing"
	"weak"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestAnEngineLivesAsLongAsItsConfig(t *testing.T) {
	p := policy.Policy{Protect: policy.Paths{"/a/*"}, Query: policy.QueryPolicy{Drop: policy.Names{"of_this_test"}}}
	// Not a proxy: Caddy keeps a config that has used one for a while longer, with or without the handler.
	const answer = "\nrespond {uri}"
	e := StartEdge(t, Directive(p)+answer)
	Expect(t, "target", e.Get(t, "/a/%62?of_this_test=1").Body, "/a/b")
	engine, err := normalize.New(p) // the one that the sites use, if they share it
	Must(t, err)
	inUse := weak.Make(engine)
	for range 3 {
		runtime.GC()
	}
	Expect(t, "the config keeps this engine", inUse.Value() != nil, true)

	e.Serve(t, "canonicalize"+answer)
	Eventually(t, "the engine is collected", func() bool {
		runtime.GC()
		return inUse.Value() == nil
	})
}
