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

func DjangoCommand(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	// With -B, Python writes no compiled files into testdata.
	return ProgramCommand(DjangoPython(t), env, append([]string{"-B", "-m", "django"}, args...)...)
}
