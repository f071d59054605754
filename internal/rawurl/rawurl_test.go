package rawurl_test

import (
	"net/url"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

func TestSplitReference(t *testing.T) {
	for input, want := range map[string]rawurl.Parts{
		"HTTP://u:p@x@h:1/a?b#c#d": {"HTTP:", "//", "u:p@x@", "h:1", "/a?b", "#c#d"},
		"//h?a/b":                  {"", "//", "", "h", "?a/b", ""},
		"a+1.-:b":                  {"a+1.-:", "", "", "", "b", ""},
		"1a:b":                     {Target: "1a:b"},
		":b":                       {Target: ":b"},
		"/a:b@c#d":                 {Target: "/a:b@c", Fragment: "#d"},
		"":                         {},
	} {
		t.Run(input, func(t *testing.T) {
			got := rawurl.SplitReference(input)
			if _, isURL := rawurl.Split(input); got != want || got.String() != input || isURL != (want.Scheme != "") {
				t.Errorf("got %q, %t; want %q", got, isURL, want)
			}
		})
	}
}

func TestDecoding(t *testing.T) {
	for _, c := range []struct{ input, decoded, name string }{
		{"%41%2f+", "A/+", "A/ "},
		{"%2541", "%41", "%41"},
		{"%%4%zz%4", "%%4%zz%4", "%%4%zz%4"},
		{"a%3D%2B=b", "a=+=b", "a=+"},
	} {
		t.Run(c.input, func(t *testing.T) {
			if decoded, name := rawurl.Decode(c.input), rawurl.PairName(c.input); decoded != c.decoded || name != c.name {
				t.Errorf("got %q and %q", decoded, name)
			}
		})
	}
}

func TestEscape(t *testing.T) {
	for input, want := range map[string]string{"": "", "a%2F": "a%2F", "é%2Fa\xff": "%c3%a9%2Fa%ff"} {
		t.Run(input, func(t *testing.T) {
			if got := rawurl.Escape(input, rawurl.LowerHex, func(b byte) bool { return b > '~' }); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestTargetOfKeepsTheForm(t *testing.T) {
	for _, target := range []string{"/", "/a?", "/%61%2fb|é?%zz", "//a"} {
		t.Run(target, func(t *testing.T) {
			if u, err := url.ParseRequestURI(target); err != nil || rawurl.TargetOf(u) != target {
				t.Errorf("got %v, %v", u, err)
			}
		})
	}
}
