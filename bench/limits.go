package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/valyala/fasthttp"
)

// measureLimits measures the costs that a client or a long config controls.
func measureLimits(t table) error {
	return withWorkshop(func(w *workshop) error {
		return cmp.Or(w.measureWorstTargets(t), w.measureForms(t), measureAdapting(t), w.measureDropList(t))
	})
}

// Each start is followed by its unit, up to 16 KB. The last escape makes all of it count under action reject.
var worstTargets = [][2]string{
	{"/%7e?", "="}, {"/%7e?", "ab="}, {"/%7e?", "abcdef="}, {"/%7e?", "pw=&"}, {"/%7e?", "{ab:"}, {"/%7e?", "//a:b@"},
	{"/?", "\xff"}, {"/?", "%"}, {"/?", "%&"}, {"/?", "%=%&"}, {"/?", "|&"}, {"/?", "\xff&"}, {"/?", "é"},
	{"/?", "%ff&"}, {"/?", "%\xff&"}, {"/?", "&"}, {"/?", "=&"}, {"/", "a/"}, {"/", ".a/"}, {"/?", "%2525"},
	{"/", "\xff"}, {"/", "/"}, {"/", "./"}, {"/", "a/../"}, {"/", "|/"}, {"/", "\xff/"}, {"/", "%2e/"}, {"/", `\`},
	{"/?token=1&", "%&"},
}

func (w *workshop) measureWorstTargets(t table) error {
	names := []string{"", "the default policy and log", "action reject"}
	s, err := w.start("", "canonicalize", "canonicalize {\naction reject\n}")
	if err != nil {
		return err
	}
	defer s.stop()
	type result struct {
		ratio  float64
		detail string
	}
	worst := make([]result, len(names))
	for _, parts := range worstTargets {
		target := repeated(parts[0], parts[1])(16000-len("%7e")) + "%7e"
		times, err := s.cpuTimes([]load{{0, target}, {1, target}, {2, target}}, 8)
		if err != nil {
			return err
		}
		for site := 1; site < len(names); site++ {
			ratio, detail := ratioOf(times[site], times[0])
			if ratio > worst[site].ratio {
				worst[site] = result{ratio, fmt.Sprintf("%s; %q then %q", detail, parts[0], parts[1])}
			}
		}
	}
	for site := 1; site < len(names); site++ {
		t.atMost("CPU, the worst 16 KB target: "+names[site], worst[site].ratio, 3, worst[site].detail)
	}
	return nil
}

const formCount, formSize = 30, 1 << 20

func (w *workshop) measureForms(t table) error {
	var worst float64
	var detail string
	for _, settings := range []string{
		"strict {", "tolerant {", "lossy {", "lossy {\naction pass", "lossy {\ndry_run", "lossy {\nfix not_nfc",
	} {
		for _, unit := range []string{"%", "\xff", "a", "%61", "ab&", "e\u0301", "\u0344"} {
			growth, err := w.formMemory("canonicalize "+settings+"\nform_body 1MiB\n}", repeated("a=", unit)(formSize))
			if err != nil {
				return err
			}
			if ratio := growth / (formCount * formSize); ratio > worst {
				worst, detail = ratio, fmt.Sprintf("%.0f MiB for %q under %q", growth/(1<<20), unit, settings)
			}
		}
	}
	t.atMost("peak memory for 30 forms of 1 MiB, beside their size", worst, 5, detail)
	return nil
}

// formMemory returns how far the peak RSS of a new Caddy rises. Each client holds
// back its last byte for a while, so that all the bodies are in memory at once.
func (w *workshop) formMemory(directive, body string) (float64, error) {
	s, err := w.start(directive)
	if err != nil {
		return 0, err
	}
	defer s.stop()
	before, beforeErr := s.memory("VmRSS")
	wire := fmt.Appendf(nil, "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: application/x-www-form-urlencoded\r\n"+
		"Content-Length: %d\r\n\r\n%s", len(body), body)
	errs, due := make([]error, formCount), time.Now().Add(300*time.Millisecond)
	var all sync.WaitGroup
	for i := range formCount {
		all.Go(func() {
			conn, err := net.Dial("tcp", s.addresses[0])
			if errs[i] = err; err != nil {
				return
			}
			defer conn.Close()
			_, _ = conn.Write(wire[:len(wire)-1]) // a rejection may come first
			time.Sleep(time.Until(due))
			_, _ = conn.Write(wire[len(wire)-1:])
			errs[i] = new(fasthttp.Response).Read(bufio.NewReader(conn))
		})
	}
	all.Wait()
	peak, peakErr := s.memory("VmHWM")
	return peak - before, errors.Join(beforeErr, peakErr, errors.Join(errs...))
}

func dropDirective(lines int) string {
	var directive strings.Builder
	directive.WriteString("canonicalize {\nquery {\n")
	for i := range lines {
		fmt.Fprintf(&directive, "drop p%d_*\n", i)
	}
	return directive.String() + "}\n}"
}

func measureAdapting(t table) (err error) {
	adapting := func(lines int) func() float64 {
		caddyfile := []byte(":80\n" + dropDirective(lines))
		return func() float64 {
			return timePerTarget(func(string) int {
				config, _, adaptErr := caddyconfig.GetAdapter("caddyfile").Adapt(caddyfile, nil)
				err = cmp.Or(err, adaptErr)
				return len(config)
			}, []string{""})
		}
	}
	ratio, _, long := race(adapting(200), adapting(2000))
	t.atMost("time to adapt 2,000 drop lines, beside 200", ratio, 10, fmt.Sprintf("%.1f ms", long/1e6))
	return err
}

func (w *workshop) measureDropList(t table) error {
	s, err := w.start(dropDirective(0), dropDirective(10000))
	if err != nil {
		return err
	}
	defer s.stop()
	const target = "/list?page=2&p1=a&p12=b&p123=c&p9999=d&sort=price&q=shoes&size=42"
	times, err := s.cpuTimes([]load{{0, target}, {1, target}}, 160)
	if err == nil {
		ratio, detail := ratioOf(times[1], times[0])
		t.atMost("CPU under 10,000 drop prefixes, beside none", ratio, 1.2, detail)
	}
	return err
}
