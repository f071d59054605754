package normalize_test

import (
	"errors"
	"io"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestAllocations(t *testing.T) {
	testkit.SkipUnderRace(t)
	buffer := make([]byte, 0, 1024)
	for _, settings := range []testkit.Settings{"tolerant", "tolerant | preset cache", "lossy | preset cache | fix tracking_param"} {
		n := compile(t, settings.Policy(t))
		for _, v := range testkit.TargetVectors(t)[:200] {
			res, err := n.Target(v.Input)
			if err != nil {
				continue
			}
			want := 0.0
			if res.Canonical != v.Input {
				want = 1
			} else if unsafe.StringData(res.Canonical) != unsafe.StringData(v.Input) {
				t.Errorf("%s: %q came back as a copy", settings, v.Input)
			}
			if got := testing.AllocsPerRun(10, func() { res, _ = n.Target(v.Input) }); got > want {
				t.Errorf("%s: %q takes %v allocations, want %v", settings, v.Input, got, want)
			}
			if got := testing.AllocsPerRun(10, func() { buffer, _, _ = n.AppendTarget(buffer[:0], v.Input) }); got != 0 {
				t.Errorf("%s: appending %q takes %v allocations", settings, v.Input, got)
			}
		}
	}
}

func TestACanonicalURLTakesNoAllocation(t *testing.T) {
	testkit.SkipUnderRace(t)
	n := compile(t, policy.Policy{Preset: policy.Cache})
	if got := testing.AllocsPerRun(10, func() { _, _ = n.URL("https://u@example.com:8443/%C3%A9?a=1&b#c") }); got != 0 {
		t.Errorf("%v allocations", got)
	}
}

func rejectionOf(err error) normalize.Error {
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		return *rejection
	}
	return normalize.Error{}
}

func TestEveryMethodHoldsItsInputAndOutputToMaxLength(t *testing.T) {
	n := compile(t, policy.Policy{MaxLength: 8})
	onHost := func(s string) (normalize.Result, error) { return n.URL("http://h" + s) }
	relative := func(s string) (normalize.Result, error) { return n.Reference("x" + s[1:]) }
	for i, method := range []func(string) (normalize.Result, error){n.Target, n.Path, n.Query, onHost, relative} {
		for input, isTooLong := range map[string]bool{"/1234567": false, "/12345678": true, "/%61%61%61": true, "/1234|": false, "/12345|": true} {
			if _, err := method(input); (rejectionOf(err).Finding == policy.TooLong) != isTooLong {
				t.Errorf("method %d, %q: got %v", i, input, err)
			}
		}
	}
	for _, fragment := range []string{strings.Repeat("%61", 30000), strings.Repeat("|", 30000)} {
		if _, err := n.URL("http://h/#" + fragment); rejectionOf(err).Finding != policy.TooLong {
			t.Errorf("a long fragment: got %v", err)
		}
	}
	long := "http://" + strings.Repeat("é", 513) + "/"
	if res, err := n.URL(long); res.Canonical != long {
		t.Errorf("a Unicode name past the limit was converted, or refused: %v", err)
	}
}

// endless repeats a text for ever, and counts the bytes taken from it.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = e.text[e.read%len(e.text)]
		e.read++
	}
	return len(p), nil
}

func TestFormRejectsALongPairWithoutReadingOn(t *testing.T) {
	n := compile(t, policy.Policy{})
	source := &endless{text: "a"}
	out, err := io.ReadAll(n.Form(io.MultiReader(strings.NewReader("%61=123456&"), source), 10))
	if got := rejectionOf(err); string(out) != "a=123456&" || got.Found.String() != "form.too_long" || got.Offset != 11 || source.read > 8192 {
		t.Errorf("got %q, %v after reading %d bytes", out, err, source.read)
	}
}

func TestFormMemoryDoesNotFollowTheBody(t *testing.T) {
	const size = 4 << 20
	form := compile(t, policy.Policy{}).Form(io.LimitReader(&endless{text: "a=%7e%e9b&"}, size), 100)
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	_, err := io.Copy(io.Discard, form)
	runtime.GC()
	runtime.ReadMemStats(&after)
	if err != nil || form.Findings().IsEmpty() || after.HeapAlloc > before.HeapAlloc+size/16 {
		t.Errorf("the heap went from %d to %d bytes; %v", before.HeapAlloc, after.HeapAlloc, err)
	}
}

func TestTheEngineImportsNeitherCaddyNorHTTP(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").Output()
	if deps := string(out); err != nil || strings.Contains(deps, "net/http") || strings.Contains(deps, "caddyserver") {
		t.Errorf("%v\n%s", err, deps)
	}
}

func TestALargeInputLeavesNoLargeBufferInThePool(t *testing.T) {
	n := compile(t, policy.Policy{MaxLength: 16 << 20, Preset: policy.Cache})
	large := "/%61?" + strings.Repeat("b&a&", 1<<18)
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC() // one collection leaves a pool's items alive
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	before := heap()
	if _, err := n.Target(large); err != nil {
		t.Fatal(err)
	}
	if after := heap(); after > before+1<<20 {
		t.Errorf("the heap went from %d to %d bytes", before, after)
	}
	runtime.KeepAlive(large)
}
