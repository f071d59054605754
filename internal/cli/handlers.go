package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// handlers gives each input to one of a config's directives.
type handlers struct {
	directives []audit.Directive // only the first, if they are all alike
	redactor   logtext.Redactor  // hides what any of them hides
	host       string            // of inputs that have none
	warnings   []string
	described  []string // for a message that asks for --handler

	router  *routes.Router // nil if the first directive takes every input
	indexOf map[*routes.Handler]int

	// The directives are alike, and one gets all of its site. So it gets any input whose site is unknown.
	takesAnyHostless bool
}

// eachDirective reads the directives in the order in which --handler counts them.
func eachDirective(model *routes.Config, visit func(*routes.Server, *routes.Step, config.Settings) error) error {
	number := 0
	for _, server := range model.Servers {
		for _, step := range server.Steps() {
			if !step.IsDirective() {
				continue
			}
			number++
			var settings config.Settings
			err := caddy.StrictUnmarshalJSON(step.JSON(), &settings)
			if err == nil {
				err = visit(server, step, settings)
			}
			if err != nil {
				return fmt.Errorf("handler %d: %w", number, err)
			}
		}
	}
	return nil
}

func newHandlers(model *routes.Config) (*handlers, error) {
	h := &handlers{indexOf: map[*routes.Handler]int{}}
	var secrets []policy.Names
	compiled, accessRules := map[string]*decide.Decider{}, check.AccessRulesOf(model)
	err := eachDirective(model, func(server *routes.Server, step *routes.Step, settings config.Settings) (err error) {
		text, number := string(step.JSON()), len(h.directives)+1
		if compiled[text] == nil {
			if compiled[text], err = decide.New(settings); err != nil {
				return err
			}
			secrets = append(secrets, settings.Redact)
		}
		for _, warning := range settings.Warnings() {
			h.warnings = append(h.warnings, fmt.Sprintf("handler %d: %s", number, warning))
		}
		where := matchersAround(server, step)
		h.indexOf[step.Handler] = number - 1
		h.directives = append(h.directives, audit.Directive{
			Decider: compiled[text], Number: number, Where: strings.Join(where, " "),
			HasMatcher: !step.IsForWholeSite(), AccessRules: accessRules, Handlers: []*routes.Handler{step.Handler},
		})
		h.described = append(h.described,
			fmt.Sprintf("\n  %d  %s  %s", number, compiled[text].PolicyID, strings.Join(append(where, text), "  ")))
		return nil
	})
	h.redactor = logtext.NewRedactor(secrets...)
	return h, err
}

// matchersAround returns the JSON that tells one directive from another.
func matchersAround(server *routes.Server, step *routes.Step) (texts []string) {
	for b := range step.Around() {
		if len(b.Match) > 0 {
			text, _ := json.Marshal(b.Match) // it was valid JSON a moment ago
			texts = append(texts, string(text))
		}
	}
	if server.Listen != nil {
		text, _ := json.Marshal(server.Listen) // a list of strings
		texts = append(texts, string(text))
	}
	slices.Reverse(texts)
	return texts
}

func (h *handlers) listing() string { return strings.Join(h.described, "") }

func areAlike(a, b audit.Directive) bool {
	return a.PolicyID == b.PolicyID && a.Action == b.Action && slices.Equal(a.Settings.Signed, b.Settings.Signed)
}

func (h *handlers) haveSeveralPolicies() bool { return len(h.directives) > 1 }

// follow makes inputs take the config's routes. It spares them the way if it cannot matter.
func (h *handlers) follow(model *routes.Config) (err error) {
	differs := func(other audit.Directive) bool { return !areAlike(h.directives[0], other) }
	if !slices.ContainsFunc(h.directives, differs) {
		for _, other := range h.directives[1:] {
			h.directives[0].Handlers = append(h.directives[0].Handlers, other.Handlers...)
		}
		h.directives = h.directives[:1]
		clear(h.indexOf) // which makes it 0 for each
		some, all := model.StartsWithDirective()
		if h.takesAnyHostless = some; all {
			return nil
		}
	}
	h.router, err = routes.NewRouter(model)
	return err
}

func (h *handlers) askForHandler(lacks ...string) error {
	advice := "pick one with --handler N"
	if slices.Contains(lacks, "the host") {
		advice = "give --host, or " + advice
	}
	return fmt.Errorf("the config holds several policies, and which one applies depends on %s, "+
		"which the input lacks; %s:%s", cmp.Or(strings.Join(lacks, " and "), "the port"), advice, h.listing())
}

// route returns the index of the directive that Caddy would give a request to,
// and changes the request as the rewrites before that directive would.
func (h *handlers) route(r *decide.Request) (directive int, err error) {
	if h.router == nil {
		return 0, nil
	}
	if !decide.NamesResource(r.Method, r.Target) {
		return audit.NoDirective, nil
	}
	input := routes.Input{Method: r.Method, Scheme: r.Scheme, Host: cmp.Or(r.Host, h.host), Target: r.Target}
	directive, err = h.routeAs(input, r)
	if err == nil || input.Host == "" || h.router.ServesHost(input) {
		return directive, err
	}
	// The sites disagree, and none has this host. One scanner that asks for the server's address must not end a run.
	if input.Host = h.host; h.router.ServesHost(input) {
		return h.routeAs(input, r)
	}
	return audit.NoDirective, nil
}

// routeAs is route for one choice of the host. It leaves the request alone if it fails.
func (h *handlers) routeAs(input routes.Input, r *decide.Request) (directive int, err error) {
	if h.takesAnyHostless && !h.router.ServesHost(input) {
		return 0, nil
	}
	arrivals, lacks := h.router.Route(input)
	if len(arrivals) == 0 {
		return audit.NoDirective, nil
	}
	// If the input does not show whether it reaches a directive, assume that it does.
	candidates := slices.DeleteFunc(slices.Clone(arrivals), func(a routes.Arrival) bool { return a.Directive == nil })
	if len(candidates) == 0 {
		r.Target = agreedOn(arrivals, r.Target).Target
		return audit.NoDirective, nil
	}
	directive = h.indexOf[candidates[0].Directive]
	for _, other := range candidates[1:] {
		if !areAlike(h.directives[directive], h.directives[h.indexOf[other.Directive]]) {
			return 0, h.askForHandler(lacks...)
		}
	}
	arrival := agreedOn(candidates, r.Target)
	r.Target, r.IsAltered = arrival.Target, arrival.IsAltered
	return directive, nil
}

// agreedOn leaves a target as it was sent if the ways differ in what they rewrite it to.
func agreedOn(arrivals []routes.Arrival, sent string) routes.Arrival {
	if slices.ContainsFunc(arrivals, func(a routes.Arrival) bool { return a.Target != arrivals[0].Target }) {
		return routes.Arrival{Target: sent}
	}
	return arrivals[0]
}

// forInput routes a target or a whole URL as a GET. It returns the input as it
// reaches its directive, and a nil Decider if there is none.
func (h *handlers) forInput(input string) (d *decide.Decider, routed string, err error) {
	if h.router == nil {
		return h.directives[0].Decider, input, nil
	}
	parts, _ := rawurl.Split(input)
	switch {
	case strings.HasPrefix(input, "/"):
		parts.Target = input
	case parts.Slashes == "" && h.haveSeveralPolicies():
		return nil, "", h.askForHandler("a path that starts with /")
	case parts.Slashes == "":
		return h.directives[0].Decider, input, nil
	}
	for isRerouted := false; ; isRerouted = true {
		sent := parts.RequestTarget()
		r := decide.Request{Method: http.MethodGet, Scheme: parts.SchemeName(), Host: parts.Host, Target: sent}
		i, err := h.route(&r)
		if parts.Target = r.Target; err != nil || i == audit.NoDirective {
			return nil, parts.String(), err
		}
		if d = h.directives[i].Decider; !r.IsAltered || isRerouted {
			return d, parts.String(), nil
		}
		// After a rewrite the policy applies to the URL as sent too, and Caddy may route the request again.
		r.Routing, r.Sent = decide.CanReroute, sent
		switch decision := d.Request(&r); {
		case decision.Reroute != "":
			parts.Target = decision.Reroute
		case decision.Rejection != nil && d.Reference(r.Target).Rejection == nil:
			parts.Target = sent
			return d, parts.String(), nil
		default:
			return d, parts.String(), nil
		}
	}
}
