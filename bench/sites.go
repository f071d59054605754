package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const siteCount = 2000

// A loading is what it took a new Caddy to come up with a Caddyfile.
type loading struct{ peakMemory, time, cpuTime float64 }

// measureSites starts the two Caddys in turns, and compares the medians.
func measureSites(t table) error {
	const turns = 5
	return withWorkshop(func(w *workshop) error {
		var memory, times, cpuTimes [2][]float64
		for range turns {
			for side, directive := range []string{"", "canonicalize {\nquery {\ndrop name_of_SITE\n}\n}"} {
				l, err := w.loadSites(directive)
				if err != nil {
					return err
				}
				memory[side], times[side] = append(memory[side], l.peakMemory), append(times[side], l.time)
				cpuTimes[side] = append(cpuTimes[side], l.cpuTime)
			}
		}
		row := func(measure string, values [2][]float64, unit float64, format string) {
			without, with := median(values[0]), median(values[1])
			t.atMost(measure, with/without, 2, fmt.Sprintf(format+" against "+format, with/unit, without/unit))
		}
		row("peak memory for 2,000 sites, each with a drop of its own", memory, 1<<20, "%.0f MiB")
		row("time to load them", times, 1e9, "%.2f s")
		row("  the same, in CPU time", cpuTimes, 1e9, "%.2f s")
		return nil
	})
}

// loadSites gives each site the directive, with the site's number for SITE.
func (w *workshop) loadSites(directive string) (l loading, err error) {
	addresses, err := freeAddresses(1)
	if err != nil {
		return l, err
	}
	var sites strings.Builder
	for i := range siteCount {
		fmt.Fprintf(&sites, "http://site%d.test:%s {\n%s\nreverse_proxy %s\n}\n",
			i, portOf(addresses[0]), strings.ReplaceAll(directive, "SITE", fmt.Sprint(i)), w.upstream.Addr())
	}
	began := time.Now()
	s, err := w.run(sites.String(), addresses)
	if err != nil {
		return l, err
	}
	defer s.stop()
	l.time = float64(time.Since(began))
	var cpuErr error
	l.cpuTime, cpuErr = s.cpuTime()
	l.peakMemory, err = s.memory("VmHWM")
	return l, errors.Join(cpuErr, err)
}
