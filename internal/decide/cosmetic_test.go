package decide_test

import (
	"net/url"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestIsCosmetic(t *testing.T) {
	for want, pairs := range map[bool][][2]string{
		true: {
			{"/%c3%a9?%2f", "/%C3%A9?%2F"}, {"/é|", "/%C3%A9%7C"}, {"/%5c", "/%5C"}, {"/%7Ea%2C%40", "/~a,@"},
			{"/?a=b+c", "/?a=b%20c"}, {"/?b&&a=1&", "/?a=1&b"}, {"/?", "/"}, {"/?a=%3D%2F", "/?a==/"},
		},
		false: {
			{"/%61", "/a"}, {"/%2D", "/-"}, {"/?%31", "/?1"}, {"/#", "/%23"}, {`/?\`, "/?%5C"}, {"/;", "/%3B"},
			{"/?a=;", "/?a=%3B"}, {"/a%2Fb", "/a/b"}, {"//", "/"}, {"/./", "/"}, {"/A", "/a"}, {"/a/", "/a"},
			{"/?a&b", "/?a"}, {"/?a&a", "/?a"}, {"/?a=", "/?a"}, {"/?a%3Db", "/?a=b"}, {"/?a%26b", "/?a&b"},
			{"/?%2B", "/?+"}, {"/+", "/%20"}, {"/?%", "/?%25"}, {"/?a=1&b=2", "/?a=2&b=1"},
		},
	} {
		for _, pair := range pairs {
			if decide.IsCosmetic(pair[0], pair[1]) != want || decide.IsCosmetic(pair[1], pair[0]) != want {
				t.Errorf("%q: want %t", pair, want)
			}
		}
	}
}

// Caddy's matchers read the decoded path, and the query as net/url parses it.
func TestNoMatcherSeesACosmeticChange(t *testing.T) {
	cosmetic := 0
	testkit.Check(t, 5000, func(t *rapid.T) {
		target := testkit.Targets().Draw(t, "target")
		canonical := newDecider(t, testkit.Policies().Draw(t, "policy"), "").Reference(target).Canonical
		before, err := url.ParseRequestURI(target)
		if err != nil || canonical == "" || canonical == target || !decide.IsCosmetic(target, canonical) {
			return
		}
		cosmetic++
		after, _ := url.ParseRequestURI(canonical)
		queryBefore, errBefore := url.ParseQuery(before.RawQuery)
		queryAfter, errAfter := url.ParseQuery(after.RawQuery)
		isSameQuery := reflect.DeepEqual(queryBefore, queryAfter) && (errBefore == nil) == (errAfter == nil)
		if before.Path != after.Path || !isSameQuery {
			t.Fatalf("%q becomes %q", target, canonical)
		}
	})
	if cosmetic < 100 {
		t.Errorf("only %d cosmetic changes", cosmetic)
	}
}
