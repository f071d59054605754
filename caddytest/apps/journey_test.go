package apps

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// A journey is one user's way through an application's main actions. Each step says what it must end in.
type journey struct {
	*Crawler
	t        *testing.T
	steps    int
	failures []string
}

// travel logs in and acts. Each round has names of its own, so that a failed one does not spoil the next.
func (app application) travel(t *testing.T, address string, round int) *journey {
	j := &journey{t: t, Crawler: NewCrawler(address)}
	j.step("log in", app.logIn(j.Crawler), http.StatusOK, app.loggedIn)
	app.act(j, fmt.Sprintf("Round%d c++ 50%%;v2,ann@мир~(z)", round))
	return j
}

// step expects a visit to end with a status, and with a body that holds text.
func (j *journey) step(name string, v Visit, status int, text string) Visit {
	j.steps++
	if v.Err != nil || v.Status != status || !strings.Contains(v.Body, text) {
		got := j.Result(v)
		j.failures = append(j.failures, fmt.Sprintf("%s, at %s: got %s, %.600q; want status %d and %q",
			name, v.Address, got, got.Text, status, text))
	}
	return v
}

// run is a step that an application's own client takes, and in which it must succeed.
func (j *journey) run(name string, env []string, client string, args ...string) {
	j.steps++
	if output, err := ProgramCommand(Program(j.t, client), env, args...).CombinedOutput(); err != nil {
		j.failures = append(j.failures, fmt.Sprintf("%s: %v: %.600s", name, err, output))
	}
}

// put stores uploadedText.
func (j *journey) put(target string) Visit {
	return j.Send(Request{Method: http.MethodPut, Target: target, Body: uploadedText})
}

func (j *journey) delete(target string) Visit {
	return j.Send(Request{Method: http.MethodDelete, Target: target})
}

// follow opens a link that an earlier step has found, and fails if it found none.
func (j *journey) follow(link string) Visit {
	target, isOnSite := ResolveLink("/", link)
	if link == "" || !isOnSite {
		return Visit{Err: fmt.Errorf("%q is no link to the site", link)}
	}
	return j.Open(target)
}

// jsonField returns the string or number under a path of keys in an answer, or "".
func jsonField(v Visit, keys ...string) string {
	value := json.RawMessage(v.Body)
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
func uploadRequest(target string, fields url.Values, fileField, fileName string) Request {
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
	return Request{Method: http.MethodPost, Target: target, Header: header, Body: body.String()}
}

// linksFor returns a link for each of AwkwardNames.
func linksFor(before string, escape func(string) string, after string) (links []string) {
	for _, name := range AwkwardNames {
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

// writeAwkwardFiles writes a file for each of AwkwardNames, such as "c++.txt", which says "in c++".
func writeAwkwardFiles(t testing.TB, dir string) {
	t.Helper()
	for _, name := range AwkwardNames {
		Must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		WriteFile(t, dir, name+".txt", "in "+name)
	}
}

func debianVersion(t testing.TB, name string) string {
	t.Helper()
	return RunProgram(t, nil, "", "dpkg-query", "--show", name)
}
