package protect

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestAPatternMatchesWhatCaddysMatcherDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, parts ...string) (text string) {
		for range 1 + random.IntN(most) {
			text += parts[random.IntN(len(parts))]
		}
		return text
	}
	ctx := context.WithValue(t.Context(), caddy.ReplacerCtxKey, caddy.NewReplacer())
	matches := 0
	for range 4000 {
		entry := join(1, "/", "*") + join(4, "*", "*", "/", "a", "B", ".c")
		if !IsPattern(entry) || strings.Contains(entry, "//") {
			continue
		}
		matcher := caddyhttp.MatchPath{entry}
		if err := matcher.Provision(caddy.Context{}); err != nil {
			t.Fatal(err)
		}
		isSupported, p := CheckPattern(entry) == nil, newPattern(entry)
		for range 50 {
			path := join(3, "/a", "/A", "/b", "/ab", "/a.c", "/B.C", "/.c") + join(1, "", "", "a", "/")
			want, err := matcher.MatchWithError((&http.Request{URL: &url.URL{Path: path}}).WithContext(ctx))
			var asSent text
			readAsSent(&asSent, path, len("/"))
			if got := isSupported && new(scan).matches(p.literal, asSent); got != want || err != nil {
				t.Fatalf("%s under %s: got %t; Caddy has %t, %v", path, entry, got, want, err)
			}
			if want {
				matches++
			}
		}
	}
	if matches < 10000 {
		t.Errorf("only %d paths matched", matches)
	}
}
