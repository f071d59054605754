package audit

import (
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A client is the hash of an address, or 0 if the log has none. No address is kept.
type client uint32

// clientSigns is what an entry itself holds of its clients. The others are in traffic.visits.
type clientSigns struct {
	first       client
	areSeveral  bool
	areNotKept  bool // the limit on visits has left one out
	isOfFailure bool // the first got an error
}

// A visit says that a client other than the first has sent an entry's request. It holds the
// entry, whether the request failed, and the client, in one word, for which maps are fastest.
type visit uint64

func visitOf(i int32, isFailure bool, c client) visit {
	v := visit(i)<<33 | visit(c)
	if isFailure {
		v |= 1 << 32
	}
	return v
}

// The limits bound memory. Rejections have room of their own, since ordinary rewrites may fill the rest.
const (
	mostVisits         = 400_000
	mostRejectedVisits = 400_000
)

// observeClient keeps only clients that a report may count: those who were served,
// or else those who never were.
func (a *Audit) observeClient(i int32, c client, r *accesslog.Request) {
	e := &a.entries[i]
	isFailure := statusOf(r.Status)&served == 0
	if isFailure && e.statuses&served != 0 {
		return
	}
	signs := &e.clients
	if signs.first == 0 || signs.isOfFailure != isFailure {
		*signs = clientSigns{first: c, isOfFailure: isFailure}
	}
	if c == signs.first {
		return
	}
	signs.areSeveral = true
	outcome, limit := a.classes[e.class].outcome, mostVisits
	switch {
	case isFailure && statusOf(r.Status) != gotBlock, outcome == decide.Unchanged && !decide.IsRedirect(r.Status):
		return // no hazard counts it
	case outcome == decide.Rejected && !isFailure:
		limit += mostRejectedVisits
	}
	if len(a.visits) < limit {
		a.visits[visitOf(i, isFailure, c)] = struct{}{}
	} else {
		signs.areNotKept = true
	}
}

// countClients returns how many addresses sent the requests of some entries, and whether that is a lower bound.
func (t *traffic) countClients(entries []int32) (count int, isLowerBound bool) {
	var clients []uint64
	hasSeveral := map[int32]bool{}
	for _, i := range entries {
		signs := t.entries[i].clients
		if signs.first != 0 {
			clients = append(clients, uint64(signs.first))
		}
		if signs.areSeveral {
			hasSeveral[i] = true
		}
		isLowerBound = isLowerBound || signs.areNotKept
	}
	if len(hasSeveral) > 0 {
		for v := range t.visits {
			i, c := int32(v>>33), client(v)
			if hasSeveral[i] && v == visitOf(i, t.entries[i].clients.isOfFailure, c) {
				clients = append(clients, uint64(c))
			}
		}
	}
	return len(distinct(clients)), isLowerBound
}
