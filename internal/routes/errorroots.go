package routes

import (
	"regexp"
	"slices"
	"strings"
)

var rootMember = regexp.MustCompile(`"(?:root|file_root)":"[^"]*"`)

// ErrorRoots returns, as text, the roots from which error routes serve files.
func ErrorRoots(errorRoutes []*Route) string {
	var roots []string
	walk(errorRoutes, nil, func(h *Handler, _ []*Route) {
		roots = append(roots, rootMember.FindAllString(string(h.JSON()), -1)...)
	})
	return strings.Join(roots, "\n")
}

// FileLocators returns the placeholders that the site which starts at routes[0]
// sets, and that say where its error routes find files: the file system, and
// whatever errorRoots is made of, as in "root * /srv/{vars.site}".
func FileLocators(routes []*Route, errorRoots string) (placeholders []string) {
	if end := slices.IndexFunc(routes, func(r *Route) bool { return r.Terminal }); end >= 0 {
		routes = routes[:end+1]
	}
	walk(routes, nil, func(h *Handler, _ []*Route) {
		var set []string
		switch h.Name {
		case "vars":
			for name := range h.members {
				set = append(set, "{http.vars."+name+"}")
			}
		case "map":
			set = member[[]string](h, "destinations")
		}
		for _, placeholder := range set {
			if placeholder == "{http.vars.fs}" || strings.Contains(errorRoots, placeholder) {
				placeholders = append(placeholders, strings.Trim(placeholder, "{}"))
			}
		}
	})
	return placeholders
}
