package nameset_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func TestASetAgreesWithItsList(t *testing.T) {
	testkit.Check(t, 500, func(t *rapid.T) {
		list := rapid.SliceOfN(rapid.StringMatching(`[abB]{0,3}\*?`), 0, 5).Draw(t, "list")
		name := rapid.StringMatching(`[abB]{0,4}`).Draw(t, "name")
		isListed := func(fold func(string) string) bool {
			return slices.ContainsFunc(list, func(entry string) bool {
				stem, isPrefix := strings.CutSuffix(fold(entry), "*")
				return fold(name) == stem || (isPrefix && strings.HasPrefix(fold(name), stem))
			})
		}
		set := nameset.New(list)
		got := []bool{
			nameset.Matches(set, name), nameset.Matches(nameset.New(set.Entries()), name),
			nameset.Matches(nameset.NewIgnoringCase(list), name),
		}
		if want := []bool{isListed(strings.Clone), isListed(strings.Clone), isListed(strings.ToLower)}; !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
