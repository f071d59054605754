package check

import (
	"slices"
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Move is a path, and the other path that a policy makes of it.
type Move struct{ From, To string }

// MovesOutOfList returns the protected paths that a policy turns into one which protect does not list, as
// fix trailing_slash does with /admin/ under /admin/*. A rule for the listed paths then no longer matches.
func MovesOutOfList(settings config.Settings) (moves []Move) {
	entries := (&directive{Settings: settings}).listed()
	if entries == nil || settings.Action == policy.ActionPass || settings.Action == policy.ActionReject {
		return nil
	}
	d, err := decide.New(config.Settings{Policy: config.WithoutProtect(settings.Policy)})
	if err != nil {
		return nil
	}
	isListed := func(path string) bool {
		return slices.ContainsFunc(entries, func(entry string) bool { return matchesPattern(entry, path) })
	}
	for _, entry := range entries {
		for _, from := range endings(exampleFor(entry).path) {
			to := d.Reference(from).Canonical
			if to != "" && isListed(from) && !isListed(to) && !slices.ContainsFunc(moves, func(m Move) bool { return m.To == to }) {
				moves = append(moves, Move{from, to})
			}
		}
	}
	return moves
}

// endings returns a path, and those in its folder that a policy may shorten.
func endings(path string) []string {
	folder := path[:strings.LastIndexByte(path, '/')+1]
	return slices.Compact([]string{path, folder, folder + "index.html"})
}

// AccessRules are those of a config. They tell the audit what a policy would do in a directive's place.
type AccessRules struct {
	sites func() map[*routes.Handler][]*site
}

// AccessRulesOf reads the rules only when they are first needed, which most commands never do.
func AccessRulesOf(config *routes.Config) *AccessRules {
	return &AccessRules{sync.OnceValue(func() map[*routes.Handler][]*site {
		sites := map[*routes.Handler][]*site{}
		for _, s := range readSites(config) {
			for _, d := range s.directives {
				sites[d.Handler] = append(sites[d.Handler], s)
			}
		}
		return sites
	})}
}

// MovesOut returns the paths that these settings, in the place of any of the handlers, would take past a rule.
func (a *AccessRules) MovesOut(handlers []*routes.Handler, settings config.Settings) (moves []Move) {
	trial := new(directive)
	settings.DryRun = false // the audit takes a dry run as enforced
	trial.use(settings)
	for _, handler := range handlers {
		for _, s := range a.sites()[handler] {
			d := s.directives[slices.IndexFunc(s.directives, func(d *directive) bool { return d.Handler == handler })]
			written := *d
			d.Settings, d.decider = trial.Settings, trial.decider
			for _, b := range s.bypassesByEnding() {
				if m := (Move{b.sent, movedLike(b.canonical, b.atDirective, b.sent)}); b.directive == d && !slices.Contains(moves, m) {
					moves = append(moves, m)
				}
			}
			*d = written
		}
	}
	return moves
}

func (s *site) bypassesByEnding() []bypass {
	s.bypasses = nil
	for _, r := range s.rules {
		for _, q := range s.searchesFor(r, 0) {
			if q.findPage() {
				q.tryEndings()
			}
		}
	}
	return s.bypasses
}
