package main

// measureCost compares the CPU time of a request with that in the same Caddy without the handler.
func measureCost(t table) error {
	const (
		plain    = "/shop/shoes/red-runner?size=42&page=2"
		campaign = "/shop/shoes/red-runner?size=42&utm_source=newsletter&utm_medium=email&gclid=Cj0KCQiA4OybBhCz"
	)
	const stock, control, uriQuery, logged, quiet = 0, 1, 2, 3, 4
	return withWorkshop(func(w *workshop) error {
		s, err := w.start("", "", "uri query {\n-utm_source\n-utm_medium\n-gclid\n}",
			"canonicalize {\nfix tracking_param\n}", "canonicalize {\nfix tracking_param\nlog off\n}")
		if err != nil {
			return err
		}
		defer s.stop()
		loads := []load{
			{stock, campaign}, {control, campaign}, {uriQuery, campaign}, {logged, campaign}, {quiet, campaign},
			{stock, plain}, {logged, plain},
		}
		times, err := s.cpuTimes(loads, 800)
		if err != nil {
			return err
		}
		ratio, detail := ratioOf(times[control], times[stock])
		t.row("CPU, a second site without the handler", ratio, "", true, detail)
		ratio, detail = ratioOf(times[6], times[5])
		t.atMost("CPU, an unchanged request", ratio, 1.02, detail)
		ratio, detail = ratioOf(times[uriQuery], times[stock])
		t.row("CPU, three tracking parameters: Caddy's uri query", ratio, "", true, detail)
		ratio, detail = ratioOf(times[logged], times[stock])
		t.atMost("  the handler, with the default log", ratio, 1.12, detail)
		ratio, detail = ratioOf(times[quiet], times[stock])
		t.row("  the handler, with log off", ratio, "", true, detail)
		ratio, detail = ratioOf(times[quiet], times[uriQuery])
		t.atMost("  the same, beside uri query", ratio, 1, detail)
		return nil
	})
}
