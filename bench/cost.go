package main

import "fmt"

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

func (w *workshop) measureCost(t table) error {
	const (
		plain    = "/shop/shoes/red-runner?size=42&page=2"
		campaign = "/shop/shoes/red-runner?size=42&utm_source=newsletter&utm_medium=email&gclid=Cj0KCQiA4OybBhCz"
	)
	const stock, control, uriQuery, logged, quiet, plainStock, plainDefault, plainTracking = 0, 1, 2, 3, 4, 5, 6, 7
	const removesTracking = "canonicalize {\nfix tracking_param\n}"
	s, err := w.start("", "", "uri query {\n-utm_source\n-utm_medium\n-gclid\n}", removesTracking,
		"canonicalize {\nfix tracking_param\nlog off\n}", "", "canonicalize", removesTracking)
	if err != nil {
		return err
	}
	defer s.stop()
	times, err := s.cpuTimes([]load{
		{stock, campaign}, {control, campaign}, {uriQuery, campaign}, {logged, campaign}, {quiet, campaign},
		{plainStock, plain}, {plainDefault, plain}, {plainTracking, plain},
	}, 160)
	if err != nil {
		return err
	}
	for _, row := range []struct {
		measure      string
		load, beside int
		most         float64
	}{
		{"CPU, a second site without the handler", control, stock, 0},
		{"CPU, an unchanged request: the default policy", plainDefault, plainStock, 1.02},
		{"  with fix tracking_param", plainTracking, plainStock, 1.02},
		{"CPU, three tracking parameters: Caddy's uri query", uriQuery, stock, 0},
		{"  the handler, with the default log", logged, stock, 1.15},
		{"  the handler, with log off", quiet, stock, 1.07},
	} {
		if ratio, detail := ratioOf(times[row.load], times[row.beside]); row.most > 0 {
			t.atMost(row.measure, ratio, row.most, detail)
		} else {
			t.row(row.measure, ratio, "", true, detail)
		}
	}
	return nil
}
