package canonicalize

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// A checkpoint holds all that later handlers may change, so that a request can
// be sent through them a second time. Nearly all checkpoints are never used, so
// one is a pooled, flat copy that allocates nothing.
//
// caddyhttp.PrepareRequest would give a fresh context instead. But it forgets
// which handle blocks have run before the handler, the placeholders that those
// have set, and the server's idle timeouts.
type checkpoint struct {
	method, host, remoteAddr      string
	url                           url.URL
	requestHeader, responseHeader savedHeader
	vars                          []savedVar
	routeGroups                   []string
}

type savedVar struct {
	name  string
	value any // Caddy's vars have no type
}

// Under this key Caddy remembers which groups of routes have run, such as a
// site's handle blocks. It does not export the key, so a test holds it.
const routeGroupsKey = caddy.CtxKey("route_group")

func routing(ctx context.Context) (vars map[string]any, routeGroups map[string]struct{}) {
	vars, _ = ctx.Value(caddyhttp.VarsCtxKey).(map[string]any)
	routeGroups, _ = ctx.Value(routeGroupsKey).(map[string]struct{})
	return vars, routeGroups
}

var checkpoints = sync.Pool{New: func() any { return new(checkpoint) }}

func takeCheckpoint(w http.ResponseWriter, r *http.Request) *checkpoint {
	c := checkpoints.Get().(*checkpoint)
	c.method, c.host, c.remoteAddr, c.url = r.Method, r.Host, r.RemoteAddr, *r.URL
	c.requestHeader.save(r.Header)
	c.responseHeader.save(w.Header())
	vars, routeGroups := routing(r.Context())
	for name, value := range vars {
		c.vars = append(c.vars, savedVar{name, value})
	}
	for group := range routeGroups {
		c.routeGroups = append(c.routeGroups, group)
	}
	return c
}

func (c *checkpoint) restoreRouting(ctx context.Context) {
	vars, routeGroups := routing(ctx)
	clear(vars)
	for _, v := range c.vars {
		vars[v.name] = v.value
	}
	clear(routeGroups)
	for _, group := range c.routeGroups {
		routeGroups[group] = struct{}{}
	}
}

// release clears the checkpoint, so that the pool keeps no cookie or credential alive.
func (c *checkpoint) release() {
	*c = checkpoint{
		requestHeader:  savedHeader{emptied(c.requestHeader.fields), emptied(c.requestHeader.values)},
		responseHeader: savedHeader{emptied(c.responseHeader.fields), emptied(c.responseHeader.values)},
		vars:           emptied(c.vars),
		routeGroups:    emptied(c.routeGroups),
	}
	checkpoints.Put(c)
}

// emptied returns s for reuse, unless one large request has grown it.
func emptied[T any](s []T) []T {
	const mostPooled = 256
	if cap(s) > mostPooled {
		return nil
	}
	clear(s)
	return s[:0]
}

type savedHeader struct {
	fields []savedField
	values []string // of all the fields, in their order
}

type savedField struct {
	name  string
	count int
}

func (s *savedHeader) save(header http.Header) {
	for name, values := range header {
		s.fields, s.values = append(s.fields, savedField{name, len(values)}), append(s.values, values...)
	}
}

func (s *savedHeader) restore(header http.Header) {
	clear(header)
	values := s.values
	for _, field := range s.fields {
		header[field.name] = nil // which to net/http means: do not add this field
		if field.count > 0 {
			header[field.name], values = slices.Clone(values[:field.count]), values[field.count:]
		}
	}
}
