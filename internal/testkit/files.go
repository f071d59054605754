// Package testkit holds what the tests of several packages share: the frozen
// vectors, the outside corpora, and generators of policies and URLs.
package testkit

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Path returns the path of a file in the checkout.
func Path(t testing.TB, name string) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(dir, name)
		}
	}
	t.Fatalf("no go.mod above the working directory (%v)", err)
	return ""
}

// Read returns the text of a file in the checkout.
func Read(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(Path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// Missing skips a test that lacks an outside program. Under CI it fails.
func Missing(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Corpus returns a file of other people's data, which lives next to the checkout.
// The test skips if that whole folder is absent, and fails if only the file is.
func Corpus(t testing.TB, name string) string {
	t.Helper()
	shared := filepath.Join("..", "shared")
	if _, err := os.Stat(Path(t, shared)); err != nil {
		t.Skip("a corpus test: it needs the folder " + shared)
	}
	return Read(t, filepath.Join(shared, "data", name))
}

// BrowserTargets returns the targets that a browser sent to 500 popular sites.
func BrowserTargets(t testing.TB) []string {
	t.Helper()
	var targets []string
	for line := range strings.SplitSeq(strings.TrimSpace(Corpus(t, "browser-urls.txt")), "\n") {
		parts, _ := rawurl.Split(line)
		targets = append(targets, parts.RequestTarget())
	}
	return targets
}

// SkipUnderRace skips a count of allocations: the race detector makes
// sync.Pool drop items at random.
func SkipUnderRace(t testing.TB) {
	t.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("allocations cannot be counted under the race detector")
	}
}
