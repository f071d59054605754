package testkit

import (
	"math/rand/v2"
	"strings"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// These lie in, besides and on top of each other, and some are interpretations of others.
var listablePaths = strings.Fields(`/admin /admin/ /admin/* /admin* /app/* /app/admin/* /app/admin /metrics /public/*
	/ /* /.* /Admin/* /Admin/x /admin.css /index.php /index.php/admin/* /app/index.php /a/* /a /a/b/* /a;x/* /a//b
	/a%2Fb/* /caf%C3%A9/* /a%20b`)

var listablePatterns = strings.Fields(`*.css *.php *.env *admin */ */.git/* *admin* *.php/* /app/*.php /*.php /a/*/admin/*
	/*/admin /a*n/* */a/*.css /app/*/ /*/* */café/* *É`)

// ProtectedFromSeed returns one to four paths or patterns.
func ProtectedFromSeed(seed uint64) (paths policy.Paths) {
	r := rand.New(rand.NewPCG(seed, 2))
	for range 1 + r.IntN(4) {
		if r.IntN(3) == 0 {
			paths = append(paths, pick(r, listablePatterns...))
		} else {
			paths = append(paths, pick(r, listablePaths...))
		}
	}
	return paths
}

// ProtectingPolicyFromSeed is PolicyFromSeed with protect, unless that policy rejects the paths.
func ProtectingPolicyFromSeed(seed uint64) policy.Policy {
	p := PolicyFromSeed(seed)
	p.Protect = ProtectedFromSeed(seed)
	if _, err := p.Resolve(); err != nil {
		p.Protect = nil
	}
	return p
}

var (
	separatorScraps = strings.Fields(`/ / / / / / / / %2F %2f %252F \ %5C // /./ /%252e/`)
	segmentEnds     = strings.Fields(`; ;x %3Bx ;x%2Fy . .. %20 %09 %C2%A0 %252E .json %23 %23x %3Fx %00 x .php .PHP`)
	extraSegments   = strings.Fields(`/x /x / /; /;x /. /%20 /.. /%252e%252e /..; /... /..%20 /.x /index.php /a.ph%70
		//host /admin /app /public /%252%65%2%35`)
	letterDisguises = map[byte][]string{
		'a': {"A", "%61", "%2561", "%25%34%31"}, 'i': {"I", "%C4%B1", "%C4%B0", "ı"}, 's': {"S", "%C5%BF"},
		'9': {"9", "9", "%39"},
	}
)

// DisguisedFromSeed returns one of the listed paths, changed in a few of the ways that an interpretation undoes, or nearly so.
func DisguisedFromSeed(seed uint64, listed policy.Paths) string {
	r := rand.New(rand.NewPCG(seed, 3))
	sometimes := func(scraps []string, oneIn int) (text string) {
		for r.IntN(oneIn) == 0 {
			text += pick(r, scraps...)
		}
		return text
	}
	path := ""
	example := pick(r, listed...)
	if example[0] == '*' { // perhaps below another entry, which may be a prefix
		example = pick(r, "/", "/x/", strings.Trim(pick(r, listed...), "*")) + example[1:]
	}
	for strings.Contains(example, "*") {
		example = strings.Replace(example, "*", pick(r, "", "x", "x", "x;y", "x%2Fy"), 1)
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(example, "/"), "/") {
		path += sometimes(extraSegments, 4)
		if !strings.HasSuffix(path, ".php") || r.IntN(2) == 0 {
			path += pick(r, separatorScraps...)
		}
		for _, b := range []byte(segment) {
			if others := letterDisguises[b]; others != nil && r.IntN(8) == 0 {
				path += pick(r, others...)
			} else {
				path += string([]byte{b})
			}
		}
		path += sometimes(segmentEnds, 4)
	}
	return "/" + strings.TrimPrefix(path+sometimes(extraSegments, 4), "/")
}

// Disguises generates paths with DisguisedFromSeed.
func Disguises(listed policy.Paths) *rapid.Generator[string] {
	return rapid.Map(rapid.Uint64(), func(seed uint64) string { return DisguisedFromSeed(seed, listed) })
}
