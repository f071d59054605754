package replay

import (
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const rawTarget, canonicalTarget = "/%61?c=x+y&b=%2C", "/a?b=,&c=x%20y"

func respond(status int, field, value, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fill := strings.NewReplacer("URL", html.EscapeString(r.RequestURI), "LINK", url.QueryEscape(r.RequestURI),
			"NONCE", rand.Text())
		w.Header().Set("Content-Type", "text/html")
		w.Header().Set(cmp.Or(field, "X-None"), fill.Replace(value))
		w.WriteHeader(status)
		fmt.Fprint(w, fill.Replace(body))
	}
}

func page(body string) http.HandlerFunc { return respond(http.StatusOK, "", "", body) }

func moved(location string) http.HandlerFunc {
	return respond(http.StatusFound, "Location", location, "")
}

func cached(directives string) http.HandlerFunc {
	return respond(http.StatusOK, "Cache-Control", directives, "")
}

func hang(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

func stream(pause time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
			fmt.Fprint(w, strings.Repeat("more ", 1000))
			w.(http.Flusher).Flush()
			time.Sleep(pause)
		}
	}
}

func gzipped(body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		fmt.Fprint(packer, strings.ReplaceAll(body, "URL", r.RequestURI))
		packer.Close()
	}
}

// inTurn answers with each handler in turn, as a load balancer does.
func inTurn(handlers ...http.HandlerFunc) http.HandlerFunc {
	var turn atomic.Int32
	return func(w http.ResponseWriter, r *http.Request) { handlers[int(turn.Add(1)-1)%len(handlers)](w, r) }
}

type site struct {
	raw, canonical http.HandlerFunc // canonical is raw unless it is set
	logged, size   int
	header         http.Header
}

func (s site) replay(t *testing.T) Result {
	d, err := decide.New(config.Settings{Policy: policy.Policy{Preset: policy.Cache}})
	if err != nil {
		t.Fatal(err)
	}
	request := decide.Request{Method: http.MethodGet, Scheme: "http", Host: "a.test", Target: rawTarget}
	pair := Pair{
		Decider: d, Request: request, Decision: d.Request(&request),
		Logged: rawTarget, Canonical: canonicalTarget, Scheme: "https", Status: s.logged, Size: s.size,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI == canonicalTarget && s.canonical != nil {
			s.canonical(w, r)
		} else {
			s.raw(w, r)
		}
	}))
	defer server.Close()
	r, err := New(server.URL, 1000, s.header)
	if err != nil {
		t.Fatal(err)
	}
	r.destination.timeLimit = time.Second
	result, err := r.Run(t.Context(), []Pair{pair}, func(int) {})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestWhatCountsAsADifference(t *testing.T) {
	long := strings.Repeat("<p>many words ", 100_000)
	forbidden := respond(http.StatusForbidden, "", "", "")
	for name, c := range map[string]struct {
		logged         int
		raw, canonical http.HandlerFunc
		want           Kind
	}{
		"an echo and nonces": {
			200, page(`<script>NONCE</script><a id="NONCE">At URL, or LINK</a>`), nil, same,
		},
		"other text":                   {200, page("<p>one"), page("<p>two"), Body},
		"nothing but a nonce":          {200, page("<p>NONCE"), nil, unstable},
		"much that varies on one side": {200, page("<p>a"), page("<p>a NONCEa NONCEb NONCEc"), unstable},
		"a nonce in the text":          {200, page("<p>Request NONCE is done"), nil, same},
		"other text beside a nonce":    {200, page("<p>a b NONCE one"), page("<p>a b NONCE two"), Body},
		"another order beside a nonce": {200, page("<p>NONCE a b"), page("<p>NONCE b a"), Body},
		"an order that varies":         {200, inTurn(page("a b c"), page("b a c")), page("c b a"), same},
		"a timing":                     {200, page("<p>Page: <b>16ms</b>"), page("<p>Page: <b>17ms</b>"), same},
		"an echo in a long page":       {200, page("URL URL" + long), nil, same},
		"other text in a long page":    {200, page("one" + long), page("two" + long), Body},
		"an echo under gzip":           {200, gzipped("At URL"), nil, same},
		"other text under gzip":        {200, gzipped("one"), gzipped("two"), Body},
		"two backends":                 {200, inTurn(page("one"), page("two")), nil, same},
		"two backends, one private":    {200, inTurn(cached("max-age=60"), cached("private")), nil, same},
		"three backends":               {200, inTurn(page("one"), page("two"), page("three")), nil, same},
		"a hiccup":                     {200, page(""), inTurn(http.NotFound, page("")), same},
		"another status":               {200, page("<p>NONCE"), http.NotFound, Status},
		"a 304 in the log":             {304, page("one"), page("two"), Body},
		"a missing page is found":      {404, http.NotFound, page(""), same},
		"a block is got round":         {403, forbidden, page(""), Status},
		"sent back":                    {200, page(""), moved("/a?b=%2C&c=x+y"), Status},
		"both are sent back":           {301, moved("/a?b=%2C&c=x+y"), nil, Status},
		"sent to the canonical page":   {301, moved("http://a.test/a?c=x%20y&b=,"), page(""), same},
		"one place in two spellings":   {0, moved("/%62"), moved("http://a.test/b"), same},
		"a redirect with a way back": {
			302, moved("https://b.test/?from=LINK"), nil, same},
		"two places":                   {302, moved("/b"), moved("/c"), Location},
		"it turns private":             {200, cached("s-maxage=60, max-age=0"), cached("private, max-age=60"), Caching},
		"a shorter life":               {200, cached("max-age=600"), cached("max-age=60, max-age=600"), Caching},
		"it varies by everything":      {200, page(""), respond(http.StatusOK, "Vary", "*", ""), Caching},
		"a longer life":                {200, cached("private"), cached("max-age=60"), same},
		"it hangs":                     {200, hang, nil, unstable},
		"only the canonical one hangs": {200, page(""), hang, Status},
		"it streams fast":              {200, stream(0), nil, same},
		"it streams slowly":            {200, stream(100 * time.Millisecond), nil, unstable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if got := (site{raw: c.raw, canonical: c.canonical, logged: c.logged}).replay(t); got.kinds[0] != c.want {
				t.Errorf("got %+v, want %s", got, c.want)
			}
		})
	}
}

func TestAnAnswerUnlikeTheLogsProvesNothing(t *testing.T) {
	noSuchSite := func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Server", "Caddy") }
	for _, c := range []struct {
		upstream http.HandlerFunc
		want     Cause
	}{
		{respond(http.StatusForbidden, "", "", ""), NeedsLogin},
		{moved("/accounts/login/?next=LINK"), NeedsLogin},
		{http.NotFound, StrippedPrefix},
		{moved("https://a.test" + rawTarget), NeedsHTTPS},
		{moved("https://www.a.test" + rawTarget), WrongHost},
		{noSuchSite, WrongHost},
		{respond(http.StatusBadGateway, "", "", ""), OtherCause},
	} {
		for _, logged := range []int{http.StatusOK, 0} {
			got := site{raw: c.upstream, logged: logged}.replay(t)
			if got.Mismatched != 1 || got.Mismatches[0].Cause != c.want || !got.ComparedTooFew() {
				t.Errorf("with %d in the log: got %+v, want %s", logged, got, c.want)
			}
		}
	}
}

func TestTheSameStatusIsNotEnough(t *testing.T) {
	for want, s := range map[Cause]site{
		OtherPage:  {raw: page("Please sign in"), logged: http.StatusOK, size: 9000},
		NeedsLogin: {raw: moved("/login"), logged: http.StatusFound},
		NeedsHTTPS: {raw: moved("https://a.test" + rawTarget), logged: http.StatusMovedPermanently},
	} {
		if got := s.replay(t); got.Mismatched != 1 || got.Mismatches[0].Cause != want {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
}

func TestTheExcerptHoldsNoSecret(t *testing.T) {
	filler := strings.Repeat("word ", 60)
	for text, want := range map[string]string{
		"The job is WHAT.":                      `"The job is one.", then "The job is two."`,
		filler + "WHAT " + filler:               `"word word word word one word word word word word word...", then`,
		"\x1b[2J WHAT":                          `2J one", then`,
		`{"api_token":"WHAT"}`:                  `"api_token REDACTED", then "api_token REDACTED"`,
		"Password for the new account is: WHAT": `"REDACTED", then "REDACTED"`,
		"Use 0123456789abcdefWHAT now":          `"Use REDACTED", then "Use REDACTED"`,
		"WHAT for opensesame":                   `"one for REDACTED", then "two for REDACTED"`,
	} {
		got := site{
			raw:       page(strings.Replace(text, "WHAT", "one", 1)),
			canonical: page(strings.Replace(text, "WHAT", "two", 1)),
			header:    http.Header{"Cookie": {"a=b; c=opensesame"}},
		}.replay(t)
		excerpt := got.Differences[0].Excerpt
		if !strings.Contains(excerpt, want) || strings.Contains(excerpt, "\x1b") {
			t.Errorf("got %q, want %q", excerpt, want)
		}
	}
}

func TestTwoCachedCopiesOfAPageAreTheSame(t *testing.T) {
	for _, stamps := range [][2]string{
		{"2026-12-30T10:15:02Z", "2026-12-31T09:01:44Z"}, {"Wed, 30 Dec 2026 10:15:02 GMT", "Fri, 1 Jan 2027 09:01:44 GMT"},
		{"December 30, 2026 at 9:15 am", "January 1, 2027 at 11:02 pm"}, {"30.12.2026 10:15", "1.1.2027 09:01"},
	} {
		got := site{raw: page("A page. Generated " + stamps[0]), canonical: page("A page. Generated " + stamps[1])}.replay(t)
		if got.Same != 1 {
			t.Errorf("%q: %+v", stamps, got)
		}
	}
}

func TestTheExcerptOfAScriptShowsWhatDiffers(t *testing.T) {
	script := func(version string) http.HandlerFunc {
		return respond(http.StatusOK, "Content-Type", "text/javascript", "const token = __vite__cjsImport0_react; load("+version+")")
	}
	excerpt := site{raw: script("first"), canonical: script("second")}.replay(t).Differences[0].Excerpt
	if !strings.Contains(excerpt, "load(second)") || strings.Contains(excerpt, "REDACTED") {
		t.Error(excerpt)
	}
}

func TestTheHeaderThatIsSent(t *testing.T) {
	file := filepath.Join(t.TempDir(), "fields")
	err := os.WriteFile(file, []byte("\uFEFFcookie: id=opensesame\r\n\r\n# a note\r\nAccept:a/b"), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	header, err := ParseHeader([]string{"@" + file, "X-A: 1, 2"})
	if err != nil {
		t.Fatal(err)
	}
	got := site{header: header, logged: http.StatusOK, raw: func(w http.ResponseWriter, r *http.Request) {
		const want = "map[Accept:[a/b] Connection:[close] Cookie:[id=opensesame] " +
			"User-Agent:[caddy-canonicalize-replay] X-A:[1, 2] X-Forwarded-Host:[a.test] X-Forwarded-Proto:[https]]"
		if got := fmt.Sprint(r.Header); got != want {
			t.Errorf("got %s", got)
		}
		moved("/expired/opensesame")(w, r)
	}}.replay(t)
	if location := got.Mismatches[0].Location; location != "/expired/REDACTED" {
		t.Errorf("got %s", location)
	}

	for field, cause := range map[string]string{
		"opensesame":              "'Name: value'",
		"A: opensesame\r\nB: c":   "control character",
		"Host: opensesame":        "--host",
		"Content-Length: 5":       "cannot be set",
		"@" + file + ".not-there": "no such file",
	} {
		_, err := ParseHeader([]string{field})
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "opensesame") {
			t.Errorf("%q: got %v", field, err)
		}
	}
}
