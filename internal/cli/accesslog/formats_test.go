package accesslog

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const (
	head         = `203.0.113.7 - ann [25/Dec/2026:10:00:00 +0000] `
	combinedLine = head + `"GET /a?b=c HTTP/1.1" 200 5 "-" "agent"`

	caddyFields = `"request":{"method":"GET","host":"h","uri":"/a","headers":{"Location":["no"]}},` +
		`"size":5,"status":200,"resp_headers":{}}`
	caddyLine   = `{"level":"info","ts":1.5,"logger":"http.log.access.log0","msg":"handled request",` + caddyFields
	consoleTime = "2026/12/25 10:00:00.000\t"
	consoleLine = consoleTime + "INFO\thttp.log.access.log0\thandled request\t{" + caddyFields
	errorFields = `"request":{"method":"GET","host":"h","uri":"/a"},"duration":0.1,"status":502,"err_id":"x"}`

	haproxyStart = `192.0.2.1:4000 [25/Dec/2026:10:00:00.123] `
	haproxyPlain = haproxyStart + `web app/s1 0/0/1/2/3 200 5 - - ---- 1/1/0/0/0 0/0 `
	balancerHead = `2026-12-25T10:00:00.000001Z app/lb/1 192.0.2.1:4000 10.0.0.1:80 0.001 0.002 0.000 `

	envoyHead  = `[2026-12-25T10:00:00.000Z] "GET /%7e HTTP/1.1" 200 - `
	w3cHead    = "#Version: 1.0\n#Fields: date time c-ip cs-method sc-status bytes "
	w3cRowHead = "\n2026-12-25 10:00:00 192.0.2.1 GET 200 5 "

	iisHead = "#Software: Microsoft Internet Information Services 10.0\n" +
		"#Fields: date time cs-method cs-uri-stem cs-uri-query cs(Cookie) sc-status\n2026-12-25 10:00:00 "
	cloudFrontHead = "#Version: 1.0\n#Fields: x-edge-location sc-bytes cs-method cs(Host) cs-uri-stem sc-status " +
		"cs-uri-query x-host-header cs-protocol\nAMS1\t5\tGET\td1.cloudfront.net\t"
)

// asked returns a request whose answer is not recorded.
func asked(method, scheme, host, target string) Request {
	return Request{Method: method, Scheme: scheme, Host: host, Target: target, Size: -1}
}

// answered returns a request that got a 200 of five bytes.
func answered(method, scheme, host, target string) Request {
	return Request{Method: method, Scheme: scheme, Host: host, Target: target, Status: 200, Size: 5}
}

func respelled(target string) Request {
	return Request{Method: "GET", Target: target, Status: 200, Size: -1, IsRespelled: true}
}

var redirect = Request{
	Method: "GET", Host: "h", Target: "/a", Status: 301, Size: 0,
	Location: "/b?c&d", ETag: `"x"`, Encoding: "gzip", CacheControl: "private, max-age=0", SetsCookie: true,
}

type example struct {
	name, text string
	want       Request
}

var examples = map[string][]example{
	"CloudFront JSON": {{
		"strings", `{"sc-bytes":"5","cs-method":"GET","cs(Host)":"d1.cloudfront.net","cs-uri-stem":"/a%2520b","sc-status":"200",` +
			`"cs-uri-query":"c=d","x-host-header":"h","cs-protocol":"https"}`, answered("GET", "https", "h", "/a%20b?c=d"),
	}},
	"Google Cloud JSON": {{
		"load balancer", `{"httpRequest":{"requestMethod":"GET","requestUrl":"https://h/a%2fb?c","status":200,"responseSize":"5"},` +
			`"jsonPayload":{"statusDetails":"response_sent_by_backend"},"severity":"INFO"}`, answered("GET", "https", "h", "/a%2fb?c"),
	}},
	"canonicalize": {{
		"dry run", `{"level":"warn","logger":"http.handlers.canonicalize","msg":"m","outcome":"rejected","raw":"/a\\xFF","policy":"p",` +
			`"dry_run":true,"method":"GET","host":"h","finding":"path.bad_utf8","hint":"keep bad_utf8","skipped":3}`,
		Request{
			Method: "GET", Host: "h", Target: "/a\xff", Size: -1, IsOwn: true, LeftOut: 3,
			Fields: Fields{RejectedAs: "path.bad_utf8", Hint: "keep bad_utf8", IsDryRun: true},
		},
	}},
	"URL list": {
		{"target", "/a#b", asked("GET", "", "", "/a#b")},
		{"URL", " HTTPS://u:p@Host:443?a#b\t", asked("GET", "https", "Host:443", "/?a")},
		{"commas", "/img/w_300,h_200/a.jpg", asked("GET", "", "", "/img/w_300,h_200/a.jpg")},
		{"two slashes", "//a", asked("GET", "", "", "//a")},
		{"JSON query", `/p?q={"a":{"msg":"b"}}`, asked("GET", "", "", `/p?q={"a":{"msg":"b"}}`)},
	},
	"common or combined": {
		{"plain", combinedLine, answered("GET", "", "", "/a?b=c")},
		{"purge", head + `"PURGE /a HTTP/1.1" 200 5`, answered("PURGE", "", "", "/a")},
		{"ban", head + `"BAN /a HTTP/1.1" 200 5`, answered("BAN", "", "", "/a")},
		{"space", head + `"POST /a b HTTP/1.1" 200 5 "-" "a \"x {"`, answered("POST", "", "", "/a b")},
		{"nginx escapes", head + `"GET /\x22\xC3\xa9\x5Cx41 HTTP/2.0" 200 5`, answered("GET", "", "", `/"é\x41`)},
		{"Apache escapes", head + `"GET /\"\\\t\q\xZZ HTTP/1.0" 200 5`, answered("GET", "", "", "/\"\\\t\\q\\xZZ")},
		{"no version", head + `"GET /old" 200 5`, answered("GET", "", "", "/old")},
		{"asterisk", head + `"OPTIONS * HTTP/1.1" 200 5`, answered("OPTIONS", "", "", "*")},
		{"varnishncsa", head + `"GET http://h:8080/a#b HTTP/1.1" - -`, asked("GET", "http", "h:8080", "/a#b")},
		{"vhost", "a.test:443 " + combinedLine, answered("GET", "", "a.test", "/a?b=c")},
		{"vhost with a port", "a.test:8080 " + combinedLine, answered("GET", "", "a.test:8080", "/a?b=c")},
		{"vhost address", "127.0.1.1:80 " + combinedLine, answered("GET", "", "127.0.1.1", "/a?b=c")},
		{"client's port", `192.0.2.1:40001 a.test - - [t] "GET / HTTP/1.1" 200 5`, answered("GET", "", "", "/")},
		{"program's name", "nginx: " + combinedLine, answered("GET", "", "", "/a?b=c")},
		{"user with a space", `2001:db8::ab:1 - a b [t] "GET / HTTP/1.1" 200 5`, answered("GET", "", "", "/")},
	},
	"Caddy JSON": {
		{"plain", caddyLine, answered("GET", "", "h", "/a")},
		{"escapes", `{"request":{"method":"HEAD","uri":"/\u0026\/\ud83d\ude00\\","tls":{"a":1}}}`,
			asked("HEAD", "https", "", `/&/😀\`)},
		{"absolute form", `{"msg":"NOP","request":{"uri":"http://h/a"}}`, asked("GET", "http", "h", "/a")},
		{"renamed keys", `{"n":"http.log.access","m":"handled request",` + caddyFields, answered("GET", "", "h", "/a")},
		{"no logger or message", `{"user_id":"ann",` + caddyFields, answered("GET", "", "h", "/a")},
		{"headers", `{"request":{"host":"h","uri":"/a"},"size":0,"status":301,"resp_headers":{` +
			`"Location":["/b?c\u0026d"],"Etag":["\"x\""],"Content-Encoding":["gzip"],` +
			`"Cache-Control":["private","max-age=0"],"Set-Cookie":["REDACTED"]}}`, redirect},
	},
	"Caddy console": {
		{"plain", consoleLine, answered("GET", "", "h", "/a")},
		{"colour", strings.Replace(consoleLine, "INFO", "\x1b[34mINFO\x1b[0m", 1), answered("GET", "", "h", "/a")},
		{"syslog", strings.ReplaceAll(consoleLine, "\t", "#011"), answered("GET", "", "h", "/a")},
		{"no logger or message", consoleTime + "INFO\t{" + caddyFields, answered("GET", "", "h", "/a")},
	},
	"nginx JSON": {
		{
			"Fastly", `{"host":"h","url":"/a?b","request_method":"GET","response_status":200,"response_body_size":5}`,
			answered("GET", "", "h", "/a?b"),
		},
		{"request", `{"request":"PURGE /a%2f HTTP/1.1","uri":"/a/","http_host":"H:80","host":"h","status":"200",` +
			`"body_bytes_sent":"5","bytes_sent":"99"}`, answered("PURGE", "", "H:80", "/a%2f")},
		{"escape=json", `{ "request_uri": "/\"\\x41` + "\xff" + `", "scheme": "https" }`,
			asked("GET", "https", "", `/"\x41`+"\xff")},
		{"escape=default", `{"request_uri":"/\x22\xFF","host":"-","upstream":-}`, asked("GET", "", "", "/\"\xff")},
		{"uri and args", `{"uri":"/a b/é(1)%?","args":"q=%7e","status":200}`,
			respelled("/a%20b/%C3%A9(1)%25%3F?q=%7e")},
		{"raw uri and args", `{"uri":"/%7e?a","args":"a","status":200,"bytes":5}`, answered("GET", "", "", "/%7e?a")},
		{"raw uri, no args", `{"uri":"/%7e","args":"","status":200.0,"bytes":5}`, answered("GET", "", "", "/%7e")},
		{"decoded uri", `{"uri":"/a b","status":200}`, respelled("/a%20b")},
		{"raw uri", `{"uri":"/%7e?a","status":200,"bytes":5}`, answered("GET", "", "", "/%7e?a")},
		{"headers", `{"request_uri":"/a","host":"h","status":301,"body_bytes_sent":0,"sent_http_location":"/b?c&d",` +
			`"sent_http_etag":"\"x\"","sent_http_content_encoding":"gzip",` +
			`"sent_http_cache_control":"private, max-age=0","sent_http_set_cookie":"a=b"}`, redirect},
	},
	"Traefik JSON": {
		{"plain", `{"RequestAddr":"h:8443","RequestHost":"h","RequestMethod":"PUT","RequestPath":"/a?b\u0026c",` +
			`"RequestScheme":"https","DownstreamStatus":200,"DownstreamContentSize":5,"level":"info","msg":""}`,
			answered("PUT", "https", "h:8443", "/a?b&c")},
		{"headers", `{"RequestHost":"h","RequestPath":"/a","DownstreamStatus":301,"DownstreamContentSize":0,` +
			`"downstream_Location":"/b?c&d","downstream_Etag":"\"x\"","downstream_Content-Encoding":"gzip",` +
			`"downstream_Cache-Control":"private, max-age=0","downstream_Set-Cookie":"a=b"}`, redirect},
	},
	"Cloudflare JSON": {
		{"plain", `{"ClientRequestHost":"h","ClientRequestMethod":"GET","ClientRequestURI":"/a?b",` +
			`"ClientRequestScheme":"https","EdgeResponseStatus":200,"EdgeResponseBytes":99,"EdgeResponseBodyBytes":5}`,
			answered("GET", "https", "h", "/a?b")},
	},
	"HAProxy": {
		{"escapes", haproxyPlain + `"GET /#22#C3#A9#2341 HTTP/1.1"`, answered("GET", "", "", `/"é#41`)},
		{"HTTP/2", haproxyPlain + `{a b|c} {} "GET https://h/a HTTP/2.0" 0/0 h`, answered("GET", "https", "h", "/a")},
		{"no response", haproxyStart + `web~ app/<NOSRV> 0/-1/-1/-1/+3 -1 +0 - - CC-- 1/1/0/0/0 0/0 "BAN /a HTTP/1.1"`,
			asked("BAN", "https", "", "/a")},
	},
	"AWS load balancer": {
		{"application", "h2 " + balancerHead + `200 502 9 5 "GET https://h:443/%7e HTTP/2.0" "agent" - -`,
			answered("GET", "https", "h", "/%7e")},
		{"classic", balancerHead + `200 200 9 5 "GET http://h:443/ HTTP/1.1"`, answered("GET", "http", "h:443", "/")},
		{"redirect", "http " + balancerHead + `301 - 9 5 "GET http://h:80/ HTTP/1.1" "a" - - - "Root=1" "-" "-" 0 t ` +
			`"redirect" "https://h:443/" "-"`,
			Request{
				Method: "GET", Scheme: "http", Host: "h", Target: "/",
				Status: 301, Size: 5, Location: "https://h:443/",
			}},
	},
	"IIS": {
		{"decoded path", iisHead + "GET /a+b/é%[ q=a+%7e - 200", respelled("/a%20b/%C3%A9%25%5B?q=a+%7e")},
		{"quoted cell", iisHead + `GET /a - "b; c" 200`, respelled("/a")},
	},
	"W3C": {
		{"stem and query", w3cHead + `cs-uri-stem cs-uri-query cs(User-Agent)` + w3cRowHead + `/a%2f+ ?b "x ""y"" z"`,
			answered("GET", "", "", "/a%2f+?b")},
		{"whole URL", w3cHead + "cs-uri" + w3cRowHead + `"https://h/a?b"`, answered("GET", "https", "h", "/a?b")},
		{"tabs", "#Fields: cs(User-Agent) cs-host cs-uri\na b\th\t/a", asked("GET", "", "h", "/a")},
	},
	"Envoy": {
		{
			"default", envoyHead + `0 5 12 10 "192.0.2.1" "a "b" c" "id" "h" "10.0.0.1:80"`,
			answered("GET", "", "h", "/%7e"),
		},
		{"Istio", envoyHead + `via_upstream - "-" 9 5 4 4 "-" "curl" "id" "h:80" "10.0.0.1:80" out|80 - - - default`,
			answered("GET", "", "h:80", "/%7e")},
	},
	"Envoy JSON": {
		{"Istio", `{"authority":"h","bytes_sent":5,"method":"PUT","path":"/a?b","response_code":200,"route":null}`,
			answered("PUT", "", "h", "/a?b")},
		{"Gateway", `{":authority":"h","bytes_sent":"5","response_code":"200","x-envoy-origin-path":"/%7e"}`,
			answered("GET", "", "h", "/%7e")},
	},
	"CSV or TSV": {
		{"plain", "Method,Host,URL,Status Code,Bytes\nPUT,h,\"/a?b=1,2\",200,5", answered("PUT", "", "h", "/a?b=1,2")},
		{"title", "sep=;\nURL;;\n;;\nhits;address;status\n1,5;http://h/a#b;\n;;", asked("GET", "http", "h", "/a")},
		{"tabs", "note\tpath\tquery\tstatus\tsize\n\t/a\t?b\t200.0\t5", answered("GET", "", "", "/a?b")},
		{"thousands", "url;bytes\n/a;5.120", Request{Method: "GET", Target: "/a", Size: 5120}},
		{"line break", "url,note\n\"/\"\"a\",\"b\n/c\"", asked("GET", "", "", `/"a`)},
		{"one column", "url\n/a,\"b\"\nurl", asked("GET", "", "", `/a,"b"`)},
		{"not the referrer", "#,Referrer URL,Original URL\n1,/b,/a", asked("GET", "", "", "/a")},
		{"request line", "request|status|size\nGET /a HTTP/1.1|200 OK|5", answered("GET", "", "", "/a")},
	},
	"CloudFront": {
		{"escaped again", cloudFrontHead + "/%7E%257e%2520\t200\tq=%5B%252F\th\thttps",
			answered("GET", "https", "h", "/~%7e%20?q=[%2F")},
		{"not escaped again", cloudFrontHead + "/a%20b\t200\t-\th\thttps", answered("GET", "https", "h", "/a%20b")},
	},
}

func wantOne(t *testing.T, text, format string, want Request) {
	t.Helper()
	got := readText(text)
	for i := range got.requests {
		got.requests[i].Client = "" // It has a test of its own.
	}
	if got.err != nil || len(got.skipped) > 0 || !slices.Equal(got.requests, []Request{want}) {
		t.Fatalf("%q\n got %+v\nwant %+v", text, got, want)
	}
	if name := got.formats[0].Name; name != format {
		t.Errorf("got the format %q, want %q", name, format)
	}
}

func TestEachFormat(t *testing.T) {
	for _, format := range formats {
		name := string(format.name)
		if len(examples[name]) == 0 {
			t.Errorf("%s has no example", name)
		}
		for _, e := range examples[name] {
			t.Run(name+"/"+e.name, func(t *testing.T) { wantOne(t, e.text, name, e.want) })
		}
	}
}

func TestTheClientHasNoPort(t *testing.T) {
	for text, want := range map[string]string{
		combinedLine:                                 "203.0.113.7",
		"a.test:443 " + combinedLine:                 "203.0.113.7",
		`2001:db8::1 - - [t] "GET / HTTP/1.1" 200 5`: "2001:db8::1",
		`{"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.1","uri":"/"}}`: "192.0.2.1",
		`{"request":{"remote_addr":"[2001:db8::1]:4000","uri":"/"}}`:             "2001:db8::1",
		`{"request_uri":"/","remote_addr":"192.0.2.1"}`:                          "192.0.2.1",
		`{"RequestPath":"/","ClientHost":"192.0.2.1"}`:                           "192.0.2.1",
		`{"ClientRequestURI":"/","ClientIP":"192.0.2.1"}`:                        "192.0.2.1",
		`{"path":"/","response_code":0,"x_forwarded_for":"192.0.2.1, 10.0.0.1"}`: "192.0.2.1",
		examples["Envoy"][0].text:                                                "192.0.2.1",
		examples["W3C"][0].text:                                                  "192.0.2.1",
		"haproxy[7]: " + examples["HAProxy"][0].text:                             "192.0.2.1",
		examples["AWS load balancer"][0].text:                                    "192.0.2.1",
		"Client IP,URL\n192.0.2.1,/":                                             "192.0.2.1",
	} {
		if got := readText(text); len(got.requests) != 1 || got.requests[0].Client != want {
			t.Errorf("%s: got %+v", text, got)
		}
	}
}

func TestRequestFieldsKeepNoCredential(t *testing.T) {
	line := strings.Replace(caddyLine, `"Location":["no"]`,
		`"Authorization":["Digest a=b"],"Signature-Input":["c"],"Destination":["/d"]`, 1)
	want := answered("GET", "", "h", "/a")
	want.Fields = Fields{AuthScheme: "Digest", Destination: "/d", IsSigned: true}
	wantOne(t, line, "Caddy JSON", want)
}

func TestBadRowsOfATableAreSkipped(t *testing.T) {
	got := readText("Pages\nurl,status\n/a,200\n/b?c=1,2,200\nTotal,3\n\"/d,200\n/e\"x,200\n/f,404\n")
	if got.err != nil || len(got.requests) != 2 || !slices.Equal(got.skipped, []int{4, 5, 6, 7}) {
		t.Errorf("got %+v", got)
	}
	got = readText("url,status\n/a,200\n\"/b" + strings.Repeat(",200\n/b", MaxLine/4))
	if got.err == nil || !strings.Contains(got.err.Error(), "after line 2 is over 1 MiB long, or has a quote") {
		t.Errorf("got %v", got.err)
	}
}

func TestAPrefixChangesNothing(t *testing.T) {
	prefixes := map[string]string{
		"journal":        "Dec 25 10:00:00 web1 caddy[712]: ",
		"syslog":         "<134>1 2026-12-25T10:00:00+00:00 web1 caddy 712 - - ",
		"time":           "2026-12-25T10:00:00.000000001Z ",
		"program":        "nginx: ",
		"compose":        "caddy-1  | ",
		"compose colour": "\x1b[36mcaddy-1  | \x1b[0m",
		"CRI":            "2026-12-25T10:00:00.000000001Z stdout F ",
		"kubectl":        "[pod/web-1/caddy] ",
		"grep":           "/var/log/a.log:",
		"grep -n":        "a.log:12:",
	}
	for format, all := range examples {
		if slices.Contains([]string{"URL list", "IIS", "CloudFront", "W3C", "CSV or TSV"}, format) {
			continue
		}
		for _, e := range all {
			for name, prefix := range prefixes {
				t.Run(format+"/"+e.name+"/"+name, func(t *testing.T) { wantOne(t, prefix+e.text, format, e.want) })
			}
			if strings.Contains(e.text, "\xff") {
				continue // Docker replaces a byte that is not UTF-8.
			}
			quoted, _ := json.Marshal(e.text + "\n")
			t.Run(format+"/"+e.name+"/wrapped", func(t *testing.T) {
				wantOne(t, `{"log":`+string(quoted)+`,"stream":"stderr","time":"t"}`, format, e.want)
				wantOne(t, `{"__CURSOR":"s=1","MESSAGE":`+string(quoted)+`}`, format, e.want)
			})
		}
	}
}

var ignoredLines = map[string]string{
	"blank":               " \t",
	"hash comment":        "# top pages",
	"slash comment":       "// comment",
	"start-up":            `{"level":"info","msg":"serving initial configuration"}`,
	"start-up, renamed":   `{"severity":"INFO","message":"serving initial configuration"}`,
	"error":               `{"logger":"http.log.error","msg":"refused",` + errorFields,
	"error, renamed":      `{"name":"http.log.error.log0","message":"refused",` + errorFields,
	"error, no logger":    `{"message":"refused",` + errorFields,
	"debug, renamed":      `{"name":"http.handlers.reverse_proxy","message":"upstream roundtrip",` + caddyFields,
	"admin":               `{"logger":"admin.api","msg":"received request","method":"POST","uri":"/load"}`,
	"admin, renamed":      `{"level":"info","n":"admin.api","m":"received request","method":"POST","uri":"/load"}`,
	"console start-up":    consoleTime + "\x1b[34mINFO\x1b[0m\tserving initial configuration",
	"console with fields": consoleTime + "WARN\tadmin\tadmin endpoint disabled\t" + `{"a": 1}`,
	"console error":       consoleTime + "ERROR\thttp.log.error\trefused\t" + `{"request": {"uri": "/a"}}`,
	"systemd":             "Dec 25 10:00:00 web1 systemd[1]: Started caddy.service.",
	"journal":             "-- No entries --",
	"HAProxy start":       "haproxy[1]: Proxy web started.",
	"HAProxy handshake":   haproxyStart + "web/1: SSL handshake failure",
	"TCP listener":        balancerHead + `- - 9 5 "- - - " "-" - -`,
}

func TestOtherEntriesAreIgnored(t *testing.T) {
	for name, line := range ignoredLines {
		t.Run(name, func(t *testing.T) {
			wantOne(t, line+"\n"+caddyLine, "Caddy JSON", answered("GET", "", "h", "/a"))
		})
	}
}

var skippedLines = map[string]string{
	"words":             "some words",
	"empty object":      "{}",
	"unknown JSON":      `{"level":"info","status":200,"where":"/a"}`,
	"cut JSON":          caddyLine[:len(caddyLine)-1],
	"cut console line":  consoleLine[:len(consoleLine)-1],
	"two entries":       caddyLine + caddyLine,
	"cut JSON and grep": `/var/log/access:{"level":"info"`,
	"list and grep":     "/tmp/urls.txt:/a",
	"wrapped fragment":  `{"log":"/a\n","stream":"stdout"}`,
	"no request":        `{"logger":"http.log.access"}`,
	"CR alone":          "/a\r/b",
	"two columns":       "/a\t100",
	"other scheme":      "file:///a",
	"timeout":           head + `"-" 408 0`,
	"TLS handshake":     head + `"\x16\x03\x01 \x02" 400 0`,
	"cut":               head + `"GET /cut`,
	"cut in an escape":  head + `"GET /cut\`,
	"nginx garbage":     `{"request":"\u0016\u0003","status":400}`,
	"HAProxy garbage":   haproxyPlain + `"<BADREQ>"`,
	"HAProxy cut":       haproxyPlain + `"GET /cut%2`,
	"balancer garbage":  balancerHead + `400 - 0 5 "- http://h:80- -" "-"`,
	"W3C, no header":    "2026-12-25 10:00:00 GET /a - 200",
}

func TestUnreadableLinesAreSkipped(t *testing.T) {
	for name, line := range skippedLines {
		t.Run(name, func(t *testing.T) {
			got := readText(caddyLine + "\n" + line)
			if got.err != nil || len(got.requests) != 1 || !slices.Equal(got.skipped, []int{2}) {
				t.Errorf("got %+v", got)
			}
		})
	}
}
