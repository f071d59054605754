// Package routes reads the routes of a Caddy config, to answer what one handler
// cannot see from its own settings: which instance gets a request, and which
// one never does.
package routes

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// A Route is a caddyhttp.Route whose handlers have not been provisioned, so
// reading it opens no file and no connection.
type Route struct {
	Group    string            `json:"group"`
	Match    []caddy.ModuleMap `json:"match"`
	Handle   []*Handler        `json:"handle"`
	Terminal bool              `json:"terminal"`
}

// A Handler is one entry of a route's handle list.
type Handler struct {
	Name   string
	Routes []*Route // of a subroute

	members map[string]json.RawMessage // without "handler"
}

// UnmarshalJSON reads any handler, known or not.
func (h *Handler) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &h.members); err != nil {
		return err
	}
	h.Name = member[string](h, "handler")
	delete(h.members, "handler")
	if h.Name == "subroute" {
		h.Routes = member[[]*Route](h, "routes")
		delete(h.members, "routes")
	}
	return nil
}

// JSON returns the handler's settings.
func (h *Handler) JSON() json.RawMessage {
	text, _ := json.Marshal(h.members) // it was valid JSON a moment ago
	return text
}

// member returns the zero value for a member that is missing or of another
// type. Reporting that is for Caddy, when it loads the config.
func member[T any](h *Handler, name string) (value T) {
	_ = json.Unmarshal(h.members[name], &value)
	return value
}

func (h *Handler) isInstance() bool { return h.Name == "canonicalize" }

func (h *Handler) isDryRun() bool { return member[bool](h, "dry_run") }

// walk visits each handler in the order of a request, with the routes around it.
func walk(routes, around []*Route, visit func(h *Handler, around []*Route)) {
	for _, route := range routes {
		if route == nil { // JSON's null
			continue
		}
		inside := append(slices.Clip(around), route)
		for _, h := range route.Handle {
			if h != nil {
				visit(h, inside)
				walk(h.Routes, inside, visit)
			}
		}
	}
}

// describe names the matchers around a handler, as in: host ["a.test"], path ["/api/*"].
func describe(around []*Route) string {
	var conditions []string
	for _, route := range around {
		for _, set := range route.Match {
			for _, name := range slices.Sorted(maps.Keys(set)) {
				conditions = append(conditions, fmt.Sprintf("%s %s", name, set[name]))
			}
		}
	}
	if conditions == nil {
		return "every request"
	}
	return strings.Join(conditions, ", ")
}
