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

	retraced *loaded.Place // nil until it is needed
}

// followsRoutes is false for an instance at the top of its site, which needs no trials.
func (h *Handler) followsRoutes() bool { return h.readers() != (loaded.Readers{}) }

// sending returns the request of a client who has sent another target, or nil if no client can.
func (t *trials) sending(target string) *http.Request {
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

func (t *trials) place() *loaded.Place {
	if t.retraced == nil {
		t.retraced = new(t.handler.place.Retrace(func() *http.Request { return t.sending(t.client) }))
	}
	return t.retraced
}

// of returns the way of a client who has sent one target, of which the instance makes another.
func (t *trials) of(sent, forwarded string) loaded.Trial {
	return t.place().Try(t.sending(sent), func(r *http.Request) {
		_ = writeTarget(r, "", forwarded) // applying the decision reports that
	})
}

// A risk says whether a request would get round a rule.
type risk uint8

const (
	none risk = iota
	possible
	certain
)

// askForwardAuth costs the servers before the instance a second question, so a dry run leaves it out.
func (t *trials) askForwardAuth(target string) risk {
	if t.handler.DryRun {
		return none
	}
	switch verdict := t.place().Ask(t.sending(target)); {
	case verdict == loaded.Admitted:
		return none
	// By now the site may have removed the credentials, and then the client's own URL is stopped too.
	case verdict == loaded.Stopped && t.place().Ask(t.sending(t.client)) == loaded.Admitted:
		return certain
	}
	return possible
}

// rebindEarlierMaps makes the map handlers before the instance read a second request, and not the first.
func (t *trials) rebindEarlierMaps(second *http.Request) {
	if !t.handler.followsRoutes() {
		return
	}
	for _, h := range t.of(t.client, t.Forward).Maps {
		loaded.RunAlone(h, second) // a map only adds its placeholders, and cannot fail
	}
}
