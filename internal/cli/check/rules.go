package check

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// A rule is a handler that keeps some visitors from some pages.
type rule struct {
	*routes.Step
	name          string
	authenticates bool
	isConditional bool // its matchers ask who the visitor is
	isForScript   bool // it is a redirect or a rewrite that turns visitors away from a PHP script

	namedBy  *routes.Block // the nearest block around it that names paths
	examples []example     // of those paths
	listed   []string      // the patterns that protect must list for it, as a client sends them
}

func (r *rule) String() string {
	if len(r.examples) == 0 {
		return r.name
	}
	patterns := r.examples[0].pattern
	if len(r.examples) > 1 {
		patterns += " and other paths"
	}
	return r.name + " for " + patterns
}

// isForWholeSite reports a rule at the top level of its site that denies some visitors every path.
func (r *rule) isForWholeSite() bool {
	parent := r.In.Start.In
	return r.namedBy == nil && r.isConditional && !r.authenticates && (parent == nil || (parent.Start.In == nil && parent.Terminal))
}

func (s *site) findRules() {
	for _, step := range s.Steps {
		r, status := &rule{Step: step, authenticates: step.Name == "authentication" || step.IsForwardAuth()}, step.Status()
		isRedirect := decide.IsRedirect(status) || (step.Name == "rewrite" && isFixed(step))
		isDenial := status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound
		isAbort := step.Name == "static_response" && routes.Member[bool](step.Handler, "abort")
		if !r.authenticates && !isRedirect && !isDenial && !isAbort {
			continue
		}
		r.namedBy, r.examples = s.nearestExamples(step.Position)
		isByAddress := false
		s.eachMatcherAround(step.Position, func(m *matcher, _ bool) {
			r.isConditional, isByAddress = r.isConditional || m.isForVisitor(), isByAddress || m.isForAddress()
		})
		if isRedirect && !isByAddress {
			r.isForScript = true
			r.examples = slices.DeleteFunc(r.examples, func(e example) bool {
				return !strings.HasSuffix(e.pattern, ".php") || strings.HasSuffix(e.path, "/index.php") || e.pattern[0] == '*'
			})
		}
		if r.name = ruleName(step); !r.isForScript || len(r.examples) > 0 {
			s.rules = append(s.rules, r)
		}
	}
}

func ruleName(step *routes.Step) string {
	switch status := step.Status(); {
	case step.Mentions("http_basic"):
		return "basic_auth"
	case step.IsForwardAuth():
		return "forward_auth"
	case step.Name == "error":
		return fmt.Sprintf("error %d", status)
	case step.Name != "static_response":
		return step.Name
	case decide.IsRedirect(status):
		return "redir"
	case status == 0:
		return "abort"
	default:
		return fmt.Sprintf("respond %d", status)
	}
}

// isFixed reports a rewrite to one path, whatever the client has named.
func isFixed(step *routes.Step) bool {
	path, _, _ := strings.Cut(routes.Member[string](step.Handler, "uri"), "?")
	return path != "" && !strings.Contains(strings.ReplaceAll(path, "{http.error.", ""), "{")
}

// isInBranch reports a position in handle_errors or handle_response.
func isInBranch(at routes.Position) bool {
	for b := range at.Around() {
		if b.IsBranch {
			return true
		}
	}
	return false
}

func (s *site) eachMatcherAround(at routes.Position, visit func(m *matcher, mustMatch bool)) {
	for b := range at.Around() {
		s.condition(b.Match).each(visit)
	}
}

// nearestExamples takes the innermost path for a handler's own. One further out only says which part of the site this is.
func (s *site) nearestExamples(at routes.Position) (*routes.Block, []example) {
	for b := range at.Around() {
		if examples := s.condition(b.Match).examples(true); len(examples) > 0 {
			return b, examples
		}
	}
	return nil, nil
}

// visitorOf returns a visitor whom the matchers around a position let in.
func (s *site) visitorOf(at routes.Position) visitor {
	v := visitor{assumed: map[*matcher]bool{}}
	s.eachMatcherAround(at, func(m *matcher, mustMatch bool) {
		if v.assumed[m] = mustMatch; !slices.Contains([]string{"method", "host", "query"}, m.name) {
			return
		}
		values := append(decode[[]string](m.settings), "")
		switch {
		case m.name == "method" && mustMatch && !slices.Contains(values, http.MethodGet):
			v.method = cmp.Or(v.method, values[0])
		case m.name == "method" && !mustMatch && slices.Contains(values, http.MethodGet):
			other := http.MethodPost
			if slices.Contains(values, other) {
				other = http.MethodDelete
			}
			v.method = cmp.Or(v.method, other)
		case m.name == "host" && mustMatch && !slices.Contains(values, s.Host):
			v.host = cmp.Or(v.host, values[0])
		case m.name == "query" && mustMatch:
			query := decode[url.Values](m.settings)
			for _, name := range slices.Sorted(maps.Keys(query)) {
				query[name] = []string{filler.Replace(append(query[name], "")[0])}
			}
			v.query = "?" + query.Encode()
		}
	})
	v.method, v.host = cmp.Or(v.method, http.MethodGet), strings.ReplaceAll(cmp.Or(v.host, s.Host, "localhost"), "*", "www")
	return v
}

// plainExamples returns examples as a client sends them, each in the first folder around the rule where the rule applies.
func (s *site) plainExamples(w walk, examples []example) (all []example) {
	folders := []string{""}
	s.eachMatcherAround(w.until.Position, func(m *matcher, mustMatch bool) {
		for _, e := range m.examples {
			if folder, ok := strings.CutSuffix(e.pattern, "/*"); ok && mustMatch && !strings.Contains(folder, "*") {
				folders = append(folders, folder)
			}
		}
	})
	for _, e := range examples {
		var tried []example
		for _, folder := range folders {
			if folder != "" && strings.HasPrefix(e.pattern, "/") { // it names its own folder
				break
			}
			// In "handle_path /app/* { basic_auth /app/admin }", nobody means /app/app/admin.
			sent := s.asSent(folder+e.path, w.until.Position, nil)
			if prefix := strings.TrimSuffix(sent, e.path); prefix != "" && strings.HasPrefix(e.path, prefix+"/") {
				sent = e.path
			}
			tried = append(tried, example{sent, movedLike(e.pattern, e.path, sent)})
		}
		all = append(all, tried[max(0, slices.IndexFunc(tried, func(e example) bool {
			w.file = e.path
			return len(tried) == 1 || w.send(e.path).stoppedBy == w.until
		}))])
	}
	return all
}

// exemptions returns the paths that skip a rule: those that its matchers leave out, and those of another handle.
func (s *site) exemptions(r *rule) (all []example) {
	for b := range r.Around() {
		examples := s.nodes[b].condition.examples(false)
		for _, sibling := range s.nodes[b.Start.In].children {
			if b.Group == "" || r.namedBy != nil || sibling.block == b {
				break
			}
			if sibling.block != nil && sibling.block.Group == b.Group && !sibling.block.Ends {
				examples = append(examples, sibling.condition.examples(true)...)
			}
		}
		all = append(all, s.allAsSent(examples, b.Start)...)
	}
	return all
}

func (s *site) allAsSent(examples []example, at routes.Position) (sent []example) {
	for _, e := range examples {
		sent = append(sent, example{s.asSent(e.path, at, nil), s.asSent(e.pattern, at, nil)})
	}
	return sent
}
