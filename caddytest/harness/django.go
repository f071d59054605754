package harness

import (
	"os/exec"
	"testing"
)

// AwkwardNames are what the applications' pages, files and records are called.
var AwkwardNames = []string{
	"two words", "c++", "50% off", "a%2Fb", "dir/file", "report;v2", "red,blue", "ann@home", "привет", "x=1&y~(z)",
}

// DjangoPython returns Debian's Python, since another one on PATH would not see Debian's Django.
func DjangoPython(t testing.TB) string {
	t.Helper()
	Installed(t, "/usr/lib/python3/dist-packages/django")
	return Installed(t, "/usr/bin/python3")
}

// DjangoCommand is django-admin, without the 40 ms that Nagle's algorithm adds to each response of its server.
func DjangoCommand(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	const script = `import socketserver, django.core.management
socketserver.StreamRequestHandler.disable_nagle_algorithm = True
django.core.management.execute_from_command_line()`
	// With -B, Python writes no compiled files into testdata.
	return ProgramCommand(DjangoPython(t), env, append([]string{"-B", "-c", script}, args...)...)
}
