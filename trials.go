package canonicalize

import (
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/loaded"
)

// trials asks the routes about a request's other URLs.
type trials struct {
	r *http.Request
	*judgement
}

// followsRoutes is false for an instance at the top of its site, which needs no trials.
func (h *Handler) followsRoutes() bool { return h.readers() != (loaded.Readers{}) }

// sending returns the request of a client who has sent another target, or nil if no client can.
func (t trials) sending(target string) *http.Request {
	clone := t.r.Clone(t.r.Context())
	clone.Method, clone.Host = originalRequest(t.r).Method, t.clientHost
	repl := caddy.NewReplacer()
	// A trial checks no password and has no error, but its routes may go by their results.
	repl.Map(func(key string) (any, bool) {
		if strings.HasPrefix(key, "http.auth.") || strings.HasPrefix(key, "http.error") {
			return replacerOf(t.r).Get(key)
		}
		return nil, false
	})
	r, _ := prepareAs(clone, target, repl, nil)
	return r
}

// of returns the way of a client who has sent one target, of which the instance makes another.
func (t trials) of(sent, forwarded string) loaded.Trial {
	r := t.sending(sent)
	if r == nil {
		return loaded.Trial{}
	}
	return t.handler.place.Try(r, func(r *http.Request) {
		_ = writeTarget(r, "", forwarded) // applying the decision reports that
	})
}

// forwardAuthStops costs the server a second question, so a dry run leaves it out.
func (t trials) forwardAuthStops(target string) bool {
	r := t.sending(target)
	return r != nil && !t.handler.DryRun && t.handler.place.ForwardAuthStops(r)
}

// rebindEarlierMaps makes the map handlers before the instance read a second request, and not the first.
func (t trials) rebindEarlierMaps(second *http.Request) {
	if !t.handler.followsRoutes() {
		return
	}
	for _, h := range t.of(t.client, t.Forward).Maps {
		loaded.RunAlone(h, second) // a map only adds its placeholders, and cannot fail
	}
}
