package main

import (
	"errors"
	"fmt"
	"testing"

	_ "github.com/caddycanonicalize/caddy-canonicalize"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit/allocs"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

func countAllocations(t table, targets []string) error {
	var canonical, rewritten, appended float64
	buffer := make([]byte, 0, preset.Rules().MaxLength())
	for _, n := range []*normalize.Normalizer{byDefault, preset} {
		for _, target := range targets {
			res, err := n.Target(target)
			if err != nil {
				continue
			}
			canonical = max(canonical, testing.AllocsPerRun(3, func() { sink += ours(n)(res.Canonical) }))
			rewritten = max(rewritten, testing.AllocsPerRun(3, func() { sink += ours(n)(target) }))
			appended = max(appended, testing.AllocsPerRun(3, func() { buffer, _, _ = n.AppendTarget(buffer[:0], target) }))
		}
	}
	const detail = "the most for any target, by default or under the preset"
	t.atMost("allocations when canonical", canonical, 0, detail)
	t.atMost("allocations when rewritten", rewritten, 1, detail)
	t.atMost("allocations in the append form", appended, 0, detail)

	plain, plainErr := allocs.Added(`"policy": {}`, false)
	logged, loggedErr := allocs.Added(`"policy": {}`, true)
	t.atMost("allocations that the handler adds to an unchanged request", plain, 3, "")
	t.atMost("  the same, on a server with an access log", logged, 3, fmt.Sprintf("%g in Caddy's ExtraLogFields.Add", logged-plain))
	return errors.Join(plainErr, loggedErr)
}
