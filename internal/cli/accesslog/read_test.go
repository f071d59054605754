package accesslog

import (
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
)

type reading struct {
	requests []Request
	skipped  []int
	formats  []FormatSeen
	warnings []string
	err      error
}

func readWith(r *Reader, in io.Reader) (got reading) {
	got.err = r.Read(in,
		func(request Request) { got.requests = append(got.requests, request) },
		func(line int) { got.skipped = append(got.skipped, line) })
	got.formats, got.warnings = r.Formats(), r.Warnings()
	return got
}

func readText(text string) reading { return readWith(new(Reader), strings.NewReader(text)) }

func gzipped(text string) string {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	fmt.Fprint(w, text)
	w.Close()
	return out.String()
}

func TestAFileAsItIsSaved(t *testing.T) {
	packer, _ := zstd.NewWriter(nil)
	for format, all := range examples {
		clean := all[0].text + "\n"
		want := readText(clean)
		for name, text := range map[string]string{
			"CRLF and a mark":  "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
			"no final break":   strings.TrimSpace(clean),
			"blank lines":      "\n" + strings.ReplaceAll(clean, "\n", "\n \n\n"),
			"zstd":             string(packer.EncodeAll([]byte(clean), nil)),
			"gzip":             gzipped("\uFEFF" + clean),
			"two joined gzips": gzipped("\uFEFF\n") + gzipped("\uFEFF"+clean),
		} {
			t.Run(format+"/"+name, func(t *testing.T) {
				if got := readText(text); !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v, want %+v", got, want)
				}
			})
		}
	}
}

func TestCompression(t *testing.T) {
	t.Run("bzip2", func(t *testing.T) {
		packed, _ := hex.DecodeString(
			"425a6839314159265359e4367cd2000000d10000100000a0002000219819846177245385090e4367cd20")
		wantOne(t, string(packed), "URL list", asked("GET", "", "", "/a"))
	})
	for advice, magic := range map[string]string{"xzcat": "\xfd7zXZ\x00", "unzip -p": "PK\x03\x04"} {
		t.Run(advice, func(t *testing.T) {
			got := readText(magic + "\n/a\n/b\n")
			if got.err == nil || !strings.Contains(got.err.Error(), advice) || len(got.requests) > 0 {
				t.Errorf("got %+v", got)
			}
		})
	}
	t.Run("truncated", func(t *testing.T) {
		whole := gzipped("/a\n/b\n")
		for cut := 2; cut < len(whole); cut++ {
			if err := readText(whole[:cut]).err; err == nil || !strings.Contains(err.Error(), "truncated") {
				t.Errorf("a gzip cut at %d: got %v", cut, err)
			}
		}
	})
}

func TestAnEmptyFile(t *testing.T) {
	for name, text := range map[string]string{
		"no bytes":      "",
		"a mark":        "\uFEFF",
		"blank lines":   "\n\r\n",
		"gzip":          gzipped(""),
		"headers":       "#Version: 1.0\n#Fields: date time\n",
		"other entries": ignoredLines["start-up"],
	} {
		t.Run(name, func(t *testing.T) {
			if got := readText(text); !errors.Is(got.err, ErrEmpty) || got.formats == nil {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestJunk(t *testing.T) {
	for _, c := range []struct {
		name, text string
		line       int
		cause      string
	}{
		{"prose", "\nsecret words\n", 2, "no readable line: line 2 is in no known format"},
		{"prose with a path", "/usr\nsecret one\nsecret two\n", 2, "only 1 of 3 lines"},
		{"one log line", caddyLine + strings.Repeat("\nsecret words", 10), 2, "only 1 of 11 lines"},
		{"binary", "secret\x00\n/\x01\n", 1, "binary"},
		{"CR alone", "/secret\r/b", 1, "LF or CRLF"},
		{"indented JSON", "[\n {\n  \"uri\": \"/secret\"\n }\n]", 1, "jq -c"},
		{"unknown JSON", `{"secret":"/a"}`, 1, "no known field"},
		{"W3C with no header", "2026-12-25 10:00:00 GET /secret - 200", 1, "#Fields"},
		{"W3C with no URL", "#Fields: date time x-what\n2026-12-25 10:00:00 /secret", 2, "names cs-uri"},
		{"only garbage", head + `"secret" 400 0`, 1, "no whole request"},
		{"TSV", "/secret\t100\n/b\t5\n", 1, "more than one column"},
		{"spaces", "/secret 100\n/b 5\n", 1, "more than one column"},
		{"CSV", "/secret?x=1,100\n/p?x=2,5\n", 1, "table"},
		{"CSV with semicolons", "http://h/secret;100;GET\nhttp://h/b;5;GET\n", 1, "table"},
		{"CSV of redirects", "/secret,/new\n/b,http://h/c\n", 1, "table"},
		{"CSV with other names", "what,type\n/secret,text/html\n", 1, "its header names no column of URLs"},
		{"CSV with URLs further in", "hits;what\n1;/secret\n", 1, "a header that names the column of URLs"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got := readText(c.text)
			junk, ok := errors.AsType[*UnreadableError](got.err)
			if !ok {
				t.Fatalf("got %+v", got)
			}
			if junk.Line != c.line || junk.Text != strings.Split(c.text, "\n")[c.line-1] {
				t.Errorf("got line %d: %q", junk.Line, junk.Text)
			}
			message := junk.Error()
			namesCauseAndFormats := strings.Contains(message, c.cause) && strings.Contains(message, "HAProxy")
			if !namesCauseAndFormats || strings.Contains(message, "secret") {
				t.Errorf("got the message %q", message)
			}
		})
	}
}

func TestGarbageFromClientsIsNotJunk(t *testing.T) {
	got := readText(combinedLine + strings.Repeat("\n"+skippedLines["TLS handshake"], 50))
	if got.err != nil || len(got.skipped) != 50 {
		t.Errorf("got %+v", got)
	}
}

func TestWarnings(t *testing.T) {
	varnish := func(length int) string {
		return head + `"GET http://h/` + strings.Repeat("a", length-1) + ` HTTP/1.1" 200 5` + "\n"
	}
	caddy := func(query string) string { return `{"request":{"uri":"/?` + query + `"}}` + "\n" }
	var sorted strings.Builder
	for i := range convincingNameSets {
		sorted.WriteString(caddy(fmt.Sprintf("a=x+y&b%d=%%2C", i)))
	}
	for _, c := range []struct{ name, text, want string }{
		{"Varnish cut", varnish(9) + varnish(254), varnishWarning},
		{"Varnish with longer records", varnish(254) + varnish(300), ""},
		{"Varnish with short URLs", varnish(253), ""},
		{"query filter", sorted.String(), queryFilterWarning},
		{"query filter's example", caddy("a=1&token=REDACTED"), queryFilterWarning},
		{"one unsorted query", sorted.String() + caddy("b=1&a=2"), ""},
		{"one sorted form", strings.Repeat(caddy("a=1&b=2"), 100), ""},
		{"HAProxy cut", haproxyPlain + "\"GET / HTTP/1.1\"\n" + haproxyPlain + `"GET /cut"`, haproxyWarning},
		{"Traefik JSON", `{"RequestPath":"/a"}`, traefikWarning},
		{"Traefik's common log", combinedLine + ` 7 "web@docker" "http://10.0.0.1:80" 3ms`, traefikWarning},
		{"nginx $uri", `{"uri":"/a","status":200}`, nginxPathWarning},
		{"nginx $request_uri", `{"uri":"/a","status":200}` + "\n" + `{"uri":"/a?b","status":200}`, ""},
		{"CloudFront", cloudFrontHead + "/a%2Fb\t200\t-\th\thttps", cloudFrontWarning},
		{"no query column", "#Fields: s-sitename cs-uri-stem\nW3SVC1 /a", w3cQueryWarning},
		{"one row or one URL", "/p?x=1,100", tableWarning},
		{"table of types", "/a,text/html\n/b,text/css\n/c,text/css", tableWarning},
		{"URLs with commas", "/img/w_300,h_200/a.jpg\n/p?ids=1,2\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var r Reader
			readWith(&r, strings.NewReader(c.text))
			got := readWith(&r, strings.NewReader(c.text))
			if got.err != nil || strings.Join(got.warnings, "\n") != c.want {
				t.Errorf("got %q and %v, want %q", got.warnings, got.err, c.want)
			}
		})
	}
}

func TestFormatsAndWhatTheyLack(t *testing.T) {
	const vhostLine = "a.test:80 " + combinedLine + "\n"
	for _, c := range []struct {
		name  string
		files []string
		want  string
	}{
		{"Caddy", []string{caddyLine, "", caddyLine}, "[{Caddy JSON 2 []}]"},
		{"filtered queries", []string{strings.Replace(caddyLine, "/a", "/?a=REDACTED", 1)},
			"[{Caddy JSON 1 [spelling]}]"},
		{"deleted Location", []string{strings.Replace(caddyLine, "200", "302", 1)}, "[{Caddy JSON 1 [location]}]"},
		{"the odd line", []string{vhostLine + vhostLine + combinedLine}, "[{common or combined 3 [location]}]"},
		{"one file", []string{vhostLine + vhostLine, combinedLine}, "[{common or combined 3 [host location]}]"},
		{"$request_uri as uri", []string{`{"uri":"/?a","args":"a","status":200}` +
			strings.Repeat("\n"+`{"uri":"/","args":"","status":200}`, 2)}, "[{nginx JSON 3 [host size location]}]"},
		{"mixed", []string{"/a\n" + caddyLine}, "[{Caddy JSON 1 []} {URL list 1 [host status size location]}]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			var r Reader
			for _, text := range c.files {
				readWith(&r, strings.NewReader(text))
			}
			if got := fmt.Sprint(r.Formats()); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

type letters struct{}

func (letters) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = 'a'
	}
	return len(p), nil
}

func TestALongLineIsSkippedWithoutBeingHeld(t *testing.T) {
	longest := "/" + strings.Repeat("a", MaxLine-1)
	log := io.MultiReader(
		strings.NewReader(longest+"\r\n"+longest+"a\n/"),
		io.LimitReader(letters{}, 64*MaxLine),
		strings.NewReader("\n/b"))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got := readWith(new(Reader), log)
	runtime.ReadMemStats(&after)
	allocated := after.TotalAlloc - before.TotalAlloc
	if len(got.requests) != 2 || !slices.Equal(got.skipped, []int{2, 3}) || allocated > 4*MaxLine {
		t.Errorf("got %d requests, skipped %v, and allocated %d bytes", len(got.requests), got.skipped, allocated)
	}
}
