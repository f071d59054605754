package check

import (
	"fmt"
	"slices"
	"sort"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Every reload waits for the warnings, so they must take time in proportion to the config.
// Each directive is therefore compared only with the nearest handlers before it, and gets no lines to paste.
const (
	reachAtLoad = 20
	hintAtLoad  = "# caddy canonicalize check prints the lines to paste"
)

// AtLoad returns the directives of a server that never run, or never redirect as they are told to.
// Advice must not stop a config from loading, so a fault of the check is only an error.
func AtLoad(model func() *routes.Server) (problems []Problem, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("checking the routes: %v", fault)
		}
	}()
	known, isReported := rulesCache{}, map[Problem]bool{} // a named route gives a repeat for each invoke
	for _, layout := range model().Sites() {
		s := &site{Site: layout}
		for _, p := range s.problemsAtLoad(known) {
			if p.Site = logtext.Printable(s.Name); !isReported[p] {
				problems, isReported[p] = append(problems, p), true
			}
		}
	}
	return problems, nil
}

func (s *site) problemsAtLoad(known rulesCache) (problems []Problem) {
	s.findInstances(known, reachAtLoad)
	for _, in := range s.instances {
		if in.takenBy != nil {
			const advice = "Remove it, or put it above the other one and give it a narrower matcher or dry_run."
			problems = append(problems, unreachable(in, advice, hintAtLoad))
		}
	}
	if !slices.ContainsFunc(s.live, func(in *instance) bool { return in.Action == policy.ActionRedirect }) {
		return problems
	}
	s.findChanges()
	for _, in := range s.live {
		before := sort.Search(len(s.changes), func(i int) bool { return in.IsBefore(s.changes[i].Position) })
		if s.neverRedirects(in, s.changes[max(before-reachAtLoad, 0):before]) {
			problems = append(problems, noRedirect(in, ".", hintAtLoad))
		}
	}
	return problems
}
