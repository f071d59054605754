package caddytest

import (
	"os/exec"
	"testing"
)

// Every application has this account.
const (
	appUser     = "alice"
	appPassword = "c0rrect horse+50%/&="
)

// awkwardNames are what the applications' pages, files and records are called.
var awkwardNames = []string{
	"two words", "c++", "50% off", "a%2Fb", "dir/file", "report;v2", "red,blue", "ann@home", "привет", "x=1&y~(z)",
}

// A djangoAdmin is Django's admin at prefix+"/admin/". The notes at prefix+"/admin/notes/note/" are awkwardNames.
// The origin expects a proxy to strip the prefix.
type djangoAdmin struct{ origin, prefix string }

var sharedDjangoAdmin, sharedDjangoAdminUnderPrefix *djangoAdmin

// djangoAdminSite returns the admin at /admin/ that all tests share.
func djangoAdminSite(t *testing.T) *djangoAdmin {
	t.Helper()
	return sharedSite(t, &sharedDjangoAdmin, func(t testing.TB) *djangoAdmin { return setUpDjangoAdmin(t, "") })
}

// djangoAdminSiteUnderPrefix returns the admin at /site/admin/ that all tests share.
func djangoAdminSiteUnderPrefix(t *testing.T) *djangoAdmin {
	t.Helper()
	return sharedSite(t, &sharedDjangoAdminUnderPrefix,
		func(t testing.TB) *djangoAdmin { return setUpDjangoAdmin(t, "/site") })
}

func setUpDjangoAdmin(t testing.TB, prefix string) *djangoAdmin {
	t.Helper()
	site := &djangoAdmin{origin: freeAddress(t), prefix: prefix}
	env := []string{
		"PYTHONPATH=" + testdataPath(t, "django"), "DJANGO_SETTINGS_MODULE=settings",
		"DIR=" + serverDir(t), "PREFIX=" + prefix,
	}
	install := append([]string{"-B", testdataPath(t, "django/install.py"), appUser, appPassword}, awkwardNames...)
	runToEnd(t, programCommand(djangoPython(t), env, install...))
	startServerCommand(t, site.origin, djangoCommand(t, env, "runserver", "--noreload", "--nostatic", site.origin))
	return site
}

// djangoPython returns Debian's Python, since another one on PATH would not see Debian's Django.
func djangoPython(t testing.TB) string {
	t.Helper()
	installed(t, "/usr/lib/python3/dist-packages/django")
	return installed(t, "/usr/bin/python3")
}

func djangoCommand(t testing.TB, env []string, args ...string) *exec.Cmd {
	t.Helper()
	// With -B, Python writes no compiled files into testdata.
	return programCommand(djangoPython(t), env, append([]string{"-B", "-m", "django"}, args...)...)
}

// logIn asks for the admin, and fills in the form that it is sent to. The page then holds "Log out".
func (d *djangoAdmin) logIn(c *crawler) visit {
	return c.submit(c.open(d.prefix+"/admin/"), "username", appUser, "password", appPassword)
}
