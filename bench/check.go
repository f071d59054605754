package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Each site has its own list, a rule of each shape, a sub-path and an error page.
const checkedSite = `s%[1]d.test {
	canonicalize {
		protect /admin%[1]d /admin%[1]d/* /api/metrics
	}
	@admin path /admin%[1]d /admin%[1]d/*
	basic_auth @admin {
		ann x
	}
	handle_path /api/* {
		respond /metrics 403
		reverse_proxy api%[1]d:80
	}
	handle {
		root * /srv/%[1]d
		try_files {path} /index.html
		file_server
	}
	handle_errors {
		rewrite * /error.html
		file_server
	}
}

`

func measureCheck(t table) error {
	var sites strings.Builder
	for i := range 2000 {
		fmt.Fprintf(&sites, checkedSite, i)
	}
	oneSite := func(shape string, count int) string {
		return "a.test {\n" + numbered(shape, count) + "canonicalize\nreverse_proxy app:80\n}\n"
	}
	return withWorkshop(func(w *workshop) error {
		return errors.Join(
			w.compareWithAdapt(t, "2,000 sites", sites.String(), 5),
			w.compareWithAdapt(t, "100 "+shapes[0].name, oneSite(shapes[0].stock, 100), 15),
			w.compareWithAdapt(t, "100 "+shapes[1].name, oneSite(shapes[1].stock, 100), 15),
			w.compareWithAdapt(t, "one site with 4,000 routes", oneSite(shapes[1].stock, 2000), 1),
		)
	})
}

func (w *workshop) compareWithAdapt(t table, name, caddyfile string, rounds int) error {
	file := filepath.Join(w.dir, "checked.Caddyfile")
	if err := os.WriteFile(file, []byte(caddyfile), 0o600); err != nil {
		return err
	}
	var times [2][]float64
	for range rounds {
		for i, args := range [][]string{{"canonicalize", "check", "--config", file}, {"adapt", "--config", file}} {
			cmd := exec.Command(w.binary, args...)
			if output, err := cmd.Output(); len(output) == 0 { // a check that finds a problem fails too
				return fmt.Errorf("running caddy %s: %w", strings.Join(args, " "), err)
			}
			times[i] = append(times[i], (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
		}
	}
	check, adapt := median(times[0]), median(times[1])
	measure, detail := "check of "+name+", compared with caddy adapt", fmt.Sprintf("%.2f s and %.2f s of CPU", check, adapt)
	if rounds == 1 { // too rough for a target
		t.row(measure, check/adapt, "", true, detail)
	} else {
		t.atMost(measure, check/adapt, 3, detail)
	}
	return nil
}
