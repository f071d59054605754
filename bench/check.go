package main

import (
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

// measureCheck takes CPU time, in interleaved rounds. A check of a Caddyfile includes adapting it.
func measureCheck(t table) error {
	return withWorkshop(func(w *workshop) error {
		few, many := filepath.Join(w.dir, "few.Caddyfile"), filepath.Join(w.dir, "many.Caddyfile")
		for name, sites := range map[string]int{few: 200, many: 2000} {
			var text strings.Builder
			for i := range sites {
				fmt.Fprintf(&text, checkedSite, i)
			}
			if err := os.WriteFile(name, []byte(text.String()), 0o600); err != nil {
				return err
			}
		}
		commands := [][]string{
			{"canonicalize", "check", "--config", many}, {"adapt", "--config", many},
			{"canonicalize", "check", "--config", few}, {"adapt", "--config", few},
		}
		times := make([][]float64, len(commands))
		for range 5 {
			for i, args := range commands {
				cmd := exec.Command(w.binary, args...)
				if err := cmd.Run(); err != nil {
					return fmt.Errorf("running caddy %s: %w", strings.Join(args, " "), err)
				}
				times[i] = append(times[i], (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
			}
		}
		checkMany, adaptMany := median(times[0]), median(times[1])
		checkFew, adaptFew := median(times[2]), median(times[3])
		t.atMost("check of 2,000 sites, beside caddy adapt", checkMany/adaptMany, 2,
			fmt.Sprintf("%.2f s and %.2f s of CPU", checkMany, adaptMany))
		t.atMost("check of 2,000 sites, beside 200", checkMany/checkFew, 12,
			fmt.Sprintf("%.1f for caddy adapt", adaptMany/adaptFew))
		return nil
	})
}
