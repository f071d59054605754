package main

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// loadTargets returns the targets of a file that Go would let in.
func loadTargets(name string) (targets []string, err error) {
	if name == "" {
		return generateTargets(), nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	err = new(accesslog.Reader).Read(file, func(r accesslog.Request) {
		if _, err := url.ParseRequestURI(r.Target); err == nil && r.Target[0] == '/' {
			targets = append(targets, strings.Clone(r.Target))
		}
	}, func(int) {})
	if err == nil && targets == nil {
		err = fmt.Errorf("%s has no target that net/url accepts", name)
	}
	return targets, err
}

// generateTargets imitates browser traffic: mostly assets, two in five with a
// query, and one in a hundred not canonical.
func generateTargets() []string {
	r := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("static assets images js css api v2 thumbnails 2026 product main.min logo-large en_US")
	names := strings.Fields("id v ref callback width utm_source page q lang session_start t url")
	values := strings.Fields("1 true 1447970360509 en 300x250 red+shoes a,b,c 9a2e4855380f477f https%3A%2F%2Fexample.com%2Fnews%2F")
	pick := func(from []string) string { return from[r.IntN(len(from))] }
	targets := make([]string, 20000)
	for i := range targets {
		var target strings.Builder
		for range 1 + r.IntN(5) {
			target.WriteString("/" + pick(words))
		}
		fmt.Fprintf(&target, "/%x%s", r.Uint32(), pick([]string{".js", ".png", ".css", ""}))
		if r.IntN(5) < 2 {
			for pair := range 1 + r.IntN(14) {
				target.WriteString("?&"[min(pair, 1):][:1] + pick(names) + "=" + pick(values))
			}
		}
		if r.IntN(100) == 0 {
			target.WriteString(pick([]string{"%2f", "|", "%7E", "%c3%a9"}))
		}
		targets[i] = target.String()
	}
	return targets
}

// escapeLetters escapes a random third of the raw letters.
func escapeLetters(targets []string) []string {
	r := rand.New(rand.NewPCG(3, 4))
	escaped := make([]string, len(targets))
	for i, target := range targets {
		var out []byte
		for at := 0; at < len(target); {
			b, width := rawurl.At(target, at)
			if width == 1 && 'a' <= b|0x20 && b|0x20 <= 'z' && r.IntN(3) == 0 {
				out = fmt.Appendf(out, "%%%02X", b)
			} else {
				out = append(out, target[at:at+width]...)
			}
			at += width
		}
		escaped[i] = string(out)
	}
	return escaped
}
