package replay

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const rawTarget, canonicalTarget = "/%61?c=x+y&b=%2C", "/a?b=,&c=x%20y"

func respond(status int, field, value, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		fill := strings.NewReplacer("URL", html.EscapeString(r.RequestURI), "LINK", url.QueryEscape(r.RequestURI), "NONCE", rand.Text())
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

func TestWhatCountsAsADifference(t *testing.T) {
	d, err := decide.New(config.Settings{Policy: policy.Policy{Preset: policy.Cache}})
	if err != nil {
		t.Fatal(err)
	}
	request := decide.Request{Method: http.MethodGet, Scheme: "http", Host: "a.test", Target: rawTarget}
	pair := Pair{d, request, d.Request(&request)}
	for name, c := range map[string]struct {
		raw, canonical http.HandlerFunc // canonical is raw unless it is set
		want           Kind
	}{
		"an echo and nonces":           {page(`<script>NONCE</script><a id="NONCE">At URL, or LINK</a>`), nil, same},
		"other text":                   {page("<p>one"), page("<p>two"), Body},
		"text that changes by itself":  {page("<p>NONCE"), nil, unstable},
		"another status":               {page("<p>NONCE"), http.NotFound, Status},
		"sent back":                    {page(""), moved("/a?b=%2C&c=x+y"), Status},
		"both are sent back":           {moved("/a?b=%2C&c=x+y"), nil, Status},
		"sent to the canonical page":   {moved("http://a.test/a?c=x%20y&b=,"), page(""), same},
		"one place in two spellings":   {moved("/%62"), moved("http://a.test/b"), same},
		"a login page with a way back": {moved("https://login.test/?next=LINK"), nil, same},
		"two places":                   {moved("/b"), moved("/c"), Location},
		"it turns private":             {cached("s-maxage=60, max-age=0"), cached("private, max-age=60"), Caching},
		"a shorter life":               {cached("max-age=600"), cached("max-age=60"), Caching},
		"a longer life":                {cached("private"), cached("max-age=60"), same},
		"it hangs":                     {hang, nil, unstable},
		"only the canonical one hangs": {page(""), hang, Status},
		"it streams fast":              {stream(0), nil, same},
		"it streams slowly":            {stream(100 * time.Millisecond), nil, unstable},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.RequestURI == canonicalTarget && c.canonical != nil {
					c.canonical(w, r)
				} else {
					c.raw(w, r)
				}
			}))
			defer server.Close()
			r, err := New(server.URL, 1000)
			if err != nil {
				t.Fatal(err)
			}
			r.origin.timeLimit = time.Second
			got, err := r.ask(t.Context(), pair)
			if kind, detail := pair.compare(got); err != nil || kind != c.want || len(got.raw.body) > bodyLimit {
				t.Errorf("got %s (%s), %v; want %s", kind, detail, err, c.want)
			}
		})
	}
}
