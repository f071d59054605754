// Package allocs counts what a Caddy handler allocates, for tests and for the
// comparison in bench.
package allocs

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Added returns the allocations that a first directive with these JSON settings adds to a request
// for a canonical target, as Caddy prepares it on a server with or without an access log.
func Added(settings string, hasAccessLog bool) (float64, error) {
	handler := json.RawMessage(`{"handler": "canonicalize", ` + settings + `}`)
	server := &caddyhttp.Server{Routes: caddyhttp.RouteList{{HandlersRaw: []json.RawMessage{handler}}}}
	ctx, cancel := caddy.NewContext(caddy.Context{Context: context.WithValue(context.Background(), caddyhttp.ServerCtxKey, server)})
	defer cancel()
	err := server.Routes.Provision(ctx)
	if err != nil {
		return 0, err
	}
	h := server.Routes[0].Handlers[0]
	if hasAccessLog {
		server.Logs = new(caddyhttp.ServerLogConfig)
	}
	w, sent := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/a%2Fb/%C3%A9.js?a=1&b=%20", nil)
	next := caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })
	prepare := func() *http.Request { return caddyhttp.PrepareRequest(sent, caddy.NewReplacer(), w, server) }
	without := testing.AllocsPerRun(200, func() { prepare() })
	with := testing.AllocsPerRun(200, func() { err = errors.Join(err, h.ServeHTTP(w, prepare(), next)) })
	return with - without, err
}
