// Package audit works out what a config would do to logged traffic.
//
// It keeps each distinct request once, with a summary of the responses that it got.
// So memory follows the distinct URLs and not the number of lines, and other
// settings can be tried on the same traffic when the log has ended.
//
// Requests and cache keys are told apart by 64-bit hashes. Among a million URLs,
// two share a hash once in 30 million runs.
package audit

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A Directive is one canonicalize handler of the config.
type Directive struct {
	*decide.Decider
	Number     int    // as --handler counts
	Where      string // the matchers around it
	HasMatcher bool
	sections   []string // the prefixes of a directive that the advice adds

	AccessRules *check.AccessRules // nil without a config
	Handlers    []*routes.Handler  // itself, and any alike that it stands for
}

// NoDirective is the index for a request that reaches no handler.
const NoDirective = -1

// A RouteFunc returns the index of the directive that gets a request, and changes
// the request as the rewrites before that directive would.
type RouteFunc func(*decide.Request) (directive int, err error)

// An Audit takes in requests, and then gives a Report.
type Audit struct {
	directives []Directive
	route      RouteFunc
	redactor   logtext.Redactor

	traffic
	seen     map[uint64]int32 // the index of each distinct request's entry
	classes  []class
	classIDs map[classKey]int32
	examples map[normalize.Found][]Example
	used     []int // the directives that got a request

	commonViews map[string]*view // by id: those that the report needs anyway, and the advice often does

	own      ownLog
	scanners scanners
	sections sections
	differs  map[int32]bool // the entries for which a replay found a difference

	skipped      int
	skippedLines []string
}

var seed = maphash.MakeSeed()

func hash[T comparable](v T) uint64 { return maphash.Comparable(seed, v) }

// A class is all the requests with one outcome, one set of findings and one set of changes.
type class struct {
	outcome decide.Outcome
	found   []normalize.Found
	hint    string // of a rejection
	changes []changeKind
}

func (c *class) isChange() bool {
	return c.outcome == decide.Rewritten || c.outcome == decide.Redirected
}

type classKey struct {
	outcome      decide.Outcome
	target, host normalize.Findings
	rejection    normalize.Found
	hint, listed string
	inHeader     uint64 // a sum of the hashes of findings
}

// New returns an Audit of what the directives would do.
func New(directives []Directive, route RouteFunc, redactor logtext.Redactor) *Audit {
	return &Audit{
		directives:  directives,
		route:       route,
		redactor:    redactor,
		traffic:     newTraffic(),
		commonViews: map[string]*view{},
		own:         ownLog{counts: map[ownEntry]*ownCount{}},
		scanners:    scanners{clients: map[client]*tally{}, suspects: map[suspect]uint32{}},
		seen:        map[uint64]int32{},
		classIDs:    map[classKey]int32{},
		examples:    map[normalize.Found][]Example{},
	}
}

// Skip counts a line that could not be read.
func (a *Audit) Skip(file string, line int) {
	const shown = 5
	a.skipped++
	if a.skipped <= shown {
		a.skippedLines = append(a.skippedLines, fmt.Sprintf("%s:%d", file, line))
	}
}

// Add counts a request. It fails if the request cannot be routed.
func (a *Audit) Add(r accesslog.Request) error {
	if r.IsOwn {
		a.own.hold(&r)
		return nil
	}
	method := r.Method
	if decide.IsRetrieval(method) {
		method = "GET" // a cache answers a HEAD from the same object
	}
	// The scheme counts, because host:443 is canonical under one and not under the other.
	id := hash([...]string{method, r.Scheme, r.Host, r.Target})
	if r.Fields != (accesslog.Fields{}) {
		id += hash(r.Fields)
	}
	i, ok := a.seen[id]
	if !ok {
		request := decide.Request{Method: method, Scheme: r.Scheme, Host: r.Host, Target: r.Target}
		directive, err := a.route(&request)
		if err != nil {
			return err
		}
		i = a.addEntry(r, request, directive)
		a.seen[id] = i
		a.classify(i)
	}
	a.observe(i, &r)
	if r.Client != "" {
		c := client(hash(r.Client)) | 1
		a.observeClient(i, c, &r)
		a.observeScanner(i, c, &r)
	}
	return nil
}

// Distinct returns how many distinct requests there have been.
func (a *Audit) Distinct() int { return len(a.entries) }

// decide returns what a Decider makes of an entry. A nil one changes nothing.
func (a *Audit) decide(d *decide.Decider, i int32) (decide.Request, decide.Decision) {
	r := a.request(i)
	decision := decide.Decision{Canonical: r.Target, Forward: r.Target, Host: r.Host}
	if d != nil {
		decision = d.Request(&r)
	}
	if decision.Rejection == nil {
		if logged := a.loggedRejection(d, a.headAt(i).fields); logged != nil {
			decision = decide.Decision{Outcome: decide.Rejected, Rejection: logged}
		}
	}
	return r, decision
}

// deciderOf returns the configured Decider of an entry, or nil.
func (a *Audit) deciderOf(i int32) *decide.Decider {
	if directive := a.headAt(i).directive; directive != NoDirective {
		return a.directives[directive].Decider
	}
	return nil
}

func (a *Audit) classify(i int32) {
	d := a.deciderOf(i)
	r, decision := a.decide(d, i)
	key := classKey{outcome: decision.Outcome, target: decision.TargetFindings, host: decision.HostFindings}
	if decision.Rejection != nil {
		key.rejection, key.hint = decision.Rejection.Cause.Found, decision.Rejection.Hint
	} else if isChangedBy(decision, r) {
		key.listed = listedChanges(d, r.Target, decision)
	}
	for f := range decision.Findings() {
		if f.Component == policy.Header {
			key.inHeader += hash(f)
		}
	}
	id, ok := a.classIDs[key]
	if !ok {
		c := class{outcome: decision.Outcome, found: slices.Collect(decision.Findings()), hint: key.hint}
		if c.isChange() {
			c.changes = changesOf(d, decision)
			for line := range strings.Lines(key.listed) {
				c.changes = append(c.changes, changeKind(strings.TrimSpace(line)))
			}
		}
		id = int32(len(a.classes))
		a.classes, a.classIDs[key] = append(a.classes, c), id
	}
	a.entries[i].class = id
	if c := &a.classes[id]; c.outcome != decide.Rejected {
		for _, f := range c.found {
			a.offerExample(i, f, len(c.found))
		}
	}
}

// policyIDs returns the ids of the directives that got a request.
func (a *Audit) policyIDs() string {
	var ids []string
	for _, directive := range a.used {
		if id := a.directives[directive].PolicyID; !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return cmp.Or(strings.Join(ids, ","), "none")
}

func (a *Audit) usedDirectives() (used []int) {
	for directive := range a.directives {
		if slices.ContainsFunc(a.heads, func(h head) bool { return h.directive == directive }) {
			used = append(used, directive)
		}
	}
	return used
}
