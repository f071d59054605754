package caddytest

import (
	"runtime"
	"testing"
	"weak"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestAnEngineLivesAsLongAsItsConfig(t *testing.T) {
	p := policy.Policy{Protect: policy.Paths{"/a/*"}, Query: policy.QueryPolicy{Drop: policy.Names{"of_this_test"}}}
	// Not a proxy: Caddy keeps a config that has used one for a while longer, with or without the handler.
	const answer = "\nrespond {uri}"
	e := startEdge(t, directive(p)+answer)
	expect(t, "target", e.get(t, "/a/%62?of_this_test=1").body, "/a/b")
	engine, err := normalize.New(p) // the one that the sites use, if they share it
	must(t, err)
	inUse := weak.Make(engine)
	for range 3 {
		runtime.GC()
	}
	expect(t, "the config keeps this engine", inUse.Value() != nil, true)

	e.serve(t, "canonicalize"+answer)
	eventually(t, "the engine is collected", func() bool {
		runtime.GC()
		return inUse.Value() == nil
	})
}
