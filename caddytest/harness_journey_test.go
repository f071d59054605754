package caddytest

import (
	"encoding/json"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// A journey is one user's way through an application's main actions. Each step says what it must end in.
type journey struct {
	*crawler
	t        *testing.T
	steps    int
	failures []string
}

// travel logs in and acts. Each round has names of its own, so that a failed one does not spoil the next.
func (app application) travel(t *testing.T, address string, round int) *journey {
	j := &journey{t: t, crawler: newCrawler(address)}
	j.step("log in", app.logIn(j.crawler), http.StatusOK, app.loggedIn)
	app.act(j, fmt.Sprintf("Round%d c++ 50%%;v2,ann@мир~(z)", round))
	return j
}

// step expects a visit to end with a status, and with a body that holds text.
func (j *journey) step(name string, v visit, status int, text string) visit {
	j.steps++
	if v.err != nil || v.status != status || !strings.Contains(v.body, text) {
		got := j.result(v)
		j.failures = append(j.failures, fmt.Sprintf("%s, at %s: got %s, %.600q; want status %d and %q",
			name, v.address, got, got.text, status, text))
	}
	return v
}

// run is a step that an application's own client takes, and in which it must succeed.
func (j *journey) run(name string, env []string, client string, args ...string) {
	j.steps++
	if output, err := programCommand(program(j.t, client), env, args...).CombinedOutput(); err != nil {
		j.failures = append(j.failures, fmt.Sprintf("%s: %v: %.600s", name, err, output))
	}
}

// put stores uploadedText.
func (j *journey) put(target string) visit {
	return j.send(request{method: http.MethodPut, target: target, body: uploadedText})
}

func (j *journey) delete(target string) visit {
	return j.send(request{method: http.MethodDelete, target: target})
}

// follow opens a link that an earlier step has found, and fails if it found none.
func (j *journey) follow(link string) visit {
	target, isOnSite := resolveLink("/", link)
	if link == "" || !isOnSite {
		return visit{err: fmt.Errorf("%q is no link to the site", link)}
	}
	return j.open(target)
}

// link returns the target of the page's first link that holds text, or "".
func (v visit) link(text string) string {
	for _, node := range v.nodes() {
		if link := attribute(node, "href"); node.Data == "a" && strings.Contains(link, text) {
			target, _ := resolveLink(v.address, link)
			return target
		}
	}
	return ""
}

// jsonField returns the string or number under a path of keys in an answer, or "".
func jsonField(v visit, keys ...string) string {
	value := json.RawMessage(v.body)
	for _, key := range keys {
		var fields map[string]json.RawMessage
		if json.Unmarshal(value, &fields) != nil {
			return ""
		}
		value = fields[key]
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

const uploadedText = "the text that was uploaded"

// uploadRequest posts a form with a file that holds uploadedText.
func uploadRequest(target string, fields url.Values, fileField, fileName string) request {
	// Writing to a strings.Builder never fails.
	var body strings.Builder
	form := multipart.NewWriter(&body)
	for name := range fields {
		_ = form.WriteField(name, fields.Get(name))
	}
	file, _ := form.CreateFormFile(fileField, fileName)
	fmt.Fprint(file, uploadedText)
	form.Close()
	header := http.Header{"Content-Type": {form.FormDataContentType()}}
	return request{method: http.MethodPost, target: target, header: header, body: body.String()}
}

// linksFor returns a link for each of awkwardNames.
func linksFor(before string, escape func(string) string, after string) (links []string) {
	for _, name := range awkwardNames {
		links = append(links, before+escape(name)+after)
	}
	return links
}

// encodeURIComponent is JavaScript's function of that name.
func encodeURIComponent(text string) string {
	return strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").
		Replace(url.QueryEscape(text))
}

// encodeURIPath is encodeURIComponent for each segment.
func encodeURIPath(path string) string {
	return strings.ReplaceAll(encodeURIComponent(path), "%2F", "/")
}

// writeAwkwardFiles writes a file for each of awkwardNames, such as "c++.txt", which says "in c++".
func writeAwkwardFiles(t testing.TB, dir string) {
	t.Helper()
	for _, name := range awkwardNames {
		must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		writeFile(t, dir, name+".txt", "in "+name)
	}
}

func debianVersion(t testing.TB, name string) string {
	t.Helper()
	return runProgram(t, nil, "", "dpkg-query", "--show", name)
}
