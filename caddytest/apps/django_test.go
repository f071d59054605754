package apps

import (
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// Every application has this account.
const (
	appUser     = "alice"
	appPassword = "c0rrect horse+50%/&="
)

// A djangoAdmin is Django's admin at prefix+"/admin/". The notes at prefix+"/admin/notes/note/" are AwkwardNames.
// The upstream expects a proxy to strip the prefix.
type djangoAdmin struct{ origin, prefix string }

var sharedDjangoAdmin, sharedDjangoAdminUnderPrefix *djangoAdmin

// djangoAdminSite returns the admin at /admin/ that all tests share.
func djangoAdminSite(t *testing.T) *djangoAdmin {
	t.Helper()
	return SharedSite(t, &sharedDjangoAdmin, func(t testing.TB) *djangoAdmin { return setUpDjangoAdmin(t, "") })
}

// djangoAdminSiteUnderPrefix returns the admin at /site/admin/ that all tests share.
func djangoAdminSiteUnderPrefix(t *testing.T) *djangoAdmin {
	t.Helper()
	return SharedSite(t, &sharedDjangoAdminUnderPrefix,
		func(t testing.TB) *djangoAdmin { return setUpDjangoAdmin(t, "/site") })
}

func setUpDjangoAdmin(t testing.TB, prefix string) *djangoAdmin {
	t.Helper()
	site := &djangoAdmin{origin: FreeAddress(t), prefix: prefix}
	env := []string{
		"PYTHONPATH=" + TestdataPath(t, "django"), "DJANGO_SETTINGS_MODULE=settings",
		"DIR=" + ServerDir(t), "PREFIX=" + prefix,
	}
	install := append([]string{"-B", TestdataPath(t, "django/install.py"), appUser, appPassword}, AwkwardNames...)
	RunToEnd(t, ProgramCommand(DjangoPython(t), env, install...))
	StartServerCommand(t, site.origin, DjangoCommand(t, env, "runserver", "--noreload", "--nostatic", site.origin))
	return site
}

// logIn asks for the admin, and fills in the form that it is sent to. The page then holds "Log out".
func (d *djangoAdmin) logIn(c *Crawler) Visit {
	return c.Submit(c.Open(d.prefix+"/admin/"), "username", appUser, "password", appPassword)
}
