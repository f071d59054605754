package accesslog

import (
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

func FuzzRead(f *testing.F) {
	for _, all := range examples {
		for _, e := range all {
			f.Add(e.text)
		}
	}
	for _, lines := range []map[string]string{ignoredLines, skippedLines} {
		for _, line := range lines {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkRoundTrips(t, "/"+text)
		checkScanner(t, text)
		checkFile(t, text)
	})
}

// escaped writes each byte that is special, or not printable ASCII, in this form.
func escaped(s, special, form string) string {
	var out strings.Builder
	for _, b := range []byte(s) {
		if b < ' ' || b > '~' || strings.IndexByte(special, b) >= 0 {
			fmt.Fprintf(&out, form, b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// checkRoundTrips logs a target as each writer would, and reads it back.
func checkRoundTrips(t *testing.T, target string) {
	nginx := escaped(target, `"\`, `\x%02X`)
	logs := []string{
		head + `"GET ` + nginx + ` HTTP/1.1" 200 5`,
		`{"request_uri":"` + nginx + `"}`,
		balancerHead + `200 200 9 5 "GET http://h:80` + nginx + ` HTTP/1.1"`,
		haproxyPlain + `"GET ` + escaped(target, `"#`, "#%02X") + ` HTTP/1.1"`,
	}
	if utf8.ValidString(target) {
		quoted, _ := json.Marshal(target)
		caddy := strings.Replace(caddyLine, `"/a"`, string(quoted), 1)
		wrapped, _ := json.Marshal(caddy)
		logs = append(logs, caddy, "web | "+caddy,
			`{"log":`+string(wrapped)+`,"stream":"stdout"}`,
			strings.Replace(consoleLine, `"/a"`, string(quoted), 1),
			`{"RequestPath":`+string(quoted)+`}`,
			`{"ClientRequestURI":`+string(quoted)+`}`)
	}
	if !hasBlankOrControl(target) && !strings.Contains(target, "\x7f") {
		logs = append(logs, cloudFrontHead+escaped(target, "<>\"#%{}|\\^~[]`'", "%%%02X")+"\t200\t-\th\thttps")
	}
	for _, log := range logs {
		var f file
		var result outcome
		for line := range strings.SplitSeq(log, "\n") {
			_, result = f.parse(line)
		}
		if result != read || f.entry.Target != target {
			t.Fatalf("%q reads as %+v", log, f.entry.Request)
		}
	}

	var rebuilt Request
	rebuilt.setDecodedTarget(target, "")
	if u, err := url.ParseRequestURI(rebuilt.Target); err != nil || u.Path != target {
		t.Fatalf("the decoded path %q is rebuilt as %q", target, rebuilt.Target)
	}
}

// checkScanner holds the scanner against encoding/json, on valid objects.
func checkScanner(t *testing.T, text string) {
	var want map[string]json.RawMessage
	isOneLine := !strings.ContainsAny(text, "\r\n") && text == strings.TrimSpace(text)
	if !isOneLine || !utf8.ValidString(text) || json.Unmarshal([]byte(text), &want) != nil || len(want) == 0 {
		return
	}
	got := map[string]json.RawMessage{}
	for _, m := range new(jsonScanner).scan(text) {
		got[decodeJSONString(`"`+m.key+`"`)] = json.RawMessage(m.raw)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%q is scanned as %q, want %q", text, got, want)
	}
}

// checkFile reads any text as a file, which must give the same however it is saved.
func checkFile(t *testing.T, text string) {
	text = "\n" + strings.ReplaceAll(text, "\r", "")
	plain := readText(text)
	saved := readText("\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"))
	if !reflect.DeepEqual(plain, saved) {
		t.Fatalf("plain gives %v; saved otherwise, %v", plain, saved)
	}
	for _, r := range plain.requests {
		if r.Method == "" || r.Target == "" || r.Size < -1 || r.Status < 0 || r.Status > 999 {
			t.Fatalf("an impossible request: %+v", r)
		}
	}
}
