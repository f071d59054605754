package audit_test

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestAdvice(t *testing.T) {
	const slashes = "GET /a/# 200 size=100 times=10 | GET /a//# 200 size=102 times=10"
	for name, c := range map[string]struct {
		settings               testkit.Settings
		lines, want, whyNotAny string
	}{
		"an opt-in fix":        {"", slashes, "fix repeated_slash", ""},
		"a cached page":        {"", slashes + " | GET /a//1 304", "fix repeated_slash", ""},
		"nine keys":            {"", "GET /a/# 200 times=9 | GET /a//# 200 times=9", "", "too few"},
		"under 1%":             {"", slashes + " | GET /# 200 times=981", "", "too few"},
		"most merge with none": {"", slashes + " | GET /b//# 200 times=11", "", "merge with none"},
		"a busy URL that merges with none": {
			"", slashes + strings.Repeat(" | GET /b//c 200", 11), "", "gain nothing",
		},
		"another status": {"", slashes + " | GET /dj/x 0 | GET /dj//x 200", "", "different responses"},
		"another size": {
			"", slashes + " | GET /b/c 200 size=100 | GET /b//c 200 size=103", "", "different responses",
		},
		"another ETag": {
			"", slashes + " | GET /b/c 200 etag=x | GET /b//c 200 etag=y", "", "different responses",
		},
		"only errors": {"", "GET /a# 404 times=20 | GET /A# 404 times=20", "", "too few"},
		"a loop":      {"", slashes + " | GET /b/c 301 to=/b//c", "", "adds a hazard"},
		"a write is cut": {
			"", "GET /# 200 times=10 | GET /#;jsessionid=1 200 times=10 | PUT /a;b 201", "", "adds a rejection",
		},
		"a rejection is lifted": {
			"", "GET /a/# 200 times=10 | GET /a%2F# 200 times=10 | GET /..%2fa.js 400", "", "allows a request",
		},
		"the config keeps it": {"tolerant | keep repeated_slash", slashes, "", "keeps it"},
		"Django's login":      {"", "GET /dj 0 size=0 | GET /dj/ 200 size=900", "", "different responses"},
		"a map server": {
			"", "GET /s 200 | GET /s?q= 200 | GET /wms?BBOX=#&STYLES= 200 times=50", "", "too few",
		},

		"two that save together": {"", "GET /#?a&b 200 times=10 | GET /#?b&a&gclid 200 times=10", "fix tracking_param, preset cache", ""},
		"one that saves nothing": {"", "GET /?a&b 200 | GET /?a&b&gclid 200", "fix tracking_param", ""},
		"a part of the preset": {
			"", "GET /#?a&b 200 times=10 | GET /#?b&a 200 times=10 | PURGE /%2C 200", "fix unsorted", "",
		},
		"a preset is not replaced": {guard, "GET /a,b 200 | GET /a%2Cb 200", "", ""},

		"a remedy comes first": {"", "PURGE /%c3%a9 200 | " + slashes, "keep hex_case, fix repeated_slash", ""},
		"a remedy is not taken back": {
			"", "PURGE /%c3%a9 200 | GET /%c3%a9 200 | GET /%C3%A9 200", "keep hex_case", "",
		},
		"a signature":       {cache, "GET /?z&sig=1 200 | GET /?z&hmac=1 200", "signed hmac sig", ""},
		"guard stays":       {guard, "GET /p 200 | GET /p;x 403 | GET /q;v2 200 | PURGE /%61 200", "", ""},
		"guard allows this": {guard, "GET /q;v2 200 | PURGE /%c3%a9 200", "keep hex_case", ""},
		"a fix beside guard": {
			"tolerant | preset guard | fix trailing_slash", "GET /a 301 to=/a/", "keep trailing_slash", "",
		},
		"protect stays": {"tolerant | protect /admin/*", "PURGE /%61 200", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			next := auditLines(t, c.settings, c.lines).Next
			var got []string
			for _, s := range next.Settings {
				line, _, _ := strings.Cut(s.Setting, " #")
				got = append(got, line)
			}
			if strings.Join(got, ", ") != c.want || !strings.Contains(fmt.Sprint(next.OtherFixes), c.whyNotAny) {
				t.Errorf("got %q and %v, want %q and %q", got, next.OtherFixes, c.want, c.whyNotAny)
			}
		})
	}
}

func TestAFixThatIsLeftOutHasItsFigures(t *testing.T) {
	r := auditLines(t, "", "GET /s 200 | GET /s?q= 200 times=2 | GET /wms?BBOX=#&STYLES= 200 times=50 | POST /?a= 200")
	const want = "[{fix empty_value # in the query block 1 53 it saves too few keys}]"
	if got := fmt.Sprint(r.Next.OtherFixes); got != want {
		t.Errorf("got %s", got)
	}
}

// logs have families of URLs in two forms, so that fixes pay, and some odd requests.
func logs() *rapid.Generator[[]accesslog.Request] {
	respellings := rapid.SampledFrom(strings.Fields(`/p//#?a&b /p/#/?a&b /p%2F#?a&b /P/#?a&b /p/#?b&a /p/#?a&b&c=
		/p/#?a&b&gclid=1 /p/#;jsessionid=1?a&b /p/#;v?a&b /%70/#?a&b /p/#?a&&b /p/#?a&b&b
		/p/#%5C..%5C#?a&b /p/#?b&a&sig=1`))
	odd := rapid.OneOf(respellings, rapid.SampledFrom(strings.Fields(
		`/..%2fa /a%5C..%5Cb /%00 /a;b /%c3%a9 /a%2Cb /a,b /p/#?a&b /site/a /site/a/ /a//../b /%2561`)))
	answers := rapid.SampledFrom([]string{
		"200 size=100", "200 size=900", "0", "301", "301 to=/p/0/?a&b", "301 to=/site/a/", "400", "403", "404",
	})
	return rapid.Custom(func(t *rapid.T) []accesslog.Request {
		lines := []string{"GET /p/#?a&b 200 size=100 times=12"}
		for _, target := range rapid.SliceOfN(respellings, 1, 4).Draw(t, "families") {
			lines = append(lines, "GET "+target+" 200 size=100 times=12")
		}
		for range rapid.IntRange(0, 5).Draw(t, "odd ones") {
			method := rapid.SampledFrom([]string{"GET", "GET", "GET", "PURGE", "DELETE"}).Draw(t, "method")
			lines = append(lines, method+" "+odd.Draw(t, "target")+" "+answers.Draw(t, "answer"))
		}
		return requestsOf(strings.Join(lines, " | "))
	})
}

// pasted returns the directives of an advised block, and routes requests to them as Caddy would.
func pasted(t checker, block string) (directives []audit.Directive, route audit.RouteFunc) {
	var matcher caddyhttp.MatchPath
	if line, rest, _ := strings.Cut(block, "\n"); block[0] == '@' {
		words := strings.Fields(line)
		matcher, block = words[2:], strings.Replace(rest, " "+words[0], "", 1)
	}
	for text := range strings.SplitSeq(strings.TrimPrefix(block, "canonicalize"), "\ncanonicalize") {
		s, err := config.Parse(caddyfile.NewTestDispenser("canonicalize" + text))
		if err != nil {
			t.Fatal(err)
		}
		d, _ := decide.New(s) // Parse has checked them
		directives = append(directives, audit.Directive{Decider: d, Number: len(directives), HasMatcher: matcher != nil && directives == nil})
	}
	return directives, func(r *decide.Request) (int, error) {
		u, _ := url.ParseRequestURI(r.Target) // the logs have none that fails
		ctx := context.WithValue(context.Background(), caddy.ReplacerCtxKey, caddy.NewEmptyReplacer())
		if _, _ = stripPrefix(r); matcher.Match((&http.Request{URL: u}).WithContext(ctx)) {
			return 0, nil
		}
		return len(directives) - 1, nil
	}
}

func isRejected(t checker, block string) func(accesslog.Request) bool {
	directives, route := pasted(t, block)
	return func(logged accesslog.Request) bool {
		r := decide.Request{Method: logged.Method, Host: logged.Host, Target: logged.Target}
		i, _ := route(&r) // it never fails
		return directives[i].Request(&r).Outcome == decide.Rejected
	}
}

func TestTheAdvisedBlockKeepsItsWord(t *testing.T) {
	presets := rapid.Map(rapid.SampledFrom([]policy.Preset{"", policy.Cache, policy.Guard}),
		func(p policy.Preset) policy.Policy { return policy.Policy{Preset: p} })
	withAdvice, withOptIn := 0, 0
	testkit.Check(t, 200, func(t *rapid.T) {
		current := config.Settings{Policy: rapid.OneOf(presets, presets, testkit.Policies()).Draw(t, "policy")}
		requests := logs().Draw(t, "log")
		first := auditOf(t, current, requests)
		wasRejected, willBeRejected := isRejected(t, current.Directive()), isRejected(t, first.Next.Caddyfile)
		for _, r := range requests {
			if wasRejected(r) != willBeRejected(r) {
				t.Fatalf("%s %s is judged otherwise under\n%s", r.Method, r.Target, first.Next.Caddyfile)
			}
		}
		directives, route := pasted(t, first.Next.Caddyfile)
		again := audit.New(directives, route, logtext.Redactor{})
		add(t, again, requests...)
		second := again.Report(nil, nil)
		for _, d := range directives {
			for f, treatment := range d.Settings.Policy.Findings {
				isNew := current.Policy.Query.Findings[f] == 0 && d.Settings.Policy.Query.Findings[f] != 0
				if f == policy.TrackingParam && isNew && treatment != d.Settings.Policy.Query.Findings[f] {
					t.Fatalf("this both fixes and keeps %s:\n%s", f, first.Next.Caddyfile)
				}
			}
		}
		if second.DistinctAfter != first.Next.WithAdvice {
			t.Fatalf("%d keys were promised, and %d are left", first.Next.WithAdvice, second.DistinctAfter)
		}
		isSplit := strings.Contains(first.Next.Caddyfile, "@")
		if len(second.Next.Settings) > 0 || (!isSplit && len(second.Next.OtherFixes) > len(first.Next.OtherFixes)) {
			t.Fatalf("after %+v\nthe advice is %+v", first.Next, second.Next)
		}
		harm := map[string]int{}
		for _, h := range first.Hazards {
			harm[string(h.Kind)] = h.Requests
		}
		for _, h := range second.Hazards {
			if harm[string(h.Kind)] == 0 {
				t.Fatalf("%s is new under\n%s", h.Kind, first.Next.Caddyfile)
			}
		}
		withAdvice += min(len(first.Next.Settings), 1)
		withOptIn += min(strings.Count(fmt.Sprint(first.Next.Settings), "fix repeated_slash"), 1)
	})
	t.Logf("%d logs got advice, and %d fix repeated_slash", withAdvice, withOptIn)
	if withAdvice < 70 || withOptIn < 10 {
		t.Error("the logs provoke too little advice")
	}
}
