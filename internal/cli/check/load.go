package check

import (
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
func AtLoad(server *routes.Server) (problems []Problem) {
	known, isReported := rulesCache{}, map[Problem]bool{} // a named route gives a repeat for each invoke
	for _, layout := range server.Sites() {
		s := &site{Site: layout}
		for _, p := range s.problemsAtLoad(known) {
			if p.Site = logtext.Printable(s.Name); !isReported[p] {
				problems, isReported[p] = append(problems, p), true
			}
		}
	}
	return problems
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
