package main

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A loading is what it took a new Caddy to come up with a Caddyfile.
type loading struct{ peakMemory, time, cpuTime float64 }

// Each shape is repeated in one site, with its number for #.
var shapes = []struct{ name, stock, ours string }{
	{"pairs of uri strip_prefix and a rule", "uri /v#/* strip_prefix /v#\nrespond /s#/private/* 403\n", ""},
	{"pairs of a rewrite and a rule", "rewrite /old#/* /s#{path}\nrespond /s#/private/* 403\n", ""},
	{"rewrites and directives", "rewrite /old#/* /s#{path}\n", "canonicalize /s#/* {\naction redirect\n}\n"},
}

// measureLoading compares the CPU time that it takes to start with one large site.
func measureLoading(t table) error {
	const turns = 7
	return withWorkshop(func(w *workshop) error {
		for _, shape := range shapes {
			sites := []string{
				numbered(shape.stock, 100),
				numbered(shape.stock+shape.ours, 100) + "canonicalize",
				numbered(shape.stock+shape.ours, 1000) + "canonicalize",
			}
			times := make([][]float64, len(sites))
			for range turns {
				for i, site := range sites {
					l, err := w.load(block("a.test", site))
					if err != nil {
						return err
					}
					times[i] = append(times[i], l.cpuTime/1e9)
				}
			}
			stock, few, many := median(times[0]), median(times[1]), median(times[2])
			t.atMost("CPU to load 100 "+shape.name, few/stock, 2, fmt.Sprintf("%.3f s against %.3f s", few, stock))
			t.atMost("  ten times as many", many/few, 12, fmt.Sprintf("%.3f s", many))
		}
		return nil
	})
}

func numbered(text string, count int) string {
	var all strings.Builder
	for i := range count {
		all.WriteString(strings.ReplaceAll(text, "#", fmt.Sprint(i)))
	}
	return all.String()
}

// load starts and stops a Caddy with these site blocks.
func (w *workshop) load(blocks string) (l loading, err error) {
	began := time.Now()
	s, err := w.start(blocks)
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
