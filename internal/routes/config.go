// Package routes is the model of a Caddy config. It answers what one handler
// cannot see from its own settings: what runs before and after it, and which
// directive gets a request.
//
// The model has three layers. A Config is the JSON as written. A Site lays out
// the part that one host's requests can reach, as Steps in the order in which they
// run. A Router follows one request. None of them provisions a handler that
// opens a file or a connection.
package routes

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2"
)

// A Config is the HTTP servers of a config, in the order of their names.
type Config struct{ Servers []*Server }

// A Server is a caddyhttp.Server that has not been provisioned.
type Server struct {
	Listen []string          `json:"listen"`
	Routes []*Route          `json:"routes"`
	Named  map[string]*Route `json:"named_routes"`
	Errors struct {
		Routes []*Route `json:"routes"`
	} `json:"errors"`
}

// A Route is a caddyhttp.Route that has not been provisioned.
type Route struct {
	Group    string            `json:"group"`
	Match    []caddy.ModuleMap `json:"match"`
	Handle   []*Handler        `json:"handle"`
	Terminal bool              `json:"terminal"`
}

// Parse reads a config's JSON.
func Parse(text json.RawMessage) (*Config, error) {
	if bytes.Contains(text, []byte(`"@id"`)) {
		text = caddy.RemoveMetaFields(text)
	}
	var root struct {
		Apps struct {
			HTTP struct{ Servers map[string]*Server }
		}
	}
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, err
	}
	c, servers := new(Config), root.Apps.HTTP.Servers
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		c.Servers = append(c.Servers, cmp.Or(servers[name], new(Server)))
	}
	if len(servers) > 0 {
		return c, nil
	}
	// A part of a config, such as a route for the admin API, counts as one server.
	found, err := findRoutes(text)
	if len(found) > 0 {
		c.Servers = []*Server{{Routes: found}}
	}
	return c, err
}

// findRoutes searches JSON of an unknown shape, since any module may nest routes.
func findRoutes(value json.RawMessage) (found []*Route, err error) {
	if !bytes.Contains(value, []byte(`"handler"`)) {
		return nil, nil
	}
	var (
		children []json.RawMessage
		object   map[string]json.RawMessage
	)
	switch {
	case json.Unmarshal(value, &children) == nil:
	case json.Unmarshal(value, &object) != nil:
	case bytes.HasPrefix(object["handle"], []byte("[")):
		route := new(Route)
		return []*Route{route}, json.Unmarshal(value, route)
	case bytes.HasPrefix(object["handler"], []byte(`"`)):
		h := new(Handler)
		return []*Route{{Handle: []*Handler{h}}}, json.Unmarshal(value, h)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		children = append(children, object[key])
	}
	for _, child := range children {
		more, err := findRoutes(child)
		if err != nil {
			return nil, err
		}
		found = append(found, more...)
	}
	return found, nil
}

// Steps returns each of the server's handlers once, without following invoke:
// those of the named routes, of the routes, and of the handle_errors routes.
func (s *Server) Steps() []*Step {
	var w walker
	for _, name := range slices.Sorted(maps.Keys(s.Named)) {
		w.routes([]*Route{s.Named[name]}, nil)
	}
	w.routes(s.Routes, nil)
	w.branch(branch{routes: s.Errors.Routes, isForErrors: true}, nil)
	return w.steps
}

// StartsWithDirective reports whether some sites, and whether all, give every request to a directive first.
func (c *Config) StartsWithDirective() (some, all bool) {
	all = true
	for _, server := range c.Servers {
		for _, site := range server.Sites() {
			i := slices.IndexFunc(site.Steps, func(step *Step) bool { return step.Name != "subroute" })
			starts := i >= 0 && site.Steps[i].IsDirective() && site.Steps[i].AllPass()
			some, all = some || starts, all && starts
		}
	}
	return some, all
}
