package routes

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// An answer has three values, because an input lacks most of a request. They are
// ordered, so that "and" is min and "or" is max.
type answer int8

const (
	no answer = iota - 1
	unknown
	yes
)

// anyOf is a route's matcher sets: it matches if all the matchers of one set do.
type anyOf [][]matcher

type matcher struct {
	module  caddyhttp.RequestMatcherWithError
	negated anyOf // of a "not", instead of module
	isHost  bool
	needs   []need // besides the method and the target
}

// A need is a part of a request, as a message names it.
type need string

const (
	needsHost   need = "the host"
	needsScheme need = "the scheme"
)

var (
	// A placeholder has a dot, which tells it from a regular expression's {2,3}.
	placeholderPattern = regexp.MustCompile(`\{([a-z]\w*\.[\w.-]+)\}`)
	knownPlaceholder   = regexp.MustCompile(`^(http\.request\.(uri|orig_uri|method)|http\.(regexp|url_pattern)\.|env\.)`)
	celFunctionPattern = regexp.MustCompile(`\b(header\w*|\w+_ip|file|vars\w*|protocol|host)\(|\breq\b`)
)

func placeholderNeeds(settings json.RawMessage) (needs []need) {
	for _, match := range placeholderPattern.FindAllStringSubmatch(string(settings), -1) {
		switch name := match[1]; {
		case strings.HasPrefix(name, "http.request.host"):
			needs = append(needs, needsHost)
		case name == "http.request.scheme":
			needs = append(needs, needsScheme)
		case !knownPlaceholder.MatchString(name):
			needs = append(needs, need(match[0]))
		}
	}
	return needs
}

// needsOf returns what a matcher reads besides the method and the target.
func needsOf(name string, settings json.RawMessage) []need {
	needs := placeholderNeeds(settings)
	isKnown := false
	switch name {
	case "path", "path_regexp", "query", "method":
		isKnown = true
	case "url_pattern": // one that is absolute reads the host and the scheme
		if isKnown = true; strings.Contains(string(settings), "://") {
			needs = append(needs, needsHost, needsScheme)
		}
	case "host":
		return append(needs, needsHost)
	case "protocol":
		if string(settings) == `"http"` || string(settings) == `"https"` {
			return []need{needsScheme}
		}
	case "header", "header_regexp":
		return []need{"a header"}
	case "expression":
		isKnown = !celFunctionPattern.Match(settings)
	case "vars", "vars_regexp": // a key that is no placeholder is a variable that a handler sets
		var keys map[string]json.RawMessage
		isVariable := func(key string) bool { return !strings.HasPrefix(key, "{") }
		_ = json.Unmarshal(settings, &keys) // loading the matcher reports that
		isKnown = !slices.ContainsFunc(slices.Collect(maps.Keys(keys)), isVariable)
	}
	if !isKnown {
		needs = append(needs, need("the "+name+" matcher"))
	}
	return needs
}

// ReadsOnlyURL reports a matcher that needs nothing of a request but its method and URL.
func ReadsOnlyURL(name string, settings json.RawMessage) bool {
	return name != "protocol" && canBeMet(needsOf(name, settings))
}

func canBeMet(needs []need) bool {
	return !slices.ContainsFunc(needs, func(n need) bool { return n != needsHost && n != needsScheme })
}

// loadMatchers loads only those that an input can answer, so none that reads files.
func loadMatchers(ctx caddy.Context, sets []caddy.ModuleMap) (anyOf, error) {
	var loaded anyOf
	for _, set := range sets {
		var all []matcher
		for _, name := range slices.Sorted(maps.Keys(set)) {
			m, err := loadMatcher(ctx, name, set[name])
			if err != nil {
				return nil, fmt.Errorf("loading the %s matcher: %w", name, err)
			}
			all = append(all, m)
		}
		loaded = append(loaded, all)
	}
	return loaded, nil
}

func loadMatcher(ctx caddy.Context, name string, settings json.RawMessage) (m matcher, err error) {
	if name == "not" {
		var sets []caddy.ModuleMap
		if err := json.Unmarshal(settings, &sets); err != nil {
			return m, err
		}
		m.negated, err = loadMatchers(ctx, sets)
		return m, err
	}
	m.isHost = name == "host"
	if m.needs = needsOf(name, settings); !canBeMet(m.needs) {
		return m, nil
	}
	module, err := ctx.LoadModuleByID("http.matchers."+name, settings)
	m.module, _ = module.(caddyhttp.RequestMatcherWithError)
	return m, err
}

// matches also returns what an unknown answer depends on.
func (t *traversal) matches(sets anyOf) (result answer, lacks []need) {
	result = no
	for _, set := range sets {
		all, setLacks := yes, []need(nil)
		for _, m := range set {
			one, oneLacks := t.matchesOne(m)
			all, setLacks = min(all, one), append(setLacks, oneLacks...)
		}
		if result = max(result, all); all == unknown {
			lacks = append(lacks, setLacks...)
		}
	}
	if result != unknown {
		return result, nil
	}
	return result, lacks
}

func (t *traversal) matchesOne(m matcher) (answer, []need) {
	t.hasReadTarget = t.hasReadTarget || !m.isHost
	if lacks := t.unmet(m.needs); len(lacks) > 0 {
		return unknown, lacks
	}
	if m.module == nil {
		inner, lacks := t.matches(m.negated)
		return -inner, lacks
	}
	if isMatch, err := m.module.MatchWithError(t.request); err == nil && isMatch {
		return yes, nil
	}
	return no, nil
}

func (t *traversal) unmet(needs []need) []need {
	return slices.DeleteFunc(slices.Clone(needs), func(n need) bool {
		return (n == needsHost && t.input.Host != "") || (n == needsScheme && t.input.Scheme != "")
	})
}
