package audit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// auditLines takes lines of a method, a target, a status, and a Location or an ETag.
func auditLines(t *testing.T, settings testkit.Settings, lines string) *audit.Report {
	a, _ := newAudit(t, settings.Policy(t))
	for line := range strings.SplitSeq(lines, " | ") {
		r := accesslog.Request{Host: "a.test", Encoding: "gzip"}
		if n, err := fmt.Sscan(line, &r.Method, &r.Target, &r.Status, &r.Location); n < 3 {
			t.Fatal(line, err)
		}
		r.ETag = r.Location
		add(t, a, r)
	}
	return a.Report(nil, nil)
}

func TestHazards(t *testing.T) {
	const inQuery, inPath = " # in the query block", " # in the path block"
	for name, c := range map[string]struct{ lines, want string }{
		"a loop":                    {"GET /a?b=c,d 301 /a?b=c%2Cd", `origin_redirect 1 decode ""` + inQuery},
		"an order that is copied":   {"GET /a?z=,&b 301 http://a.test/a?z=%2C&b", `origin_redirect 1 decode ""` + inQuery},
		"a redirect to our form":    {"GET /a?z&b=%2C 301 /a?z&b=,", ""},
		"a redirect to a new page":  {"GET /a 301 /a/?b=%2C | GET /b 301 //b.test/%62", ""},
		"a loop without a Location": {"GET /a?b=, 301 | GET /a?b=%2C 200", `origin_redirect 2 decode ""` + inQuery},
		"a purge":                   {"PURGE /%c3%a9 200 | BAN /%c3%a9 200 | PURGE /a 200", "purge 2 keep hex_case" + inPath},
		"a signature":               {"GET /a?sig=1&e=2 200 | GET /a?e=2&sig=1 200", "signature 1 action pass # in an instance whose matcher takes only these paths"},
		"growth":                    {"GET /?b&a=" + strings.Repeat("/", 2700) + " 200", `growth 1 encode "!$'()*:?@"` + inQuery},
		"different answers":         {"GET /a%3Ab 200 | GET /a:b 404", `different_answers 2 decode "!$&'()*,=@"` + inPath},
		"answers that vary":         {"GET /a%3Ab 200 | GET /a:b 404 | GET /a:b 200", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, got := auditLines(t, "tolerant | preset cache", c.lines), ""
			for _, h := range r.Hazards {
				got += fmt.Sprint(h.Kind, " ", h.Requests, " ", h.Hint)
				if len(h.Examples) == 0 {
					t.Error("no example")
				}
			}
			if got != c.want || (r.Verdict == audit.Review) != (c.want != "") {
				t.Errorf("got %q and %s, want %q", got, r.Verdict, c.want)
			}
		})
	}
}

func TestAdvice(t *testing.T) {
	for name, c := range map[string]struct {
		settings    testkit.Settings
		lines, want string
	}{
		"an opt-in fix":                   {"", "GET /a/b 200 | GET /a//b 200", "fix repeated_slash"},
		"one that saves nothing":          {"", "GET /a//b 200 | GET /c/ 200", ""},
		"one that merges only errors":     {"", "GET /a/ 401 | GET /A 401 | GET /a 401 | GET /B 200", ""},
		"case that is known not to count": {"", "GET /A 200 | GET /a 200", "fix path_case"},
		"case that may count":             {"", "GET /A 200 | GET /a 200 | GET /B 200 | GET /C 200", ""},
		"one that adds a loop":            {"", "GET /a 301 /a/ | GET /a/ 200", ""},
		"one that merges a 404":           {"", "GET /a 200 | GET /A 404 | GET /b 200 | GET /B 200", ""},
		"one that adds a refusal":         {"tolerant | reject trailing_slash", "GET /index.htm 200 | GET / 200 | GET /a/index.htm 200", ""},
		"two that save together":          {"", "GET /?a&b 200 | GET /?b&a&gclid 200", "preset cache, fix tracking_param"},
		"a part of the preset":            {"", "GET /?a&b 200 | GET /?b&a 200 | PURGE /%2C 200", "fix unsorted"},
		"a preset is not replaced":        {"tolerant | preset guard", "GET /a,b 200 | GET /a%2Cb 200", ""},
		"a remedy comes first":            {"", "PURGE /%c3%a9 200 | GET /a/b 200 | GET /a//b 200", "keep hex_case, fix repeated_slash"},
		"a remedy is not taken back":      {"", "PURGE /%c3%a9 200 | GET /%c3%a9 200 | GET /%C3%A9 200", "keep hex_case"},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, s := range auditLines(t, c.settings, c.lines).Next.Settings {
				line, _, _ := strings.Cut(s.Setting, " #")
				got = append(got, line)
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestEvidenceForParameters(t *testing.T) {
	r := auditLines(t, "", `GET /p?id=1 200 "1" | GET /p?id=2 200 "2" | GET /p?id=3 200 "3" | GET /p?id=4 200 "4" | `+
		`GET /a.js 200 "js" | GET /a.js?cb=1 200 W/"js" | GET /a.js?cb=2 200 "js-gzip" | GET /x 500`)
	if got := fmt.Sprint(r.Next.Params, *r.Storable); got != "[{cb 2 2 2} {id 3 3 0}] {7 7 7 0 0}" {
		t.Errorf("got %s", got)
	}
}
