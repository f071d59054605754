package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func repeated(start, unit string) func(int) string {
	return func(size int) string { return start + strings.Repeat(unit, (size-len(start))/len(unit)) }
}

func pairs(name func(i, count int) int) func(int) string {
	return func(size int) string {
		target, count := []byte("/?"), (size-2)/6
		for i := range count {
			target = fmt.Appendf(target, "%05d&", name(i, count))
		}
		return string(target)
	}
}

var worstInputs = []struct {
	name  string
	build func(size int) string
}{
	{"all slashes", repeated("", "/")},
	{"a/../", repeated("/", "a/../")},
	{"deep, then back up", func(size int) string { return strings.Repeat("/a", size/5) + strings.Repeat("/..", size/5) }},
	{"encoded slashes", repeated("/", ".%2F")},
	{"%", repeated("/?", "%")},
	{"bad UTF-8", repeated("/", "\xe2\x82")},
	{"&", repeated("/?", "&")},
	{"pairs in reverse order", pairs(func(i, count int) int { return count - i })},
	{"shuffled pairs", pairs(func(i, count int) int { return i * 7919 % count })},
	{"equal pairs", repeated("/?", "a=1&")},
	{"amp;", repeated("/?", "amp;")},
	{"?gclid=", repeated("/?", "?gclid=")},
	{"index files", repeated("", "/index.htm")},
	{"path parameters", repeated("", "/A;b")},
	{"combining marks", repeated("/e", "\u0301\u0323")},
}

// measureScaling grows each input tenfold, which is linear at a ratio near 10
// and quadratic near 100. It reports the worse of two policies.
func measureScaling(t table) {
	const roomy = 1 << 20 // so that a result that has grown is not rejected
	fixesAll := policy.Policy{Mode: policy.Lossy, MaxLength: roomy, Findings: map[policy.Finding]policy.Treatment{}}
	for _, f := range policy.Findings() {
		if f != policy.BadEscape && slices.Contains(f.Treatments(), policy.Fix) {
			fixesAll.Findings[f] = policy.Fix
		}
	}
	normalizers := []*normalize.Normalizer{compile(policy.Policy{MaxLength: roomy}), compile(fixesAll)}
	for _, input := range worstInputs {
		small, large := input.build(6<<10), input.build(60<<10)
		var growth, slowest, memoryGrowth, mostMemory float64
		for _, n := range normalizers {
			ratio, _, largeTime := raceOn(n, small, large)
			growth, slowest = max(growth, ratio), max(slowest, largeTime)
			memory := coldBytes(n, large)
			memoryGrowth, mostMemory = max(memoryGrowth, memory/max(coldBytes(n, small), 1)), max(mostMemory, memory)
		}
		t.atMost("time from 6 to 60 KiB: "+input.name, growth, 20,
			fmt.Sprintf("%.2f ms; memory %.1f times, to %.0f KiB", slowest/1e6, memoryGrowth, mostMemory/1024))
	}
	ratio, _, refusal := raceOn(byDefault, strings.Repeat("/", 65<<10), strings.Repeat("/", 65<<20))
	t.atMost("time to refuse, from 65 KiB to 65 MiB", ratio, 2, fmt.Sprintf("%.0f ns", refusal))
}

func raceOn(n *normalize.Normalizer, small, large string) (ratio, smallTime, largeTime float64) {
	timing := func(target string) func() float64 {
		return func() float64 { return timePerTarget(ours(n), []string{target}) }
	}
	return race(timing(small), timing(large))
}

// coldBytes returns all that one call allocates when no buffer is pooled.
func coldBytes(n *normalize.Normalizer, target string) float64 {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&before)
	sink += ours(n)(target)
	runtime.ReadMemStats(&after)
	return float64(after.TotalAlloc - before.TotalAlloc)
}
