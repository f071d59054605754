package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// checkUnprotectedRule finds the rules that a spelling such as /admin;x/page gets past.
func checkUnprotectedRule(s *site) {
	if len(s.decisions) == 0 {
		return
	}
	for _, in := range s.live {
		if s.decisionBefore(in) == nil { // otherwise the hint to move it has the paths
			s.reportUnlisted(in)
		}
	}
	uncovered := slices.DeleteFunc(slices.Clone(s.decisions), s.isCovered)
	if len(uncovered) == 0 || len(s.listable(defaults, s.allPaths())) == 0 {
		return
	}
	advice, hint := "Add this at the top level of the site:", s.firstBlock()
	if len(s.live) > 0 {
		advice = "Add this at the top level of the site, " +
			"and move any instance inside a block there too, with a matcher:"
	} else if i := slices.IndexFunc(s.instances, (*instance).isDryRunForAll); i >= 0 {
		advice = "The site has only a dry run. Once you are ready to enforce it, let it read:"
		hint = s.enforced(s.instances[i])
	}
	s.report(Problem{
		Kind: UnprotectedRule, Hint: hint,
		Detail: fmt.Sprintf("A request can be served without meeting a live instance, so another spelling of a path "+
			"can get past %s. %s", listOf(uncovered), advice),
	})
}

func (s *site) reportUnlisted(in *instance) {
	needed := slices.DeleteFunc(slices.Clone(s.asSeen(s.needs(in), in.Position)), everyPath.equals)
	missing := s.listable(in.settings, slices.DeleteFunc(needed, in.lists))
	if len(missing) == 0 {
		return
	}
	var whole paths
	for _, entry := range in.Policy.Protect {
		whole = append(whole, path(entry))
	}
	sent := s.asSent(missing, in.Position)
	concerned := slices.DeleteFunc(slices.Clone(s.decisions), func(d *decision) bool {
		return !slices.ContainsFunc(sent, d.paths.lists)
	})
	s.report(Problem{
		Kind: UnprotectedRule, Hint: line("protect", whole.with(missing...).strings()...),
		Detail: fmt.Sprintf("The instance for %s does not protect %s, so another spelling of a path can get past %s. "+
			"Give the instance this line:", where(in.Position), missing, listOf(concerned)),
	})
}

// lists also finds a path in the form that the policy gives it, such as /admin for /admin/.
func (s *settings) lists(p path) bool {
	if s.listed.lists(p) {
		return true
	}
	canonical, err := s.canonical(p)
	return err == nil && s.listed.lists(canonical)
}

var defaults = new(settings)

// listable leaves out, with a note, the paths that would make a protect line a load error.
func (s *site) listable(under *settings, all paths) (valid paths) {
	for _, p := range all {
		if _, err := under.canonical(p); err != nil {
			s.note("A rule names a path that cannot be listed (%v).", err)
		} else {
			valid = append(valid, p)
		}
	}
	return valid
}

// isGuarded reports an instance that needs no list. A route away from the rule's paths
// may keep %2F, because one that climbs out of the route is refused as a traversal.
func (s *site) isGuarded(in *instance, d *decision) bool {
	return in.guards() || (in.guards(policy.EncodedSlash) && !s.scope(in.Position).overlaps(d.paths))
}

// isCovered reports whether each way round the rule leads through an instance.
func (s *site) isCovered(d *decision) bool {
	if d.at.IsInErrorRoute() {
		return slices.ContainsFunc(s.live, (*instance).AllPass)
	}
	return len(s.live) > 0 && !slices.ContainsFunc(d.open, func(o *origin) bool { return !o.isCovered })
}

func (s *site) allPaths() (all paths) {
	for _, d := range s.decisions {
		all = all.with(d.paths...)
	}
	return all
}

// firstBlock returns the directive that the site needs at its top level.
func (s *site) firstBlock() string {
	return defaults.directive(nil, s.listable(defaults, s.allPaths()))
}

func (in *instance) isDryRunForAll() bool { return in.DryRun && in.AllPass() && !in.IsInErrorRoute() }

// enforced writes a dry run as the live instance that the site needs.
func (s *site) enforced(dryRun *instance) string {
	live := *dryRun.settings
	live.DryRun = false
	return live.directive(nil, dryRun.listed.with(s.listable(&live, s.allPaths())...))
}

func listOf(decisions []*decision) string {
	const most = 3
	var texts []string
	for _, d := range decisions {
		if text := d.String(); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	if len(texts) > most {
		texts = append(texts[:most-1], fmt.Sprintf("%d more", len(texts)-most+1))
	}
	return strings.Join(texts, ", and ")
}
