package normalize

import (
	"fmt"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

func compileSettings(t *testing.T, settings testkit.Settings) *Normalizer {
	t.Helper()
	n, err := New(settings.Policy(t))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func TestEqualRulesShareANormalizer(t *testing.T) {
	a := compileSettings(t, "strict | query drop a b | protect /%61")
	if b := compileSettings(t, "tolerant | reject bad_escape bad_utf8 | protect /a | query drop b a"); a != b {
		t.Error("equal rules have two Normalizers")
	}
}

func TestRulesWithOneIDAreKeptApart(t *testing.T) {
	a, b := compileSettings(t, "tolerant | max_length 46186"), compileSettings(t, "tolerant | max_length 48064")
	if a.rules.ID() != b.rules.ID() || a.maxLength == b.maxLength {
		t.Errorf("%s has the limit %d, and %s the limit %d", a.rules.ID(), a.maxLength, b.rules.ID(), b.maxLength)
	}
}

func TestOnlyListsMayDifferBetweenPoliciesThatShareTables(t *testing.T) {
	first := compileSettings(t, "tolerant | query drop a")
	for settings, isShared := range map[testkit.Settings]bool{
		"tolerant": true, "tolerant | query only b | protect /a | query param c lower | max_length 99": true,
		"strict": false, "tolerant | query hex lower": false, `tolerant | path decode "@"`: false,
	} {
		n := compileSettings(t, settings)
		sharesTracking := n.params.asWritten.tracking == first.params.asWritten.tracking
		if (n.spellers == first.spellers) != isShared || !sharesTracking {
			t.Errorf("%q shares the wrong parts", settings)
		}
	}
	if compileSettings(t, "tolerant | query drop b").scanner != first.scanner {
		t.Error("another name has led to another scanner")
	}
}

func TestNothingIsKeptOfANormalizerThatIsGone(t *testing.T) {
	keys := func() int {
		return sharedNormalizers.Len() + sharedSpellers.Len() + sharedScanners.Len() + sharedNameSets.Len()
	}
	before := keys()
	var tables []weak.Pointer[tokenTable]
	for i := range 20 {
		n := compileSettings(t, testkit.Settings(fmt.Sprintf(
			`lossy | path encode "%c" | query tracking add t%d | protect /a/* | query param c lower`,
			"!$&'()+,;="[i%10], i)))
		if res, err := n.Target("/a/%62?c=D"); res.Canonical != "/a/b?c=d" { // which leaves a work in the pool
			t.Fatalf("got %q, %v", res.Canonical, err)
		}
		tables = append(tables, weak.Make(n.segment.table))
	}
	for attempt := 0; keys() > before; attempt++ {
		if attempt == 200 {
			t.Fatalf("%d keys are left of %d", keys(), before)
		}
		runtime.GC()
		time.Sleep(10 * time.Millisecond) // cleanups run in the background
	}
	runtime.GC()
	runtime.GC() // the pool lets go in two steps
	for i, table := range tables {
		if table.Value() != nil {
			t.Errorf("table %d is still in memory", i)
		}
	}
}
