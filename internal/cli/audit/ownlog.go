package audit

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// ownLog holds the entries of the handler's own log until all input is read. Those for
// a host that an access log covers are then dropped, so that nothing counts twice.
type ownLog struct {
	counts  map[ownEntry]*ownCount
	order   []ownEntry
	ignored int
	leftOut int // by the rate limit
}

type ownEntry struct {
	method, host, target, client string
	fields                       accesslog.Fields
}

type ownCount struct{ requests, leftOut int }

func (o *ownLog) hold(r *accesslog.Request) {
	e := ownEntry{r.Method, r.Host, r.Target, r.Client, r.Fields}
	if e.fields.RejectedAs == "" {
		e.client = "" // only the clients of a rejection are reported
	}
	if o.counts[e] == nil {
		cloneAll(&e.method, &e.host, &e.target, &e.client, &e.fields.RejectedAs, &e.fields.Hint)
		o.counts[e], o.order = new(ownCount), append(o.order, e)
	}
	o.counts[e].requests++
	o.counts[e].leftOut += r.LeftOut
}

// cloneAll keeps strings from holding on to the lines that they are parts of.
func cloneAll(texts ...*string) {
	for _, text := range texts {
		*text = strings.Clone(*text)
	}
}

// Finish counts the handler's own entries. It fails if one cannot be routed.
func (a *Audit) Finish() error {
	hostname := func(host string) string { return strings.ToLower((&url.URL{Host: host}).Hostname()) }
	isCovered := map[string]bool{}
	for _, h := range a.heads {
		isCovered[hostname(h.host)] = true
	}
	for _, e := range a.own.order {
		count := a.own.counts[e]
		if isCovered[hostname(e.host)] || isCovered[""] {
			a.own.ignored += count.requests
			continue
		}
		a.own.leftOut += count.leftOut
		for range count.requests {
			r := accesslog.Request{Method: e.method, Host: e.host, Target: e.target, Client: e.client, Fields: e.fields, Size: -1}
			if err := a.Add(r); err != nil {
				return err
			}
		}
	}
	a.own.counts, a.own.order = nil, nil
	return nil
}

// loggedRejection returns what the log says of a request that the audited settings allow, or nil. With a
// config, those settings have the last word, unless the cause lies in what no log shows, such as a form.
func (a *Audit) loggedRejection(d *decide.Decider, fields accesslog.Fields) *decide.Rejection {
	if fields.RejectedAs == "" {
		return nil
	}
	found := normalize.Found{Treatment: policy.Reject}
	component, finding, _ := strings.Cut(fields.RejectedAs, ".")
	for found.Component < policy.Header && found.Component.String() != component {
		found.Component++
	}
	isUnseen := found.Component == policy.Form || found.Component == policy.Header
	hasConfig := d != nil && a.directives[0].AccessRules != nil
	if found.Finding.UnmarshalText([]byte(finding)) != nil || (hasConfig && !isUnseen) {
		return nil
	}
	hint := config.HintToAllow(found)
	if found.Finding == policy.Disguised {
		hint = "run this again with --config, which gives the line for protect"
	}
	return &decide.Rejection{Cause: normalize.Error{Found: found}, Hint: cmp.Or(logtext.Printable(fields.Hint), hint)}
}
