package command

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// handlers gives each input to one of a config's instances.
type handlers struct {
	instances []audit.Instance
	redactor  logtext.Redactor // hides what any of them hides
	host      string           // of inputs that have none
	warnings  []string
	listing   string // for a message that asks for --handler

	router  *routes.Router // nil if the first instance takes every input
	byJSON  map[string]int
	byRoute map[*routes.Handler]int
}

func newHandlers(found []foundHandler) (*handlers, error) {
	h := &handlers{byJSON: map[string]int{}, byRoute: map[*routes.Handler]int{}}
	var secrets []policy.Names
	for i, f := range found {
		text := caddy.RemoveMetaFields(f.json)
		var settings config.Settings
		if err := caddy.StrictUnmarshalJSON(text, &settings); err != nil {
			return nil, fmt.Errorf("handler %d: %w", i+1, err)
		}
		d, err := decide.New(settings)
		if err != nil {
			return nil, fmt.Errorf("handler %d: %w", i+1, err)
		}
		for _, warning := range settings.Warnings() {
			h.warnings = append(h.warnings, fmt.Sprintf("handler %d: %s", i+1, warning))
		}
		hasMatcher := slices.ContainsFunc(f.matchers, isNarrowerThanASite)
		h.instances = append(h.instances, audit.Instance{
			Decider: d, Number: i + 1, Where: strings.Join(f.matchers, " "), HasMatcher: hasMatcher,
		})
		described := strings.Join(append(f.matchers, string(f.json)), "  ")
		h.listing += fmt.Sprintf("\n  %d  %s  %s", i+1, d.PolicyID, described)
		if _, isRepeated := h.byJSON[string(text)]; !isRepeated {
			h.byJSON[string(text)] = i
		}
		secrets = append(secrets, settings.Redact)
	}
	h.redactor = logtext.NewRedactor(secrets...)
	return h, nil
}

func (h *handlers) areAlike(i, j int) bool {
	if i == audit.NoInstance || j == audit.NoInstance {
		return i == j
	}
	a, b := h.instances[i], h.instances[j]
	return a.PolicyID == b.PolicyID && a.Action == b.Action
}

// routeUnlessAlike evaluates matchers only if the handlers differ. Otherwise any of them will do.
func (h *handlers) routeUnlessAlike(config json.RawMessage) (err error) {
	for i := range h.instances {
		if !h.areAlike(0, i) {
			h.router, err = routes.NewRouter(config)
			return err
		}
	}
	h.instances = h.instances[:1]
	return nil
}

func (h *handlers) askForHandler(lacks ...string) error {
	advice := "pick one with --handler N"
	if slices.Contains(lacks, "the host") {
		advice = "give --host, or " + advice
	}
	return fmt.Errorf("the config holds several policies, and which one applies depends on %s, "+
		"which the input lacks; %s:%s", cmp.Or(strings.Join(lacks, " and "), "the port"), advice, h.listing)
}

// route returns the index of the instance that Caddy would give a request to,
// and changes the request as the rewrites before that instance would.
func (h *handlers) route(r *decide.Request) (instance int, err error) {
	if h.router == nil {
		return 0, nil
	}
	if !decide.NamesResource(r.Method, r.Target) {
		return audit.NoInstance, nil
	}
	input := routes.Input{Method: r.Method, Scheme: r.Scheme, Host: cmp.Or(r.Host, h.host), Target: r.Target}
	arrivals, lacks := h.router.Route(input)
	if len(arrivals) == 0 {
		return audit.NoInstance, nil
	}
	first := arrivals[0]
	for _, other := range arrivals[1:] {
		if !h.areAlike(h.indexOf(first.Instance), h.indexOf(other.Instance)) || other.Target != first.Target {
			return 0, h.askForHandler(lacks...)
		}
	}
	r.Target, r.IsAltered = first.Target, first.IsAltered
	return h.indexOf(first.Instance), nil
}

func (h *handlers) indexOf(instance *routes.Handler) int {
	if instance == nil {
		return audit.NoInstance
	}
	i, isKnown := h.byRoute[instance]
	if !isKnown {
		i = h.byJSON[string(instance.JSON())]
		h.byRoute[instance] = i
	}
	return i
}

// forInput routes a target or a whole URL as a GET. It returns the input as it
// reaches its instance, and a nil Decider if there is none.
func (h *handlers) forInput(input string) (d *decide.Decider, routed string, err error) {
	if h.router == nil {
		return h.instances[0].Decider, input, nil
	}
	parts, _ := rawurl.Split(input)
	if strings.HasPrefix(input, "/") {
		parts.Target = input
	} else if parts.Slashes == "" {
		return nil, "", h.askForHandler("a path that starts with /")
	}
	r := decide.Request{
		Method: http.MethodGet, Scheme: parts.SchemeName(), Host: parts.Host, Target: parts.RequestTarget(),
	}
	i, err := h.route(&r)
	parts.Target = r.Target
	if err != nil || i == audit.NoInstance {
		return nil, parts.String(), err
	}
	return h.instances[i].Decider, parts.String(), nil
}
