package harness

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
)

// PathSpellings returns seeded forms of a path, which some server may read as that path.
// With otherNames, they include what only protect stops: a script, a suffix, a trailing slash, and Unicode's case.
func PathSpellings(count int, otherNames bool, segments ...string) []string {
	r := rand.New(rand.NewPCG(1, 2))
	// Most choices are the plain one, so that a form has few tricks and one can succeed.
	pick := func(plain string, tricks ...string) string {
		if r.IntN(3) > 0 {
			return plain
		}
		return tricks[r.IntN(len(tricks))]
	}
	separators := strings.Fields(`// /// /./ /%2e/ /x/../ /x/%2e%2e/ /x/.%2E/ /x/..;/ /x/..;y/ /.;/ /;/ /;x/ ;/ ;x=1/
		;%2F/ %3B/ %2F %2f /%2F %252F \ %5C %255C /x%2F..%2F /x%5C..%5C /x\..\ /x/%252e%252e/ /x//../ /x/..%3B/ /x;/../
		/%2e;x/ %00/ %09/ %20/ ./ %c0%af %ef%bc%8f /x/%c0%ae%c0%ae/ /#/../ /%3F/../ /%23/../ /x;%2F..%2F
		/public/../ /public/..;/ /public/%2e%2e/ /public/..%2F /public//../ /public/%252e%252e/`)
	// A router may take a name after // for a host, and may not resolve the dots that lead a rule astray.
	starts := []string{"", "", "//x", "//x:1", "///x"}
	endings := strings.Fields(`;x / /. /x/.. %00 # ? /../../public/x /%2e%2e/%2e%2e/public/x /..%2F..%2Fpublic/x`)
	if otherNames {
		separators = append(separators, "/index.php/", "/x.PHP/")
		starts = append(starts, "/index.php", "/index.php/.", "/index%2Ephp")
		endings = append(endings, "/", "//", ".json", "%23x", "%3Fx", "%00x", "%20", ".")
	}
	all := map[string]bool{}
	for len(all) < count {
		var path strings.Builder
		for _, segment := range segments {
			i := r.IntN(len(segment))
			respell := func(format string) string {
				return segment[:i] + fmt.Sprintf(format, segment[i]) + segment[i+1:]
			}
			tricks := []string{respell("%%%02x"), respell("%%%02X"), respell("%%25%02x"), strings.ToUpper(segment)}
			if otherNames {
				tricks = append(tricks, strings.Replace(segment, "i", "%C4%B1", 1))
			}
			path.WriteString(pick("/", separators...) + pick(segment, tricks...))
		}
		start := pick("", starts...) + "/"
		if start == "/index.php/" && r.IntN(2) == 0 {
			start = "/index.php" // as in /index.phpapp
		}
		all[start+strings.TrimPrefix(path.String(), "/")+pick("", endings...)] = true
	}
	return slices.Sorted(maps.Keys(all))
}

func PasswordHash(t *testing.T) string {
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	Must(t, err)
	return string(hash)
}

// AsAnn returns the header of a visitor who has that password.
func AsAnn() http.Header { return http.Header{"Authorization": {"Basic YW5uOnNlY3JldA=="}} }

const FormType = "application/x-www-form-urlencoded"

func Form(target, body string) Request {
	return Request{Method: http.MethodPost, Target: target, Body: body, Header: http.Header{"Content-Type": {FormType}}}
}

var ForgedSignature = http.Header{"Signature": {"forged"}}

// ForgedSignatures has one of each shape.
var ForgedSignatures = []http.Header{
	ForgedSignature, {"X-Twilio-Signature": {"forged"}}, {"X-Shopify-Hmac-Sha256": {"forged"}}, {"Dpop": {"forged"}},
	{"Authorization": {"Hawk forged"}},
}

// AllowedTargets draws targets that Go lets in over HTTP/1.1.
func AllowedTargets(t *rapid.T, most int) []string {
	targets := rapid.SliceOfN(testkit.Targets(), most, most).Draw(t, "targets")
	return slices.DeleteFunc(targets, func(target string) bool { return !ReachesHandlers(HTTP1, target) })
}
