package check

import (
	"encoding/json"
	"net/url"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// An example is a path that a matcher names, and the pattern that lists all such paths in protect.
type example struct{ path, pattern string }

// anyName fills a wildcard. No route is likely to name it.
const anyName = "somepage"

// anyPage stands for the pages of a rule that names no path.
var anyPage = example{path: "/" + anyName}

func (e example) isFolder() bool { return e.pattern == "" || strings.HasSuffix(e.pattern, "*") }

var (
	quotedPath     = regexp.MustCompile(`['"]([/.][\w./-]+)\\?['"]`)
	urlPatternPart = regexp.MustCompile(`:\w+(\(.*?\))?[?*+]?|\(.*?\)|\{.*?\}\??`)
	urlOrigin      = regexp.MustCompile(`^[^/]*//[^/]*`)
	bareStar       = regexp.MustCompile(`(\w)\*$`)
	stars          = regexp.MustCompile(`\*+`)
	filler         = strings.NewReplacer("*", anyName, "?", "x")
)

// examplesOf guesses. Each example is later tried on the real matcher.
func examplesOf(matcher string, settings json.RawMessage) (all []example) {
	type withPattern struct{ Pattern string }
	var patterns []string
	switch readsPath := strings.Contains(string(settings), "uri") || strings.Contains(string(settings), "path"); {
	case matcher == "path":
		patterns = decode[[]string](settings)
	case matcher == "url_pattern":
		pattern := urlOrigin.ReplaceAllString(decode[withPattern](settings).Pattern, "")
		patterns = []string{urlPatternPart.ReplaceAllString(pattern, "*")}
	case matcher == "path_regexp":
		all = matchesOf(decode[withPattern](settings).Pattern)
	case matcher == "vars_regexp" && readsPath:
		for _, value := range decode[map[string]withPattern](settings) {
			all = append(all, matchesOf(value.Pattern)...)
		}
	case (matcher == "expression" || matcher == "vars") && readsPath:
		for _, match := range quotedPath.FindAllStringSubmatch(string(settings), -1) {
			patterns = append(patterns, map[byte]string{'/': match[1] + "*", '.': "*" + match[1]}[match[1][0]])
		}
	}
	for _, pattern := range patterns {
		all = append(all, exampleFor(pattern))
	}
	return slices.DeleteFunc(all, func(e example) bool { return strings.Trim(e.pattern, "/*") == "" && e.pattern != "/" })
}

func exampleFor(pattern string) example {
	return rooted(example{rawurl.Decode(filler.Replace(bareStar.ReplaceAllString(pattern, "$1"))), pattern})
}

func rooted(e example) example {
	if !strings.HasPrefix(e.path, "/") {
		e.path = "/" + e.path
	}
	return example{(&url.URL{Path: e.path}).EscapedPath(), stars.ReplaceAllString(e.pattern, "*")}
}

// matchesOf returns paths that a regular expression matches, one for each of its alternatives.
func matchesOf(expression string) (all []example) {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return nil
	}
	for _, e := range expand(re) {
		if e.pattern, _ = strings.CutPrefix("*"+e.pattern, "*^"); e.pattern[:min(1, len(e.pattern))] == "*" && !strings.HasPrefix(e.path, "/") {
			e.path = anyName + e.path
		}
		e.pattern, _ = strings.CutSuffix(e.pattern+"*", "$*")
		if strings.HasSuffix(e.pattern, "*") && (strings.HasSuffix(e.path, "/") || strings.HasSuffix(e.path, ".")) {
			e.path += anyName
		}
		all = append(all, rooted(e))
	}
	return all
}

func expand(re *syntax.Regexp) (all []example) {
	const most = 32
	switch re.Op {
	case syntax.OpLiteral:
		text := string(re.Rune)
		if re.Flags&syntax.FoldCase != 0 {
			text = strings.ToLower(text)
		}
		return []example{{text, text}}
	case syntax.OpBeginText, syntax.OpBeginLine:
		return []example{{"", "^"}}
	case syntax.OpEndText, syntax.OpEndLine:
		return []example{{"", "$"}}
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpCharClass:
		class, _ := regexp.Compile(re.String()) // it was parsed a moment ago
		return []example{{class.FindString("x0" + string(re.Rune)), "*"}}
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		one := expand(re.Sub[0])[0].path
		if one == "x" && re.Op != syntax.OpRepeat {
			one = anyName
		}
		return []example{{strings.Repeat(one, max(re.Min, 1)), "*"}}
	case syntax.OpQuest:
		return append([]example{{}}, expand(re.Sub[0])...)
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			all = append(all, expand(sub)...)
		}
		return all
	}
	all = []example{{}}
	for _, sub := range re.Sub {
		var longer []example
		for _, next := range expand(sub) {
			for _, e := range all {
				longer = append(longer, example{e.path + next.path, e.pattern + next.pattern})
			}
		}
		all = longer[:min(len(longer), most)]
	}
	return all
}

// disguises returns other forms of a path, which some server reads as that path. The common ones come first.
func disguises(e example, mayBeDecoded bool) (all []string) {
	semicolons := []string{";x"}
	if mayBeDecoded {
		semicolons = append(semicolons, "%3Bx")
	}
	for _, semicolon := range semicolons {
		for i := 1; i <= len(e.path); i++ {
			if i == len(e.path) || e.path[i] == '/' {
				all = append(all, e.path[:i]+semicolon+e.path[i:])
			}
		}
		last := strings.LastIndexByte(e.path, '/')
		all = append(all, e.path[:last]+"/"+semicolon+e.path[last:])
	}
	switch all = append(all, "/index.php"+e.path); {
	case strings.HasSuffix(e.path, ".php"):
		all = append(all, e.path+"/x")
	case e.isFolder():
		all = append(all, e.path+climb(e.path, "/..")+"/x")
	default:
		all = append(all, e.path+"/")
	}
	if last := strings.LastIndexByte(e.path, '/'); last > 0 {
		all = append(all, e.path[:last]+"%5C"+e.path[last+1:])
	}
	return append(all, strings.ToUpper(e.path))
}

// climb returns the dot segments that lead from a path back to the root.
func climb(path, step string) string { return strings.Repeat(step, strings.Count(path, "/")) }
