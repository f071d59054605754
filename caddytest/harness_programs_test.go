package caddytest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// appsDir is where .ci/run puts what Debian lacks: conda-forge's programs in conda, and npm's packages in npm.
func appsDir(elements ...string) string {
	cache, _ := os.UserCacheDir() // Without one, nothing is found there, and the test says what it needs.
	return filepath.Join(cache, "caddy-canonicalize-tests", filepath.Join(elements...))
}

// program finds an outside program on PATH, where Debian puts servers, or where .ci/run installs it.
func program(t testing.TB, pattern string) string {
	t.Helper()
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", appsDir("conda", "bin")) {
		if matches, _ := filepath.Glob(filepath.Join(dir, pattern)); matches != nil {
			return matches[0]
		}
	}
	testkit.Missing(t, "needs "+pattern)
	return ""
}

// installed returns the path of a file or folder that a package brings.
func installed(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(t, "needs "+path)
	}
	return path
}

// programCommand prepares a program that gets only PATH and env,
// so that no proxy setting can send its requests somewhere else.
func programCommand(path string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}, env...)
	return cmd
}

// runProgram runs a program to its end, and returns its standard output.
func runProgram(t testing.TB, env []string, stdin, name string, args ...string) string {
	t.Helper()
	cmd := programCommand(program(t, name), env, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return runToEnd(t, cmd)
}

// runToEnd is runProgram for a prepared command.
func runToEnd(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

// testdataPath returns the path of a file under testdata.
func testdataPath(t testing.TB, name string) string {
	t.Helper()
	return testkit.Path(t, filepath.Join("caddytest", "testdata", name))
}

// filledIn returns the text of a file under testdata, given pairs of a marker and its value.
func filledIn(t testing.TB, name string, pairs ...string) string {
	t.Helper()
	text, err := os.ReadFile(testdataPath(t, name))
	must(t, err)
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// serverDir returns a folder that a server can reach after it drops privileges,
// which t.TempDir's is not.
func serverDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "caddytest")
	must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	return dir
}

// startServer runs a server until the test ends, and waits for it to listen.
// An address that is a path names a Unix socket.
func startServer(t testing.TB, address, path string, args ...string) {
	t.Helper()
	startServerCommand(t, address, exec.Command(path, args...))
}

// startServerCommand is startServer for a prepared command.
func startServerCommand(t testing.TB, address string, cmd *exec.Cmd) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); t.Failed() {
			t.Logf("%s (%v):\n%s", cmd.Path, err, &output)
		}
	})
	network := "tcp"
	if filepath.IsAbs(address) {
		network = "unix"
	}
	eventually(t, cmd.Path, func() bool {
		conn, err := net.Dial(network, address)
		return err == nil && conn.Close() == nil
	})
}

// sharedCleanups stop the servers that outlive the test that started them.
var sharedCleanups []func()

// stopSharedServers stops the shared servers and removes their folders, newest first.
func stopSharedServers() {
	for _, cleanup := range slices.Backward(sharedCleanups) {
		cleanup()
	}
}

// A sharedSetUp stands in for the test that first needs a shared site. What is started
// through it runs until stopSharedServers, when that test is over and can no longer log.
type sharedSetUp struct{ testing.TB }

func (sharedSetUp) Cleanup(cleanup func()) { sharedCleanups = append(sharedCleanups, cleanup) }

func (sharedSetUp) Logf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

var sharedSetUpLock sync.Mutex

// sharedSite returns *site, which it sets up on first use. A set-up that skips or fails
// leaves it nil, so each test that needs the site gives the reason.
func sharedSite[T any](t *testing.T, site **T, setUp func(testing.TB) *T) *T {
	t.Helper()
	sharedSetUpLock.Lock()
	defer sharedSetUpLock.Unlock()
	if *site == nil {
		*site = setUp(sharedSetUp{t})
	}
	return *site
}

// startVarnish returns the address of a Varnish with no VCL of its own.
func startVarnish(t *testing.T, origin string) string {
	t.Helper()
	path, address := program(t, "varnishd"), freeAddress(t)
	startServer(t, address, path, "-F", "-T", "none", "-a", address, "-b", origin, "-s", "malloc,16m", "-n", filepath.Join(serverDir(t), "work"))
	return address
}

// varnishWorkDirs maps the address of each purging Varnish to the folder that holds its log.
var varnishWorkDirs sync.Map

// startPurgingVarnish returns the address of a Varnish that accepts PURGE for one URL and BAN
// for everything, and says "X-Cache: hit" or "X-Cache: miss". By default it keeps answers for an hour.
func startPurgingVarnish(t testing.TB, origin string) string {
	t.Helper()
	path, address, dir := program(t, "varnishd"), freeAddress(t), serverDir(t)
	vcl := writeFile(t, dir, "purging.vcl", filledIn(t, "purging.vcl", "@PORT@", port(origin)))
	work := filepath.Join(dir, "work")
	startServer(t, address, path,
		"-F", "-T", "none", "-a", address, "-f", vcl, "-t", "3600", "-s", "malloc,128m", "-n", work)
	varnishWorkDirs.Store(address, work)
	return address
}

// varnishLog returns what varnishncsa prints for all requests so far to a purging Varnish.
func varnishLog(t testing.TB, address string) string {
	t.Helper()
	work, isKnown := varnishWorkDirs.Load(address)
	if !isKnown {
		t.Fatalf("startPurgingVarnish started nothing at %s", address)
	}
	// Varnish logs a request just after it has answered, so read until the log stands still.
	read := func() string { return runProgram(t, nil, "", "varnishncsa", "-d", "-n", work.(string)) }
	log := read()
	eventually(t, "Varnish's log", func() bool {
		time.Sleep(50 * time.Millisecond)
		earlier := log
		log = read()
		return log == earlier
	})
	return log
}

// startNginx serves one location, and returns its address and its access log.
func startNginx(t *testing.T, location string) (address, accessLog string) {
	t.Helper()
	return startNginxServer(t, "location / { "+location+" }")
}

// startNginxServer is startNginx for all the directives of a server block.
func startNginxServer(t testing.TB, directives string) (address, accessLog string) {
	t.Helper()
	path, address, dir := program(t, "nginx"), freeAddress(t), serverDir(t)
	config := writeFile(t, dir, "nginx.conf", fmt.Sprintf(`
		daemon off;
		pid nginx.pid;
		events {}
		http {
			access_log access.log combined;
			client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
			proxy_cache_path cache keys_zone=cache:1m;
			server {
				listen %s;
				%s
			}
		}`, address, directives))
	startServer(t, address, path, "-p", dir, "-c", config, "-e", "stderr")
	return address, filepath.Join(dir, "access.log")
}

// startPHP returns the address of a php-fpm, and a web root whose index.php is script.
func startPHP(t *testing.T, script string) (address, root string) {
	t.Helper()
	path, address, root := program(t, "php-fpm*"), freeAddress(t), serverDir(t)
	writeFile(t, root, "index.php", script)
	config := writeFile(t, root, "fpm.conf", fmt.Sprintf(
		"[global]\nerror_log = %s/fpm.log\n[www]\nlisten = %s\npm = static\npm.max_children = 1\n", root, address))
	startServer(t, address, path, "--nodaemonize", "--allow-to-run-as-root", "-n", "--fpm-config", config)
	return address, root
}

// needPHP checks for PHP's command line and for the named extensions.
func needPHP(t testing.TB, extensions ...string) {
	t.Helper()
	loaded := strings.Fields(runProgram(t, nil, "", "php", "-m"))
	for _, extension := range extensions {
		if !slices.Contains(loaded, extension) {
			testkit.Missing(t, "needs PHP's extension "+extension)
		}
	}
}

// startApplicationPHP returns the address of a php-fpm that has the system's extensions and opcache.
func startApplicationPHP(t testing.TB) string {
	t.Helper()
	path, address, dir := program(t, "php-fpm*"), freeAddress(t), serverDir(t)
	config := writeFile(t, dir, "fpm.conf", filledIn(t, "fpm.conf", "@DIR@", dir, "@ADDRESS@", address))
	startServer(t, address, path, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config)
	return address
}

type commandResult struct {
	stdout, stderr string
	status         int
}

// canonicalizeCommand returns "caddy canonicalize" as a process of its own.
func canonicalizeCommand(t checker, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, append([]string{"canonicalize"}, args...)...)
	cmd.Env = append(os.Environ(), actAsCaddy+"=1")
	return cmd
}

func runCommand(t checker, stdin string, args ...string) commandResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := canonicalizeCommand(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%v", err)
	}
	return commandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
