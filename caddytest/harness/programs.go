package harness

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

// Program finds an outside program on PATH, where Debian puts servers, or where .ci/run installs it.
func Program(t testing.TB, pattern string) string {
	t.Helper()
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", appsDir("conda", "bin")) {
		if matches, _ := filepath.Glob(filepath.Join(dir, pattern)); matches != nil {
			return matches[0]
		}
	}
	testkit.Missing(t, "needs "+pattern)
	return ""
}

// Installed returns the path of a file or folder that a package brings.
func Installed(t testing.TB, path string) string {
	t.Helper()
	if _, err := os.Stat(path); err != nil {
		testkit.Missing(t, "needs "+path)
	}
	return path
}

// ProgramCommand prepares a program that gets only PATH and env,
// so that no proxy setting can send its requests somewhere else.
func ProgramCommand(path string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "LC_ALL=C.UTF-8"}, env...)
	return cmd
}

// RunProgram runs a program to its end, and returns its standard output.
func RunProgram(t testing.TB, env []string, stdin, name string, args ...string) string {
	t.Helper()
	cmd := ProgramCommand(Program(t, name), env, args...)
	cmd.Stdin = strings.NewReader(stdin)
	return RunToEnd(t, cmd)
}

// RunToEnd is RunProgram for a prepared command.
func RunToEnd(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, &stdout, &stderr)
	}
	return stdout.String()
}

// TestdataPath returns the path of a file under testdata.
func TestdataPath(t testing.TB, name string) string {
	t.Helper()
	return testkit.Path(t, filepath.Join("caddytest", "testdata", name))
}

// FilledIn returns the text of a file under testdata, given pairs of a marker and its value.
func FilledIn(t testing.TB, name string, pairs ...string) string {
	t.Helper()
	text, err := os.ReadFile(TestdataPath(t, name))
	Must(t, err)
	return strings.NewReplacer(pairs...).Replace(string(text))
}

// ServerDir returns a folder that a server can reach after it drops privileges,
// which t.TempDir's is not.
func ServerDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "caddytest")
	Must(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	Must(t, os.Chmod(dir, 0o755))
	return dir
}

// StartServer runs a server until the test ends, and waits for it to listen.
// An address that is a path names a Unix socket.
func StartServer(t testing.TB, address, path string, args ...string) {
	t.Helper()
	StartServerCommand(t, address, exec.Command(path, args...))
}

// StartServerCommand is StartServer for a prepared command.
func StartServerCommand(t testing.TB, address string, cmd *exec.Cmd) {
	t.Helper()
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	Must(t, cmd.Start())
	t.Cleanup(func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); t.Failed() {
			t.Logf("%s (%v):\n%s", cmd.Path, err, &output)
		}
	})
	network := "tcp"
	if filepath.IsAbs(address) {
		network = "unix"
	}
	Eventually(t, cmd.Path, func() bool {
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

// SharedSite returns *site, which it sets up on first use. A set-up that skips or fails
// leaves it nil, so each test that needs the site gives the reason.
func SharedSite[T any](t *testing.T, site **T, setUp func(testing.TB) *T) *T {
	t.Helper()
	sharedSetUpLock.Lock()
	defer sharedSetUpLock.Unlock()
	if *site == nil {
		*site = setUp(sharedSetUp{t})
	}
	return *site
}

// StartVarnish returns the address of a Varnish with no VCL of its own.
func StartVarnish(t *testing.T, origin string) string {
	t.Helper()
	path, address := Program(t, "varnishd"), FreeAddress(t)
	StartServer(t, address, path, "-F", "-T", "none", "-a", address, "-b", origin, "-s", "malloc,16m", "-n", filepath.Join(ServerDir(t), "work"))
	return address
}

// varnishWorkDirs maps the address of each purging Varnish to the folder that holds its log.
var varnishWorkDirs sync.Map

// StartPurgingVarnish returns the address of a Varnish that accepts PURGE for one URL and BAN
// for everything, and says "X-Cache: hit" or "X-Cache: miss". By default it keeps answers for an hour.
func StartPurgingVarnish(t testing.TB, origin string) string {
	t.Helper()
	return startVarnishWith(t, "purging.vcl", origin)
}

func startVarnishWith(t testing.TB, vclName, origin string) string {
	t.Helper()
	path, address, dir := Program(t, "varnishd"), FreeAddress(t), ServerDir(t)
	vcl := WriteFile(t, dir, vclName, FilledIn(t, vclName, "@PORT@", Port(origin)))
	work := filepath.Join(dir, "work")
	StartServer(t, address, path,
		"-F", "-T", "none", "-a", address, "-f", vcl, "-t", "3600", "-s", "malloc,128m", "-n", work)
	varnishWorkDirs.Store(address, work)
	return address
}

// VarnishLog returns what varnishncsa prints for all requests so far to a purging Varnish.
func VarnishLog(t testing.TB, address string) string {
	t.Helper()
	work, isKnown := varnishWorkDirs.Load(address)
	if !isKnown {
		t.Fatalf("startPurgingVarnish started nothing at %s", address)
	}
	// Varnish logs a request just after it has answered, so read until the log stands still.
	read := func() string { return RunProgram(t, nil, "", "varnishncsa", "-d", "-n", work.(string)) }
	log := read()
	Eventually(t, "Varnish's log", func() bool {
		time.Sleep(50 * time.Millisecond)
		earlier := log
		log = read()
		return log == earlier
	})
	return log
}

// StartNginx serves one location, and returns its address and its access log.
func StartNginx(t *testing.T, location string) (address, accessLog string) {
	t.Helper()
	return StartNginxServer(t, "location / { "+location+" }")
}

// StartNginxServer is StartNginx for all the directives of a server block.
func StartNginxServer(t testing.TB, directives string) (address, accessLog string) {
	t.Helper()
	path, address, dir := Program(t, "nginx"), FreeAddress(t), ServerDir(t)
	config := WriteFile(t, dir, "nginx.conf", fmt.Sprintf(`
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
	StartServer(t, address, path, "-p", dir, "-c", config, "-e", "stderr")
	return address, filepath.Join(dir, "access.log")
}

// StartPHP returns the address of a php-fpm, and a web root whose index.php is script.
func StartPHP(t *testing.T, script string) (address, root string) {
	t.Helper()
	path, address, root := Program(t, "php-fpm*"), FreeAddress(t), ServerDir(t)
	WriteFile(t, root, "index.php", script)
	config := WriteFile(t, root, "fpm.conf", fmt.Sprintf(
		"[global]\nerror_log = %s/fpm.log\n[www]\nlisten = %s\npm = static\npm.max_children = 1\n", root, address))
	StartServer(t, address, path, "--nodaemonize", "--allow-to-run-as-root", "-n", "--fpm-config", config)
	return address, root
}

// NeedPHP checks for PHP's command line and for the named extensions.
func NeedPHP(t testing.TB, extensions ...string) {
	t.Helper()
	loaded := strings.Fields(RunProgram(t, nil, "", "php", "-m"))
	for _, extension := range extensions {
		if !slices.Contains(loaded, extension) {
			testkit.Missing(t, "needs PHP's extension "+extension)
		}
	}
}

// StartApplicationPHP returns the address of a php-fpm that has the system's extensions and opcache.
func StartApplicationPHP(t testing.TB) string {
	t.Helper()
	path, address, dir := Program(t, "php-fpm*"), FreeAddress(t), ServerDir(t)
	config := WriteFile(t, dir, "fpm.conf", FilledIn(t, "fpm.conf", "@DIR@", dir, "@ADDRESS@", address))
	StartServer(t, address, path, "--nodaemonize", "--allow-to-run-as-root", "--fpm-config", config)
	return address
}

type CommandResult struct {
	Stdout, Stderr string
	Status         int
}

// CanonicalizeCommand returns "caddy canonicalize" as a process of its own.
func CanonicalizeCommand(t Checker, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	Must(t, err)
	cmd := exec.Command(self, append([]string{"canonicalize"}, args...)...)
	cmd.Env = append(os.Environ(), actAsCaddy+"=1")
	return cmd
}

func RunCommand(t Checker, stdin string, args ...string) CommandResult {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := CanonicalizeCommand(t, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatalf("%v", err)
	}
	return CommandResult{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
