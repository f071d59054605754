package routes

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// Describe names the matchers around a position, as in: host ["a.test"], path ["/api/*"].
// It leaves out the values of matchers such as header, which may be secrets.
func (p Position) Describe() string { return p.describe(true) }

// DescribeInSite is Describe without the hosts of the site.
func (p Position) DescribeInSite() string { return p.describe(false) }

func (p Position) describe(withSite bool) string {
	var conditions []string
	for b := range p.Around() {
		isSite := (b.Start.In == nil || b.Start.In.IsBranch) && b.isForWholeHosts()
		if withSite || !isSite {
			conditions = append(describeSets(b.Match), conditions...)
		}
	}
	text := strings.Join(conditions, ", ")
	if conditions == nil {
		text = "every request"
	}
	if p.IsInErrorRoute() {
		return text + " in handle_errors"
	}
	return text
}

func describeSets(sets []caddy.ModuleMap) (conditions []string) {
	for _, set := range sets {
		for _, name := range slices.Sorted(maps.Keys(set)) {
			switch name {
			case "host", "method", "path", "path_regexp":
				value, _ := json.Marshal(set[name]) // makes it one line
				conditions = append(conditions, name+" "+string(value))
			case "not":
				var negated []caddy.ModuleMap
				_ = json.Unmarshal(set[name], &negated) // Caddy reports that
				conditions = append(conditions, "not "+strings.Join(describeSets(negated), " "))
			default:
				conditions = append(conditions, name+" …")
			}
		}
	}
	return conditions
}
