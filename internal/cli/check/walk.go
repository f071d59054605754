package check

import (
	"cmp"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A node is a block with its children, or a step with the part that it plays.
type node struct {
	block     *routes.Block
	condition condition
	stems     []string // spare most requests the matchers
	children  []*node
	holdsRule bool // and no upstream

	step      *routes.Step
	rewrite   *rewrite.Rewrite
	rule      *rule
	directive *directive
	upstream  *upstream
}

func (s *site) growTree() {
	steps, root := map[*routes.Step]*node{}, new(node)
	s.nodes = map[*routes.Block]*node{nil: root}
	blocks := s.Blocks
	for _, step := range s.Steps {
		for ; len(blocks) > 0 && blocks[0].Start.IsBefore(step.Position); blocks = blocks[1:] {
			b, parent := blocks[0], s.nodes[blocks[0].Start.In]
			n := &node{block: b, condition: s.condition(b.Match)}
			if s.nodes[b], n.stems = n, n.condition.stems(); !b.IsBranch {
				parent.children = append(parent.children, n)
			}
		}
		steps[step] = &node{step: step, rewrite: s.rewriteOf(step)}
		s.nodes[step.In].children = append(s.nodes[step.In].children, steps[step])
	}
	for _, r := range s.rules {
		steps[r.Step].rule = r
		for b := range r.Around() {
			s.nodes[b].holdsRule = true
		}
	}
	for _, u := range s.upstreams {
		steps[u.Step].upstream = u
		for b := range u.Around() {
			s.nodes[b].holdsRule = false
		}
	}
	for _, d := range s.directives {
		steps[d.Step].directive = d
	}
	s.tree = root.children
}

// A visitor is who sends the examples for one rule, and is subject to that rule.
type visitor struct {
	method, host, query string
	assumed             map[*matcher]bool // any other matcher on an address or a header does not match
	file                string            // a file that exists
}

// A walk is one request on its way through the site.
type walk struct {
	*site
	visitor
	rule        *rule          // under test
	credentials []*routes.Step // the authentication that the visitor passes
	until       *routes.Step

	skipsRules, skipsRuleBlocks, skipsDirectives, enforcesDryRuns bool

	request   *http.Request
	repl      *caddy.Replacer
	matchable string // the path, as the path matcher compares it
	groups    []string
	passes    int
	outcome
}

// An outcome is where a request has ended.
type outcome struct {
	sent      string
	stoppedBy *routes.Step
	page      page
	passed    []*routes.Step // authentication
	atRule    string         // the path that the rule's matcher saw, if it was asked
	isUnsure  bool           // the request has passed an unknown matcher

	directive              *directive // that decided, or else a dry run
	atDirective, canonical string
}

// send works on a copy, so that one walk serves as the setting for many requests.
func (w walk) send(target string) outcome {
	w.files.page, w.outcome, w.groups = w.file, outcome{sent: target}, nil
	if w.start(target + w.query) {
		w.through(w.tree)
	}
	return w.outcome
}

func (w *walk) start(target string) (ok bool) {
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return false
	}
	w.repl = caddy.NewEmptyReplacer() // the usual one would read a {file.*}
	w.repl.Map(func(key string) (any, bool) {
		if name, ok := strings.CutPrefix(key, "env."); ok {
			return os.Getenv(name), true
		}
		return nil, false
	})
	request := &http.Request{Method: w.method, Host: w.host, URL: u, RequestURI: target}
	w.request = caddyhttp.PrepareRequest(request, w.repl, nil, nil)
	w.pathChanged()
	return true
}

func (w *walk) pathChanged() {
	w.matchable = strings.ToLower(caddyhttp.CleanPath(w.request.URL.Path, true))
}

func (w *walk) path() string { return w.request.URL.EscapedPath() }

func (w *walk) through(nodes []*node) (hasEnded bool) {
	for _, n := range nodes {
		if n.step != nil {
			hasEnded = w.run(n)
		} else if w.enters(n) {
			hasEnded = w.through(n.children) || n.block.Terminal
		}
		if hasEnded {
			break
		}
	}
	return hasEnded
}

func (w *walk) enters(n *node) bool {
	mayMatch := n.stems == nil
	for _, stem := range n.stems {
		mayMatch = mayMatch || strings.HasPrefix(w.matchable, stem)
	}
	if w.rule != nil && n.block == w.rule.namedBy && !slices.Contains(w.groups, n.block.Group) {
		w.atRule = w.path()
	}
	if !mayMatch || (n.holdsRule && w.skipsRuleBlocks) || slices.Contains(w.groups, n.block.Group) || !w.holds(n.condition) {
		return false
	}
	if n.block.Group != "" {
		w.groups = append(w.groups, n.block.Group)
	}
	return true
}

func (w *walk) holds(c condition) bool {
	return c == nil || slices.ContainsFunc(c, func(set []*matcher) bool {
		isUnsure := w.isUnsure
		for _, m := range set {
			if !w.matches(m) && !m.isUnknown() {
				w.isUnsure = isUnsure
				return false
			}
		}
		return !slices.ContainsFunc(set, (*matcher).isUnknown)
	})
}

func (w *walk) matches(m *matcher) bool {
	switch {
	case m.negated != nil:
		return !w.holds(m.negated)
	case m.module != nil:
		isMatch, err := m.module.MatchWithError(w.request)
		return isMatch && err == nil
	}
	w.isUnsure = w.isUnsure || m.isUnknown()
	return w.assumed[m]
}

func (w *walk) run(n *node) (hasEnded bool) {
	switch r := n.rule; {
	case n.step == w.until:
	case r != nil && r.authenticates && (w.skipsRules || slices.Contains(w.credentials, r.Step)):
		w.passed = append(w.passed, r.Step)
		return false
	case r != nil && w.skipsRules:
		return false
	case r != nil:
	case n.directive != nil:
		return !w.skipsDirectives && w.canonicalize(n.directive)
	case n.rewrite != nil || n.upstream != nil:
		if n.rewrite != nil && n.rewrite.Rewrite(w.request, w.repl) {
			w.pathChanged()
		}
		return n.upstream != nil && w.reach(n.upstream)
	case n.step.Name == "vars":
		if root := routes.Member[string](n.step.Handler, "root"); root != "" {
			w.page.root = root
		}
		return false
	case !n.step.Ends():
		return false
	}
	w.stoppedBy = n.step
	return true
}

// canonicalize does what the handler would.
func (w *walk) canonicalize(d *directive) (hasEnded bool) {
	isLive := func(d *directive) bool { return d != nil && (!d.DryRun || w.enforcesDryRuns) }
	if isLive(w.directive) {
		return false
	}
	target := rawurl.TargetOf(w.request.URL)
	w.directive, w.atDirective, w.canonical = d, w.path(), w.path()
	if !isLive(d) || d.decider() == nil {
		return false
	}
	original, _ := w.request.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	request := decide.Request{Method: w.method, Host: w.host, Target: target, Sent: original.RequestURI}
	if request.IsAltered = request.Target != request.Sent; d.isLate {
		request.Routing = decide.CanReroute
	}
	decision := d.decider().Request(&request)
	if d.isLate && decision.FixesEnding() && !w.staysInBlocks(d, decision.AsRequested) {
		request.KeepsEnding = true
		decision = d.decider().Request(&request)
	}
	next := cmp.Or(decision.Reroute, decision.Location)
	switch {
	case decision.Rejection != nil || (next != "" && w.passes > 2):
		w.stoppedBy = d.Step
		return true
	case next != "":
		again, first := *w, w.outcome
		again.passes, again.query = w.passes+1, ""
		w.outcome = again.send(next)
		w.sent, w.directive, w.atDirective = first.sent, d, first.atDirective
	case d.isLate:
		w.request.URL, _ = url.ParseRequestURI(decision.Forward) // it is canonical
		w.pathChanged()
	case decision.Forward != target:
		w.start(decision.Forward)
	}
	w.canonical, _ = rawurl.CutQuery(cmp.Or(decision.Forward, next))
	w.repl.Set("http.canonicalize.uri", decision.Forward)
	w.repl.Set("http.canonicalize.path", w.canonical)
	return next != ""
}

func (w walk) staysInBlocks(d *directive, target string) bool {
	w.until, w.query, w.skipsRules, w.skipsDirectives = d.Step, "", true, true
	return w.send(target).stoppedBy == d.Step
}
