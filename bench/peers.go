package main

import (
	"fmt"
	"net/url"
	"runtime"
	"slices"
	"time"

	"github.com/PuerkitoBio/purell"
	"github.com/valyala/fasthttp"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

// A contender normalizes one target, and returns the length of its result so
// that the work cannot be optimized away.
type contender func(target string) int

func ours(n *normalize.Normalizer) contender {
	return func(target string) int {
		res, _ := n.Target(target) // a rejection is a result too
		return len(res.Canonical)
	}
}

func netURL(target string) int {
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return 0
	}
	return len(u.RequestURI())
}

func netURLSorted(target string) int {
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return 0
	}
	u.RawQuery = u.Query().Encode()
	return len(u.RequestURI())
}

func purellSafe(target string) int {
	normalized, _ := purell.NormalizeURLString(target, purell.FlagsSafe)
	return len(normalized)
}

// fastURI reuses its URI and buffer, as a fasthttp server does.
func fastURI() contender {
	var (
		uri    fasthttp.URI
		buffer []byte
		host   = []byte("example.com")
	)
	return func(target string) int {
		buffer = append(buffer[:0], target...)
		if uri.Parse(host, buffer) != nil {
			return 0
		}
		return len(uri.RequestURI())
	}
}

func comparePeers(t table, targets []string) {
	for _, c := range []struct {
		measure    string
		ours, peer contender
		targets    []string
		target     float64
	}{
		{"times as fast as net/url", ours(byDefault), netURL, targets, 2.5},
		{"times as fast as purell's safe flags", ours(byDefault), purellSafe, targets, 10},
		{"times as fast as fasthttp's URI", ours(byDefault), fastURI(), targets, 1.3},
		{"preset cache: times as fast as net/url with Query().Encode()", ours(preset), netURLSorted, targets, 3},
		{"the seven link fixes: times as fast as the same", ours(allOptIns), netURLSorted, targets, 1},
		{"a third of letters escaped: times as fast as net/url", ours(byDefault), netURL, escapeLetters(targets), 1.2},
	} {
		ratio, ourTime, peerTime := race(
			func() float64 { return timePerTarget(c.ours, c.targets) },
			func() float64 { return timePerTarget(c.peer, c.targets) },
		)
		t.atLeast(c.measure, ratio, c.target, fmt.Sprintf("%.0f ns against %.0f ns", ourTime, peerTime))
	}
}

// race alternates two timings, so that a busy moment hits both. It returns the
// medians of b over a, of a, and of b.
func race(a, b func() float64) (ratio, aTime, bTime float64) {
	const rounds = 31
	var ratios, aTimes, bTimes [rounds]float64
	for i := range rounds {
		aTimes[i], bTimes[i] = a(), b()
		ratios[i] = bTimes[i] / aTimes[i]
	}
	return median(ratios[:]), median(aTimes[:]), median(bTimes[:])
}

var sink int //nolint:unused // written so that no result is optimized away

// timePerTarget returns nanoseconds, over whole passes that take 10 ms or more.
func timePerTarget(c contender, targets []string) float64 {
	runtime.GC() // so that nobody pays for the other's garbage
	pass := func() {
		for _, target := range targets {
			sink += c(target)
		}
	}
	pass() // refills the pools and caches that the collection has emptied
	start, done := time.Now(), 0
	for time.Since(start) < 10*time.Millisecond {
		pass()
		done += len(targets)
	}
	return float64(time.Since(start)) / float64(done)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
