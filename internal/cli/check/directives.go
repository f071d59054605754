package check

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A directive is one of our own.
type directive struct {
	*routes.Step
	config.Settings
	decider func() *decide.Decider // nil if the settings are wrong, which loading them reports
	isLate  bool
	takenBy *directive // an earlier one that gets all its requests
}

func (d *directive) String() string {
	if d.IsForWholeSite() {
		return "the site's canonicalize directive"
	}
	return "the canonicalize directive for " + d.DescribeInSite()
}

func (d *directive) use(settings config.Settings) {
	d.Settings, d.decider = settings, sync.OnceValue(func() *decide.Decider {
		decider, _ := decide.New(settings)
		return decider
	})
}

// listed returns what protect lists, in every layer.
func (d *directive) listed() (entries []string) {
	for p := &d.Policy; p != nil; p = p.Base {
		entries = append(entries, p.Protect...)
	}
	return entries
}

// findDirectives compares each directive with those before it, but with no more of them than reach.
func findDirectives(s *routes.Site, reach int, isLate map[*routes.Handler]bool) (all []*directive) {
	var deciding []*directive
	for _, step := range s.Steps {
		if !step.IsDirective() {
			continue
		}
		d := &directive{Step: step, isLate: isLate[step.Handler]}
		d.use(decode[config.Settings](step.JSON()))
		nearest := deciding[max(len(deciding)-reach, 0):]
		if i := slices.IndexFunc(nearest, func(earlier *directive) bool { return s.AlwaysPrecedes(earlier.Position, d.Position) }); i >= 0 {
			d.takenBy = nearest[i]
		} else if !d.DryRun {
			deciding = append(deciding, d)
		}
		all = append(all, d)
	}
	return all
}

// problem says why a directive cannot do what its settings say. It looks at no more rewrites than reach.
func (d *directive) problem(s *routes.Site, reach int) (p Problem) {
	if d.takenBy != nil {
		return Problem{
			Kind: Unreachable, Directive: d.Describe(), Earlier: d.takenBy.Describe(),
			Detail: fmt.Sprintf("The directive for %s never runs, because the one for %s takes all its requests. "+
				"Remove it, or put it above the other one, at the top level of the site, with a narrower matcher or dry_run.",
				d.DescribeInSite(), d.takenBy.DescribeInSite()),
		}
	}
	before := sort.Search(len(s.Rewrites), func(i int) bool { return d.IsBefore(s.Rewrites[i].Position) })
	changesEveryPath := func(r *routes.Step) bool {
		path, _, _ := strings.Cut(routes.Member[string](r.Handler, "uri"), "?")
		isStripping := routes.Member[string](r.Handler, "strip_path_prefix") != "" && !r.IsForWholeSite()
		return (isStripping || strings.HasPrefix(path, "/")) && s.AlwaysPrecedes(r.Position, d.Position)
	}
	if d.Action == policy.ActionRedirect && !d.DryRun && slices.ContainsFunc(s.Rewrites[max(before-reach, 0):before], changesEveryPath) {
		p.Kind, p.Detail = NoRedirect, fmt.Sprintf("The directive for %s has action redirect, but runs after a rewrite, "+
			"so it only rewrites. Move it to the top level of the site.", d.DescribeInSite())
	}
	return p
}

// AtLoad returns the directives of a server that never run, or never redirect as they are told to.
// Every reload waits for this, so each directive is compared only with the nearest handlers before it.
func AtLoad(server *routes.Server) (problems []Problem) {
	const reach = 20
	isReported := map[Problem]bool{} // a named route gives a repeat for each invoke
	for _, s := range server.Sites() {
		for _, d := range findDirectives(s, reach, nil) {
			p := d.problem(s, reach)
			p.Site, p.Hint = logtext.Printable(s.Name), "# caddy canonicalize check prints the lines to paste"
			if p.Kind != "" && !isReported[p] {
				problems, isReported[p] = append(problems, p), true
			}
		}
	}
	return problems
}

func (s *site) checkDirectives() {
	for _, d := range s.directives {
		if p := d.problem(s.Site, len(s.Steps)); p.Kind != "" {
			p.Hint = s.atTopLevel(d)
			if d.takenBy != nil && !d.DryRun && d.DescribeInSite() == d.takenBy.DescribeInSite() {
				p.Hint = "# keep one of the two, and share settings with base"
			} else {
				p.Detail += " There it reads:"
			}
			s.report(p)
		}
	}
}

// atTopLevel writes a directive with its block's paths for a matcher, and with any prefix that handle_path has stripped.
func (s *site) atTopLevel(d *directive) string {
	settings := d.Settings
	settings.Policy = config.WithoutProtect(d.Policy)
	for _, entry := range d.listed() {
		settings.Policy.Protect = append(settings.Policy.Protect, s.asSent(entry, d.Position, nil))
	}
	b, matcher := s.nearestExamples(d.Position)
	if b != nil {
		matcher = s.allAsSent(matcher, b.Start)
	}
	return writeDirective(settings, matcher)
}

func writeDirective(settings config.Settings, matcher []example) string {
	rest := strings.TrimPrefix(strings.TrimSuffix(settings.Directive(), "\n"), "canonicalize")
	var patterns []string
	for _, e := range matcher {
		patterns = append(patterns, e.pattern)
	}
	if len(patterns) > 1 || (len(patterns) == 1 && patterns[0][0] != '/') {
		return line("@canonical path", patterns...) + "\ncanonicalize @canonical" + rest
	}
	return line("canonicalize", patterns...) + rest
}
