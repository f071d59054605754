package accesslog

import (
	"fmt"
	"strings"
	"testing"
)

const browser = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"

// In each of these, %d is a page's number.
const (
	fullCombinedLine = head + `"GET /shop/item?id=%d&colour=red HTTP/1.1" 200 5120 "https://a.test/" "` + browser + `"`
	fullCaddyLine    = `{"level":"info","ts":1798192800.1234567,"logger":"http.log.access.log0",` +
		`"msg":"handled request",` +
		`"request":{"remote_ip":"203.0.113.7","remote_port":"50000","client_ip":"203.0.113.7","proto":"HTTP/2.0",` +
		`"method":"GET","host":"a.test","uri":"/shop/item?id=%d&colour=red",` +
		`"headers":{"User-Agent":["` + browser + `"],` +
		`"Accept":["text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"],"Cookie":["REDACTED"],` +
		`"Accept-Encoding":["gzip, deflate, br, zstd"],"Accept-Language":["en-GB,en;q=0.9"],` +
		`"Referer":["https://a.test/"],"Sec-Fetch-Mode":["navigate"],"Sec-Fetch-Site":["same-origin"]},` +
		`"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2","server_name":"a.test"}},` +
		`"bytes_read":0,"user_id":"","duration":0.001234567,"size":5120,"status":200,"resp_headers":{` +
		`"Server":["Caddy"],"Content-Type":["text/html; charset=utf-8"],"Etag":["\"abcdef123456-gzip\""],` +
		`"Content-Encoding":["gzip"],"Vary":["Accept-Encoding"],"Cache-Control":["max-age=60"],` +
		`"Date":["Fri, 25 Dec 2026 10:00:00 GMT"]}}`
)

func BenchmarkRead(b *testing.B) {
	const lines = 20_000
	for _, c := range []struct{ name, line string }{{"caddy", fullCaddyLine}, {"combined", fullCombinedLine}} {
		b.Run(c.name, func(b *testing.B) {
			var log strings.Builder
			for i := range lines {
				fmt.Fprintf(&log, c.line+"\n", i)
			}
			b.SetBytes(int64(log.Len()))
			skip := func(line int) { b.Fatal("skipped line", line) }
			for b.Loop() {
				if err := new(Reader).Read(strings.NewReader(log.String()), func(Request) {}, skip); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
		})
	}
}
