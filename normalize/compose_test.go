package normalize_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

// A query's runs are composed whole, and a form's in parts.
func TestALongFormValueIsComposedLikeAQuery(t *testing.T) {
	p := testkit.Settings("lossy | fix not_nfc").Policy(t)
	p.MaxLength = 1 << 20
	n := compile(t, p)
	list := func(findings normalize.Findings) string { return fmt.Sprint(slices.Collect(findings.All())) }
	units := []string{
		"e", "%65", "é", "%c3%a9", "\xff", "%", "\u212b", // letters, and what is replaced
		"\u0301", "%CC%A3", "\u0344", "\u034f", "\u0f73", "\uff9e", // marks, and what counts as one
		"\u1100", "\u1161", "\u11a8", "\uac00", "\u0b47", "\u0b3e", // letters that join each other
	}
	random := rand.New(rand.NewPCG(8, 3))
	for range 200 {
		// A few kinds at a time, some of them repeated, so that rows of over 30 marks meet the cuts.
		random.Shuffle(len(units), func(i, j int) { units[i], units[j] = units[j], units[i] })
		kinds, longestRow := units[:1+random.IntN(5)], 1+random.IntN(2)*70
		var body strings.Builder
		for body.Len() < 10<<10 {
			body.WriteString(strings.Repeat(kinds[random.IntN(len(kinds))], 1+random.IntN(longestRow)))
		}
		want, err := n.Query(body.String())
		if err != nil {
			t.Fatal(err)
		}
		var got strings.Builder
		findings, err := n.CopyForm(&got, strings.NewReader(body.String()), body.Len())
		if err != nil || got.String() != want.Canonical {
			t.Fatalf("a form of %+q differs from the query; %v", kinds, err)
		}
		if got, want := strings.ReplaceAll(list(findings), "form.", "query."), list(want.Findings); got != want {
			t.Fatalf("a form of %+q has the findings %s, want %s", kinds, got, want)
		}
	}
}

func TestComposingAFormTakesNoCopyOfALongValue(t *testing.T) {
	testkit.SkipUnderRace(t)
	n := compile(t, testkit.Settings("lossy | fix not_nfc").Policy(t))
	allocated := func(unit string) uint64 {
		body := strings.Repeat(unit, 1<<20/len(unit))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		if _, err := n.CopyForm(io.Discard, strings.NewReader(body), 1<<20); err != nil {
			t.Fatal(err)
		}
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	plain := allocated("a")
	for _, unit := range []string{"\xff", "é", "e\u0301", "\u0344", "\u1161"} {
		if got := allocated(unit); got > plain+512<<10 {
			t.Errorf("1 MiB of %+q allocates %d bytes, and of plain text %d", unit, got, plain)
		}
	}
}
