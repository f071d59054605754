package caddytest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The non-Latin slugs, as WordPress spells them in its links.
const (
	wordPressPostSlug = "%d0%bf%d1%80%d0%b8%d0%b2%d0%b5%d1%82-%d0%bc%d0%b8%d1%80" // привет-мир
	wordPressTagSlug  = "%d0%bc%d0%b5%d1%82%d0%ba%d0%b0"                          // метка
)

// A wordPress is a real WordPress for http://example.com, with the content of
// testdata/wordpress/install.php. Its header X-Page is equal for answers that are the same page.
type wordPress struct {
	origin  string // the address of nginx, which passes requests to fastCGI
	fastCGI string // the address of php-fpm
	root    string // the folder that holds index.php
}

var sharedWordPress *wordPress

// wordPressSite returns the WordPress that all tests share.
func wordPressSite(t *testing.T) *wordPress {
	t.Helper()
	return sharedSite(t, &sharedWordPress, func(t testing.TB) *wordPress { return setUpWordPress(t, "") })
}

// setUpWordPress installs a site whose links start with prefix. Its origin serves only a site without one.
func setUpWordPress(t testing.TB, prefix string) *wordPress {
	t.Helper()
	home := installed(t, "/usr/share/wordpress")
	installed(t, filepath.Join(home, "wp-content/themes/twentytwentythree"))
	needPHP(t, "mysqli", "curl")
	socket := startMariaDB(t)

	// WordPress looks for its config beside its own files, so it has to be copied.
	// Debian's .htaccess is a link into /etc, and the pattern leaves it out.
	root := serverDir(t)
	files, err := filepath.Glob(filepath.Join(home, "[a-z]*"))
	must(t, err)
	runProgram(t, nil, "", "cp", append([]string{"-RL", "-t", root}, files...)...)
	writeFile(t, root, "wp-config.php", filledIn(t, "wordpress/wp-config.php", "@SOCKET@", socket, "@PREFIX@", prefix))
	plugins := filepath.Join(root, "wp-content/mu-plugins")
	must(t, os.Mkdir(plugins, 0o755))
	writeFile(t, plugins, "plugin.php", filledIn(t, "wordpress/plugin.php"))
	runProgram(t, nil, "", "php", testdataPath(t, "wordpress/install.php"), root, socket)

	fastCGI := startApplicationPHP(t)
	origin, _ := startNginxServer(t, filledIn(t, "wordpress/nginx.conf",
		"@ROOT@", root, "@FASTCGI@", fastCGI, "@PARAMS@", testdataPath(t, "fastcgi.conf")))
	return &wordPress{origin: origin, fastCGI: fastCGI, root: root}
}

// startMariaDB returns the socket of an empty MariaDB. It has no accounts, which saves
// the seconds that mariadb-install-db takes, so only this user can reach the socket.
func startMariaDB(t testing.TB) string {
	t.Helper()
	path, dir := program(t, "mariadbd"), serverDir(t)
	must(t, os.Chmod(dir, 0o700))
	socket := filepath.Join(dir, "socket")
	args := []string{
		"--no-defaults", "--datadir=" + dir, "--tmpdir=" + dir, "--socket=" + socket,
		"--skip-networking", "--skip-grant-tables",
		"--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	startServer(t, socket, path, args...)
	return socket
}

// retitle changes the title of a post or page. WordPress then sends PURGE for its link, and for
// the links of its terms, to the Varnish at the address cache. The slug may be raw or escaped.
//
// The purges go through wp_remote_request, which writes escapes in upper case:
// the link /tag/%d0%bc/ is purged as /tag/%D0%BC/.
func (w *wordPress) retitle(t *testing.T, slug, title, cache string) {
	t.Helper()
	runProgram(t, nil, "", "php", testdataPath(t, "wordpress/retitle.php"), w.root, slug, title, cache, "wordpress")
}

// retitleWithCurl is retitle for a plugin that calls cURL itself, and so purges each link as it is spelled.
func (w *wordPress) retitleWithCurl(t *testing.T, slug, title, cache string) {
	t.Helper()
	runProgram(t, nil, "", "php", testdataPath(t, "wordpress/retitle.php"), w.root, slug, title, cache, "curl")
}

// links returns request targets that all end in a page, some of them after a redirect.
func (w *wordPress) links() []string {
	paths := []string{
		"/", "/plain-page/", "/plain-page", "/long-read/2/",
		"/blog/page/2/", "/category/news/page/2/", "/tag/red/page/2/", "/search/story/page/2/",
		"/feed/", "/tag/blue/feed/",
		"/" + wordPressPostSlug + "/", "/" + strings.ToUpper(wordPressPostSlug) + "/",
		"/tag/" + wordPressTagSlug + "/page/2/", "/tag/" + strings.ToUpper(wordPressTagSlug) + "/page/2/",
	}
	queries := []string{
		"", "?list=red,blue", "?list=red%2Cblue", "?next=/a/b", "?next=%2Fa%2Fb",
		"?q=two+words", "?q=two%20words", "?q=мир", "?q=%D0%BC%D0%B8%D1%80", "?z=1&a=2",
	}
	// WordPress reads these queries itself, so they fit only some paths.
	links := []string{
		"/page/2/?tag=red,blue", "/page/2/?tag=red%2Cblue",
		"/page/2/?s=two+words", "/page/2/?s=%D0%BC%D0%B8%D1%80",
		"/page/2/?tag=red&a~b=c|d", "/" + wordPressPostSlug + "/feed/?q=a+b",
		"/tag/" + wordPressTagSlug + "/feed/?q=a+b", "/tag/" + wordPressTagSlug + "/?paged=2",
	}
	for _, path := range paths {
		for _, query := range queries {
			links = append(links, path+query)
		}
	}
	return links
}
