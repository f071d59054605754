package routes

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A Handler is one entry of a route's handle list.
type Handler struct {
	Name string

	routes   []*Route // of a subroute
	branches []branch
	members  map[string]json.RawMessage // without its name and its routes
}

// A branch is routes that a handler may run, such as its handle_response.
type branch struct {
	routes                      []*Route
	isForErrors, isForResponses bool
}

// UnmarshalJSON reads any handler, known or not.
func (h *Handler) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &h.members); err != nil {
		return err
	}
	h.Name = Member[string](h, "handler")
	delete(h.members, "handler")
	if h.IsDirective() {
		return nil
	}
	if list := h.members["routes"]; h.Name == "subroute" && list != nil {
		if err := json.Unmarshal(list, &h.routes); err != nil {
			return err
		}
		delete(h.members, "routes")
	}
	for _, name := range slices.Sorted(maps.Keys(h.members)) {
		found, err := findRoutes(h.members[name])
		if err != nil {
			return err
		}
		if found != nil {
			h.branches = append(h.branches, branch{found, name == "errors", name == "handle_response"})
			h.members[name] = json.RawMessage("[]") // it still tells that there is such a branch
		}
	}
	return nil
}

// JSON returns the handler's own settings.
func (h *Handler) JSON() json.RawMessage {
	text, _ := json.Marshal(h.members) // it was valid JSON a moment ago
	return text
}

// Mentions reports whether the handler's own settings hold a text.
func (h *Handler) Mentions(text string) bool {
	for _, value := range h.members {
		if bytes.Contains(value, []byte(text)) {
			return true
		}
	}
	return false
}

// Member returns one of a handler's settings, or the zero value if it is missing
// or of another type. Reporting that is for Caddy, when it loads the config.
func Member[T any](h *Handler, name string) (value T) {
	if text := h.members[name]; text != nil {
		_ = json.Unmarshal(text, &value)
	}
	return value
}

// IsDirective reports a canonicalize handler.
func (h *Handler) IsDirective() bool { return h.Name == "canonicalize" }

// IsLive reports a directive that is no dry run.
func (h *Handler) IsLive() bool { return h.IsDirective() && !Member[bool](h, "dry_run") }

// IsForwardAuth reports a proxy that asks another server, and then lets the request go on.
func (h *Handler) IsForwardAuth() bool {
	if h.Name != "reverse_proxy" || h.members["handle_response"] == nil {
		return false
	}
	// forward_auth sets the method. A proxy that only rewrites the URL serves it.
	return Member[struct{ Method string }](h, "rewrite").Method != ""
}

// Serves reports a handler that gives a request to an upstream or looks for its file.
func (h *Handler) Serves() bool {
	// The last is FrankenPHP.
	return (h.Name == "reverse_proxy" && !h.IsForwardAuth()) || h.Name == "file_server" || h.Name == "php"
}

// Status returns the status of a respond or an error, or 0 if it is not a plain number.
func (h *Handler) Status() int {
	if h.Name != "static_response" && h.Name != "error" {
		return 0
	}
	return Member[caddyhttp.WeakString](h, "status_code").Int()
}

// Ends reports a handler after which no other runs.
func (h *Handler) Ends() bool {
	switch h.Name {
	case "static_response":
		return h.Status() != http.StatusEarlyHints
	case "error", "metrics":
		return true
	}
	return h.Serves() && !Member[bool](h, "pass_thru")
}
