package accesslog

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestSamples(t *testing.T) {
	// The last request of each is given as: method, scheme, host, length of the
	// target, status, size, length of the ETag, encoding.
	for _, c := range []struct{ name, formats, last string }{
		{"logs/alb.matomo.log", "[{AWS load balancer 1 [location]}]", "GET|https|www.example.com|16|200|24950|0|"},
		{"logs/elb.matomo.log", "[{AWS load balancer 1 [location]}]", "GET|https|www.example.com|16|200|57|0|"},
		{"logs/caddy-json.lnav.log", "[{Caddy JSON 4 []}]", "GET||localhost|11|200|188|16|"},
		{"logs/caddy-json.matomo.log", "[{Caddy JSON 3 []}]", "GET|https|example.com|30|200|217912|16|br"},
		{"logs/cloudflare.lnav.log", "[{Cloudflare JSON 15 [location]}]", "GET||api.example.com|10|200|32|0|"},
		{"logs/cloudfront.matomo.log", "[{CloudFront 1 [location]}]", "GET|https|example.com|18|200|182|0|"},
		{"logs/haproxy.lnav.log", "[{HAProxy 13 [host location]}]", "GET|https||31|200|2496|0|"},
		{"logs/iis-w3c.lnav.log", "[{IIS 210 [host location spelling]}]", "GET|||11|404|1405|0|"},
		{"logs/iis-w3c.matomo.log", "[{IIS 1 [location spelling]}]", "GET||example.com|39|200|27028|0|"},
		{"logs/nginx-json.matomo.log", "[{nginx JSON 2 [location]}]", "GET||www.piwik.org|509|200|192|0|"},
		{"logs/traefik-json.matomo.log", "[{Traefik JSON 1 [location]}]", "GET|http|localhost|30|200|15|0|"},
		{"browser-urls.txt", "[{URL list 20603 [status size location]}]", "GET|http|asset.easydmp.net|18|0|-1|0|"},
	} {
		t.Run(c.name, func(t *testing.T) {
			text := testkit.Corpus(t, c.name)
			got := readText(text)
			got.warnings = slices.DeleteFunc(got.warnings, func(w string) bool { return w == traefikWarning })
			if got.err != nil || len(got.skipped) > 0 || len(got.warnings) > 0 {
				t.Fatalf("got the error %v, skipped %v, and warned %q", got.err, got.skipped, got.warnings)
			}
			if formats := fmt.Sprint(got.formats); formats != c.formats {
				t.Errorf("got %s, want %s", formats, c.formats)
			}
			r := got.requests[len(got.requests)-1]
			last := fmt.Sprintf("%s|%s|%s|%d|%d|%d|%d|%s",
				r.Method, r.Scheme, r.Host, len(r.Target), r.Status, r.Size, len(r.ETag), r.Encoding)
			if last != c.last {
				t.Errorf("the last request is %s, want %s", last, c.last)
			}
			path, query, _ := strings.Cut(r.Target, "?")
			if !strings.Contains(text, path) || !strings.Contains(text, query) {
				t.Errorf("the target %q is not in the file", r.Target)
			}
		})
	}
}
