// Package replay asks an origin whether it answers a logged URL and its
// canonical form alike.
package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A Pair is a logged request, and what a handler makes of it.
type Pair struct {
	Decider  *decide.Decider
	Request  decide.Request
	Decision decide.Decision
}

// A Result is what a replay found. Each sampled URL is the same, unstable or a
// difference. Its JSON names are a released interface.
type Result struct {
	Sampled     int          `json:"sampled"`
	Same        int          `json:"same"`
	Unstable    int          `json:"unstable"`
	Skipped     int          `json:"skipped"`
	Differences []Difference `json:"differences"`
	IsCutShort  bool         `json:"incomplete"`
}

// A Difference is a pair that the origin answers differently.
type Difference struct {
	Kind      Kind     `json:"kind"`
	Raw       string   `json:"raw"`
	Canonical string   `json:"canonical"`
	Detail    string   `json:"detail"`
	Findings  []string `json:"findings"`
	Hint      string   `json:"hint"`
}

// A Replayer talks to one origin, one request at a time.
type Replayer struct {
	origin   *origin
	interval time.Duration
	lastSent time.Time

	hasAnswered bool
	failures    int // in a row: no answer, 429 or 5xx
}

// New returns a Replayer that sends at most rate requests a second.
func New(address string, rate float64) (*Replayer, error) {
	const slowest = 0.001
	if !(rate >= slowest) { // and not NaN
		return nil, fmt.Errorf("--rate %v is out of range; give %v or more", rate, slowest)
	}
	o, err := parseOrigin(address)
	return &Replayer{origin: o, interval: time.Duration(float64(time.Second) / rate)}, err
}

// Run replays the pairs. If it is stopped, by ctx or by a failing origin, it
// returns what it has found and says why.
func (r *Replayer) Run(ctx context.Context, pairs []Pair, progress func(done int)) (Result, error) {
	result := Result{Differences: []Difference{}}
	for i, p := range pairs {
		progress(i)
		answers, err := r.ask(ctx, p)
		if err != nil {
			result.IsCutShort = true
			return result, fmt.Errorf("the replay stopped after %d of %d URLs: %w", i, len(pairs), err)
		}
		result.Sampled++
		switch kind, detail := p.compare(answers); kind {
		case same:
			result.Same++
		case unstable:
			result.Unstable++
		default:
			result.Differences = append(result.Differences, p.difference(kind, detail))
		}
	}
	return result, nil
}

// The control is the logged target again. It shows what changes by itself.
type answers struct{ raw, canonical, control answer }

func (r *Replayer) ask(ctx context.Context, p Pair) (all answers, err error) {
	if all.raw, err = r.get(ctx, p.Request.Host, p.Request.Target); err != nil {
		return all, err
	}
	if all.canonical, err = r.get(ctx, p.Decision.Host, p.Decision.Forward); err != nil {
		return all, err
	}
	all.control, err = r.get(ctx, p.Request.Host, p.Request.Target)
	return all, err
}

// Three URLs in a row: one page that is broken in both spellings is no outage.
const mostFailures = 9

// get fails only if the replay must stop.
func (r *Replayer) get(ctx context.Context, host, target string) (answer, error) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(r.lastSent.Add(r.interval))):
	}
	var got answer
	var err error
	if ctx.Err() == nil {
		r.lastSent = time.Now()
		got, err = r.origin.get(ctx, host, target)
	}
	if ctx.Err() != nil {
		return got, errors.New("it was interrupted")
	}
	if err == nil && got.status != http.StatusTooManyRequests && got.status < http.StatusInternalServerError {
		r.hasAnswered, r.failures = true, 0
		return got, nil
	}
	r.failures++
	switch {
	case errors.Is(err, errCannotConnect) && !r.hasAnswered:
		return got, err
	case r.failures < mostFailures:
		return got, nil
	case err != nil:
		return got, fmt.Errorf("the origin has stopped answering: %w", err)
	}
	return got, fmt.Errorf("the origin keeps answering 429 or 5xx, last %d; try a lower --rate", got.status)
}

func (p Pair) difference(kind Kind, detail string) Difference {
	d := Difference{Kind: kind, Detail: detail, Findings: p.Decision.FindingNames()}
	d.Raw, d.Canonical = p.Decider.Shown(p.Request.Target, p.Decision.Forward)
	d.Hint = config.Hint(p.Decider.LinesToAvoid(func(trial *decide.Decider) []config.Change {
		return trial.Changes(p.Request.Target)
	}))
	return d
}
