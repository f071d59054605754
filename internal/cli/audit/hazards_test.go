package audit_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// requestsOf reads lines, separated by " | ", of a method, a target, a status, and any of
// size=N, to=LOCATION, etag=TAG, from=CLIENT, host=HOST, auth=SCHEME and cache=DIRECTIVES.
// With times=N a line is repeated, with its number in place of each "#".
func requestsOf(lines string) (requests []accesslog.Request) {
	for line := range strings.SplitSeq(lines, " | ") {
		values, fields := map[string]string{}, strings.Fields(line)
		for _, field := range fields[3:] {
			name, value, _ := strings.Cut(field, "=")
			values[name] = value
		}
		number := func(text string) int { n, _ := strconv.Atoi(text); return n }
		for i := range max(number(values["times"]), 1) {
			numbered := strings.NewReplacer("#", strconv.Itoa(i)).Replace
			requests = append(requests, accesslog.Request{
				Method: fields[0], Host: cmp.Or(values["host"], "a.test"), Target: numbered(fields[1]),
				Client: numbered(values["from"]), Fields: accesslog.Fields{AuthScheme: values["auth"]},
				Status: number(fields[2]), Size: int64(number(cmp.Or(values["size"], "-1"))),
				Location: values["to"], ETag: values["etag"], Encoding: "gzip", CacheControl: values["cache"],
			})
		}
	}
	return requests
}

// stripPrefix routes as "handle_path /site/*" and "handle_path /shop/*" do.
func stripPrefix(r *decide.Request) (directive int, err error) {
	if strings.HasPrefix(r.Target, "/site/") || strings.HasPrefix(r.Target, "/shop/") {
		r.Target, r.IsAltered = r.Target[len("/site"):], true
	}
	return 0, nil
}

func auditOf(t checker, s config.Settings, requests []accesslog.Request) *audit.Report {
	d, err := decide.New(s)
	if err != nil {
		t.Fatal(err)
	}
	a := audit.New([]audit.Directive{{Decider: d}}, stripPrefix, logtext.Redactor{})
	add(t, a, requests...)
	return a.Report(nil, nil)
}

func auditLines(t *testing.T, settings testkit.Settings, lines string) *audit.Report {
	return auditOf(t, config.Settings{Policy: settings.Policy(t)}, requestsOf(lines))
}

const (
	cache   testkit.Settings = "tolerant | preset cache"
	guard   testkit.Settings = "tolerant | preset guard"
	noSlash testkit.Settings = "tolerant | fix trailing_slash"

	inQuery, inPath = " # in the query block", " # in the path block"
	needsPass       = "action pass # in a directive whose matcher takes only these paths"
)

func TestHazards(t *testing.T) {
	const keepsCommas = `decode ""` + inQuery
	long := "/?b&a=" + strings.Repeat("/", 2700)
	for name, c := range map[string]struct {
		settings    testkit.Settings
		lines, want string
	}{
		"a loop": {cache, "GET /a?b=c,d 301 to=/a?b=c%2Cd", "origin_redirect 1 " + keepsCommas},
		"an order that is copied": {
			cache, "GET /a?z=,&b 301 to=http://a.test/a?z=%2C&b", "origin_redirect 1 " + keepsCommas,
		},
		"a redirect to our form":   {cache, "GET /a?z&b=%2C 301 to=/a?z&b=,", ""},
		"a redirect to a new page": {cache, "GET /a 301 to=/a/?b=%2C | GET /b 301 to=//b.test/%62", ""},
		"a loop under a prefix": {
			noSlash, "GET /site/a 301 to=/site/a/", "origin_redirect 1 keep trailing_slash" + inPath,
		},
		"a loop without a Location": {
			cache, "GET /a?b=, 301 from=c# times=2 | GET /a?b=%2C 200 times=50", "origin_redirect 2 " + keepsCommas,
		},
		"one client's loop": {
			cache, "GET /a?b=, 301 from=c | GET /a?b=%2C 200 from=c", "origin_redirect 1 " + keepsCommas,
		},
		"a mobile crawler":   {cache, "GET /a?b=, 302 from=bot times=3 | GET /a?b=%2C 200 from=c#", ""},
		"one stray redirect": {cache, "GET /a?b=, 302 | GET /a?b=%2C 200 times=50", ""},

		"a purge": {
			cache, "PURGE /%c3%a9 200 | BAN /%c3%a9 200 | PURGE /a 200", "purge 2 keep hex_case" + inPath,
		},
		"a purge that is refused": {cache, "PURGE /%c3%a9 405", ""},
		"growth":                  {cache, "GET " + long + " 200", `growth 1 encode "!$'()*:?@"` + inQuery},

		"a signature":             {cache, "GET /a?sig=1&e=2 200 | GET /a?e=2&sig=1 200", "signature 1 signed sig"},
		"one that had failed":     {cache, "GET /a?sig=1&e=2 403", ""},
		"one past a signed line":  {cache, "GET /%61?sig=1 200", "signature 1 " + needsPass},
		"one with a strange name": {cache, "GET /?z&%24%7Ba%7D_sig=1 200", "signature 1 " + needsPass},
		"a signed header":         {cache, "GET /a?z&e=2 200 auth=Digest", ""},
		"one that is not spared":  {guard, "GET /a//b 200 auth=Digest", "signature 1 " + needsPass},
		"SAML":                    {cache, "GET /?SAMLRequest=a%2b&Signature=b 302", ""},
		"presigned S3":            {cache, "GET /b/%61%40?z=a+b&X-Amz-Signature=1 200", ""},
		"presigned S3, moved":     {guard, "GET /b//a?X-Amz-Signature=1 200", "signature 1 " + needsPass},

		"the canonical form fails": {
			cache, "GET /a%3Ab 200 | GET /a:b 404 times=9", `different_answers 1 decode "!$&'()*,=@"` + inPath,
		},
		"the canonical form works": {guard, "GET /p 200 | GET /p;x 404 | GET //p 400", ""},
		"a block": {
			guard, "GET /p 200 times=9 | GET //p 403", "different_answers 1 keep repeated_slash" + inPath,
		},
		"a login":           {"", "GET /p 200 | GET /%70 401 | GET /%70 200 auth=Basic", ""},
		"answers that vary": {cache, "GET /a%3Ab 200 | GET /a:b 404 | GET /a:b 200", ""},
		"two prefixes":      {"", "GET /site/%61 200 | GET /shop/a 404", ""},

		"a path that is cut": {
			guard, "GET /a;v2 200 | GET /a;v2 404 | GET /b;x 302", "cut_path 1 keep path_param" + inPath,
		},
		"a session id": {guard, "GET /a;jsessionid=1 200", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, got := auditLines(t, c.settings, c.lines), ""
			for _, h := range r.Hazards {
				got += fmt.Sprint(h.Kind, " ", h.Requests, " ", h.Hint)
				if h.Examples[0].Host != "a.test" {
					t.Errorf("got the examples %v", h.Examples)
				}
			}
			if got != c.want || (r.Verdict == audit.Review) != (c.want != "") {
				t.Errorf("got %q and %s, want %q", got, r.Verdict, c.want)
			}
		})
	}
}

func TestDifferentAnswersSaysWhichFormFailed(t *testing.T) {
	for lines, want := range map[string]string{
		"GET /%61 200 | GET /a 404": "a.test/a is canonical and got 404, but /%61 worked",
		"GET /%61 403 | GET /a 200": "a.test/%61 got 403, but /a worked",
	} {
		if text := auditLines(t, "", lines).Text(); !strings.Contains(text, want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}

func TestVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		settings     testkit.Settings
		lines        string
		want         audit.Verdict
		reason, next string
	}{
		"default fixes":       {cache, "GET /%61?b=%c3%a9 200 | GET /%7e 0", audit.Safe, "known to be harmless", "enforce"},
		"tracking parameters": {"tolerant | fix tracking_param", "GET /?gclid=1 200", audit.Safe, "", ""},
		"a preset's escape": {
			cache, "GET /%40panel 200", audit.Unproven, `path.needless_escape for "@"`, "--replay",
		},
		"small hex digits":       {"tolerant | hex lower", "GET /%C3%A9 200", audit.Unproven, "path.hex_case", ""},
		"an opt-in fix":          {noSlash, "POST /a/ 200", audit.Unproven, "path.trailing_slash", ""},
		"a fix of what failed":   {noSlash, "GET /a/ 404 | GET / 200", audit.Safe, "", ""},
		"nothing but failures":   {noSlash, "GET /a/ 502", audit.Unproven, "every request", ""},
		"a disguised path":       {"tolerant | protect /a/*", "GET /a;x/b 200", audit.Review, "", "either an attack"},
		"a fix of what's barred": {noSlash, "GET /a/ 403", audit.Unproven, "", ""},
		"scanners":               {guard, "GET /a%2Fb 404 | GET /%00 400 | GET x 400 | GET / 200", audit.Safe, "", ""},
		"a visitor among them":   {guard, "GET /a%2Fb 404 | GET /a%2Fb 200", audit.Review, "1 request", "protect"},
		"no status":              {"", "GET /%00 0", audit.Review, "would be rejected", "Add the lines"},
		"a write that is cut":    {guard, "DELETE /a;b 204", audit.Review, "would be rejected", "protect"},
		"a block":                {"", "GET /a 200 | GET /%61 403", audit.Review, "bypass a block", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := auditLines(t, c.settings, c.lines)
			if r.Verdict != c.want || !strings.Contains(strings.Join(r.Reasons, "\n"), c.reason) ||
				!strings.Contains(r.NextStep, c.next) {
				t.Errorf("got %s, %q, %q", r.Verdict, r.Reasons, r.NextStep)
			}
		})
	}
	if r := auditOf(t, config.Settings{FormBody: 1024}, requestsOf("POST /a 200")); r.Verdict != audit.Unproven {
		t.Errorf("with form_body and a POST: got %s", r.Verdict)
	}
	for junk, want := range map[int]audit.Verdict{10: audit.Safe, 11: audit.Unproven} {
		if got := report(t, strings.Repeat("/a\n", 90)+strings.Repeat("junk\n", junk)).Verdict; got != want {
			t.Errorf("with %d lines skipped: got %s", junk, got)
		}
	}
}

func TestHarmIsApartFromNoise(t *testing.T) {
	r := auditLines(t, guard, "GET /a%2F# 404 from=192.0.2.# times=50 | GET /a%2F1 200 from=198.51.100.# times=3 | "+
		"GET /a%2F2 304 from=198.51.100.1 | GET /a%2F2 404 from=192.0.2.99 | GET /%00 400 host=b.test times=60")
	got := fmt.Sprint(r.Rejected, len(r.Rejections), r.Rejections[0].Requests, r.Rejections[0].Statuses["200"],
		r.Rejections[0].Statuses["304"], r.Rejections[0].Clients, r.Noise.Requests, r.Noise.Causes, r.Sites)
	want := "115 1 4 3 1 3 111 map[path.encoded_slash:51 path.nul:60] [{a.test 55 0 55 4} {b.test 60 0 60 0}]"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	encoded, _ := json.Marshal(r)
	if all := string(encoded) + r.Text(); strings.Contains(all, "192.0") || strings.Contains(all, "198.51") {
		t.Errorf("an address is in %s", all)
	}
}

func TestClientsPastTheLimitAreALowerBound(t *testing.T) {
	const clients = 900_000
	a, _ := newAudit(t, cache.Policy(t))
	for i := range clients {
		add(t, a, accesslog.Request{Method: "GET", Target: "/%00", Client: strconv.Itoa(i)})
	}
	got := a.Report(nil, nil).Rejections[0].Victims
	if !got.ClientsAreMore || got.Clients < 790_000 || got.Clients > 800_001 {
		t.Errorf("got %v", got)
	}
}

func TestWhatACacheMayStore(t *testing.T) {
	r := auditLines(t, "",
		"GET /a 200 cache=no-cache,s-maxage=0 | GET /b 200 | GET /c 302 cache=max-age=9 | GET /d 302")
	if r.Storable.Cacheable != 2 {
		t.Errorf("got %+v", r.Storable)
	}
}

func TestEvidenceForParameters(t *testing.T) {
	r := auditLines(t, "", `GET /p?id=1 200 etag="1" | GET /p?id=2 200 etag="2" | GET /p?id=3 200 etag="3" | `+
		`GET /p?id=4 200 etag="4" | GET /a.js 200 etag="js" | GET /a.js?cb=1 200 etag=W/"js" | `+
		`GET /a.js?cb=2 200 etag="js-gzip" | GET /x 500`)
	if got := fmt.Sprint(r.Next.Params, *r.Storable); got != "[{cb 2 2 2} {id 3 3 0}] {7 7 7 0 0}" {
		t.Errorf("got %s", got)
	}
	r = auditLines(t, "", "GET /a?_=179821541875# 200 times=5 | GET /a?_=1798215418750 200 | GET /b?id=# 200 times=9")
	if !slices.Equal(r.Next.Timestamps, []audit.Timestamp{{Name: "_", KeysSaved: 4, RequestsChanged: 6}}) {
		t.Errorf("got %v", r.Next.Timestamps)
	}
}
