package testkit

import (
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Check runs a property test on a fixed seed. The flags -rapid.seed and
// -rapid.checks override the seed and the count.
func Check(t *testing.T, checks int, property func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"} {
		// Value.Set, unlike flag.Set, does not count as given on the command line.
		given := false
		flag.Visit(func(f *flag.Flag) { given = given || f.Name == name })
		if !given {
			if err := flag.Lookup(name).Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
	rapid.Check(t, property)
}

// Policies generates valid policies.
func Policies() *rapid.Generator[policy.Policy] { return rapid.Map(rapid.Uint64(), PolicyFromSeed) }

// RedirectablePolicies generates policies that may have action redirect.
func RedirectablePolicies() *rapid.Generator[policy.Policy] {
	return rapid.Map(rapid.Uint64(), func(seed uint64) policy.Policy {
		for ; ; seed++ {
			p := PolicyFromSeed(seed)
			if rules, err := p.Resolve(); err == nil && policy.ActionRedirect.Validate(rules) == nil {
				return p
			}
		}
	})
}

// PolicyFromSeed returns a valid policy: the default one for seed 0. Fuzz
// targets use it too, which cannot draw from a generator.
func PolicyFromSeed(seed uint64) policy.Policy {
	if seed == 0 {
		return policy.Policy{}
	}
	r := rand.New(rand.NewPCG(seed, 0))
	p := policy.Policy{
		Mode:      pick(r, "", policy.Strict, policy.Tolerant, policy.Lossy),
		Preset:    pick(r, "", policy.Cache),
		Hex:       pick(r, "", "", policy.Upper, policy.Lower),
		MaxLength: pick(r, 0, 0, 0, 0, 0, 0, 0, 40),
	}
	p.Findings = randomTreatments(r, policy.Target)
	p.Path.Findings = randomTreatments(r, policy.Path)
	p.Query.Findings = randomTreatments(r, policy.Query)
	p.Path.Decode, p.Path.Encode = randomLists(r, "!$&'()*+,;=:@[]", "!$&'()*+,;=:@~")
	p.Query.Decode, p.Query.Encode = randomLists(r, "!$'()*,:@/?[]", "!$'()*,:@/?;=~")
	p.Query.Drop = pick[policy.Names](r, nil, nil, nil, []string{"a"}, []string{"b*", "K"}, []string{"a b", "é", ""})
	p.Query.Only = pick[policy.Names](r, nil, nil, nil, nil, nil, []string{"a*", "b", "utm_*"})
	p.Version = pick(r, 0, 0, 1, 2)
	p.Path.Hex = pick(r, "", "", "", "", "", policy.Upper, policy.Lower)
	p.Query.Hex = pick(r, "", "", "", "", "", policy.Upper, policy.Lower)
	p.Query.Tracking.Add = pick[policy.Names](r, nil, nil, nil, []string{"b"}, []string{"K*", "é"})
	p.Query.Tracking.Remove = pick[policy.Names](r, nil, nil, nil, []string{"utm_id"}, []string{"g*"})
	switch r.IntN(8) {
	case 0:
		presets := policy.Choices[policy.Preset]()
		p.Preset, p.Presets = "", []policy.Preset{pick(r, presets...), pick(r, presets...)}
	case 1:
		p.Base = new(PolicyFromSeed(r.Uint64()))
	}
	if r.IntN(3) == 0 {
		p.Query.Params = randomParams(r)
	}
	return p
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// randomTreatments seldom rejects, or few inputs would reach the later steps.
func randomTreatments(r *rand.Rand, c policy.Component) map[policy.Finding]policy.Treatment {
	defaults, _ := policy.Policy{}.Resolve()
	treatments := map[policy.Finding]policy.Treatment{}
	for _, f := range policy.Findings() {
		t := pick(r, f.Treatments()...)
		occurs := c == policy.Target || defaults.Treatment(c, f) != 0
		if occurs && r.IntN(3) == 0 && (t != policy.Reject || r.IntN(4) == 0) {
			treatments[f] = t
		}
	}
	return treatments
}

func randomLists(r *rand.Rand, decodable, encodable string) (decode, encode *string) {
	var decoded []byte
	if r.IntN(3) == 0 {
		decoded = slices.DeleteFunc([]byte(decodable), func(byte) bool { return r.IntN(2) == 0 })
		decode = new(string(decoded))
	}
	if r.IntN(3) == 0 {
		encode = new(string(slices.DeleteFunc([]byte(encodable), func(c byte) bool { return r.IntN(2) == 0 || slices.Contains(decoded, c) })))
	}
	return decode, encode
}

// Inputs are put together from scraps that meet in interesting ways, which
// random bytes almost never do.
var (
	textScraps = strings.Fields(`a b e A K 2 5 41 2F %41 %61 %65 %36 %7e %7E ~ %25 %2525 + %2B %2b %20 ; %3B %3b , %2C
		: %3A @ %40 ' %27 ! %21 * $ ( %28 [ ] %5B %5d | %7c # %23 %3F %3D %26 _ - %0A %7F
		é %C3%A9 %c3%A9 %CC%81 e%CC%81 %CC%B8 %CD%BE %E2%84%AA %E1%BF%AF %C3 %A9 %E2%82 %e9 %F0%9F %ED%A0%80`)
	rareScraps = []string{"%", "%", "%2", "%z", "%00", " ", "\xc3", "\xff", "\u0301", "\n", "\x00"}
	pathScraps = strings.Fields(`/ / / / / /. /.. /../ /./ // . .. %2e %2E%2e %2F %2f \ %5C %5c & =
		;x /; /index.html /index.html /INDEX.htm J%CC%8C %4a`)
	queryScraps = strings.Fields(`& & & &a &b &a= &b= &c= &B= &a.b &a_b &a+b &a[] &a[0] &utm_id= &gclid &K = = ? / %2F \
		&amp; amp; &amp%CD%BE ?utm_id= %3Futm_id= ?gclid ?K= &UTM_x= &a=1 &a=1`)
)

func scraps(structure []string, most int) *rapid.Generator[string] {
	// Uniform picks: rapid's own favour the start of a list.
	scrap := rapid.Map(rapid.Uint64(), func(seed uint64) string {
		r := rand.New(rand.NewPCG(seed, 1))
		switch n := r.IntN(30); {
		case n == 0:
			return pick(r, string([]byte{byte(r.Uint32())}), "%"+strconv.FormatUint(r.Uint64N(256), 16))
		case n == 1:
			return pick(r, rareScraps...)
		case n < 16:
			return pick(r, structure...)
		}
		return pick(r, textScraps...)
	})
	return rapid.Map(rapid.SliceOfN(scrap, 0, most), func(parts []string) string { return strings.Join(parts, "") })
}

// Queries generates queries and form bodies, good and bad.
func Queries() *rapid.Generator[string] { return scraps(queryScraps, 24) }

// Targets generates request targets, good and bad.
func Targets() *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		target := "/" + scraps(pathScraps, 14).Draw(t, "path")
		if rapid.IntRange(0, 3).Draw(t, "has query") > 0 {
			target += "?" + Queries().Draw(t, "query")
		}
		return target
	})
}

// URLs generates whole URLs and relative paths, good and bad.
func URLs() *rapid.Generator[string] {
	hostScraps := strings.Fields(`a B . . %2E 。 ü xn-- :80 :443 : :080 [::1] [0:0::A] [ ] @ u:p@ ß ／`)
	return rapid.Custom(func(t *rapid.T) string {
		start := rapid.SampledFrom([]string{"http://", "HTTPS://", "x://", "x:", ""}).Draw(t, "scheme")
		return start + scraps(hostScraps, 4).Draw(t, "authority") + Targets().Draw(t, "target")
	})
}

// SecretPlaces are targets with SECRET in each kind of place that the manual
// says is redacted.
var SecretPlaces = []string{
	"/?token=SECRET", "/?a=1;%74oken=SECRET", "/?user[password]=SECRET", "/?token%3DSECRET", "/a;jsessionid=SECRET",
	"/?clientkey=SECRET", "/?SSHKey=SECRET", "/?userpwd=SECRET", "/?newpass=SECRET", "/?pass1=SECRET",
	"/?otp_code=SECRET", "/?x-auth=SECRET", "/?u=/cb?code=SECRET", "/?u=%2Fcb%3Fa%3D1%26code%3DSECRET",
	"/fetch/https://bob:SECRET@h.test/a", "/fetch/https://SECRET@h.test/a", "/?u=//bob:SECRET@h.test/",
	"/?u=https%3A%2F%2Fbob%3A%252FSECRET%40h.test", "/?db=bob:SECRET@h.test",
	"/?api_sign=SECRET", "/?sms_code=SECRET", "/?pwd_new=SECRET", "/bot1:SECRET/a", "/(S(SECRET))/a",
	"/?pin=SECRET", "/?ssn=SECRET", "/?invite=SECRET",
	`/?variables={"token":"SECRET"}`, "/?variables=%7B%22a%22%3A1%2C%22password%22%3A%22SECRET%22%7D",
}
