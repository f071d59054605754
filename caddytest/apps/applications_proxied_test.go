package apps

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// stripPrefix is the route that Gitea's manual gives for a sub-path.
func stripPrefix(prefix, origin string) string {
	return "route " + prefix + "/* {\nuri strip_prefix " + prefix + "\nreverse_proxy " + origin + "\n}"
}

// giteaApplication is an install of its own, so that other tests do not see its commits.
func giteaApplication(t *testing.T) application {
	site := setUpGitea(t, "/git")
	const repository, api, npm = "/git" + giteaRepository, "/git/api/v1/repos" + giteaRepository, "/git" + giteaPackage
	branch := "/branch/" + EscapePath(giteaBranch) + "/"
	links := append([]string{repository + "/src" + branch}, linksFor(repository+"/raw"+branch, EscapePath, ".txt")...)
	links = append(links, linksFor(repository+"/issues?q=", url.QueryEscape, "&state=all")...)
	links = append(links, npm, "/git/"+appUser+"/-/packages", repository+"/branches",
		repository+"/compare/main..."+EscapePath(giteaBranch), api+"/branches/"+url.PathEscape(giteaBranch))
	return application{
		version:  RunProgram(t, []string{"HOME=" + t.TempDir()}, "", "gitea", "--version"),
		routes:   stripPrefix(site.prefix, site.origin),
		logIn:    site.logIn,
		loggedIn: "Sign Out",
		links:    links,
		skip:     `logout|/archive/|swagger|&type=|^/git/(explore|notifications|milestones|org|repo|user)`,
		act: func(j *journey, name string) {
			file := api + "/contents/dir/" + EscapePath(name)
			content := Object{"branch": giteaBranch, "content": []byte(uploadedText)}
			created := j.step("upload", j.Send(giteaAPIRequest(http.MethodPost, file, content)), http.StatusCreated, "")
			j.step("search", j.Open(repository+"/commits"+branch+"search?q="+url.QueryEscape(name)),
				http.StatusOK, "Add dir/Round")
			j.step("download", j.follow(jsonField(created, "content", "download_url")), http.StatusOK, uploadedText)
			removal := Object{"branch": giteaBranch, "sha": jsonField(created, "content", "sha")}
			j.step("delete", j.Send(giteaAPIRequest(http.MethodDelete, file, removal)), http.StatusOK, "")
			j.step("download again", j.Open(file+"?ref="+url.QueryEscape(giteaBranch)), http.StatusNotFound, "")

			version := "2.0.0-" + strings.Fields(name)[0]
			j.step("publish", j.Send(giteaAPIRequest(http.MethodPut, npm, npmPublication(version))),
				http.StatusCreated, "")
			j.step("install", j.follow(jsonField(j.Open(npm), "versions", version, "dist", "tarball")),
				http.StatusOK, "tool "+version)
			remote := "http://" + j.Address + repository + ".git"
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
			target, fields, _ := j.Open(notes+"add/").Form("name", "name", name+"/b")
			j.step("upload", j.Send(uploadRequest(target, fields, "attachment", name+".txt")),
				http.StatusOK, "was added")
			found := j.step("search", j.Open(notes+"?q="+url.QueryEscape(name)), http.StatusOK, "1 result")
			note := j.follow(found.Link("/change/"))
			j.step("download", j.follow(note.Link("/media/")), http.StatusOK, uploadedText)
			j.step("delete", j.Submit(j.follow(note.Link("/delete/")), "post", "yes"), http.StatusOK, "was deleted")
			j.step("open again", j.Open(note.Address), http.StatusOK, "Perhaps it was deleted?")
		},
	}
}

func nextJSApplication(t *testing.T) application {
	modules, dir, origin := NodeModules(t, "next"), ServerDir(t), FreeAddress(t)
	Must(t, os.CopyFS(dir, os.DirFS(TestdataPath(t, "nextjs"))))
	Must(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	writeAwkwardFiles(t, filepath.Join(dir, "public"))
	WriteFile(t, filepath.Join(dir, "public"), "Tom & Jerry.txt", "a name with two kinds of escape")
	env := []string{"HOME=" + dir, "NEXT_TELEMETRY_DISABLED=1", "NEXT_IGNORE_INCORRECT_LOCKFILE=1"}
	node, next := Program(t, "node"), filepath.Join(modules, "next", "dist", "bin", "next")
	RunToEnd(t, ProgramCommand(node, env, next, "build", dir))
	StartServerCommand(t, origin, ProgramCommand(node, env, next, "start", dir, "-H", "127.0.0.1", "-p", Port(origin)))

	links := []string{"/shop", "/shop/Tom%20%26%20Jerry.txt"}
	links = append(links, linksFor("/shop/items/", encodeURIComponent, "")...)
	links = append(links, linksFor("/shop?q=", url.QueryEscape, "&page=1")...)
	return application{
		version: RunToEnd(t, ProgramCommand(node, env, next, "--version")),
		routes:  "reverse_proxy " + origin,
		logIn: func(c *Crawler) Visit {
			return c.Submit(c.Open("/shop"), "user", appUser)
		},
		loggedIn: "Hello, " + appUser,
		links:    append(links, linksFor("/shop/", encodeURIPath, ".txt")...),
		act: func(j *journey, name string) {
			file := "/shop/files/" + encodeURIComponent(name+"/b")
			j.step("upload", j.put(file), http.StatusOK, name)
			// This is how the router in the browser asks for a page.
			search := Request{Target: "/shop?q=" + url.QueryEscape(name) + "&_rsc=1", Header: http.Header{"Rsc": {"1"}}}
			j.step("search", j.Send(search), http.StatusOK, "Results for "+name)
			j.step("download", j.Open(file), http.StatusOK, uploadedText)
			j.step("delete", j.delete(file), http.StatusNoContent, "")
			j.step("download again", j.Open(file), http.StatusNotFound, "")
		},
	}
}

func jupyterApplication(t *testing.T) application {
	path, home, files, origin := Program(t, "jupyter-lab"), ServerDir(t), ServerDir(t), FreeAddress(t)
	writeAwkwardFiles(t, files)
	env, token := []string{"HOME=" + home}, rand.Text()
	StartServerCommand(t, origin, ProgramCommand(path, env,
		"--allow-root", "--no-browser", "--ip=127.0.0.1", "--port="+Port(origin), "--ServerApp.port_retries=0",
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
		version: RunToEnd(t, ProgramCommand(path, env, "--version")),
		routes:  "reverse_proxy " + origin,
		logIn: func(c *Crawler) Visit {
			page := c.Submit(c.Open("/jupyter/lab/tree/c%2B%2B.txt"), "password", token)
			c.Header.Set("X-XSRFToken", c.Cookie("/jupyter/", "_xsrf"))
			return page
		},
		loggedIn: "jupyter-config-data",
		links:    links,
		act: func(j *journey, name string) {
			file := "dir/" + encodeURIPath(name)
			content := Object{"type": "file", "format": "text", "content": uploadedText}
			j.step("upload", j.Send(jsonRequest(http.MethodPut, contents+file, content)), http.StatusCreated, "")
			j.step("list", j.Open(contents+"dir?content=1&1700000000"), http.StatusOK, "c++ 50%;v2")
			j.step("download", j.Open("/jupyter/files/"+file+"?download=1"), http.StatusOK, uploadedText)
			j.step("delete", j.delete(contents+file), http.StatusNoContent, "")
			j.step("download again", j.Open("/jupyter/files/"+file), http.StatusNotFound, "")
			handshake := Request{Target: "/jupyter/api/events/subscribe?z=%7e&a=1", Header: http.Header{
				"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {"http://" + CrawledHost},
				"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
			}}
			j.step("open a WebSocket", j.Send(handshake), http.StatusSwitchingProtocols, "")
		},
	}
}

// tomcatApplication keeps its session in the URL alone, as it must for a visitor without cookies.
func tomcatApplication(t *testing.T) application {
	root := ServerDir(t)
	Must(t, os.CopyFS(filepath.Join(root, "app"), os.DirFS(TestdataPath(t, "tomcat"))))
	writeAwkwardFiles(t, filepath.Join(root, "app", "files"))
	logIn := func(c *Crawler) Visit { return c.Submit(c.Open("/app/"), "user", appUser) }
	return application{
		version:  debianVersion(t, "tomcat10"),
		routes:   "reverse_proxy " + StartTomcat(t, root),
		logIn:    logIn,
		loggedIn: "Hello, " + appUser,
		links:    append([]string{"/app/"}, linksFor("/app/files/", EscapePath, ".txt")...),
		act: func(j *journey, name string) {
			home := logIn(j.Crawler)
			target, fields, _ := home.Form("file")
			j.step("upload", j.Send(uploadRequest(target, fields, "file", name)), http.StatusOK, name)
			found := j.step("search", j.Open(target+"?q="+url.QueryEscape(name)), http.StatusOK, name)
			link := found.Link("/notes/")
			j.step("download", j.follow(link), http.StatusOK, uploadedText)
			j.step("delete", j.delete(link), http.StatusNoContent, "")
			j.step("download again", j.follow(link), http.StatusNotFound, "")
		},
	}
}
