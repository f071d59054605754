package caddytest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddycanonicalize/caddy-canonicalize"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// With this variable set, the test binary is the caddy command.
const actAsCaddy = "CADDYTEST_ACT_AS_CADDY"

func TestMain(m *testing.M) {
	if os.Getenv(actAsCaddy) != "" {
		caddycmd.Main()
		return
	}
	home, err := os.MkdirTemp("", "caddytest")
	if err == nil {
		// Without the second, the tracing directive would send its spans to a port that is not ours.
		err = errors.Join(os.Setenv("XDG_DATA_HOME", home), os.Setenv("OTEL_TRACES_EXPORTER", "none"))
	}
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(home)
	defer stopSharedServers()
	m.Run()
}

// checker is what *testing.T and *rapid.T share.
type checker interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t checker, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func expect[T comparable](t checker, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// An edge is a running Caddy in front of a recording upstream.
type edge struct {
	plain, secure string // addresses: HTTP/1.1, and TLS for HTTP/2 and HTTP/3
	dir           string
	upstream      *upstream
	roots         *x509.CertPool
	clients       clients
	logRead       int
}

// newEdge returns an edge that has no config yet.
func newEdge(t testing.TB) *edge {
	t.Helper()
	e := &edge{plain: freeAddress(t), secure: freeAddress(t), dir: t.TempDir(), upstream: startUpstream(t)}
	e.roots = writeCertificate(t, e.dir)
	e.clients = newClients(e.roots)
	t.Cleanup(func() {
		e.clients.close()
		must(t, caddy.Stop())
	})
	return e
}

// startEdge serves the directives, followed by a proxy to the upstream.
func startEdge(t testing.TB, directives string) *edge {
	t.Helper()
	e := newEdge(t)
	e.serve(t, directives)
	return e
}

// serve reloads with other directives, in which UPSTREAM is the upstream's address.
func (e *edge) serve(t checker, directives string) {
	t.Helper()
	e.move(t)
	e.load(t, adapt(t, e.caddyfile(directives)))
}

// serveWithOptions is serve with global options.
func (e *edge) serveWithOptions(t checker, options, directives string) {
	t.Helper()
	e.move(t)
	e.load(t, adapt(t, "{\n"+options+"\n}\n"+e.caddyfile(directives)))
}

// move picks new ports for the next config. For a moment after a reload the old
// config still takes connections on its own ports, and then drops them.
func (e *edge) move(t checker) {
	t.Helper()
	e.clients.close()
	e.plain, e.secure, e.clients = freeAddress(t), freeAddress(t), newClients(e.roots)
}

func (e *edge) caddyfile(directives string) string {
	site := strings.ReplaceAll(directives+"\nreverse_proxy UPSTREAM", "UPSTREAM", e.upstream.address)
	return fmt.Sprintf("http://:%s {\n%s\n}\nhttps://:%s {\ntls %s %[4]s\n%[2]s\n}\n",
		port(e.plain), site, port(e.secure), filepath.Join(e.dir, "localhost.pem"))
}

// directive writes a policy as a Caddyfile directive, with more lines at the end of its block.
func directive(p policy.Policy, more ...string) string {
	head, _ := strings.CutSuffix(config.Settings{Policy: p}.Directive("end"), "\t# end\n}\n")
	return head + strings.Join(more, "\n") + "\n}\n"
}

func adapt(t checker, caddyfile string) []byte {
	t.Helper()
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	must(t, err)
	return config
}

func (e *edge) load(t checker, config []byte) {
	t.Helper()
	must(t, caddy.Load(e.confined(t, config), true))
}

type object = map[string]any

// confined keeps a config on loopback and in the test's folder, with automatic
// HTTPS and the admin endpoint off. A server on port 443 becomes e.plain.
func (e *edge) confined(t checker, config []byte) []byte {
	t.Helper()
	var root object
	must(t, json.Unmarshal(config, &root))
	root["admin"] = object{"disabled": true, "config": object{"persist": false}}
	root["storage"] = object{"module": "file_system", "root": filepath.Join(e.dir, "storage")}
	root["logging"] = object{"logs": object{"default": object{
		"writer":  object{"output": "file", "filename": e.logFile(), "roll": false},
		"encoder": object{"format": "json"},
	}}}
	for _, server := range root["apps"].(object)["http"].(object)["servers"].(object) {
		server := server.(object)
		address := "127.0.0.1:" + port(server["listen"].([]any)[0].(string))
		if port(address) == "443" {
			address = e.plain
		}
		server["listen"], server["automatic_https"] = []string{address}, object{"disable": true}
	}
	config, err := json.Marshal(root)
	must(t, err)
	return config
}

func port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

var usedAddresses = map[string]bool{}

// freeAddress returns a loopback address that is free for both TCP and UDP.
func freeAddress(t checker) string {
	t.Helper()
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		address := tcp.Addr().String()
		udp, err := net.ListenPacket("udp", address)
		must(t, tcp.Close())
		if err == nil {
			must(t, udp.Close())
			if !usedAddresses[address] {
				usedAddresses[address] = true
				return address
			}
		}
	}
}

func writeCertificate(t checker, dir string) *x509.CertPool {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	bundle := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...)
	writeFile(t, dir, "localhost.pem", string(bundle))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return pool
}

func writeFile(t checker, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// eventually waits for something that another goroutine or process does.
func eventually(t checker, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
