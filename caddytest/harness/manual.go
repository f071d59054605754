package harness

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// Manual returns the text of all the manual's pages.
func Manual(t testing.TB) (text string) {
	t.Helper()
	pages, err := filepath.Glob(TestdataPath(t, "../../docs/*.md"))
	Must(t, err)
	for _, page := range pages {
		text += testkit.Read(t, "docs/"+filepath.Base(page)) + "\n"
	}
	return text + testkit.Read(t, "README.md")
}

// ManualBlock returns the manual's one Caddyfile block that holds a text.
func ManualBlock(t testing.TB, text string) string {
	t.Helper()
	var blocks []string
	for _, match := range regexp.MustCompile("(?s)```caddyfile\n(.*?)```").FindAllStringSubmatch(Manual(t), -1) {
		if strings.Contains(match[1], text) {
			blocks = append(blocks, match[1])
		}
	}
	Expect(t, "blocks in the manual with "+text, len(blocks), 1)
	return blocks[0]
}
