// Package reroute sends a request through Caddy's routes again under another URL, as nginx's internal
// redirect does. The real handlers then decide about that URL, so nothing has to predict them.
//
// Each pass gets a fresh request, and no handler gets the server's own. So nothing is ever rewound,
// and a cache may go on using a dropped pass in the background.
package reroute

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/google/uuid"
	"go.uber.org/zap"
)

// A Hop is the URL of another pass. Without a Host, that stays as it was.
type Hop struct{ Host, Target string }

// A Guide decides which response the client gets.
type Guide interface {
	// Prepare is given each fresh request, before any handler is.
	Prepare(r *http.Request)

	// Inspect is called before a response is sent, or with status 0 if the handlers have sent none.
	// It returns a Hop to drop the response, and otherwise may change its header.
	Inspect(status int, header http.Header, canRepeat bool) Hop
}

// Serve gives next one fresh copy of a request after another, until the guide accepts a response.
// Without a guide, a directive may attach one. The request must be the server's own.
func Serve(w http.ResponseWriter, own *http.Request, next caddyhttp.Handler, guide Guide) error {
	l := newLoop(own, guide)
	header := maps.Clone(w.Header())
	for hop := (Hop{}); ; {
		p := l.newPass(w, hop)
		if err := p.serve(next); !p.isDropped() {
			return err
		}
		clear(w.Header())
		maps.Copy(w.Header(), header)
		if !p.CanRepeat() { // a proxy has begun to read the body at the last moment
			return caddyhttp.Error(http.StatusBadGateway, errors.New("the upstream has redirected a request while it was being sent"))
		}
		hop = Hop{cmp.Or(p.next.Host, hop.Host), p.next.Target}
	}
}

// Watch shows the guide the response, where the request cannot be repeated.
func Watch(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, guide Guide) error {
	p := &Pass{loop: new(loop)}
	p.ResponseWriter = w
	p.Attach(guide)
	defer p.begin(0)
	return next.ServeHTTP(p, r)
}

// A loop is what the passes of one request share.
type loop struct {
	server *caddyhttp.Server
	own    *http.Request // nil under Watch
	host   string        // of own, which is overwritten in the end
	header http.Header   // likewise
	source io.ReadCloser // its body

	// A cache may run the later handlers on a goroutine of its own.
	guide atomic.Pointer[Guide]
	uuid  atomic.Pointer[string]
}

const uuidPlaceholder = "http.request.uuid"

func newLoop(own *http.Request, guide Guide) *loop {
	l := &loop{own: own, host: own.Host, header: own.Header, source: own.Body}
	l.server = own.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if guide != nil {
		l.guide.Store(&guide)
	}
	if caddyhttp.GetVar(own.Context(), "uuid") != nil { // the directive's matcher has asked for it
		id, _ := Replacer(own).GetString(uuidPlaceholder)
		l.uuid.Store(&id)
	}
	return l
}

// newPass returns a request as the server would prepare it for a client who had sent the hop's URL.
func (l *loop) newPass(w http.ResponseWriter, hop Hop) *Pass {
	p := &Pass{loop: l}
	p.ResponseWriter = w
	ctx, cancel := context.WithCancelCause(l.own.Context())
	p.cancel = cancel

	// Clone would copy Trailer too, which the server fills in once the body has been read.
	r := l.own.WithContext(ctx)
	r.URL, r.Header = new(*r.URL), r.Header.Clone()
	if r.ContentLength != 0 {
		p.body = &body{ReadCloser: l.source}
		r.Body = p.body
	}
	if hop.Host != "" {
		SetHost(r, hop.Host)
	}
	if hop.Target != "" {
		SetTarget(r, "", hop.Target)
	}
	repl := caddy.NewReplacer()
	repl.Map(p.uuidPlaceholder)
	p.request = caddyhttp.PrepareRequest(r, repl, w, l.server)
	maps.Copy(vars(p.request), vars(l.own))
	vars(p.request)[passVar] = p
	if l.uuid.Load() != nil { // for the access log, even if this pass never asks for it
		p.uuidPlaceholder(uuidPlaceholder)
	}
	if guide := l.guide.Load(); guide != nil {
		(*guide).Prepare(p.request)
	}
	ownRepl := Replacer(l.own)
	repl.Map(func(name string) (any, bool) { // for the captures of the directive's own matcher
		if strings.HasPrefix(name, "http.request.") {
			return nil, false
		}
		return ownRepl.Get(name)
	})
	return p
}

// uuidPlaceholder gives all passes one uuid.
func (p *Pass) uuidPlaceholder(name string) (any, bool) {
	if name != uuidPlaceholder {
		return nil, false
	}
	if p.uuid.Load() == nil {
		p.uuid.CompareAndSwap(nil, new(uuid.NewString()))
	}
	LogFields(p.request).Set(zap.String("uuid", *p.uuid.Load())) // as Caddy's own does
	return *p.uuid.Load(), true
}

// finish makes the last pass the server's own request, so that the access log and handle_errors know of it.
// A cache may still be running the pass, so this touches no more of it than Caddy is about to.
func (p *Pass) finish(hasFailed bool) {
	last := p.request
	if p.server.Logs != nil { // the access log keeps the server's placeholders
		if user, ok := Replacer(last).Get("http.auth.user.id"); ok {
			Replacer(p.own).Set("http.auth.user.id", user)
		}
	}
	if hasFailed { // Caddy restores the method in its own request, but the placeholders read this one
		last.Method = Original(last).Method
		disarmIfRejected(last)
	}
	*p.own = *last
}
