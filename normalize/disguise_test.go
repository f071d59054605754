package normalize_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

var disguiseCount = flag.Uint64("disguises", 1500, "how many generated paths to hold against the search of readings")

var usualAdminPaths = policy.Paths{
	"/admin", "/admin/*", "/wp-admin", "/wp-admin/*", "/wp-login.php", "/xmlrpc.php", "/metrics", "/actuator/*",
	"/api/admin/*", "/.git/*",
}

// checkDisguise returns the verdicts of the engine and of the reference.
func checkDisguise(t checker, n *normalize.Normalizer, path string) (isRejected, mustReject bool) {
	all, list := readingsOf(path), n.Rules().Protected()
	d, isRejected := n.Disguise(path)
	if isRejected && (!slices.Contains(list, d.Listed) || strings.Contains(d.String(), "that  can")) {
		t.Fatalf("%q under %q is explained as: %s", path, list, d)
	}
	mustForPattern, mayForPattern, isKnown := checkPatterns(path, list)
	if all == nil || !isKnown {
		return isRejected, isRejected
	}
	mustReject, mayReject := all.judge(list)
	mustReject, mayReject = mustReject || mustForPattern, mayReject || mayForPattern
	_, err := n.Path(path)
	if entry := rejectionOf(err).Disguise.EntryToAllow(); entry != "" {
		_, err = compile(t, policy.Policy{Protect: append(list, entry)}).Path(path)
		if again := rejectionOf(err).Disguise; again.EntryToAllow() == entry {
			t.Fatalf("%q under %q is not helped by listing %q: %s", path, list, entry, again)
		}
	}
	if mustReject && !isRejected {
		t.Fatalf("%q is admitted under %q, and the reference refuses it", path, list)
	}
	if isRejected && !mayReject {
		t.Fatalf("%q is refused under %q without cause: %s", path, list, d)
	}
	return isRejected, mustReject
}

func TestDisguiseAgainstTheSearchOfReadings(t *testing.T) {
	var harmless, refusedBeside, withoutClimb int
	for seed := range *disguiseCount {
		list := testkit.ProtectedFromSeed(seed / 20)
		n, path := compile(t, policy.Policy{Protect: list}), testkit.DisguisedFromSeed(seed, list)
		isRejected, mustReject := checkDisguise(t, n, path)
		d, _ := n.Disguise(path)
		harmless += btoi(!mustReject)
		refusedBeside += btoi(isRejected && !mustReject)
		withoutClimb += btoi(isRejected && !mustReject && !d.Climbs())
	}
	t.Logf("the reference admits %d of %d paths; the engine refuses %d of those, %d of them without a ..",
		harmless, *disguiseCount, refusedBeside, withoutClimb)
	if total := int(*disguiseCount); harmless < total/5 || harmless > total*4/5 || withoutClimb > harmless/20 {
		t.Error("the generator is lopsided, or the engine refuses too much")
	}
}

func FuzzDisguise(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed, testkit.DisguisedFromSeed(seed, testkit.ProtectedFromSeed(seed))[1:])
	}
	f.Fuzz(func(t *testing.T, seed uint64, path string) {
		if len(path) < 60 {
			n := compile(t, policy.Policy{Protect: testkit.ProtectedFromSeed(seed)})
			checkDisguise(t, n, "/"+path)
			checkTarget(t, n, "/"+path)
		}
	})
}

// The scanner and the other shortcuts must leave no way past Disguise.
func TestEveryMethodRejectsADisguisedPath(t *testing.T) {
	testkit.Check(t, 600, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		p := policy.Policy{Protect: testkit.ProtectedFromSeed(seed)}
		paths := rapid.SliceOfN(testkit.Disguises(p.Protect), 15, 15).Draw(t, "paths")
		if seed%2 == 0 {
			p = testkit.ProtectingPolicyFromSeed(seed)
		}
		n := compile(t, p)
		for _, path := range paths {
			checkTarget(t, n, path+rapid.SampledFrom([]string{"", "?a=1", "?b=/admin/..&%61"}).Draw(t, "query"))
			_, err := n.Target(path)
			_, pathErr := n.Path(path)
			_, urlErr := n.URL("http://h" + path)
			want := rejectionOf(err).Disguise
			if rejectionOf(pathErr).Disguise != want || rejectionOf(urlErr).Disguise != want {
				t.Fatalf("%q: Target gives %v, Path %v and URL %v", path, err, pathErr, urlErr)
			}
			isMarked := slices.ContainsFunc(n.Explain(path), func(m normalize.Mark) bool {
				return m.Finding == policy.Disguised && m.Length == len(path)
			})
			if want.Listed != "" && !isMarked {
				t.Fatalf("%q: Explain does not mark it", path)
			}
		}
	})
}

func TestAListedPathGetsTheEnginesCanonicalForm(t *testing.T) {
	testkit.Check(t, 400, func(t *rapid.T) {
		p := testkit.Policies().Draw(t, "policy")
		n := compile(t, p)
		for _, target := range rapid.SliceOfN(testkit.Targets(), 10, 10).Draw(t, "targets") {
			path := strings.NewReplacer("*", "", "[", "", "{", "", "}", "").Replace(strings.Split(target, "?")[0])
			p.Protect = policy.Paths{path}
			rules, listErr := p.Resolve()
			res, err := n.Path(path)
			switch message := fmt.Sprint(listErr); {
			case strings.Contains(message, "is malformed"), strings.Contains(message, "an escaped *"):
			case (listErr == nil) != (err == nil):
				t.Fatalf("%q: listing it gives %v, and the engine %v", path, listErr, err)
			case err == nil && rules.Protected()[0] != res.Canonical:
				t.Fatalf("%q is listed as %q, and the engine gives %q", path, rules.Protected(), res.Canonical)
			}
		}
	})
}

func TestADisguiseSaysHow(t *testing.T) {
	n := compile(t, policy.Policy{Protect: policy.Paths{"/app/admin/*", "/metrics", "/xmlrpc.php"}})
	for path, want := range map[string]string{
		"/app%2Fadmin/x":         "a server that decodes percent-encoding can read the path as /app/admin/*",
		`/app\admin/x`:           "that takes a backslash for a slash can",
		"/app/admin;v/x%20y":     "that cuts a segment at a semicolon can",
		"/app//Admin/x":          "that ignores case and merges slashes can",
		"/app/admin./x":          "that drops dots and white space at the end of a segment can",
		"/metrics%23x":           "that decodes percent-encoding and ends the path at ?, # or byte 0 can",
		"//x/app/admin/x":        "takes a leading //name for a host can",
		"/index.php/app/admin/x": "that drops the name of a PHP script can",
		"/xmlrpc.php/x":          "runs a PHP script whatever follows its name",
		"/metrics/":              "that drops a trailing slash can",
		"/metrics;a/b":           "that ends the path at a semicolon can",
		"/metrics.json":          "that drops a suffix can",
		"/x/../metrics":          "that resolves dot segments can",
		"/app/admin/%252e%252e":  "the path is under /app/admin/*, and a server can read a .. segment in it",
		"/app/admin/%2F.":        "Caddy's matcher resolves its final dot",
	} {
		if d, ok := n.Disguise(path); !ok || !strings.Contains(d.String(), want) {
			t.Errorf("%s: got %q, want %q", path, d, want)
		}
	}
}

func TestAPathThatLeadsEverywhereIsRejected(t *testing.T) {
	var list policy.Paths
	path := "/"
	for i := range 40 {
		list, path = append(list, fmt.Sprintf("/t%d/admin/*", i)), path+fmt.Sprintf(";%%2Ft%d", i)
	}
	n := compile(t, policy.Policy{Protect: list})
	if d, ok := n.Disguise(path + "/x"); !ok || !strings.Contains(d.String(), "too many interpretations") {
		t.Errorf("got %q, %t", d, ok)
	}
}

func TestProtectAllowsTheBrowserCorpus(t *testing.T) {
	list := append(policy.Paths{"/wp-content/uploads/*.php", "*.env", "*.sql", "*/.git/*"}, usualAdminPaths...)
	plain, protecting := compile(t, policy.Policy{}), compile(t, policy.Policy{Protect: list})
	for _, target := range testkit.BrowserTargets(t) {
		want, _ := plain.Target(target)
		if got, err := protecting.Target(target); got.Canonical != want.Canonical {
			t.Errorf("%s: %v; %s", target, err, rejectionOf(err).Disguise)
		}
	}
}

func TestAnAllowedPathTakesNoAllocation(t *testing.T) {
	testkit.SkipUnderRace(t)
	n := compile(t, policy.Policy{Protect: append(policy.Paths{"*.js", "/t/*/a/*"}, usualAdminPaths...)})
	for _, path := range []string{"/a/b.js", "/%C3%89%2F/b.js", "/t/b/a/x;v", "/admin/users.php", "/index.php/%C3%89;x/a%252Fb", "/a/%252e%252e/b"} {
		var isRejected bool
		count := testing.AllocsPerRun(10, func() {
			_, err := n.Target(path)
			_, isDisguised := n.Disguise(path)
			isRejected = err != nil || isDisguised
		})
		if count != 0 || isRejected {
			t.Errorf("%s: %v allocations, refused: %t", path, count, isRejected)
		}
	}
}
