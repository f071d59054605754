package canonicalize

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A checkpoint holds a request as it was before the later handlers had it, so that
// a second one can be made from there. Nearly all checkpoints are never used, so
// one is a pooled, flat copy that allocates nothing.
//
// Entering the server again instead would run the earlier handlers twice.
type checkpoint struct {
	request                       http.Request
	url                           url.URL
	requestHeader, responseHeader savedHeader
	vars                          []savedVar
	routeGroups                   []string
	placeholders                  caddy.Replacer // a copy lacks the maps that later handlers add
	logFields                     caddyhttp.ExtraLogFields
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

func logFieldsOf(ctx context.Context) *caddyhttp.ExtraLogFields {
	fields, _ := ctx.Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields)
	return fields
}

// copyValue is for ExtraLogFields, which has no way to take a field out again.
// The lock in it guards only a cache, which each change to the fields clears.
func copyValue[T any](to, from *T) { *to = *from }

var checkpoints = sync.Pool{New: func() any { return new(checkpoint) }}

func takeCheckpoint(w http.ResponseWriter, r *http.Request) *checkpoint {
	c := checkpoints.Get().(*checkpoint)
	c.request, c.url, c.placeholders = *r, *r.URL, *replacerOf(r)
	copyValue(&c.logFields, logFieldsOf(r.Context()))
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

// savedRequest returns the request as it was. Its context is still that of the first one.
func (c *checkpoint) savedRequest() *http.Request {
	r := new(c.request)
	r.URL, r.Header = new(c.url), http.Header{}
	c.requestHeader.restore(r.Header)
	return r
}

// rewindAnswer takes the response's header and the access log's fields back to the checkpoint.
func (c *checkpoint) rewindAnswer(w http.ResponseWriter) {
	c.responseHeader.restore(w.Header())
	copyValue(logFieldsOf(c.request.Context()), &c.logFields)
}

// newRequest returns the request for another spelling. It has its own URL, header, vars
// and placeholders, because a cache may still be using the first one in the background.
func (c *checkpoint) newRequest(w http.ResponseWriter, j *judgement, spelling decide.Spelling) (*http.Request, error) {
	state := &requestState{isDecided: true, judgement: *j}
	state.judgement.Forward = spelling.Target // configs hand {http.canonicalize.uri} to the origin
	earlier := new(c.placeholders)

	repl := caddy.NewReplacer()
	repl.Map(state.judgement.placeholder)
	repl.Map(func(key string) (any, bool) {
		if key != "http.request.uuid" {
			return nil, false
		}
		return earlier.Get(key)
	})
	r, err := prepareAs(c.savedRequest(), spelling.AsClient, repl, w)
	if err != nil {
		return nil, err
	}
	(&trials{r: c.savedRequest(), judgement: j}).rebindEarlierMaps(r)
	repl.Map(func(key string) (any, bool) {
		if strings.HasPrefix(key, aboutUpstream) { // forward_auth would copy the dropped answer's fields
			return nil, false
		}
		return earlier.Get(key)
	})

	vars, routeGroups := routing(r.Context())
	for _, v := range c.vars {
		vars[v.name] = v.value
	}
	vars[stateVar] = state
	for _, group := range c.routeGroups {
		routeGroups[group] = struct{}{}
	}
	ctx := context.WithValue(r.Context(), caddyhttp.ExtraLogFieldsCtxKey, logFieldsOf(c.request.Context()))
	*r = *r.WithContext(ctx) // the placeholders read this very struct, so it must not be swapped for a copy
	return r, writeTarget(r, "", spelling.Target)
}

// prepareAs gives a copy of a request a target and a fresh context, as if a client had just sent it.
func prepareAs(r *http.Request, target string, repl *caddy.Replacer, w http.ResponseWriter) (*http.Request, error) {
	r.Body, r.ContentLength = http.NoBody, 0
	if err := writeTarget(r, "", target); err != nil {
		return nil, err
	}
	return caddyhttp.PrepareRequest(r, repl, w, serverOf(r)), nil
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

func (s *savedHeader) get(name string) []string {
	header := http.Header{}
	s.restore(header)
	return header[name]
}
