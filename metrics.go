package canonicalize

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
)

// Caddy makes a new registry for each config. The collectors belong to the
// process, so that their counts survive a reload.
var (
	requestsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "caddy_http_canonicalize_requests_total",
		Help: "Requests checked by the canonicalize handler, by outcome.",
	}, []string{"name", "outcome", "dry_run"})

	findingsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "caddy_http_canonicalize_findings_total",
		Help: "Requests in which the canonicalize handler listed a finding.",
	}, []string{"name", "component", "finding", "treatment"})

	originRedirectsTotal = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "caddy_http_canonicalize_origin_redirects_total",
		Help: "Redirects of the upstream that were followed to avoid a loop, or had campaign parameters restored.",
	}, []string{"name", "action"})

	collectors = []prometheus.Collector{requestsTotal, findingsTotal, originRedirectsTotal}
)

// handlerMetrics holds one directive's counters.
type handlerMetrics struct {
	name               string
	requests           [decide.OutcomeCount]prometheus.Counter
	followed, restored prometheus.Counter

	// findings spares each request the hashing of four labels. It is replaced
	// whole when a finding first occurs, so reading it takes no lock.
	findings atomic.Pointer[[]findingCounter]
}

type findingCounter struct {
	normalize.Found
	prometheus.Counter
}

// registerCollectors may be called again for the same config.
func registerCollectors(registry *prometheus.Registry) error {
	for _, collector := range collectors {
		err := registry.Register(collector)
		if _, isRegistered := errors.AsType[prometheus.AlreadyRegisteredError](err); err != nil && !isRegistered {
			return fmt.Errorf("registering metrics: %w", err)
		}
	}
	return nil
}

func newMetrics(name string, dryRun bool) *handlerMetrics {
	m := &handlerMetrics{
		name:     name,
		followed: originRedirectsTotal.WithLabelValues(name, "followed"),
		restored: originRedirectsTotal.WithLabelValues(name, "restored"),
	}
	m.findings.Store(new([]findingCounter))
	for outcome := range decide.OutcomeCount {
		m.requests[outcome] = requestsTotal.WithLabelValues(name, outcome.String(), strconv.FormatBool(dryRun))
	}
	return m
}

func (m *handlerMetrics) count(d *decide.Decision) {
	m.requests[d.Outcome].Inc()
	for f := range d.Findings() {
		m.counterFor(f).Inc()
	}
}

func (m *handlerMetrics) counterFor(f normalize.Found) prometheus.Counter {
	known := *m.findings.Load()
	for _, c := range known {
		if c.Found == f {
			return c.Counter
		}
	}
	counter := findingsTotal.WithLabelValues(m.name, f.Component.String(), f.Finding.String(), f.Treatment.String())
	// If two requests race here, the loser's finding is added the next time.
	m.findings.Store(new(append(slices.Clip(known), findingCounter{f, counter})))
	return counter
}
