package normalize_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

func TestVectors(t *testing.T) {
	compiled := map[testkit.Settings]*normalize.Normalizer{}
	run := func(v testkit.Vector, method func(*normalize.Normalizer, string) (normalize.Result, error)) *normalize.Normalizer {
		if compiled[v.Settings] == nil {
			compiled[v.Settings] = compile(t, v.Settings.Policy(t))
		}
		res, err := method(compiled[v.Settings], v.Input)
		var cause string
		if rejection, ok := errors.AsType[*normalize.Error](err); ok {
			cause = rejection.Found.String()
		}
		if res.Canonical != v.Canonical || cause != v.Rejection {
			t.Errorf("%s: %q gives %q, %v; want %q, %s", v.Settings, v.Input, res.Canonical, err, v.Canonical, v.Rejection)
		}
		return compiled[v.Settings]
	}
	for _, v := range slices.Concat(testkit.TargetVectors(t), testkit.ProtectVectors(t), testkit.ParamVectors(t)) {
		checkTarget(t, run(v, (*normalize.Normalizer).Target), v.Input)
	}
	for _, v := range testkit.URLVectors(t) {
		checkReference(t, run(v, (*normalize.Normalizer).Reference), v.Input)
	}
}
