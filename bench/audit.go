package main

import (
	"bufio"
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Every URL has five parameters, and needs a rewrite. Every line has a client of its own.
const loggedTarget = "/shop/caf%%c3%%a9/%[1]d?q=red+shoes&id=%[2]d&page=2&sort=price&utm_source=mail"

const combinedLine = `%[3]s - - [25/Dec/2026:10:00:00 +0000] "GET ` + loggedTarget + ` HTTP/1.1" 200 5120 ` +
	`"https://example.com/" "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"` + "\n"

const caddyLine = `{"level":"info","ts":1798215418.754,"logger":"http.log.access.log0","msg":"handled request",` +
	`"request":{"remote_ip":"%[3]s","remote_port":"50412","client_ip":"%[3]s","proto":"HTTP/2.0",` +
	`"method":"GET","host":"example.com","uri":"` + loggedTarget + `","headers":{` +
	`"User-Agent":["Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"],` +
	`"Accept":["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"],"Sec-Fetch-Dest":["document"],` +
	`"Accept-Language":["en-GB,en;q=0.5"],"Accept-Encoding":["gzip, deflate, br, zstd"],"Cookie":["REDACTED"],` +
	`"Referer":["https://example.com/"],"Sec-Fetch-Mode":["navigate"],"Sec-Fetch-Site":["same-origin"]},` +
	`"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2","server_name":"example.com"}},` +
	`"bytes_read":0,"user_id":"","duration":0.001335486,"size":5120,"status":200,"resp_headers":{"Via":["1.1 Caddy"],` +
	`"Alt-Svc":["h3=\":443\"; ma=2592000"],"Etag":["\"s5x%[2]d\""],"Content-Type":["text/html; charset=utf-8"],` +
	`"Cache-Control":["max-age=600"],"Date":["Fri, 25 Dec 2026 10:00:00 GMT"],"Vary":["Accept-Encoding"]}}` + "\n"

// measureAudit needs jq, and 2.5 GB in the temporary folder.
func measureAudit(t table) error {
	return withWorkshop(func(w *workshop) error {
		log := filepath.Join(w.dir, "access.log")
		if err := writeLog(log, caddyLine, 500_000, 50_000); err != nil {
			return err
		}
		var ratios, ourTimes []float64
		for range 3 {
			jqTime, _, jqErr := timeCommand("jq", "-r", ".request.uri", log)
			ourTime, _, err := timeCommand(w.binary, "canonicalize", "audit", log)
			if err := cmp.Or(jqErr, err); err != nil {
				return err
			}
			ratios, ourTimes = append(ratios, jqTime/ourTime), append(ourTimes, ourTime)
		}
		t.atLeast("audit of Caddy's JSON: times as fast as jq", median(ratios), 4,
			fmt.Sprintf("%.1f s for 500,000 lines with 50,000 URLs", median(ourTimes)))

		if err := writeLog(log, combinedLine, 10_000_000, 1_000_000); err != nil {
			return err
		}
		seconds, memory, err := timeCommand(w.binary, "canonicalize", "audit", log)
		detail := fmt.Sprintf("%.1f s", seconds)
		t.atMost("audit of 10 million combined lines with a million URLs: MiB", memory, 600, detail)
		if err != nil || *previous == "" {
			return err
		}
		earlier, memory, err := timeCommand(*previous, "canonicalize", "audit", log)
		detail = fmt.Sprintf("%.1f s, %.0f MiB", earlier, memory)
		t.atMost("  its time, beside the earlier release", seconds/earlier, 2, detail)
		return err
	})
}

func writeLog(name, line string, lines, urls int) error {
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	out := bufio.NewWriterSize(file, 1<<20)
	for i := range lines {
		id := i * 7919 % urls
		fmt.Fprintf(out, line, id/100, id, netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}))
	}
	return cmp.Or(out.Flush(), file.Sync()) // or the system would write it out during the measurement
}

// timeCommand discards the output, and returns the time by the clock and the peak RSS.
func timeCommand(name string, args ...string) (seconds, mebibytes float64, err error) {
	cmd, start := exec.Command(name, args...), time.Now()
	if err := cmd.Run(); err != nil {
		return 0, 0, fmt.Errorf("running %s: %w", name, err)
	}
	return time.Since(start).Seconds(), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024, nil
}
