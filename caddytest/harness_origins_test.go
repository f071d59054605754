package caddytest

import (
	"os"
	"path/filepath"
	"testing"
)

// protectedRoot returns a web root with /app/admin/page.txt, which says "PROTECTED", and
// /app/public/page.txt, which says "public". The origins serve both: the edge has to protect the first.
func protectedRoot(t *testing.T) string {
	t.Helper()
	root := serverDir(t)
	for folder, text := range map[string]string{"admin": "PROTECTED", "public": "public"} {
		dir := filepath.Join(root, "app", folder)
		must(t, os.MkdirAll(dir, 0o755))
		writeFile(t, dir, "page.txt", text)
	}
	return root
}

// startTomcat returns the address of a Tomcat with default settings, whose context /app is root's folder app.
func startTomcat(t *testing.T, root string) string {
	t.Helper()
	home := installed(t, "/usr/share/tomcat10")
	java, address, base := program(t, "java"), freeAddress(t), serverDir(t)
	// Debian keeps the default config here too, and the one in /etc is closed to plain users.
	conf := filepath.Join(base, "conf")
	must(t, os.CopyFS(conf, os.DirFS(installed(t, filepath.Join(home, "etc")))))
	writeFile(t, conf, "server.xml", filledIn(t, "origins/server.xml", "@PORT@", port(address), "@ROOT@", root))
	startServer(t, address, java,
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", // A short run gains nothing from more.
		"-Dcatalina.home="+home, "-Dcatalina.base="+base, "-Djava.io.tmpdir="+base,
		"-classpath", home+"/bin/bootstrap.jar:"+home+"/bin/tomcat-juli.jar",
		"org.apache.catalina.startup.Bootstrap", "start")
	return address
}

// startStaticNginx returns the address of an nginx that serves root with default settings.
func startStaticNginx(t *testing.T, root string) string {
	t.Helper()
	address, _ := startNginx(t, "root "+root+";")
	return address
}

// startApache returns the address of an Apache that serves root with default settings.
func startApache(t *testing.T, root string) string {
	t.Helper()
	path, address, dir := program(t, "apache2"), freeAddress(t), serverDir(t)
	config := writeFile(t, dir, "apache.conf", filledIn(t, "origins/apache.conf",
		"@MODULES@", installed(t, "/usr/lib/apache2/modules"), "@ADDRESS@", address, "@ROOT@", root))
	startServer(t, address, path, "-D", "FOREGROUND", "-d", dir, "-f", config)
	return address
}

// startPHPRouter returns the address of a PHP front controller that serves root. It runs
// in PHP's own web server, so that no other server refuses or cleans a path first.
func startPHPRouter(t *testing.T, root string) string {
	t.Helper()
	path, address := program(t, "php"), freeAddress(t)
	startServer(t, address, path, "-n", "-q", "-S", address, "-t", root, testdataPath(t, "origins/router.php"))
	return address
}

// nodeModules returns the folder of npm's packages, which must hold the named one.
func nodeModules(t testing.TB, name string) string {
	t.Helper()
	return filepath.Dir(installed(t, appsDir("npm", "node_modules", name)))
}

// startExpress returns the address of an Express 5 that serves root, with a Router mounted at /app/admin.
// /echo answers with the query as JSON, as the default parser reads it, and /extended/echo as qs does.
func startExpress(t *testing.T, root string) string {
	t.Helper()
	env, address := []string{"NODE_PATH=" + nodeModules(t, "express")}, freeAddress(t)
	startServerCommand(t, address,
		programCommand(program(t, "node"), env, testdataPath(t, "origins/express.js"), port(address), root))
	return address
}

// startDjango returns the address of a Django that serves root, with one URL pattern for each folder.
// /echo answers with JSON: "get" has the value that request.GET gives for each name, and "getlist" all its values.
func startDjango(t *testing.T, root string) string {
	t.Helper()
	env, address := []string{"PYTHONPATH=" + testdataPath(t, "origins"), "ROOT=" + root}, freeAddress(t)
	startServerCommand(t, address, djangoCommand(t, env, "runserver", "--settings=django_site", "--noreload", address))
	return address
}
