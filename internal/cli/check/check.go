// Package check finds the mistakes in a config, for "caddy canonicalize check" and for the warnings at load.
//
// It checks access rules by example. For each path that a rule names, it makes a plain URL (examples.go)
// and routes that through the site with Caddy's own matchers and rewrites (walk.go). Without the rule, the
// URL leads to the protected page (pages.go). It then tries other URLs for that page (bypass.go), and
// reports those that reach it with the rule in place (hints.go). No example, no problem.
package check

import (
	"fmt"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A Kind names a problem.
type Kind string

// The kinds.
const (
	UnprotectedRule Kind = "unprotected_rule"
	DeadRule        Kind = "dead_rule"
	OtherRoute      Kind = "other_route"
	Undone          Kind = "undone"
	NoRedirect      Kind = "no_redirect"
	NoDirective     Kind = "no_instance"
	Unreachable     Kind = "unreachable"
)

// A Problem is something that goes wrong, and how to fix it.
type Problem struct {
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	Detail string `json:"detail"` // what goes wrong, and where the hint goes
	Hint   string `json:"hint"`   // Caddyfile lines

	// A request that shows the problem.
	Method  string `json:"method,omitempty"`
	Host    string `json:"host,omitempty"`
	Example string `json:"example,omitempty"`

	// For an unreachable directive: its matchers, and those of the one that takes its requests.
	Directive, Earlier string `json:"-"`
}

// A Note is something that may be a mistake, or that could not be checked.
type Note struct {
	Site   string `json:"site"`
	Detail string `json:"detail"`
}

// A Block is the directive for a site of a config that has none yet.
type Block struct {
	Site  string `json:"site"`
	Block string `json:"block"`
}

// A Report is the result of a check. Its lists are never nil.
type Report struct {
	Sites    int       `json:"sites"`
	Problems []Problem `json:"problems"`
	Notes    []Note    `json:"notes"`
	Blocks   []Block   `json:"blocks"`
}

// Config checks every site of a config.
func Config(config *routes.Config) *Report {
	report := &Report{Problems: []Problem{}, Notes: []Note{}, Blocks: []Block{}}
	sites, hasDirective := readSites(config), false
	for _, s := range sites {
		hasDirective = hasDirective || len(s.directives) > 0
	}
	for _, s := range sites {
		s.check()
		report.Sites++
		report.Problems, report.Notes = append(report.Problems, s.problems...), append(report.Notes, s.notes...)
		if !hasDirective && len(s.upstreams)+len(s.rules) > 0 {
			report.Blocks = append(report.Blocks, Block{s.name, s.firstBlock()})
		}
	}
	return report
}

// A site is a routes.Site, with what the checks share and what they have found.
type site struct {
	*routes.Site
	*modules
	name string

	tree       []*node
	nodes      map[*routes.Block]*node
	directives []*directive
	upstreams  []*upstream
	moves      []*move
	rules      []*rule
	ways       map[string][]way // by the upstream's name

	hasPHPNote bool // one is enough
	bypasses   []bypass
	problems   []Problem
	notes      []Note
	isKnown    map[string]bool // the details of those, since a named route gives a repeat for each invoke
}

func readSites(config *routes.Config) (sites []*site) {
	loaded := newModules()
	for _, server := range config.Servers {
		isLate := server.LateDirectives()
		for _, model := range server.Sites() {
			s := &site{Site: model, modules: loaded, name: logtext.Printable(model.Name), isKnown: map[string]bool{}}
			if sites = append(sites, s); !s.IsCut {
				s.directives = findDirectives(model, len(s.Steps), isLate)
				s.findUpstreams()
				s.findRules()
				s.growTree()
				s.findMoves()
			}
		}
	}
	return sites
}

func (s *site) check() {
	if s.IsCut {
		s.note("Its named routes invoke each other too often, so the site was not checked.")
		return
	}
	s.checkDirectives()
	for i, r := range s.rules {
		s.checkRule(r, i)
	}
	s.reportBypasses()
	s.checkPlaceholders()
	s.noteDoubts()
}

func (s *site) report(p Problem) {
	if p.Site = s.name; !s.isKnown[p.Detail] {
		s.problems, s.isKnown[p.Detail] = append(s.problems, p), true
	}
}

func (s *site) note(format string, args ...any) {
	if detail := fmt.Sprintf(format, args...); !s.isKnown[detail] {
		s.notes, s.isKnown[detail] = append(s.notes, Note{s.name, detail}), true
	}
}
