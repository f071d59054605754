package main

import (
	"fmt"
)

const siteCount = 2000

// measureSites starts the two Caddys in turns, and compares the medians.
func measureSites(t table) error {
	const turns = 5
	return withWorkshop(func(w *workshop) error {
		var memory, times, cpuTimes [2][]float64
		for range turns {
			for side, directive := range []string{"", "canonicalize {\nquery {\ndrop name_of_#\n}\n}"} {
				l, err := w.load(numbered(block("site#.test", directive), siteCount))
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
