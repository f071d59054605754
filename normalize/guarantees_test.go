package normalize_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// checker is what *testing.T and *rapid.T share.
type checker interface {
	Helper()
	Fatalf(format string, args ...any)
}

func compile(t checker, p policy.Policy) *normalize.Normalizer {
	t.Helper()
	n, err := normalize.New(p)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return n
}

func TestTargetGuarantees(t *testing.T) {
	testkit.Check(t, 1500, func(t *rapid.T) {
		n := compile(t, testkit.Policies().Draw(t, "policy"))
		for _, target := range rapid.SliceOfN(testkit.Targets(), 10, 10).Draw(t, "targets") {
			checkTarget(t, n, target)
		}
	})
}

// Long queries take another sort, and long names another comparison.
func TestSortingManyPairs(t *testing.T) {
	n := compile(t, policy.Policy{Preset: policy.Cache})
	name := rapid.StringMatching(`(filter_|Filter\.|f)(a|B|%62|\+|%25|%3D|%2B){0,3}(\[[01]?\])?`)
	testkit.Check(t, 200, func(t *rapid.T) {
		count := rapid.SampledFrom([]int{2, 13, 48, 49, 120}).Draw(t, "count")
		pairs := rapid.SliceOfN(name, count, count).Draw(t, "names")
		for i := range pairs {
			pairs[i] += fmt.Sprint("=", count-i)
		}
		checkTarget(t, n, "/?"+strings.Join(pairs, "&"))
	})
}

func TestDefaultPolicyAndPresetKeepMeaning(t *testing.T) {
	byDefault, preset := compile(t, policy.Policy{}), compile(t, policy.Policy{Preset: policy.Cache})
	testkit.Check(t, 10000, func(t *rapid.T) {
		checkMeaning(t, byDefault, preset, testkit.Targets().Draw(t, "target"))
	})
}

func TestURLGuarantees(t *testing.T) {
	testkit.Check(t, 1000, func(t *rapid.T) {
		n := compile(t, testkit.Policies().Draw(t, "policy"))
		for _, input := range rapid.SliceOfN(testkit.URLs(), 10, 10).Draw(t, "URLs") {
			checkReference(t, n, input)
		}
	})
}

func TestFormGuarantees(t *testing.T) {
	testkit.Check(t, 2000, func(t *rapid.T) {
		n := compile(t, testkit.Policies().Draw(t, "policy"))
		checkForm(t, n, testkit.Queries().Draw(t, "body"), rapid.IntRange(1, 9).Draw(t, "chunk"))
	})
}

// A long piece goes to the sink in parts.
func TestLongFormPairs(t *testing.T) {
	testkit.Check(t, 12, func(t *rapid.T) {
		text := strings.ReplaceAll(testkit.Queries().Draw(t, "text"), "&", "") + "|"
		checkForm(t, compile(t, testkit.Policies().Draw(t, "policy")), strings.Repeat(text, 17000/len(text)+1), 4096)
	})
}

func FuzzTarget(f *testing.F) {
	for i, v := range append(testkit.TargetVectors(f)[:170], testkit.OptInVectors(f)...) {
		f.Add(uint64(i), v.Input)
	}
	byDefault, preset := compile(f, policy.Policy{}), compile(f, policy.Policy{Preset: policy.Cache})
	f.Fuzz(func(t *testing.T, seed uint64, target string) {
		checkTarget(t, compile(t, testkit.PolicyFromSeed(seed)), target)
		checkMeaning(t, byDefault, preset, target)
	})
}

func FuzzURL(f *testing.F) {
	for i, v := range testkit.URLVectors(f)[:60] {
		f.Add(uint64(i), v.Input)
	}
	f.Fuzz(func(t *testing.T, seed uint64, input string) {
		checkReference(t, compile(t, testkit.PolicyFromSeed(seed)), input)
	})
}

func FuzzForm(f *testing.F) {
	for i, v := range testkit.TargetVectors(f)[:170] {
		if _, query, ok := strings.Cut(v.Input, "?"); ok {
			f.Add(uint64(i), query, uint8(i))
		}
	}
	f.Fuzz(func(t *testing.T, seed uint64, body string, chunk uint8) {
		checkForm(t, compile(t, testkit.PolicyFromSeed(seed)), body, int(chunk)+1)
	})
}

var printable = regexp.MustCompile(`^[!"$-~]*$`)

func checkTarget(t checker, n *normalize.Normalizer, target string) {
	res, err := n.Target(target)
	ref := &reference{rules: n.Rules(), isDisguised: func(path string) bool {
		_, ok := n.Disguise(path)
		return ok
	}}
	checkAgainst(t, ref, target, ref.target(target), res, err)
	appended, findings, appendErr := n.AppendTarget([]byte("x"), target)
	if string(appended) != "x"+res.Canonical || findings != res.Findings || (appendErr == nil) != (err == nil) {
		t.Fatalf("%q: the append form gives %q, %v; want %q, %v", target, appended, appendErr, res.Canonical, err)
	}
	same, first, sameErr := n.FirstRespelling(target)
	if strings.HasPrefix(target, "/") && (same != res || rejectionOf(sameErr) != rejectionOf(err)) {
		t.Fatalf("%q: FirstRespelling gives %+v, %v; want %+v, %v", target, same, sameErr, res, err)
	}
	if err != nil {
		return
	}
	marks := n.Explain(target)
	checkMarks(t, ref, target, marks)
	checkFirstRespelling(t, target, first, marks)
	checkIdempotent(t, n.Target, target, res.Canonical)
	if !printable.MatchString(res.Canonical) {
		t.Fatalf("%q gives %q, which is not printable ASCII without space and #", target, res.Canonical)
	}
	// Go rejects a bad escape in a path, so only other forms come this far.
	if u, err := url.ParseRequestURI(res.Canonical); err == nil && u.RequestURI() != res.Canonical {
		t.Fatalf("%q gives %q, which net/url sends on as %q", target, res.Canonical, u.RequestURI())
	}
	changes := slices.ContainsFunc(slices.Collect(res.Findings.All()), func(f normalize.Found) bool { return f.Treatment != policy.Keep })
	if changes != (res.Canonical != target) {
		t.Fatalf("%q gives %q, but lists %v", target, res.Canonical, slices.Collect(res.Findings.All()))
	}
	checkDecodesOnce(t, n, target, res.Canonical)
}

// checkAgainst compares a result with what the reference wrote and raised.
func checkAgainst(t checker, ref *reference, input, want string, res normalize.Result, err error) {
	var wantListed []string
	var rejections []raised
	for _, r := range ref.raised {
		found := normalize.Found{Component: r.component, Finding: r.finding, Treatment: r.treatment}
		if found.Treatment == policy.Reject && (rejections == nil || rejections[0].component == r.component) {
			rejections = append(rejections, r)
		}
		if found.Treatment != policy.Keep || r.finding == policy.BadEscape || r.finding == policy.BadUTF8 {
			wantListed = append(wantListed, found.String())
		}
	}
	if rejection, ok := errors.AsType[*normalize.Error](err); ok {
		if !slices.ContainsFunc(rejections, func(r raised) bool {
			return r.component == rejection.Component && r.finding == rejection.Finding &&
				r.start <= rejection.Offset && rejection.Offset < max(r.end, r.start+1)+btoi(r.finding == policy.EmptyPair)
		}) {
			t.Fatalf("%q: %v; the reference rejects for %v", input, err, rejections)
		}
		if listed := slices.Collect(res.Findings.All()); len(listed) != 1 || listed[0] != rejection.Found {
			t.Fatalf("%q: %v, but the result lists %+v", input, err, listed)
		}
		want, wantListed = "", []string{rejection.Found.String()}
	} else if err != nil || rejections != nil {
		t.Fatalf("%q: error %v; the reference rejects for %v", input, err, rejections)
	}
	if res.Canonical != want {
		t.Fatalf("%q gives %q; the reference gives %q", input, res.Canonical, want)
	}
	slices.Sort(wantListed)
	if got := slices.Sorted(slices.Values(names(res.Findings))); !slices.Equal(got, slices.Compact(wantListed)) || res.Findings.IsEmpty() != (got == nil) {
		t.Fatalf("%q lists %v; the reference lists %v", input, got, wantListed)
	}
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

func names(findings normalize.Findings) (all []string) {
	for f := range findings.All() {
		all = append(all, f.String())
	}
	return all
}

// checkMarks holds Explain to everything that the reference raised, kept or not.
func checkMarks(t checker, ref *reference, input string, marks []normalize.Mark) {
	got, want := map[string]bool{}, map[string]bool{}
	for _, m := range marks {
		got[m.String()] = true
		if m.Offset < 0 || m.Length < 1 || m.Offset+m.Length > len(input) {
			t.Fatalf("%q: mark %+v is outside the input", input, m)
		}
	}
	for _, r := range ref.raised {
		want[normalize.Found{Component: r.component, Finding: r.finding}.String()] = true
	}
	if !maps.Equal(got, want) {
		t.Fatalf("%q: Explain marks %v; the reference raises %v", input, got, want)
	}
}

func checkFirstRespelling(t checker, input string, got normalize.Mark, marks []normalize.Mark) {
	i := slices.IndexFunc(marks, func(m normalize.Mark) bool {
		return m.Treatment != policy.Keep && !m.Finding.RidesAlong()
	})
	ok := got != normalize.Mark{}
	if ok != (i >= 0) || ok && (got.Found != marks[i].Found || got.Offset != marks[i].Offset) {
		t.Fatalf("%q: the first respelling is %+v, but Explain marks %+v", input, got, marks)
	}
}

func checkIdempotent(t checker, method func(string) (normalize.Result, error), input, canonical string) {
	if again, err := method(canonical); err != nil || again.Canonical != canonical {
		t.Fatalf("%q gives %q, and that gives %q, %v", input, canonical, again.Canonical, err)
	}
}

// checkDecodesOnce: an escape assembled from decoded text would decode to a
// byte that the input lacks. Only repairs and fixes may bring in such bytes.
func checkDecodesOnce(t checker, n *normalize.Normalizer, input, canonical string) {
	for _, c := range []policy.Component{policy.Path, policy.Query} {
		if n.Rules().Treatment(c, policy.NotNFC) == policy.Fix {
			return
		}
	}
	before, after, made := decode(input), decode(canonical), "\uFFFD/ "
	if n.Rules().Treatment(policy.Path, policy.PathCase) == policy.Fix || len(n.Rules().ParamRules()) > 0 {
		before, after = lower(before), lower(after)
	}
	if n.Rules().Treatment(policy.Query, policy.BadSeparator) == policy.Fix {
		made += "&"
	}
	var spare [256]int
	for _, b := range []byte(before) {
		spare[b]++
	}
	for _, b := range []byte(after) {
		if spare[b]--; spare[b] < 0 && !in(made, b) {
			t.Fatalf("%q gives %q, which decodes to a new byte %q", input, canonical, b)
		}
	}
}

func checkMeaning(t checker, byDefault, preset *normalize.Normalizer, target string) {
	res, err := byDefault.Target(target)
	if err != nil {
		return
	}
	// Read as RFC 3986 does, with each reserved character's spelling part of the meaning.
	if before, after := testkit.Meaning(target), testkit.Meaning(res.Canonical); before != after {
		t.Fatalf("%q gives %q: its meaning goes from %s to %s", target, res.Canonical, before, after)
	}
	cached, err := preset.Target(target)
	if rejection, ok := errors.AsType[*normalize.Error](err); ok && rejection.Finding == policy.TooLong {
		return
	}
	for _, canonical := range []string{res.Canonical, cached.Canonical} {
		if matcherView(target) != matcherView(canonical) {
			t.Fatalf("%q gives %q (%v): a path matcher sees %q, then %q", target, canonical, err, matcherView(target), matcherView(canonical))
		}
	}
	if before, after := sortedPairs(target), sortedPairs(cached.Canonical); !slices.Equal(before, after) {
		t.Fatalf("%q gives %q: the preset turns the pairs %q into %q", target, cached.Canonical, before, after)
	}
}

// matcherView is what Caddy's path matcher compares, less a trailing slash.
func matcherView(target string) string { return path.Clean(decode(strings.Split(target, "?")[0])) }

// sortedPairs returns the form-decoded parameters, with those of one name in their order.
func sortedPairs(target string) (pairs [][2]string) {
	_, query, _ := strings.Cut(target, "?")
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, _, _ := strings.Cut(pair, "=")
		pairs = append(pairs, [2]string{formDecode(name), formDecode(pair[len(name):])})
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return strings.Compare(a[0], b[0]) })
	return pairs
}

func checkReference(t checker, n *normalize.Normalizer, input string) {
	res, err := n.Reference(input)
	for _, m := range n.Explain(input) {
		if m.Offset < 0 || m.Offset+m.Length > len(input) {
			t.Fatalf("%q: mark %+v is outside the input", input, m)
		}
	}
	if err != nil {
		return
	}
	checkIdempotent(t, n.Reference, input, res.Canonical)
	before, isURL := rawurl.Split(input)
	after, _ := rawurl.Split(res.Canonical)
	if !isURL {
		after.Target = res.Canonical
	} else if target, err := n.Target(before.RequestTarget()); err != nil || target.Canonical != after.Target {
		t.Fatalf("%q gives %q, but its target gives %q, %v", input, res.Canonical, target.Canonical, err)
	}
	if !printable.MatchString(after.Userinfo + after.Target + strings.TrimPrefix(after.Fragment, "#")) {
		t.Fatalf("%q gives %q, which is not printable ASCII without space and #", input, res.Canonical)
	}
	if n.Rules().Treatment(policy.Fragment, policy.BadEscape) != policy.Replace && n.Rules().Treatment(policy.Fragment, policy.BadUTF8) != policy.Replace &&
		(decode(before.Userinfo) != decode(after.Userinfo) || decode(before.Fragment) != decode(after.Fragment)) {
		t.Fatalf("%q gives %q, whose userinfo or fragment decodes differently", input, res.Canonical)
	}
}

type chunkedReader struct {
	io.Reader
	size int
}

func (r chunkedReader) Read(p []byte) (int, error) { return r.Reader.Read(p[:min(len(p), r.size)]) }

func checkForm(t checker, n *normalize.Normalizer, body string, chunk int) {
	read := func(source io.Reader, wrap func(io.Reader) io.Reader) (normalize.Result, error) {
		form := n.Form(source, 1<<24)
		out, err := io.ReadAll(wrap(form))
		return normalize.Result{Canonical: string(out), Findings: form.Findings()}, err
	}
	whole := func(body string) (normalize.Result, error) {
		return read(strings.NewReader(body), func(r io.Reader) io.Reader { return r })
	}
	res, err := whole(body)
	chunked, chunkedErr := read(iotest.DataErrReader(chunkedReader{strings.NewReader(body), chunk}), iotest.OneByteReader)
	if chunked != res || fmt.Sprint(chunkedErr) != fmt.Sprint(err) {
		t.Fatalf("%q gives %q, %v; in chunks of %d it gives %q, %v", body, res.Canonical, err, chunk, chunked.Canonical, chunkedErr)
	}
	var copied strings.Builder
	findings, copyErr := n.CopyForm(&copied, strings.NewReader(body), 1<<24)
	isSameText := err != nil || copied.String() == res.Canonical
	if !isSameText || findings != res.Findings || fmt.Sprint(copyErr) != fmt.Sprint(err) {
		t.Fatalf("%q reads as %q, %v, but is copied as %q, %v", body, res.Canonical, err, &copied, copyErr)
	}
	if err != nil {
		res.Canonical = ""
	} else {
		checkIdempotent(t, whole, body, res.Canonical)
	}
	ref := &reference{rules: n.Rules()}
	checkAgainst(t, ref, body, ref.form(body), res, err)
}
