package harness

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() {
	caddy.RegisterModule(new(innerCache))
	parse := func(httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) { return new(innerCache), nil }
	httpcaddyfile.RegisterHandlerDirective("test_cache", parse)
	httpcaddyfile.RegisterDirectiveOrder("test_cache", httpcaddyfile.Before, "rewrite")

	caddy.RegisterModule(bodyReader{})
	parse = func(httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) { return bodyReader{}, nil }
	httpcaddyfile.RegisterHandlerDirective("test_read_body", parse)
	httpcaddyfile.RegisterDirectiveOrder("test_read_body", httpcaddyfile.Before, "tracing")
}

// A bodyReader runs first and reads the body, as a firewall does. Its buffer is gone once it returns.
type bodyReader struct{}

func (bodyReader) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.test_read_body", New: func() caddy.Module { return new(bodyReader) }}
}

func (bodyReader) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return caddyhttp.Error(http.StatusBadRequest, err)
	}
	defer clear(body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return next.ServeHTTP(w, r)
}

// An innerCache is a cache inside Caddy, with the habits of Souin. It stores redirects too. After
// each hit it fetches the page again in the background, with the request that it was given.
type innerCache struct {
	stored sync.Map // of *httptest.ResponseRecorder, by target
}

// Revalidations counts the fetches that are running in the background.
var Revalidations sync.WaitGroup

func (*innerCache) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.test_cache", New: func() caddy.Module { return new(innerCache) }}
}

func (c *innerCache) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	key := r.URL.RequestURI()
	fetch := func() (*httptest.ResponseRecorder, error) {
		answer := httptest.NewRecorder()
		err := next.ServeHTTP(answer, r.WithContext(context.WithoutCancel(r.Context())))
		if err == nil && !strings.Contains(answer.Header().Get("Cache-Control"), "no-store") {
			c.stored.Store(key, answer)
		}
		return answer, err
	}
	var answer *httptest.ResponseRecorder
	if stored, isHit := c.stored.Load(key); isHit {
		answer = stored.(*httptest.ResponseRecorder)
		Revalidations.Go(func() { _, _ = fetch() }) // on an error the old answer stays
	} else {
		var err error
		if answer, err = fetch(); err != nil {
			return err
		}
	}
	maps.Copy(w.Header(), answer.Header().Clone())
	w.Header().Set("X-Stored-As", key)
	w.WriteHeader(answer.Code)
	_, err := w.Write(answer.Body.Bytes())
	return err
}
