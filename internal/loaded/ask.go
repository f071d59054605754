package loaded

import (
	"net/http"
	"net/http/httptest"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// A Verdict is what becomes of a request in a handler.
type Verdict uint8

// The verdicts.
const (
	Admitted Verdict = iota
	Stopped
	Failed // the handler or its server is out of order
)

// Ask is Try, except that it really asks each forward_auth server before the
// instance, since nothing else knows their rules. Their answers are thrown away.
func (p Place) Ask(r *http.Request) Verdict {
	t := &tryer{Place: p, r: r, asksServers: true}
	t.run()
	return t.verdict
}

// canBeAsked reports a proxy that only fetches a verdict, as forward_auth does, so that running it twice is harmless.
func (p Place) canBeAsked(handler caddyhttp.MiddlewareHandler) bool {
	proxy, ok := handler.(*reverseproxy.Handler)
	if !ok || roleOf(proxy) != checksInput {
		return false
	}
	for _, response := range proxy.HandleResponse {
		if anyRoute(p.Server, response.Routes, mayForward) {
			return false
		}
	}
	return proxy.Rewrite.Method == http.MethodGet || proxy.Rewrite.Method == http.MethodHead
}

// RunAlone runs a handler without those after it.
func RunAlone(h caddyhttp.MiddlewareHandler, r *http.Request) (verdict Verdict) {
	defer func() {
		// reverse_proxy panics to cut off a broken answer, but no client gets this one.
		switch cause := recover(); cause {
		case nil:
		case http.ErrAbortHandler:
			verdict = Failed
		default:
			panic(cause)
		}
	}()
	verdict = Stopped
	answer := httptest.NewRecorder()
	err := h.ServeHTTP(answer, r, caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error {
		verdict = Admitted
		return nil
	}))
	status := answer.Code
	if err != nil {
		status = caddyhttp.Error(http.StatusInternalServerError, err).StatusCode
	}
	if status >= http.StatusInternalServerError {
		return Failed
	}
	return verdict
}
