package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Move is a path, and the other path that a policy makes of it.
type Move struct{ From, To string }

// MovesOutOfList returns the protected paths that a policy turns into one which protect does not list, as
// fix trailing_slash does with /admin/ under /admin/*. A rule for the listed paths then no longer matches.
func MovesOutOfList(s config.Settings) (moves []Move) {
	read := rulesCache{}.settingsOf(s)
	for _, p := range read.listed {
		for _, m := range read.movesOf(p) {
			if !read.listed.contains(path(m.To)) && !slices.Contains(moves, m) {
				moves = append(moves, m)
			}
		}
	}
	return moves
}

// movesOf returns the paths of an entry that the policy takes out of it.
func (s *settings) movesOf(entry path) (moves []Move) {
	if s.rules == nil || s.Action == policy.ActionPass || s.Action == policy.ActionReject {
		return nil // no request goes on with another path
	}
	fixes := func(f policy.Finding) bool { return s.rules.Treatment(policy.Path, f) == policy.Fix }
	folder := entry[:strings.LastIndexByte(string(entry), '/')+1]
	tried := paths{entry}
	if fixes(policy.TrailingSlash) || fixes(policy.IndexFile) { // these shorten a path, so it may leave a prefix
		tried = tried.with(folder, folder+"index.html", folder+"index.htm")
	}
	for _, from := range tried {
		to, err := s.canonical(from)
		isKnown := func(m Move) bool { return m.To == string(to) }
		if err == nil && entry.contains(from) && !entry.contains(to) && !slices.ContainsFunc(moves, isKnown) {
			moves = append(moves, Move{string(from), string(to)})
		}
	}
	return moves
}

// checkMovedOut finds a rule whose own path an earlier instance turns into one that has no rule.
func checkMovedOut(s *site) {
	for _, d := range s.decisions {
		for _, in := range s.live {
			s.reportMoves(in, d, s.movesOutOfRule(in, d))
		}
	}
}

// movesOutOfRule returns them with the paths as the client sends them.
func (s *site) movesOutOfRule(in *instance, d *decision) (moves []Move) {
	if d.skips || !in.MayPrecede(d.at) {
		return nil
	}
	for _, entry := range s.asSeen(d.paths, in.Position) {
		for _, m := range in.movesOf(entry) {
			from := s.asSent(paths{path(m.From)}, in.Position).intersect(d.paths)
			if len(from) == 0 || !s.mayDecideOn(in, from[0]) {
				continue
			}
			for _, to := range s.asSent(paths{path(m.To)}, in.Position) {
				if !s.ruledPaths().contains(to) {
					moves = append(moves, Move{string(from[0]), string(to)})
				}
			}
		}
	}
	return moves
}

// mayDecideOn is false if the instance's matchers keep a path out, or if an earlier instance takes it.
func (s *site) mayDecideOn(in *instance, sent path) bool {
	takesIt := func(earlier *instance) bool {
		return earlier.MayPrecede(in.Position) && s.alwaysEnters(earlier.Position, in.Position, sent)
	}
	return s.mayEnter(in.Position, sent) && !slices.ContainsFunc(s.live, takesIt)
}

// mayServe is false if the new path leads to no origin that has the rule's pages.
func (s *site) mayServe(d *decision, m Move) bool {
	getsIt := func(o *origin) bool { return s.mayEnter(o.Position, path(m.To)) }
	return len(d.exposed) == 0 || slices.ContainsFunc(d.open, getsIt)
}

// reportMoves gives only a note for a path that no such origin gets.
func (s *site) reportMoves(in *instance, d *decision, moves []Move) {
	var served paths
	var what []string
	for _, m := range moves {
		if !s.mayServe(d, m) {
			s.note("The instance for %s turns %s into %s, which %s does not cover. Add that to the rule.",
				where(in.Position), m.From, m.To, ruleName(d.rule))
			continue
		}
		served, what = served.with(path(m.To)), append(what, m.From+" into "+m.To)
	}
	if served == nil {
		return
	}
	hint := line("path", s.asSeen(d.paths.with(served...), d.at).strings()...) +
		" # in the matcher of " + ruleName(d.rule)
	unlisted := slices.DeleteFunc(slices.Clone(s.asSeen(served, in.Position)), in.lists)
	if len(unlisted) > 0 && !s.isGuarded(in, d) {
		hint += "\n" + line("protect", unlisted.strings()...) + " # in the instance"
	}
	s.report(Problem{
		Kind: UnprotectedRule, Hint: hint,
		Detail: fmt.Sprintf("The instance for %s turns %s, which then gets past %s. "+
			"Remove the fix that does so, or let the rule cover the new path:",
			where(in.Position), strings.Join(what, " and "), d),
	})
}
