package check

import (
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

func (s *site) noteDoubts() {
	for _, d := range s.directives {
		isEarlier := func(r *rule) bool { return r.IsForwardAuth() && r.MayPrecede(d.Position) }
		if !d.DryRun && d.takenBy == nil && !d.IsInErrorRoute() && slices.ContainsFunc(s.rules, isEarlier) {
			s.note("after_rule: %s runs after forward_auth, so the authentication server is asked twice about a URL that "+
				"changes. Move the directive to the top level of the site.", d)
		}
		if d.In.Start.In != nil || s.Host == "" { // otherwise it may be there for another site's rules
			s.noteEntriesWithoutRule(d)
		}
	}
	s.noteUnknownMatchers()
	for _, u := range s.upstreams {
		if u.IsInErrorRoute() {
			s.noteErrorRoute(u)
		}
	}
}

// These are listed against cache deception, and need no rule.
var staticFile = regexp.MustCompile(`(?i)^\*\.(css|m?js|html?|png|jpe?g|gif|webp|avif|svg|ico|woff2?|ttf|pdf|mp4|webm)$`)

func (s *site) noteEntriesWithoutRule(d *directive) {
	var open []string
	for _, entry := range d.listed() {
		e := s.allAsSent([]example{exampleFor(entry)}, d.Position)[0]
		w := walk{site: s, visitor: s.visitorOf(d.Position)}
		w.file = e.path
		if staticFile.MatchString(entry) || w.send(e.path).page.upstream == nil || s.isNamed(entry, e) {
			continue
		}
		// An entry may be there to allow a link that the others reject.
		others := *d
		others.Policy.Base, others.Policy.Protect = nil, slices.DeleteFunc(d.listed(), func(other string) bool { return other == entry })
		if others.use(others.Settings); others.decider() == nil || others.decider().Reference(exampleFor(entry).path).Rejection == nil {
			open = append(open, entry)
		}
	}
	if open != nil {
		s.note("protect lists %s, but no rule here covers that, and protect denies nothing by itself. Unless the upstream "+
			"has the rule, add one, such as: respond %s 403", strings.Join(open, " "), open[0])
	}
}

// isNamed reports an entry that some matcher names, as one for a path that is exempt from a rule does.
func (s *site) isNamed(entry string, sent example) (isNamed bool) {
	for _, b := range s.Blocks {
		s.condition(b.Match).each(func(m *matcher, _ bool) {
			isNamed = isNamed || (len(s.rules) > 0 && slices.ContainsFunc(m.examples, func(e example) bool {
				return e.pattern == entry || s.asSent(e.pattern, b.Start, nil) == sent.pattern
			}))
		})
	}
	return isNamed || slices.ContainsFunc(s.rules, func(r *rule) bool { return slices.Contains(r.listed, sent.pattern) })
}

// noteUnknownMatchers is about the routes that the examples could not be sent through.
func (s *site) noteUnknownMatchers() {
	for _, step := range s.Steps {
		if len(s.rules) == 0 || isInBranch(step.Position) || (!step.Serves() && step.Name != "rewrite" && !step.IsDirective()) {
			continue
		}
		s.eachMatcherAround(step.Position, func(m *matcher, _ bool) {
			if m.isUnknown() {
				s.note("The check cannot run the %s matcher for %s, so it may have missed a way past a rule.", m.name, step.DescribeInSite())
			}
		})
	}
}

func (s *site) noteErrorRoute(u *upstream) {
	var statuses string
	s.eachMatcherAround(u.Position, func(m *matcher, _ bool) {
		if strings.Contains(string(m.settings), "http.error.") {
			statuses += string(m.settings)
		}
	})
	takes := func(codes ...string) bool {
		return statuses == "" || slices.ContainsFunc(codes, func(code string) bool { return strings.Contains(statuses, code) })
	}
	isUnchecked := !slices.ContainsFunc(s.directives, (*directive).AllPass) // a disguise may fail, and come here
	i := slices.IndexFunc(s.rules, func(r *rule) bool { return r.Name == "authentication" || r.Name == "error" || isUnchecked })
	if i >= 0 && takes("400", "401", "403", "404") && s.servesAnyPath(u) {
		s.note("A request that is denied or fails goes to handle_errors, which can serve its path without %s. "+
			"Limit that block to other statuses, or rewrite to a fixed page there.", s.rules[i].name)
	}
	setsRoot := func(isForErrors bool) bool {
		return slices.ContainsFunc(s.Steps, func(step *routes.Step) bool {
			return step.Name == "vars" && step.IsInErrorRoute() == isForErrors && routes.Member[string](step.Handler, "root") != ""
		})
	}
	isFirst := func(d *directive) bool { return !d.isLate && !d.DryRun }
	if u.isFile && u.root == "" && takes("400") && setsRoot(false) && !setsRoot(true) && slices.ContainsFunc(s.directives, isFirst) {
		s.note("A request that canonicalize rejects cannot find your error page, because root has not run by then. " +
			"Repeat the root line inside handle_errors.")
	}
}

// servesAnyPath reports an upstream in handle_errors or handle_response that gets the path which the client named.
func (s *site) servesAnyPath(u *upstream) bool {
	return isInBranch(u.Position) && !slices.ContainsFunc(s.Rewrites, func(r *routes.Step) bool {
		return isInBranch(r.Position) && isFixed(r) && isCertainAt(r, u.Position)
	})
}
