package check

import (
	"slices"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// AccessRules are those of a config. They tell the audit what a policy would do in an instance's place.
type AccessRules struct {
	places func() map[*routes.Handler][]place
}

// A place is an instance in one site. An instance has several if sites share its route.
type place struct {
	site     *site
	instance *instance
}

// AccessRulesOf reads the rules only when they are first needed, which most commands never do.
func AccessRulesOf(config *routes.Config) *AccessRules {
	return &AccessRules{places: sync.OnceValue(func() map[*routes.Handler][]place {
		places, known := map[*routes.Handler][]place{}, rulesCache{}
		for _, server := range config.Servers {
			for _, model := range server.Sites() {
				s := readSite(model, known)
				for _, in := range s.instances { // dry runs too, which the audit takes as enforced
					if in.takenBy == nil && !in.IsInErrorRoute() {
						places[in.Handler] = append(places[in.Handler], place{s, in})
					}
				}
			}
		}
		return places
	})}
}

// MovesOut returns the paths that these settings, in the place of any of the instances, would take past a rule.
func (r *AccessRules) MovesOut(instances []*routes.Handler, written config.Settings) (moves []Move) {
	read := rulesCache{}.settingsOf(written)
	for _, handler := range instances {
		for _, p := range r.places()[handler] {
			trial := &instance{Step: p.instance.Step, settings: read}
			for _, d := range p.site.decisions {
				for _, m := range p.site.movesOutOfRule(trial, d) {
					if p.site.mayServe(d, m) && !slices.Contains(moves, m) {
						moves = append(moves, m)
					}
				}
			}
		}
	}
	return moves
}
