// Package check says what stands between a config and the handler's guarantees.
// It serves "caddy canonicalize check" and the warnings at load.
//
// Each kind of problem is one function in a file of its own. They share the
// site's access rules (rules.go), and the ways round each rule (exposure.go).
package check

import (
	"fmt"
	"slices"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A Kind names a problem.
type Kind string

// The kinds.
const (
	AfterRule       Kind = "after_rule"
	UnprotectedRule Kind = "unprotected_rule"
	Undone          Kind = "undone"
	NoRedirect      Kind = "no_redirect"
	NoInstance      Kind = "no_instance"
	Unreachable     Kind = "unreachable"
)

// A Problem is something that can go wrong, and how to mend it.
type Problem struct {
	Kind   Kind   `json:"kind"`
	Site   string `json:"site"`
	Detail string `json:"detail"` // the route, what can go wrong, and where the hint goes
	Hint   string `json:"hint"`   // Caddyfile lines

	// For an unreachable instance: its matchers, and those of the one that takes its requests.
	Instance, Earlier string `json:"-"`
}

// A Note is something that the check cannot judge.
type Note struct {
	Site   string `json:"site"`
	Detail string `json:"detail"`
}

// A Block is the directive for a site of a config that has no instance yet.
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

var checks = []func(*site){
	checkUnreachable, checkAfterRule, checkUnprotectedRule, checkMovedOut, checkUndone, checkNoRedirect,
	checkNoInstance, noteDoubtfulRules,
}

// Config checks every site of a config.
func Config(config *routes.Config) *Report {
	report := &Report{Problems: []Problem{}, Notes: []Note{}, Blocks: []Block{}}
	known, hasInstance := rulesCache{}, false
	for _, server := range config.Servers {
		for _, model := range server.Sites() {
			s := inspect(model, known)
			report.Sites++
			report.Problems, report.Notes = append(report.Problems, s.problems...), append(report.Notes, s.notes...)
			hasInstance = hasInstance || slices.ContainsFunc(s.Steps, (*routes.Step).IsInstance)
			if !hasInstance && (len(s.origins) > 0 || len(s.decisions) > 0) {
				report.Blocks = append(report.Blocks, Block{s.name, s.firstBlock()})
			}
		}
	}
	if hasInstance {
		report.Blocks = []Block{}
	}
	return report
}

// A site is a routes.Site, with what the checks share and what they have found.
type site struct {
	*routes.Site
	name string

	instances []*instance // all of them
	live      []*instance // those that decide on a request: no dry run, none unreachable or in an error route
	changes   []*change
	origins   []*origin
	decisions []*decision

	scopes map[*routes.Block]paths
	moves  map[routes.Position][]*change

	problems []Problem
	notes    []Note
}

func inspect(model *routes.Site, known rulesCache) *site {
	s := readSite(model, known)
	if !s.IsCut {
		for _, check := range checks {
			check(s)
		}
	}
	return s
}

// readSite finds what the checks share, and runs none of them.
func readSite(model *routes.Site, known rulesCache) *site {
	s := &site{Site: model, name: logtext.Printable(model.Name)}
	s.scopes, s.moves = map[*routes.Block]paths{}, map[routes.Position][]*change{}
	if s.IsCut {
		s.note("Its named routes invoke each other too often, so the site was not checked.")
		return s
	}
	s.findInstances(known, len(s.Steps))
	s.findChanges()
	s.findOrigins()
	s.findDecisions()
	return s
}

// report leaves out a repeat, which a named route gives for each invoke.
func (s *site) report(p Problem) {
	if p.Site = s.name; !slices.Contains(s.problems, p) {
		s.problems = append(s.problems, p)
	}
}

func (s *site) note(format string, args ...any) {
	if n := (Note{s.name, fmt.Sprintf(format, args...)}); !slices.Contains(s.notes, n) {
		s.notes = append(s.notes, n)
	}
}

// where names a route within its site, whose host the report gives already.
func where(p routes.Position) string { return p.DescribeInSite() }
