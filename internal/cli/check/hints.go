package check

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A remedy is one change to the config. The bypasses that it closes are one problem.
type remedy struct {
	fix       fix
	directive *directive
	rule      *rule
}

type fix int

const (
	reviveRule fix = iota
	keepEndings
	ignoreCase
	blockPaths
	addDirective
	listPaths
)

var writers = [...]func(*site, []bypass) (advice, hint string){
	(*site).reviveRule, (*site).keepEndings, (*site).ignoreCase, (*site).blockPaths, (*site).addDirective, (*site).listPaths,
}

func (b bypass) remedy() remedy {
	switch {
	case b.kind == DeadRule:
		return remedy{fix: reviveRule, rule: b.rule}
	case b.isPlain && b.canonical != b.atDirective:
		return remedy{fix: keepEndings, directive: b.directive}
	case b.sent == strings.ToUpper(b.plain.path) && (protect.IsPattern(b.plain.pattern) || (b.directive != nil && b.directive.isLate)):
		return remedy{fix: ignoreCase, rule: b.rule} // protect would not tell it from the plain path
	case b.isPlain || !b.isStoppedByListing():
		return remedy{fix: blockPaths}
	case b.directive == nil:
		return remedy{fix: addDirective}
	}
	return remedy{fix: listPaths, directive: b.directive}
}

func (s *site) reportBypasses() {
	var remedies []remedy
	groups := map[remedy][]bypass{}
	for _, b := range s.bypasses {
		r := b.remedy()
		if groups[r] = append(groups[r], b); len(groups[r]) == 1 {
			remedies = append(remedies, r)
		}
	}
	for _, r := range remedies {
		advice, hint := writers[r.fix](s, groups[r])
		first := groups[r][0]
		if r.fix == reviveRule {
			hint += "\n# Then run check again, to have the rule itself checked."
		}
		s.report(Problem{
			Kind: first.kind, Detail: s.describe(groups[r]) + " " + advice, Hint: hint,
			Method: first.visitor.method, Host: first.visitor.host, Example: first.sent + first.visitor.query,
		})
	}
}

func (s *site) describe(group []bypass) string {
	b := group[0]
	request := b.visitor.method + " " + b.sent + b.visitor.query
	if b.visitor.host != cmp.Or(s.Host, "localhost") {
		request += " on " + b.visitor.host
	}
	if len(b.passed) > 0 {
		request += ", from a visitor who passes " + ruleName(b.passed[0]) + ","
	}
	text := fmt.Sprintf("%s skips %s and reaches %s", request, b.rule, b.page.name)
	if b.page.path != b.sent {
		text += " as " + b.page.path
	}
	if !b.isPlain && b.page.path != b.protected {
		text += ". Some servers read that as " + b.protected
	}
	var others []string
	for _, other := range group[1:] {
		if len(others) < 3 && other.sent != b.sent && !slices.Contains(others, other.sent) {
			others = append(others, other.sent)
		}
	}
	if others != nil {
		text += ". The same fix stops other bypasses, such as " + strings.Join(others, " ")
	}
	return text + "."
}

// entry returns the pattern as the directive sees it.
func (b bypass) entry() string {
	if b.directive == nil {
		return b.plain.pattern
	}
	return movedLike(b.plain.pattern, b.sent, b.atDirective)
}

// isStoppedByListing is false where protect cannot help, as for a path that it lists already.
func (b bypass) isStoppedByListing() bool {
	isListed := b.directive != nil && slices.ContainsFunc(b.directive.listed(), func(entry string) bool {
		return strings.EqualFold(entry, b.entry()) || entry == b.canonical
	})
	return !isListed && isListable(b.entry())
}

func isListable(entry string) bool {
	if plainEntry.MatchString(entry) { // a site may have thousands
		return true
	}
	_, err := policy.Policy{Protect: policy.Paths{entry}}.Resolve()
	return err == nil
}

var plainEntry = regexp.MustCompile(`^(/[\w-]+){1,8}/?\*?$`)

func (s *site) addDirective([]bypass) (advice, hint string) {
	if len(s.directives) > 0 {
		return "No canonicalize directive gets that request. Add this at the top level of the site, and move any " +
			"directive that is inside a block there too, with a matcher:", s.firstBlock()
	}
	return "Add this at the top level of the site:", s.firstBlock()
}

// firstBlock returns the directive that the site needs at its top level.
func (s *site) firstBlock() string {
	var entries []string
	for _, r := range s.rules {
		entries = append(entries, r.listed...)
	}
	for _, b := range s.bypasses {
		entries = append(entries, b.plain.pattern)
	}
	var settings config.Settings
	settings.Name = strings.TrimLeft(cmp.Or(s.Host, "site"), "*.")
	settings.Policy.Protect = s.withRedirects(settings, slices.DeleteFunc(unique(entries), func(e string) bool { return !isListable(e) }))
	return strings.TrimSuffix(settings.Directive(), "\n")
}

func (s *site) listPaths(group []bypass) (advice, hint string) {
	var entries []string
	for _, b := range group {
		entries = append(entries, b.entry())
	}
	d := group[0].directive
	advice = "Add this line to " + d.String()
	if d.DryRun {
		advice += ", and remove dry_run once you are ready"
	}
	return advice + ":", line("protect", s.withRedirects(d.Settings, unique(entries))...)
}

// withRedirects adds the entries that keep protect from rejecting a URL which the site itself redirects to.
func (s *site) withRedirects(settings config.Settings, entries []string) []string {
	settings.Policy.Protect = slices.Concat(settings.Policy.Protect, entries)
	var d *decide.Decider
	for _, step := range s.Steps {
		location := routes.Member[http.Header](step.Handler, "headers").Get("Location")
		if !strings.HasPrefix(location, "/") || len(entries) == 0 {
			continue
		}
		if d == nil {
			if d, _ = decide.New(settings); d == nil {
				break
			}
		}
		_, examples := s.nearestExamples(step.Position)
		for _, e := range append(examples, anyPage)[:max(len(examples), 1)] {
			w := walk{site: s, visitor: s.visitorOf(step.Position)}
			if !w.start(e.path) {
				continue
			}
			w.holds(s.nodes[step.In].condition) // for the placeholders that it sets
			path, _ := rawurl.CutQuery(w.repl.ReplaceAll(location, ""))
			if d.Reference(path).Rejection == nil {
				continue
			}
			if prefix, _, isOpen := strings.Cut(path, anyName); isOpen {
				path = prefix + "*"
			}
			entries = append(entries, path)
		}
	}
	return unique(entries)
}

func (s *site) blockPaths(group []bypass) (advice, hint string) {
	var patterns []string
	for _, b := range group {
		if b.isPlain {
			patterns = append(patterns, cmp.Or(b.plain.pattern, strings.TrimSuffix(b.sent, anyName)+"*"))
		} else {
			patterns = append(patterns, rawurl.Decode(strings.ReplaceAll(b.sent, anyName, "*")))
		}
	}
	name := group[0].matcherName("bypass")
	return "If visitors need that path, give it the same rule. If not, add this above the site's other handle blocks:",
		line(name+" path", unique(patterns)...) + "\n" + block("handle "+name, "respond 404")
}

func (s *site) keepEndings(group []bypass) (advice, hint string) {
	b := group[0]
	lines := b.directive.decider().LinesToAvoid(func(d *decide.Decider) (changes []config.Change) {
		for _, b := range group {
			changes = append(changes, d.Changes(b.atDirective)...)
		}
		return changes
	})
	_, matcher := s.nearestExamples(b.directive.Position)
	if len(b.directive.In.Match) == 0 {
		matcher = nil
	}
	return fmt.Sprintf("That is because canonicalize turns %s into %s. Make the rule cover both, or replace %s with:",
		b.atDirective, b.canonical, b.directive), writeDirective(b.directive.With(lines...), matcher)
}

func (s *site) ignoreCase(group []bypass) (advice, hint string) {
	matchers, isWhole := s.nodes[cmp.Or(group[0].rule.namedBy, group[0].rule.In)].condition.caddyfile()
	if !isWhole {
		return "The rule's matcher does not ignore case.", "# use the path matcher, or start the regular expression with (?i)"
	}
	return "The rule's matcher does not ignore case. Give the rule this matcher in place of its own:", block(group[0].matcherName("protected"), matchers...)
}

func (s *site) reviveRule(group []bypass) (advice, hint string) {
	b, r := group[0], group[0].rule
	if b.atRule != "" && b.atRule != b.sent {
		var patterns []string
		for _, b := range group {
			patterns = append(patterns, movedLike(b.plain.pattern, b.sent, b.atRule))
		}
		if moved := unique(patterns); moved[0] != b.plain.pattern {
			return "A rewrite changes the path before the rule sees it. Give the rule this matcher in place of its own:",
				line(b.matcherName("protected")+" path", moved...)
		}
		return "A rewrite or try_files changes the path before the rule sees it. Put both in a route block, with the rule first:",
			block("route", "# "+r.name+", and then the rewrite")
	}
	own := cmp.Or(r.namedBy, r.In)
	if len(r.In.Match) > 0 {
		own = r.In
	}
	matchers, isWhole := s.nodes[own].condition.caddyfile()
	if r.authenticates || !isWhole || matchers == nil || r.name == "redir" || r.name == "rewrite" {
		return "The request is answered before the rule runs. Move the rule above " + b.page.Name + ", in the same block.",
			"# " + r.name + " goes above " + b.page.name
	}
	name := b.matcherName("denied")
	return "An earlier route answers first, since handle and route run before respond, error and abort. " +
		"Replace the rule with this, above the handle blocks next to it:", block(name, matchers...) + "\n" + block("handle "+name, r.name)
}

var notInName = regexp.MustCompile(`(\W|` + anyName + `)+`)

// matcherName returns a name that no other hint for the site is likely to have.
func (b bypass) matcherName(word string) string {
	return "@" + strings.TrimSuffix(notInName.ReplaceAllString(word+strings.ToLower(b.sent), "_"), "_")
}

func unique(texts []string) []string {
	isKnown := map[string]bool{"": true}
	return slices.DeleteFunc(texts, func(text string) bool {
		defer func() { isKnown[text] = true }()
		return isKnown[text]
	})
}

// line writes a Caddyfile line, with quotes where an argument needs them.
func line(name string, args ...string) string { return config.Line{Name: name, Args: args}.String() }

func block(head string, lines ...string) string {
	return head + " {\n\t" + strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n\t") + "\n}"
}
