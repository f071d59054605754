package main

import (
	"fmt"
	"slices"
)

// measureCost compares the CPU time of a request with that in the same Caddy without the handler.
func measureCost(t table) error {
	return withWorkshop(func(w *workshop) error {
		if err := w.measureCost(t); err != nil || *previous == "" {
			return err
		}
		fmt.Fprintln(t, "With the earlier release:\t\t\t\t")
		w.binary = *previous
		return w.measureCost(t)
	})
}

// A comparison is one request to a site, and to the same site without the handler.
type comparison struct {
	measure, site, stock, target string
	most                         float64 // 0 if there is no target
}

const errorPage = "sorry"

func (w *workshop) measureCost(t table) error {
	const (
		plain    = "/shop/shoes/red-runner?size=42&page=2"
		campaign = "/shop/shoes/red-runner?size=42&utm_source=newsletter&utm_medium=email&gclid=Cj0KCQiA4OybBhCz"
		rule     = "header X-Site 1\n"
	)
	tracking := func(line string) string { return "canonicalize {\nfix tracking_param\n" + line + "\n}" }
	inHandle := func(directive string) string { return rule + "handle {\n" + directive + "\n}" }
	errorRoutes := "\nhandle_errors {\n" + numbered("respond /section#/* missing\n", 49) + "respond " + errorPage + " 400\n}"
	withNeighbour := func(directive string) string {
		return block("example.com", "") + block("a.test", inHandle(directive))
	}
	lastOfMany := func(directive string) string { // Caddy puts the shortest name last
		return numbered(block("site-number-#.test", inHandle(directive)), siteCount-1) + block("example.com", inHandle(directive))
	}
	err := w.compare(t, []comparison{
		{"CPU, a second site without the handler", "\n", "", plain, 0},
		{"CPU, a canonical request: directive first", "canonicalize", "", plain, 1.04},
		{"  with action redirect", "canonicalize {\naction redirect\n}", "", plain, 0},
		{"  directive inside handle", inHandle("canonicalize"), inHandle(""), plain, 1.10},
		{"  a neighbouring site without the directive", withNeighbour("canonicalize"), withNeighbour(""), plain, 0},
		{"CPU, three tracking parameters: Caddy's uri query", "uri query {\n-utm_source\n-utm_medium\n-gclid\n}", "", campaign, 0},
		{"  the handler, with default settings", tracking(""), "", campaign, 1.15},
		{"  with log changes", tracking("log changes"), "", campaign, 0},
		{"  with log off", tracking("log off"), "", campaign, 0},
		{"CPU, a rejection with 50 error routes, against error 400", "canonicalize" + errorRoutes, "error 400" + errorRoutes, "/a%00", 1.5},
	})
	if err != nil {
		return err
	}
	const measure = "CPU, a changed path inside handle, on the last of 2,000 sites"
	return w.compare(t, []comparison{{measure, lastOfMany("canonicalize"), lastOfMany(""), "/%73hop/shoes", 1.5}})
}

// compare lets all the sites take turns in one Caddy.
func (w *workshop) compare(t table, comparisons []comparison) error {
	var sites []string
	var loads []load
	indexOf := func(site, target string) int {
		if !slices.Contains(sites, site) {
			sites = append(sites, site)
		}
		l := load{slices.Index(sites, site), target}
		if !slices.Contains(loads, l) {
			loads = append(loads, l)
		}
		return slices.Index(loads, l)
	}
	for _, c := range comparisons {
		indexOf(c.site, c.target)
		indexOf(c.stock, c.target)
	}
	s, err := w.start(sites...)
	if err != nil {
		return err
	}
	defer s.stop()
	times, err := s.cpuTimes(loads, 160)
	if err != nil {
		return err
	}
	for _, c := range comparisons {
		if ratio, detail := ratioOf(times[indexOf(c.site, c.target)], times[indexOf(c.stock, c.target)]); c.most > 0 {
			t.atMost(c.measure, ratio, c.most, detail)
		} else {
			t.row(c.measure, ratio, "", true, detail)
		}
	}
	return nil
}
