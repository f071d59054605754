package audit

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A scanner is a client with 404s on many distinct paths, which make up most of its requests, and with
// a small share of the requests that worked. A proxy in front, which is every client at once, is none.
const scannedPaths = 20

// The limits bound memory. Past them a scanner counts as a visitor, which errs towards review.
const (
	mostClients  = 200_000
	mostSuspects = 200_000
)

// Probes counts the requests of scanners that got no 2xx. They are no part of the verdict.
type Probes struct {
	Requests     int  `json:"requests"`
	Clients      int  `json:"clients"`
	IsIncomplete bool `json:"incomplete"`
}

type scanners struct {
	clients    map[client]*tally
	suspects   map[suspect]uint32 // requests that would count against the verdict, unless their client is a scanner
	successes  int
	areTooMany bool
}

type tally struct {
	requests, notFound, successes, counted uint32 // the last are rejections of ours that count all the same
	paths                                  []uint32
}

type suspect struct {
	entry  int32
	client client
	status uint16
}

func (a *Audit) observeScanner(i int32, c client, r *accesslog.Request) {
	s, isSuccess := &a.scanners, statusOf(r.Status) == gotSuccess
	t := s.clients[c]
	if isSuccess {
		s.successes++
	}
	if t == nil {
		if len(s.clients) == mostClients {
			s.areTooMany = true
			return
		}
		t = new(tally)
		s.clients[c] = t
	}
	if t.requests++; isSuccess {
		t.successes++
		return
	}
	if r.Status == http.StatusNotFound {
		path, _, _ := strings.Cut(r.Target, "?")
		if t.notFound++; len(t.paths) < scannedPaths && !slices.Contains(t.paths, uint32(hash(path))) {
			t.paths = append(t.paths, uint32(hash(path)))
		}
	}
	key := suspect{i, c, uint16(r.Status)}
	switch {
	case a.classes[a.entries[i].class].outcome == decide.Unchanged:
	case r.Status == 0 && !isRejectedByDefault(a.request(i)): // it may have worked before the handler was on
		t.counted++
	case len(s.suspects) < mostSuspects || s.suspects[key] > 0:
		s.suspects[key]++
	default:
		s.areTooMany = true
	}
}

var defaults, _ = decide.New(config.Settings{}) // they are valid

func isRejectedByDefault(r decide.Request) bool { return defaults.Request(&r).Rejection != nil }

// setScannersApart takes their failed requests out of the entries' statuses.
func (a *Audit) setScannersApart() (probes Probes) {
	s := a.scanners
	isScanner := func(t *tally) bool {
		return len(t.paths) == scannedPaths && 2*t.notFound > t.requests && 10*int(t.successes) < max(s.successes, 1)
	}
	for _, t := range s.clients {
		if isScanner(t) {
			probes.Clients++
			probes.Requests += int(t.requests - t.successes - t.counted)
		}
	}
	for key, requests := range s.suspects {
		if isScanner(s.clients[key.client]) {
			a.forget(key.entry, key.status, requests)
		}
	}
	probes.IsIncomplete, a.scanners = s.areTooMany, scanners{}
	return probes
}
