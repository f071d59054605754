package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// ProtectedRoot returns a web root with /app/admin/page.txt, which says "PROTECTED", and
// /app/public/page.txt, which says "public". The upstreams serve both: the edge has to protect the first.
func ProtectedRoot(t *testing.T) string {
	t.Helper()
	root := ServerDir(t)
	for folder, text := range map[string]string{"admin": "PROTECTED", "public": "public"} {
		dir := filepath.Join(root, "app", folder)
		Must(t, os.MkdirAll(dir, 0o755))
		WriteFile(t, dir, "page.txt", text)
	}
	return root
}

// StartTomcat returns the address of a Tomcat with default settings, whose context /app is root's folder app.
func StartTomcat(t *testing.T, root string) string {
	t.Helper()
	home := Installed(t, "/usr/share/tomcat10")
	java, address, base := Program(t, "java"), FreeAddress(t), ServerDir(t)
	// Debian keeps the default config here too, and the one in /etc is closed to plain users.
	conf := filepath.Join(base, "conf")
	Must(t, os.CopyFS(conf, os.DirFS(Installed(t, filepath.Join(home, "etc")))))
	WriteFile(t, conf, "server.xml", FilledIn(t, "origins/server.xml", "@PORT@", Port(address), "@ROOT@", root))
	StartServer(t, address, java,
		"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", // A short run gains nothing from more.
		"-Dcatalina.home="+home, "-Dcatalina.base="+base, "-Djava.io.tmpdir="+base,
		"-classpath", home+"/bin/bootstrap.jar:"+home+"/bin/tomcat-juli.jar",
		"org.apache.catalina.startup.Bootstrap", "start")
	return address
}

// StartStaticNginx returns the address of an nginx that serves root with default settings.
func StartStaticNginx(t *testing.T, root string) string {
	t.Helper()
	address, _ := StartNginx(t, "root "+root+";")
	return address
}

// StartApache returns the address of an Apache that serves root with default settings.
func StartApache(t *testing.T, root string) string {
	t.Helper()
	path, address, dir := Program(t, "apache2"), FreeAddress(t), ServerDir(t)
	config := WriteFile(t, dir, "apache.conf", FilledIn(t, "origins/apache.conf",
		"@MODULES@", Installed(t, "/usr/lib/apache2/modules"), "@ADDRESS@", address, "@ROOT@", root))
	StartServer(t, address, path, "-D", "FOREGROUND", "-d", dir, "-f", config)
	return address
}

// StartPHPRouter returns the address of a PHP front controller that serves root. It runs
// in PHP's own web server, so that no other server rejects or cleans a path first.
func StartPHPRouter(t *testing.T, root string) string {
	t.Helper()
	path, address := Program(t, "php"), FreeAddress(t)
	StartServer(t, address, path, "-n", "-q", "-S", address, "-t", root, TestdataPath(t, "origins/router.php"))
	return address
}

// NodeModules returns the folder of npm's packages, which must hold the named one.
func NodeModules(t testing.TB, name string) string {
	t.Helper()
	return filepath.Dir(Installed(t, appsDir("npm", "node_modules", name)))
}

func StartExpress(t *testing.T, root string) string {
	t.Helper()
	return startNode(t, "express", root)
}

// StartFastify returns the address of a Fastify 4, which ends a path at its first semicolon.
func StartFastify(t *testing.T, root string) string {
	t.Helper()
	return startNode(t, "fastify", root)
}

func startNode(t *testing.T, framework, root string) string {
	t.Helper()
	env, address := []string{"NODE_PATH=" + NodeModules(t, framework)}, FreeAddress(t)
	script := TestdataPath(t, "origins/"+framework+".js")
	StartServerCommand(t, address, ProgramCommand(Program(t, "node"), env, script, Port(address), root))
	return address
}

// StartDjango returns the address of a Django that serves root, with one URL pattern for each folder.
// /echo answers with JSON: "get" has the value that request.GET gives for each name, and "getlist" all its values.
func StartDjango(t *testing.T, root string) string {
	t.Helper()
	env, address := []string{"PYTHONPATH=" + TestdataPath(t, "origins"), "ROOT=" + root}, FreeAddress(t)
	StartServerCommand(t, address, DjangoCommand(t, env, "runserver", "--settings=django_site", "--noreload", address))
	return address
}
