// Package replay asks an upstream whether it answers a logged URL and its
// canonical form alike.
package replay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
)

// A Pair is a logged request, and what a handler makes of it.
type Pair struct {
	Decider  *decide.Decider
	Request  decide.Request // as it reaches the handler
	Decision decide.Decision

	// These are the targets that are sent. Inside handle_path they have the prefix, which those above lack.
	Logged, Canonical string

	Scheme   string // as logged, or ""
	Status   int    // as logged, or 0
	Size     int    // the smallest that the log has for the page, or 0
	WasEmpty bool   // the log shows a response with no body

	scrubber *strings.Replacer
}

// A Result is what a replay found. Each sampled URL is the same, unstable, mismatched
// or a difference. Its JSON names are a released interface.
type Result struct {
	Sampled     int          `json:"sampled"`
	Same        int          `json:"same"`
	Unstable    int          `json:"unstable"`
	Mismatched  int          `json:"mismatched"`
	Skipped     int          `json:"skipped"`
	Mismatches  []Mismatch   `json:"mismatches"` // the most common cause first
	Differences []Difference `json:"differences"`
	IsCutShort  bool         `json:"incomplete"`

	kinds []Kind // by pair

	// These count the pairs that had not failed in the log. Any upstream can give a 404.
	working, workingCompared int
}

// WasCompared reports whether the pair with this index was found the same, or different.
func (r *Result) WasCompared(pair int) bool {
	return pair < len(r.kinds) && r.kinds[pair] != unstable && r.kinds[pair] != mismatched
}

// Compared counts such pairs.
func (r *Result) Compared() int { return r.Same + len(r.Differences) }

// Working returns how many pairs that had not failed in the log were compared, and how many were sampled.
func (r *Result) Working() (compared, sampled int) { return r.workingCompared, r.working }

// ComparedTooFew reports that under half of the sample was compared, or under half of those pairs.
func (r *Result) ComparedTooFew() bool {
	return 2*r.Compared() < r.Sampled || 2*r.workingCompared < r.working
}

func (r *Result) addMismatch(p Pair, got answer) {
	r.Mismatched++
	cause := p.mismatchOf(got)
	i := slices.IndexFunc(r.Mismatches, func(m Mismatch) bool { return m.Cause == cause })
	if i < 0 {
		i = len(r.Mismatches)
		r.Mismatches = append(r.Mismatches, Mismatch{
			Cause: cause, Raw: p.Decider.Redactor.URL(p.Logged),
			Logged: p.Status, Got: got.status, Location: p.shownLocation(got),
		})
	}
	r.Mismatches[i].URLs++
	slices.SortStableFunc(r.Mismatches, func(a, b Mismatch) int { return b.URLs - a.URLs })
}

// A Difference is a pair that the upstream answers differently.
type Difference struct {
	Kind      Kind     `json:"kind"`
	Raw       string   `json:"raw"`
	Canonical string   `json:"canonical"`
	Detail    string   `json:"detail"`
	Excerpt   string   `json:"excerpt,omitempty"` // of a body: the first text that differs
	Findings  []string `json:"findings"`
	Hint      string   `json:"hint"`

	Pair int `json:"-"` // its index
}

// A Replayer talks to one upstream, one request at a time.
type Replayer struct {
	destination *destination
	scrubber    *strings.Replacer
	interval    time.Duration
	lastSent    time.Time

	hasAnswered bool
	failures    int // in a row: no response, 429 or 5xx
}

// New returns a Replayer that sends at most rate requests a second, each with this header.
func New(address string, rate float64, header http.Header) (*Replayer, error) {
	const slowest = 0.001
	if !(rate >= slowest) { // and not NaN
		return nil, fmt.Errorf("--rate %v is out of range; give %v or more", rate, slowest)
	}
	d, err := parseDestination(address, header)
	interval := time.Duration(float64(time.Second) / rate)
	return &Replayer{destination: d, scrubber: newScrubber(header), interval: interval}, err
}

// Run replays the pairs. If it is stopped, by ctx or by a failing upstream, it
// returns what it has found and says why.
func (r *Replayer) Run(ctx context.Context, pairs []Pair, progress func(done int)) (Result, error) {
	result := Result{Mismatches: []Mismatch{}, Differences: []Difference{}}
	for i, p := range pairs {
		progress(i)
		p.scrubber = r.scrubber
		found, first, err := r.ask(ctx, p)
		if err != nil {
			result.IsCutShort = true
			return result, fmt.Errorf("the replay stopped after %d of %d URLs: %w", i, len(pairs), err)
		}
		result.Sampled++
		result.kinds = append(result.kinds, found.Kind)
		if p.Status < http.StatusBadRequest {
			result.working++
			if result.WasCompared(i) {
				result.workingCompared++
			}
		}
		switch found.Kind {
		case same:
			result.Same++
		case unstable:
			result.Unstable++
		case mismatched:
			result.addMismatch(p, first)
		default:
			found.Pair = i
			result.Differences = append(result.Differences, p.described(found))
		}
	}
	return result, nil
}

// rounds gives the order of the requests after the first, which is for the logged
// target. L is that target again, and C the canonical one. A later round confirms
// a difference. Its order is another, so that no form keeps meeting one backend.
var rounds = []string{"CL", "CCL", "LCCL"}

// ask returns what the upstream makes of a pair, and its first response.
func (r *Replayer) ask(ctx context.Context, p Pair) (found Difference, first answer, err error) {
	first, err = r.get(ctx, p.Scheme, p.Request.Host, p.Logged)
	switch {
	case first.status == 0:
		return Difference{Kind: unstable}, first, err
	case err != nil || p.mismatchOf(first) != "":
		return Difference{Kind: mismatched}, first, err
	}
	first.text = p.textOf(first)
	got := answers{raw: []answer{first}}
	for i, round := range rounds {
		for _, spelling := range round {
			all, host, target := &got.raw, p.Request.Host, p.Logged
			if spelling == 'C' {
				all, host, target = &got.canonical, p.Decision.Host, p.Canonical
			}
			a, err := r.get(ctx, p.Scheme, host, target)
			if err != nil {
				return found, first, err
			}
			a.text = p.textOf(a)
			*all = append(*all, a)
		}
		// Only a body needs the last round, to show all that varies in it.
		if found = p.compare(got); found.Kind == same || (i > 0 && found.Kind != Body) {
			break
		}
	}
	return found, first, nil
}

// One page that is broken in both forms is no outage.
const mostFailures = 9

// get fails only if the replay must stop.
func (r *Replayer) get(ctx context.Context, scheme, host, target string) (answer, error) {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(r.lastSent.Add(r.interval))):
	}
	var got answer
	var err error
	if ctx.Err() == nil {
		r.lastSent = time.Now()
		got, err = r.destination.get(ctx, scheme, host, target)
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
		return got, fmt.Errorf("the upstream has stopped responding: %w", err)
	}
	return got, fmt.Errorf("the upstream keeps responding with 429 or 5xx, last %d; try a lower --rate", got.status)
}

func (p Pair) described(d Difference) Difference {
	d.Findings = p.Decision.FindingNames()
	d.Raw, d.Canonical = p.Decider.Shown(p.Logged, p.Canonical)
	d.Hint = config.Hint(p.Decider.LinesToAvoid(func(trial *decide.Decider) []config.Change {
		return trial.NamedChanges(p.Request.Target)
	}))
	return d
}
