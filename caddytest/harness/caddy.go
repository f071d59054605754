package harness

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
	_ "github.com/caddyserver/caddy/v2/modules/standard" // the directives of a stock Caddy

	_ "github.com/caddycanonicalize/caddy-canonicalize" // and ours
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// With this variable set, the test binary is the caddy command.
const actAsCaddy = "CADDYTEST_ACT_AS_CADDY"

// Main is the TestMain of each package of tests.
func Main(m *testing.M) {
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

// Checker is what *testing.T and *rapid.T share.
type Checker interface {
	Helper()
	Fatalf(format string, args ...any)
}

func Must(t Checker, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func Expect[T comparable](t Checker, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %#v, want %#v", what, got, want)
	}
}

// An Edge is a running Caddy in front of a recording upstream.
type Edge struct {
	Plain, secure string // addresses: HTTP/1.1, and TLS for HTTP/2 and HTTP/3
	Dir           string
	Upstream      *Upstream
	Roots         *x509.CertPool
	Clients       Clients
	LogRead       int
}

// NewEdge returns an edge that has no config yet.
func NewEdge(t testing.TB) *Edge {
	t.Helper()
	e := &Edge{Plain: FreeAddress(t), secure: FreeAddress(t), Dir: t.TempDir(), Upstream: StartUpstream(t)}
	e.Roots = writeCertificate(t, e.Dir)
	e.Clients = NewClients(e.Roots)
	t.Cleanup(func() {
		e.Clients.Close()
		Must(t, caddy.Stop())
	})
	return e
}

// StartEdge serves the directives, followed by a proxy to the upstream.
func StartEdge(t testing.TB, directives string) *Edge {
	t.Helper()
	e := NewEdge(t)
	e.Serve(t, directives)
	return e
}

// Serve reloads with other directives, in which UPSTREAM is the upstream's address.
func (e *Edge) Serve(t Checker, directives string) {
	t.Helper()
	e.Move(t)
	e.Load(t, Adapt(t, e.Caddyfile(directives)))
}

// ServeWithOptions is serve with global options.
func (e *Edge) ServeWithOptions(t Checker, options, directives string) {
	t.Helper()
	e.Move(t)
	e.Load(t, Adapt(t, "{\n"+options+"\n}\n"+e.Caddyfile(directives)))
}

// Move picks new ports for the next config. For a moment after a reload the old
// config still takes connections on its own ports, and then drops them.
func (e *Edge) Move(t Checker) {
	t.Helper()
	e.Clients.Close()
	e.Plain, e.secure, e.Clients = FreeAddress(t), FreeAddress(t), NewClients(e.Roots)
}

func (e *Edge) Caddyfile(directives string) string {
	site := strings.ReplaceAll(directives+"\nreverse_proxy UPSTREAM", "UPSTREAM", e.Upstream.Address)
	return fmt.Sprintf("http://:%s {\n%s\n}\nhttps://:%s {\ntls %s %[4]s\n%[2]s\n}\n",
		Port(e.Plain), site, Port(e.secure), filepath.Join(e.Dir, "localhost.pem"))
}

// Directive writes a policy as a Caddyfile directive, with more lines at the end of its block.
func Directive(p policy.Policy, more ...string) string {
	head, _ := strings.CutSuffix(config.Settings{Policy: p}.Directive("end"), "\t# end\n}\n")
	return head + strings.Join(more, "\n") + "\n}\n"
}

func Adapt(t Checker, caddyfile string) []byte {
	t.Helper()
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), nil)
	Must(t, err)
	return config
}

func (e *Edge) Load(t Checker, config []byte) {
	t.Helper()
	Must(t, caddy.Load(e.Confined(t, config), true))
}

type Object = map[string]any

// Confined keeps a config on loopback and in the test's folder, with automatic
// HTTPS and the admin endpoint off. A server on port 443 becomes e.plain.
func (e *Edge) Confined(t Checker, config []byte) []byte {
	t.Helper()
	var root Object
	Must(t, json.Unmarshal(config, &root))
	root["admin"] = Object{"disabled": true, "config": Object{"persist": false}}
	root["storage"] = Object{"module": "file_system", "root": filepath.Join(e.Dir, "storage")}
	root["logging"] = Object{"logs": Object{"default": Object{
		"writer":  Object{"output": "file", "filename": e.LogFile(), "roll": false},
		"encoder": Object{"format": "json"},
	}}}
	for _, server := range root["apps"].(Object)["http"].(Object)["servers"].(Object) {
		server := server.(Object)
		address := "127.0.0.1:" + Port(server["listen"].([]any)[0].(string))
		if Port(address) == "443" {
			address = e.Plain
		}
		server["listen"], server["automatic_https"] = []string{address}, Object{"disable": true}
	}
	config, err := json.Marshal(root)
	Must(t, err)
	return config
}

func Port(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }

// FreeAddress returns a loopback address that is free for both TCP and UDP. It leaves a closed connection
// there, so that the system gives the port to nobody else for a minute: two Caddys would share it without an error.
func FreeAddress(t Checker) string {
	t.Helper()
	for {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		Must(t, err)
		address := tcp.Addr().String()
		client, err := net.Dial("tcp", address)
		Must(t, err)
		server, err := tcp.Accept()
		Must(t, err)
		Must(t, errors.Join(server.Close(), client.Close(), tcp.Close())) // the side that closes first keeps its port
		if udp, err := net.ListenPacket("udp", address); err == nil {
			Must(t, udp.Close())
			return address
		}
	}
}

func writeCertificate(t Checker, dir string) *x509.CertPool {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(24 * time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	Must(t, err)
	bundle := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes})...)
	WriteFile(t, dir, "localhost.pem", string(bundle))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return pool
}

func WriteFile(t Checker, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	Must(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

// Eventually waits for something that another goroutine or process does.
func Eventually(t Checker, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// WriteTree makes files, each of which holds its own name.
func WriteTree(t Checker, dir string, names ...string) {
	t.Helper()
	for _, name := range names {
		Must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		WriteFile(t, dir, name, name)
	}
}

const Guard = "canonicalize {\npreset guard\n}\n"

// These tests hold what users of a release rely on. A release may add to this
// file and to testdata/release, and nothing in them may change.

const ReleaseDir = "caddytest/testdata/release/"

const DefaultPolicyID = "v1-3a79bf37"
