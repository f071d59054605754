package caddytest

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// stripPrefix is the route that Gitea's manual gives for a sub-path.
func stripPrefix(prefix, origin string) string {
	return "route " + prefix + "/* {\nuri strip_prefix " + prefix + "\nreverse_proxy " + origin + "\n}"
}

// giteaApplication is an install of its own, so that other tests do not see its commits.
func giteaApplication(t *testing.T) application {
	site := setUpGitea(t, "/git")
	const repository, api, npm = "/git" + giteaRepository, "/git/api/v1/repos" + giteaRepository, "/git" + giteaPackage
	branch := "/branch/" + escapePath(giteaBranch) + "/"
	links := append([]string{repository + "/src" + branch}, linksFor(repository+"/raw"+branch, escapePath, ".txt")...)
	links = append(links, linksFor(repository+"/issues?q=", url.QueryEscape, "&state=all")...)
	links = append(links, npm, "/git/"+appUser+"/-/packages", repository+"/branches",
		repository+"/compare/main..."+escapePath(giteaBranch), api+"/branches/"+url.PathEscape(giteaBranch))
	return application{
		version:  runProgram(t, []string{"HOME=" + t.TempDir()}, "", "gitea", "--version"),
		routes:   stripPrefix(site.prefix, site.origin),
		logIn:    site.logIn,
		loggedIn: "Sign Out",
		links:    links,
		skip:     `logout|/archive/|swagger|&type=|^/git/(explore|notifications|milestones|org|repo|user)`,
		act: func(j *journey, name string) {
			file := api + "/contents/dir/" + escapePath(name)
			content := object{"branch": giteaBranch, "content": []byte(uploadedText)}
			created := j.step("upload", j.send(giteaAPIRequest(http.MethodPost, file, content)), http.StatusCreated, "")
			j.step("search", j.open(repository+"/commits"+branch+"search?q="+url.QueryEscape(name)),
				http.StatusOK, "Add dir/Round")
			j.step("download", j.follow(jsonField(created, "content", "download_url")), http.StatusOK, uploadedText)
			removal := object{"branch": giteaBranch, "sha": jsonField(created, "content", "sha")}
			j.step("delete", j.send(giteaAPIRequest(http.MethodDelete, file, removal)), http.StatusOK, "")
			j.step("download again", j.open(file+"?ref="+url.QueryEscape(giteaBranch)), http.StatusNotFound, "")

			version := "2.0.0-" + strings.Fields(name)[0]
			j.step("publish", j.send(giteaAPIRequest(http.MethodPut, npm, npmPublication(version))),
				http.StatusCreated, "")
			j.step("install", j.follow(jsonField(j.open(npm), "versions", version, "dist", "tarball")),
				http.StatusOK, "tool "+version)
			remote := "http://" + j.address + repository + ".git"
			j.run("clone", nil, "git", "clone", "--branch", giteaBranch, remote, t.TempDir())
		},
	}
}

func djangoApplication(t *testing.T) application {
	site := djangoAdminSiteUnderPrefix(t)
	const notes = "/site/admin/notes/note/"
	return application{
		version:  debianVersion(t, "python3-django"),
		routes:   stripPrefix(site.prefix, site.origin),
		logIn:    site.logIn,
		loggedIn: "Log out",
		// The list of notes takes an unknown parameter for a filter, so the campaign leads to the front page.
		links: append([]string{"/site/admin/", notes}, linksFor(notes+"?q=", url.QueryEscape, "&o=-1")...),
		skip:  `logout`,
		act: func(j *journey, name string) {
			target, fields, _ := j.open(notes+"add/").form("name", "name", name+"/b")
			j.step("upload", j.send(uploadRequest(target, fields, "attachment", name+".txt")),
				http.StatusOK, "was added")
			found := j.step("search", j.open(notes+"?q="+url.QueryEscape(name)), http.StatusOK, "1 result")
			note := j.follow(found.link("/change/"))
			j.step("download", j.follow(note.link("/media/")), http.StatusOK, uploadedText)
			j.step("delete", j.submit(j.follow(note.link("/delete/")), "post", "yes"), http.StatusOK, "was deleted")
			j.step("open again", j.open(note.address), http.StatusOK, "Perhaps it was deleted?")
		},
	}
}

func nextJSApplication(t *testing.T) application {
	modules, dir, origin := nodeModules(t, "next"), serverDir(t), freeAddress(t)
	must(t, os.CopyFS(dir, os.DirFS(testdataPath(t, "nextjs"))))
	must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	writeAwkwardFiles(t, filepath.Join(dir, "public"))
	writeFile(t, filepath.Join(dir, "public"), "Tom & Jerry.txt", "a name with two kinds of escape")
	env := []string{"HOME=" + dir, "NEXT_TELEMETRY_DISABLED=1", "NEXT_IGNORE_INCORRECT_LOCKFILE=1"}
	node, next := program(t, "node"), filepath.Join(modules, "next", "dist", "bin", "next")
	runToEnd(t, programCommand(node, env, next, "build", dir))
	startServerCommand(t, origin, programCommand(node, env, next, "start", dir, "-H", "127.0.0.1", "-p", port(origin)))

	links := []string{"/shop", "/shop/Tom%20%26%20Jerry.txt"}
	links = append(links, linksFor("/shop/items/", encodeURIComponent, "")...)
	links = append(links, linksFor("/shop?q=", url.QueryEscape, "&page=1")...)
	return application{
		version: runToEnd(t, programCommand(node, env, next, "--version")),
		routes:  "reverse_proxy " + origin,
		logIn: func(c *crawler) visit {
			return c.submit(c.open("/shop"), "user", appUser)
		},
		loggedIn: "Hello, " + appUser,
		links:    append(links, linksFor("/shop/", encodeURIPath, ".txt")...),
		act: func(j *journey, name string) {
			file := "/shop/files/" + encodeURIComponent(name+"/b")
			j.step("upload", j.put(file), http.StatusOK, name)
			// This is how the router in the browser asks for a page.
			search := request{target: "/shop?q=" + url.QueryEscape(name) + "&_rsc=1", header: http.Header{"Rsc": {"1"}}}
			j.step("search", j.send(search), http.StatusOK, "Results for "+name)
			j.step("download", j.open(file), http.StatusOK, uploadedText)
			j.step("delete", j.delete(file), http.StatusNoContent, "")
			j.step("download again", j.open(file), http.StatusNotFound, "")
		},
	}
}

func jupyterApplication(t *testing.T) application {
	path, home, files, origin := program(t, "jupyter-lab"), serverDir(t), serverDir(t), freeAddress(t)
	writeAwkwardFiles(t, files)
	env, token := []string{"HOME=" + home}, rand.Text()
	startServerCommand(t, origin, programCommand(path, env,
		"--allow-root", "--no-browser", "--ip=127.0.0.1", "--port="+port(origin), "--ServerApp.port_retries=0",
		"--ServerApp.base_url=/jupyter/", "--ServerApp.allow_remote_access=True", "--ServerApp.root_dir="+files,
		"--IdentityProvider.token="+token, "--FileContentsManager.delete_to_trash=False",
		// Nothing may leave the machine.
		"--LabApp.news_url=", "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
		"--LabApp.extension_manager=readonly"))

	const contents = "/jupyter/api/contents/"
	links := append([]string{"/jupyter/lab"}, linksFor(contents, encodeURIPath, ".txt?type=file&content=1&hash=1")...)
	links = append(links, linksFor("/jupyter/files/", encodeURIPath, ".txt?download=1")...)
	links = append(links, linksFor("/jupyter/lab/tree/", encodeURIPath, ".txt")...)
	links = append(links, "/jupyter/api/kernelspecs", "/jupyter/lab/api/settings/@jupyterlab/apputils-extension:themes",
		"/jupyter/lab/api/themes/@jupyterlab/theme-light-extension/index.css")
	return application{
		version: runToEnd(t, programCommand(path, env, "--version")),
		routes:  "reverse_proxy " + origin,
		logIn: func(c *crawler) visit {
			page := c.submit(c.open("/jupyter/lab/tree/c%2B%2B.txt"), "password", token)
			c.header.Set("X-XSRFToken", c.cookie("/jupyter/", "_xsrf"))
			return page
		},
		loggedIn: "jupyter-config-data",
		links:    links,
		act: func(j *journey, name string) {
			file := "dir/" + encodeURIPath(name)
			content := object{"type": "file", "format": "text", "content": uploadedText}
			j.step("upload", j.send(jsonRequest(http.MethodPut, contents+file, content)), http.StatusCreated, "")
			j.step("list", j.open(contents+"dir?content=1&1700000000"), http.StatusOK, "c++ 50%;v2")
			j.step("download", j.open("/jupyter/files/"+file+"?download=1"), http.StatusOK, uploadedText)
			j.step("delete", j.delete(contents+file), http.StatusNoContent, "")
			j.step("download again", j.open("/jupyter/files/"+file), http.StatusNotFound, "")
			handshake := request{target: "/jupyter/api/events/subscribe?z=%7e&a=1", header: http.Header{
				"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {"http://" + crawledHost},
				"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
			}}
			j.step("open a WebSocket", j.send(handshake), http.StatusSwitchingProtocols, "")
		},
	}
}

// tomcatApplication keeps its session in the URL alone, as it must for a visitor without cookies.
func tomcatApplication(t *testing.T) application {
	root := serverDir(t)
	must(t, os.CopyFS(filepath.Join(root, "app"), os.DirFS(testdataPath(t, "tomcat"))))
	writeAwkwardFiles(t, filepath.Join(root, "app", "files"))
	logIn := func(c *crawler) visit { return c.submit(c.open("/app/"), "user", appUser) }
	return application{
		version:  debianVersion(t, "tomcat10"),
		routes:   "reverse_proxy " + startTomcat(t, root),
		logIn:    logIn,
		loggedIn: "Hello, " + appUser,
		links:    append([]string{"/app/"}, linksFor("/app/files/", escapePath, ".txt")...),
		act: func(j *journey, name string) {
			home := logIn(j.crawler)
			target, fields, _ := home.form("file")
			j.step("upload", j.send(uploadRequest(target, fields, "file", name)), http.StatusOK, name)
			found := j.step("search", j.open(target+"?q="+url.QueryEscape(name)), http.StatusOK, name)
			link := found.link("/notes/")
			j.step("download", j.follow(link), http.StatusOK, uploadedText)
			j.step("delete", j.delete(link), http.StatusNoContent, "")
			j.step("download again", j.follow(link), http.StatusNotFound, "")
		},
	}
}
