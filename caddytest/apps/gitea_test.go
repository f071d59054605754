package apps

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const (
	giteaRepository = "/" + appUser + "/notes"
	giteaBranch     = "feature/c++;v2,ж@50%"

	// giteaPackage is the npm package @team/tool, as npm encodes its URL.
	giteaPackage = "/api/packages/" + appUser + "/npm/@team%2ftool"
)

// A gitea is a real Gitea for http://example.com. Its public repository has giteaBranch, and a file for each
// of AwkwardNames, such as "c++.txt", which says "in c++". The upstream expects a proxy to strip the prefix.
type gitea struct{ origin, prefix string }

var sharedGitea *gitea

// giteaSite returns the Gitea at / that all tests share.
func giteaSite(t *testing.T) *gitea {
	t.Helper()
	return SharedSite(t, &sharedGitea, func(t testing.TB) *gitea { return setUpGitea(t, "") })
}

// setUpGitea adds any settings to the end of app.ini.
func setUpGitea(t testing.TB, prefix string, settings ...string) *gitea {
	t.Helper()
	Program(t, "git")
	g, dir := &gitea{origin: FreeAddress(t), prefix: prefix}, ServerDir(t)
	// Gitea rejects to run as root, and another user cannot reach root's cache folder.
	path := filepath.Join(dir, "gitea")
	RunProgram(t, nil, "", "install", Program(t, "gitea"), path)
	config := WriteFile(t, dir, "app.ini",
		FilledIn(t, "gitea/app.ini", "@DIR@", dir, "@PORT@", Port(g.origin), "@PREFIX@", prefix)+
			strings.Join(settings, "\n"))
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		Must(t, os.Chown(dir, nobody, nobody))
		Must(t, os.Chown(config, nobody, nobody))
	}
	command := func(args ...string) *exec.Cmd {
		cmd := ProgramCommand(path, []string{"HOME=" + dir}, append(args, "--config", config)...)
		cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Credential: user}
		return cmd
	}
	RunToEnd(t, command("migrate"))
	RunToEnd(t, command("admin", "user", "create", "--username", appUser, "--password", appPassword,
		"--email", appUser+"@example.com", "--must-change-password=false"))
	StartServerCommand(t, g.origin, command("web"))
	g.fill(t)
	return g
}

func (g *gitea) fill(t testing.TB) {
	t.Helper()
	create := func(method, target string, body Object) {
		t.Helper()
		if v := NewCrawler(g.origin).Send(giteaAPIRequest(method, target, body)); v.Status != http.StatusCreated {
			t.Fatalf("%s: status %d, %v: %s", target, v.Status, v.Err, v.Body)
		}
	}
	var files []Object
	for _, name := range AwkwardNames {
		files = append(files, Object{"operation": "create", "path": name + ".txt", "content": []byte("in " + name)})
	}
	const repository = "/api/v1/repos" + giteaRepository
	create(http.MethodPost, "/api/v1/user/repos", Object{"name": "notes", "auto_init": true})
	create(http.MethodPost, repository+"/contents", Object{"files": files})
	create(http.MethodPost, repository+"/branches", Object{"new_branch_name": giteaBranch})
	create(http.MethodPost, repository+"/issues", Object{"title": "Is c++ 50% off?"})
	create(http.MethodPut, giteaPackage, npmPublication("1.0.0"))
}

// npmPublication is what "npm publish" sends for a version of giteaPackage. The archive says "tool " and the version.
func npmPublication(version string) Object {
	archive := []byte("tool " + version)
	sum := sha512.Sum512(archive)
	dist := Object{"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	return Object{
		"name":         "@team/tool",
		"versions":     Object{version: Object{"name": "@team/tool", "version": version, "dist": dist}},
		"_attachments": Object{"tool.tgz": Object{"data": archive}},
	}
}

// giteaAPIRequest returns a request with the user's password. The body may be nil.
func giteaAPIRequest(method, target string, body Object) Request {
	r := jsonRequest(method, target, body)
	(&http.Request{Header: r.Header}).SetBasicAuth(appUser, appPassword)
	return r
}

func jsonRequest(method, target string, body Object) Request {
	r := Request{Method: method, Target: target, Header: http.Header{"Content-Type": {"application/json"}}}
	if body != nil {
		text, _ := json.Marshal(body) // It holds only strings, bytes and booleans.
		r.Body = string(text)
	}
	return r
}

// logIn asks for the user's settings, and fills in the form that it is sent to. The page then holds "Sign Out".
func (g *gitea) logIn(c *Crawler) Visit {
	return c.Submit(c.Open(g.prefix+"/user/settings"), "user_name", appUser, "password", appPassword)
}
