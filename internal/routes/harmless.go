package routes

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// These cannot reach an upstream, and cannot take a path apart. Anything else is assumed to do both.
var (
	harmlessHandlers = strings.Fields(`canonicalize encode error file_server headers log_append rewrite
		static_response subroute vars`)
	harmlessRewrites    = strings.Fields("uri strip_path_prefix")
	harmlessPlaceholder = regexp.MustCompile(`^\{(env\.|time\.|system\.|http\.(error|canonicalize|response)\b|` +
		`http\.matchers\.file\.relative\}|http\.request\.(host|header\.|method|scheme|uuid|remote|(orig_)?uri(\.path)?\}))`)
	anyPlaceholder = regexp.MustCompile(`\{[\w./-]+\}`)
)

// IsHarmless reports a handle_errors route that can do nothing with a path such as /admin/no/such/file but choose a page.
func (r *Route) IsHarmless() bool {
	var w walker
	w.routes([]*Route{r}, nil)
	for _, b := range w.blocks {
		if matchers, _ := json.Marshal(b.Match); !isHarmlessText(matchers) { // it was valid JSON a moment ago
			return false
		}
	}
	for _, step := range w.steps {
		for setting := range step.members {
			if step.Name == "rewrite" && !slices.Contains(harmlessRewrites, setting) {
				return false
			}
		}
		if !slices.Contains(harmlessHandlers, step.Name) || !isHarmlessText(step.JSON()) {
			return false
		}
	}
	return true
}

// isHarmlessText also looks for {path}/../index.html, and for a file matcher that cuts the path after a script.
func isHarmlessText(settings []byte) bool {
	isUnknown := func(placeholder []byte) bool { return !harmlessPlaceholder.Match(placeholder) }
	return !slices.ContainsFunc(anyPlaceholder.FindAll(settings, -1), isUnknown) &&
		!bytes.Contains(settings, []byte("/..")) && !bytes.Contains(settings, []byte(`"split_path"`))
}
