package apps

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func s3Application(t *testing.T) application {
	dir := t.TempDir()
	writeAwkwardFiles(t, filepath.Join(dir, "bucket"))
	links := []string{"/bucket/"} // It has no signature, so S3 rejects it.
	for _, name := range AwkwardNames {
		links = append(links,
			PresignS3(http.MethodGet, "/bucket/"+name+".txt", url.Values{"response-content-disposition": {name}}),
			PresignS3(http.MethodGet, "/bucket", url.Values{"list-type": {"2"}, "prefix": {name}, "delimiter": {"/"}}))
	}
	return application{
		version:  RunProgram(t, nil, "", "rclone", "--version"),
		routes:   "reverse_proxy " + StartRcloneS3(t, dir, RcloneCachesFolders),
		logIn:    func(c *Crawler) Visit { return c.Open(PresignS3(http.MethodGet, "/bucket", nil)) },
		loggedIn: "two words.txt",
		links:    links,
		act: func(j *journey, name string) {
			key := "/bucket/dir/" + name
			j.step("upload", j.Send(SignS3(http.MethodPut, key, nil, uploadedText)), http.StatusOK, "")
			j.step("upload with a link", j.put(PresignS3(http.MethodPut, key, nil)), http.StatusOK, "")
			j.step("search", j.Send(SignS3(http.MethodGet, "/bucket", url.Values{"prefix": {"dir/" + name}}, "")),
				http.StatusOK, "<Key>dir/"+name)
			j.step("download", j.Open(PresignS3(http.MethodGet, key, nil)), http.StatusOK, uploadedText)
			j.step("delete", j.Send(SignS3(http.MethodDelete, key, nil, "")), http.StatusNoContent, "")
			j.step("download again", j.Send(SignS3(http.MethodGet, key, nil, "")), http.StatusNotFound, "")
			copyWithRclone(t, j, ":s3:bucket/"+name,
				"RCLONE_S3_PROVIDER=Rclone", "RCLONE_S3_ENDPOINT=http://"+j.Address,
				"RCLONE_S3_ACCESS_KEY_ID="+S3AccessKey, "RCLONE_S3_SECRET_ACCESS_KEY="+S3SecretKey)
		},
	}
}

func webDAVApplication(t *testing.T) application {
	dir := t.TempDir()
	writeAwkwardFiles(t, dir)
	origin := StartRcloneWebDAV(t, dir, RcloneCachesFolders,
		"--baseurl", "/dav", "--user", appUser, "--pass", appPassword)
	password := strings.TrimSpace(RunProgram(t, nil, "", "rclone", "obscure", appPassword))
	return application{
		version: RunProgram(t, nil, "", "rclone", "--version"),
		routes:  "reverse_proxy " + origin,
		logIn: func(c *Crawler) Visit {
			(&http.Request{Header: c.Header}).SetBasicAuth(appUser, appPassword)
			return c.Open("/dav/")
		},
		loggedIn: "two words.txt",
		links:    append([]string{"/dav/"}, linksFor("/dav/", encodeURIPath, ".txt")...),
		skip:     `download=zip`,
		act: func(j *journey, name string) {
			// Clients leave different characters raw, and write escapes in either case.
			first, second := "/dav/"+encodeURIPath(name), "/dav/dir/"+strings.ToLower(EscapePath(name))
			j.step("upload", j.put(first), http.StatusCreated, "")
			destination := http.Header{"Destination": {"http://" + CrawledHost + second}}
			j.step("move", j.Send(Request{Method: "MOVE", Target: first, Header: destination}), http.StatusCreated, "")
			list := Request{Method: "PROPFIND", Target: "/dav/dir/", Header: http.Header{"Depth": {"1"}}}
			j.step("list", j.Send(list), http.StatusMultiStatus, strings.ToLower(name))
			j.step("download", j.Open(second), http.StatusOK, uploadedText)
			j.step("delete", j.delete(second), http.StatusNoContent, "")
			j.step("download again", j.Open(second), http.StatusNotFound, "")
			copyWithRclone(t, j, ":webdav:"+name, "RCLONE_WEBDAV_URL=http://"+j.Address+"/dav/",
				"RCLONE_WEBDAV_USER="+appUser, "RCLONE_WEBDAV_PASS="+password)
		},
	}
}

// copyWithRclone lets a real client upload awkward files to a remote folder, read them back, and delete them.
func copyWithRclone(t *testing.T, j *journey, remote string, env ...string) {
	t.Helper()
	local := t.TempDir()
	writeAwkwardFiles(t, local)
	env = append(env, "HOME="+t.TempDir(), "RCLONE_CONFIG="+os.DevNull, "AWS_EC2_METADATA_DISABLED=true",
		// A retry could hide a failure, and parallel uploads lock each other out of a new folder.
		"RCLONE_RETRIES=1", "RCLONE_LOW_LEVEL_RETRIES=1", "RCLONE_TRANSFERS=1", "RCLONE_CHECKERS=1")
	j.run("copy a folder", env, "rclone", "copy", local, remote)
	j.run("read it back", env, "rclone", "check", "--download", local, remote)
	j.run("delete it", env, "rclone", "delete", remote)
}
