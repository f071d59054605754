package main

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"sync"

	"github.com/valyala/fasthttp"
)

// A load is one request for one site of a server.
type load struct {
	site   int
	target string
}

// The header fields of a browser, since the handler's cost may depend on their number.
const browserHead = "Host: example.com\r\nUser-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Firefox/140.0\r\n" +
	"Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\nAccept-Language: en-GB,en;q=0.5\r\n" +
	"Accept-Encoding: gzip, deflate, br, zstd\r\nReferer: https://mail.example/\r\nSec-Fetch-Mode: navigate\r\n\r\n"

const connections = 8

// cpuTimes returns, for each load and round, the CPU time of Caddy's process for
// one request. That is steadier than throughput, since the client and the
// upstream share the machine. The loads take turns in a shuffled order, so that
// none always pays for the same neighbour's garbage.
func (s *server) cpuTimes(loads []load, requestsATurn int) (times [][]float64, err error) {
	conns := map[int][]net.Conn{}
	for _, l := range loads {
		for len(conns[l.site]) < connections {
			conn, err := net.Dial("tcp", s.addresses[l.site])
			if err != nil {
				return nil, err
			}
			defer conn.Close()
			conns[l.site] = append(conns[l.site], conn)
		}
	}
	times = make([][]float64, len(loads))
	order := rand.New(rand.NewPCG(5, 6))
	for round := range *rounds + 1 {
		for _, i := range order.Perm(len(loads)) {
			before, beforeErr := s.cpuTime()
			sendErr := send(conns[loads[i].site], loads[i].target, requestsATurn/connections)
			after, afterErr := s.cpuTime()
			if err := errors.Join(beforeErr, sendErr, afterErr); err != nil {
				return nil, err
			}
			if isWarm := round > 0; isWarm {
				times[i] = append(times[i], (after-before)/float64(requestsATurn))
			}
		}
	}
	return times, nil
}

func send(conns []net.Conn, target string, count int) error {
	wire := []byte("GET " + target + " HTTP/1.1\r\n" + browserHead)
	errs := make([]error, len(conns))
	var all sync.WaitGroup
	for i, conn := range conns {
		all.Go(func() {
			var res fasthttp.Response
			answers := bufio.NewReader(conn)
			for range count {
				if _, errs[i] = conn.Write(wire); errs[i] == nil {
					errs[i] = res.Read(answers)
				}
				isRejected := len(res.Header.Peek("Canonicalize-Error")) > 0 || string(res.Body()) == errorPage
				if errs[i] == nil && res.StatusCode() != fasthttp.StatusOK && !isRejected {
					errs[i] = fmt.Errorf("%.40q gets status %d", target, res.StatusCode())
				}
				if errs[i] != nil {
					return
				}
			}
		})
	}
	all.Wait()
	return errors.Join(errs...)
}

// ratioOf returns the geometric mean of the rounds' ratios, and a note with two standard errors.
func ratioOf(times, baseline []float64) (ratio float64, detail string) {
	var mean, squares float64
	n := float64(len(times))
	for round, time := range times {
		logRatio := math.Log(time / baseline[round]) // so that a fast round and a slow one cancel
		mean, squares = mean+logRatio/n, squares+logRatio*logRatio/n
	}
	margin := 2 * math.Exp(mean) * math.Sqrt((squares-mean*mean)/(n-1))
	return math.Exp(mean), fmt.Sprintf("±%.3f; %.0f µs against %.0f µs", margin, median(times)/1e3, median(baseline)/1e3)
}
