package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

// A workshop is a temporary folder with a Caddy built from the checkout, and an upstream for it.
type workshop struct {
	dir, binary string
	upstream    net.Listener
}

func withWorkshop(work func(*workshop) error) error {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w := &workshop{dir: dir, binary: filepath.Join(dir, "caddy")}
	if out, err := exec.Command("go", "build", "-C", "..", "-o", w.binary, "./cmd/caddy").CombinedOutput(); err != nil {
		return fmt.Errorf("building Caddy: %w\n%s", err, out)
	}
	if w.upstream, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return err
	}
	defer w.upstream.Close()
	// The cheaper the upstream, the more the handler's cost shows.
	origin := &fasthttp.Server{Handler: func(*fasthttp.RequestCtx) {}, ReadBufferSize: 80 << 10}
	go origin.Serve(w.upstream) //nolint:errcheck // ends when the listener is closed
	return work(w)
}

// A server is a running Caddy with one proxying site for each set of directives.
type server struct {
	process   *exec.Cmd
	addresses []string
}

// start takes the directives of each site, or whole site blocks that listen on PORT and proxy to UPSTREAM.
func (w *workshop) start(sites ...string) (*server, error) {
	addresses, err := freeAddresses(len(sites))
	if err != nil {
		return nil, err
	}
	var blocks strings.Builder
	for i, site := range sites {
		if !strings.Contains(site, "PORT") {
			site = block("", site)
		}
		blocks.WriteString(strings.NewReplacer("PORT", portOf(addresses[i]), "UPSTREAM", w.upstream.Addr().String()).Replace(site))
	}
	return w.run(blocks.String(), addresses)
}

func block(host, directives string) string {
	return "http://" + host + ":PORT {\n" + directives + "\nreverse_proxy UPSTREAM\n}\n"
}

func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer free.Close() // only now, so that no port is given twice
		addresses = append(addresses, free.Addr().String())
	}
	return addresses, nil
}

func portOf(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// run starts a Caddy with these site blocks, and returns once it listens on their addresses.
func (w *workshop) run(blocks string, addresses []string) (*server, error) {
	const options = "{\nadmin off\nauto_https off\npersist_config off\ndefault_bind 127.0.0.1\n" +
		"log {\noutput file caddy.log {\nroll_disabled\n}\n}\n}\n"
	os.Remove(filepath.Join(w.dir, "caddy.log")) // that of the last server can be large
	s := &server{exec.Command(w.binary, "run"), addresses}
	s.process.Dir, s.process.Env = w.dir, append(os.Environ(), "XDG_DATA_HOME="+w.dir, "XDG_CONFIG_HOME="+w.dir)
	if err := os.WriteFile(filepath.Join(w.dir, "Caddyfile"), []byte(options+blocks), 0o600); err != nil {
		return nil, err
	}
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(5 * time.Millisecond) {
		if s.isListening() {
			return s, nil
		}
	}
	s.stop()
	return nil, errors.New("the Caddy under test did not start")
}

func (s *server) isListening() bool {
	for _, address := range s.addresses {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return false
		}
		conn.Close()
	}
	return true
}

func (s *server) stop() { _, _ = s.process.Process.Kill(), s.process.Wait() }

// cpuTime returns the nanoseconds that all of the process's threads have run, the kernel's share included.
func (s *server) cpuTime() (total float64, err error) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", s.process.Process.Pid)) // the pattern is valid
	for _, file := range files {
		var nanoseconds float64
		if text, err := os.ReadFile(file); err == nil { // a thread may have ended
			_, _ = fmt.Sscan(string(text), &nanoseconds) // zero is reported below
		}
		total += nanoseconds
	}
	if total == 0 {
		return 0, errors.New("/proc has no CPU times")
	}
	return total, nil
}

// memory returns a size in bytes from the process's status, such as VmRSS.
func (s *server) memory(name string) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.process.Process.Pid))
	match := regexp.MustCompile(name + `:\s+(\d+) kB`).FindSubmatch(status)
	if match == nil {
		return 0, errors.Join(err, fmt.Errorf("/proc has no %s", name))
	}
	kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
	return kibibytes * 1024, err
}
