package caddytest

import (
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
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
}

// An innerCache is a cache inside Caddy, with the habits of Souin. It stores redirects too. After
// each hit it fetches the page again in the background, with the request that it was given.
type innerCache struct {
	stored sync.Map // of *httptest.ResponseRecorder, by target
}

// revalidations counts the fetches that are running in the background.
var revalidations sync.WaitGroup

func (*innerCache) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.test_cache", New: func() caddy.Module { return new(innerCache) }}
}

func (c *innerCache) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	key := r.URL.RequestURI()
	fetch := func() error {
		answer := httptest.NewRecorder()
		err := next.ServeHTTP(answer, r.WithContext(context.WithoutCancel(r.Context())))
		if err == nil {
			c.stored.Store(key, answer)
		}
		return err
	}
	_, isHit := c.stored.Load(key)
	if !isHit {
		if err := fetch(); err != nil {
			return err
		}
	}
	stored, _ := c.stored.Load(key)
	answer := stored.(*httptest.ResponseRecorder)
	if isHit {
		revalidations.Go(func() { _ = fetch() }) // on an error the old answer stays
	}
	maps.Copy(w.Header(), answer.Header().Clone())
	w.Header().Set("X-Stored-As", key)
	w.WriteHeader(answer.Code)
	_, err := w.Write(answer.Body.Bytes())
	return err
}
