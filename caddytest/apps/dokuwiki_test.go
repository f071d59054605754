package apps

import (
	"crypto/md5"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// A dokuWiki is a real DokuWiki for http://example.com, which anyone may read. Its start page links a page for
// each of AwkwardNames, and the file /_media/файл.pdf. The page /c says "in c++", and /привет "in привет".
type dokuWiki struct {
	fastCGI string // the address of php-fpm
	root    string // the folder that holds doku.php
	prefix  string
}

var sharedDokuWiki *dokuWiki

// dokuWikiSite returns the DokuWiki at / that all tests share.
func dokuWikiSite(t *testing.T) *dokuWiki {
	t.Helper()
	return SharedSite(t, &sharedDokuWiki, func(t testing.TB) *dokuWiki { return setUpDokuWiki(t, "") })
}

func setUpDokuWiki(t testing.TB, prefix string) *dokuWiki {
	t.Helper()
	home := Installed(t, "/usr/share/dokuwiki")
	NeedPHP(t, "xml")
	root := ServerDir(t)
	conf := filepath.Join(root, "conf")
	// preload.php points to Debian's folders, and the rest of what is left out is closed to plain users.
	copyFollowingLinks(t, home, root, "preload.php", "testing", ".htaccess")
	copyFollowingLinks(t, "/etc/dokuwiki", conf, "*.auth.php")
	for _, name := range []string{
		"attic", "cache", "index", "locks", "log", "media", "media_attic", "media_meta", "meta", "pages", "tmp",
	} {
		Must(t, os.MkdirAll(filepath.Join(root, "data", name), 0o755))
	}
	WriteFile(t, conf, "local.php", FilledIn(t, "dokuwiki/local.php", "@PREFIX@", prefix))
	WriteFile(t, conf, "plugins.local.php", "<?php $plugins['extension'] = $plugins['popularity'] = 0;\n")
	WriteFile(t, conf, "acl.auth.php", "*\t@ALL\t1\n")
	WriteFile(t, conf, "users.auth.php",
		fmt.Sprintf("%s:%x:Alice:alice@example.com:admin,user\n", appUser, md5.Sum([]byte(appPassword))))
	RunProgram(t, nil, "", "php", append([]string{TestdataPath(t, "dokuwiki/install.php"), root}, AwkwardNames...)...)
	return &dokuWiki{fastCGI: StartApplicationPHP(t), root: root, prefix: prefix}
}

// copyFollowingLinks copies what is in a folder, less the files whose names match a pattern.
func copyFollowingLinks(t testing.TB, from, to string, except ...string) {
	t.Helper()
	args := []string{"--create", "--dereference", "--directory", from}
	for _, pattern := range except {
		args = append(args, "--exclude", pattern)
	}
	archive := RunProgram(t, nil, "", "tar", append(args, ".")...)
	Must(t, os.MkdirAll(to, 0o755))
	RunProgram(t, nil, archive, "tar", "--extract", "--no-same-owner", "--directory", to)
}

// routes returns the directives that serve the wiki over FastCGI. They deny /data/*, /conf/* and the like.
func (d *dokuWiki) routes(t testing.TB) string {
	t.Helper()
	return FilledIn(t, "dokuwiki/routes.Caddyfile", "@ROOT@", d.root, "@FASTCGI@", d.fastCGI)
}

// logIn fills in the wiki's form. The page then holds "Log Out".
func (d *dokuWiki) logIn(c *Crawler) Visit {
	return c.Submit(c.Open(d.prefix+"/start?do=login"), "u", appUser, "p", appPassword)
}
