package routes

import (
	"regexp"
	"slices"
	"strings"
)

var rootMember = regexp.MustCompile(`"(?:root|file_root)":"[^"]*"`)

// ErrorRoots returns, as text, the roots from which error routes serve files.
func ErrorRoots(errorRoutes []*Route, named map[string]*Route) string {
	var roots []string
	walkWithInvoked(errorRoutes, named, func(h *Handler) {
		roots = append(roots, rootMember.FindAllString(string(h.JSON()), -1)...)
	})
	return strings.Join(roots, "\n")
}

// FileLocators returns the placeholders that the site which starts at routes[0]
// sets, and that say where its error routes find files: the file system, and
// whatever errorRoots is made of, as in "root * /srv/{vars.site}".
func FileLocators(routes []*Route, named map[string]*Route, errorRoots string) (placeholders []string) {
	if end := slices.IndexFunc(routes, func(r *Route) bool { return r.Terminal }); end >= 0 {
		routes = routes[:end+1]
	}
	walkWithInvoked(routes, named, func(h *Handler) {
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

// walkWithInvoked also visits, once each, the named routes that are invoked.
func walkWithInvoked(routes []*Route, named map[string]*Route, visit func(*Handler)) {
	entered := map[string]bool{}
	var visitAndEnter func(*Handler, []*Route)
	visitAndEnter = func(h *Handler, _ []*Route) {
		visit(h)
		if h.Name != "invoke" {
			return
		}
		if name := member[string](h, "name"); !entered[name] {
			entered[name] = true
			walk([]*Route{named[name]}, nil, visitAndEnter)
		}
	}
	walk(routes, nil, visitAndEnter)
}
