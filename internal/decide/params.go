package decide

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// withParams appends parameters, which are joined by &, to a target's query.
func withParams(target, params string) string {
	switch {
	case params == "":
		return target
	case strings.Contains(target, "?"):
		return target + "&" + params
	}
	return target + "?" + params
}

// withoutParams removes a target's parameters that have the name of one of these.
func withoutParams(target, params string) string {
	path, query, hasQuery := strings.Cut(target, "?")
	if params == "" || !hasQuery {
		return target
	}
	return withParams(path, paramsNotIn(query, params))
}

// paramsNotIn returns the parameters whose names the other query lacks.
func paramsNotIn(params, other string) string {
	names := paramNames(other)
	isNamed := func(param string) bool { return names[rawurl.PairName(param)] }
	return strings.Join(slices.DeleteFunc(strings.Split(params, "&"), isNamed), "&")
}

func paramNames(query string) map[string]bool {
	names := map[string]bool{}
	for param := range strings.SplitSeq(query, "&") {
		if param != "" {
			names[rawurl.PairName(param)] = true
		}
	}
	return names
}
