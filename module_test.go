package canonicalize

import (
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// compile returns a handler that can check, but not log or count.
func compile(t *testing.T, directive string) *Handler {
	t.Helper()
	h := new(Handler)
	err := h.UnmarshalCaddyfile(caddyfile.NewTestDispenser(directive))
	if err == nil {
		h.decider, err = decide.New(h.Settings)
	}
	if err != nil {
		t.Fatal(err)
	}
	return h
}
