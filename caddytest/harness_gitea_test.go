package caddytest

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	giteaRepository = "/" + appUser + "/notes"
	giteaBranch     = "feature/c++;v2,ж@50%"

	// giteaPackage is the npm package @team/tool, as npm spells its URL.
	giteaPackage = "/api/packages/" + appUser + "/npm/@team%2ftool"
)

// A gitea is a real Gitea for http://example.com. Its public repository has giteaBranch, and a file for each
// of awkwardNames, such as "c++.txt", which says "in c++". The origin expects a proxy to strip the prefix.
type gitea struct{ origin, prefix string }

var sharedGitea *gitea

// giteaSite returns the Gitea at / that all tests share.
func giteaSite(t *testing.T) *gitea {
	t.Helper()
	return sharedSite(t, &sharedGitea, func(t testing.TB) *gitea { return setUpGitea(t, "") })
}

// setUpGitea adds any settings to the end of app.ini.
func setUpGitea(t testing.TB, prefix string, settings ...string) *gitea {
	t.Helper()
	program(t, "git")
	g, dir := &gitea{origin: freeAddress(t), prefix: prefix}, serverDir(t)
	// Gitea refuses to run as root, and another user cannot reach root's cache folder.
	path := filepath.Join(dir, "gitea")
	runProgram(t, nil, "", "install", program(t, "gitea"), path)
	config := writeFile(t, dir, "app.ini",
		filledIn(t, "gitea/app.ini", "@DIR@", dir, "@PORT@", port(g.origin), "@PREFIX@", prefix)+
			strings.Join(settings, "\n"))
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		must(t, os.Chown(dir, nobody, nobody))
		must(t, os.Chown(config, nobody, nobody))
	}
	command := func(args ...string) *exec.Cmd {
		cmd := programCommand(path, []string{"HOME=" + dir}, append(args, "--config", config)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	runToEnd(t, command("migrate"))
	runToEnd(t, command("admin", "user", "create", "--username", appUser, "--password", appPassword,
		"--email", appUser+"@example.com", "--must-change-password=false"))
	startServerCommand(t, g.origin, command("web"))
	g.fill(t)
	return g
}

func (g *gitea) fill(t testing.TB) {
	t.Helper()
	create := func(method, target string, body object) {
		t.Helper()
		if v := newCrawler(g.origin).send(giteaAPIRequest(method, target, body)); v.status != http.StatusCreated {
			t.Fatalf("%s: status %d, %v: %s", target, v.status, v.err, v.body)
		}
	}
	var files []object
	for _, name := range awkwardNames {
		files = append(files, object{"operation": "create", "path": name + ".txt", "content": []byte("in " + name)})
	}
	const repository = "/api/v1/repos" + giteaRepository
	create(http.MethodPost, "/api/v1/user/repos", object{"name": "notes", "auto_init": true})
	create(http.MethodPost, repository+"/contents", object{"files": files})
	create(http.MethodPost, repository+"/branches", object{"new_branch_name": giteaBranch})
	create(http.MethodPost, repository+"/issues", object{"title": "Is c++ 50% off?"})
	create(http.MethodPut, giteaPackage, npmPublication("1.0.0"))
}

// npmPublication is what "npm publish" sends for a version of giteaPackage. The archive says "tool " and the version.
func npmPublication(version string) object {
	archive := []byte("tool " + version)
	sum := sha512.Sum512(archive)
	dist := object{"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	return object{
		"name":         "@team/tool",
		"versions":     object{version: object{"name": "@team/tool", "version": version, "dist": dist}},
		"_attachments": object{"tool.tgz": object{"data": archive}},
	}
}

// giteaAPIRequest returns a request with the user's password. The body may be nil.
func giteaAPIRequest(method, target string, body object) request {
	r := jsonRequest(method, target, body)
	(&http.Request{Header: r.header}).SetBasicAuth(appUser, appPassword)
	return r
}

func jsonRequest(method, target string, body object) request {
	r := request{method: method, target: target, header: http.Header{"Content-Type": {"application/json"}}}
	if body != nil {
		text, _ := json.Marshal(body) // It holds only strings, bytes and booleans.
		r.body = string(text)
	}
	return r
}

// logIn asks for the user's settings, and fills in the form that it is sent to. The page then holds "Sign Out".
func (g *gitea) logIn(c *crawler) visit {
	return c.submit(c.open(g.prefix+"/user/settings"), "user_name", appUser, "password", appPassword)
}
