package normalize

import (
	"io"
	"sync"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// work is the state of one call. Its buffers are pooled, which is why only a
// changed result allocates.
type work struct {
	n   *Normalizer
	out []byte

	found      findingSets
	placed     *findingSets // the findings whose place matters; usually n.rejected
	rejection  Mark         // the first of those that the policy rejects, which ends the call
	respelling Mark         // the first of the others
	disguise   Disguise     // if that is the rejection
	marks      []Mark

	explaining bool // visit every piece, and keep a mark for every finding
	keepDots   bool // the current path's dot segments stay

	// If there is a sink, a long piece is written to it in parts.
	sink    io.Writer
	sinkErr error

	decoded, composed []byte
	segments          []segment
	pairs, pairsByKey []pair
	sortKeys          []byte

	// For the param settings.
	infos          []pairInfo
	entries, items []entry
	keys           []byte
}

var workPool = sync.Pool{New: func() any { return new(work) }}

func (n *Normalizer) start() *work {
	w := workPool.Get().(*work)
	w.n, w.out, w.found, w.placed = n, w.out[:0], findingSets{}, &n.rejected
	w.rejection, w.respelling, w.disguise = Mark{}, Mark{}, Disguise{}
	return w
}

// release leaves buffers that one large input has grown to the collector. In
// the pool of a busy server they would stay for good.
func (w *work) release() {
	const (
		largestPooled         = 512 << 10
		segmentSize, pairSize = 16, 32
		infoSize, entrySize   = 32, 24
	)
	size := cap(w.out) + cap(w.decoded) + cap(w.composed) + cap(w.sortKeys) +
		segmentSize*cap(w.segments) + pairSize*(cap(w.pairs)+cap(w.pairsByKey)) +
		cap(w.keys) + infoSize*cap(w.infos) + entrySize*(cap(w.entries)+cap(w.items))
	if size <= largestPooled {
		workPool.Put(w)
	}
}

// note records a finding about length bytes of the input.
func (w *work) note(c policy.Component, f policy.Finding, offset, length int) {
	w.found[c] |= bit(f)
	if w.needsPlace(c, bit(f)) {
		w.notePlace(c, f, offset, length)
	}
}

// needsPlace reports whether it matters where one of these findings stands.
func (w *work) needsPlace(c policy.Component, found findingSet) bool {
	return w.placed[c]&found != 0 || w.explaining
}

func (w *work) notePlace(c policy.Component, f policy.Finding, offset, length int) {
	w.place(Mark{Found: Found{c, f, w.n.rules.Treatment(c, f)}, Offset: offset, Length: length}, w.placed[c].has(f))
}

// place keeps a mark as the rejection or the first normalizing, if it counts for those, and for Explain.
func (w *work) place(mark Mark, counts bool) {
	if counts && !w.isRejected() {
		if mark.Treatment == policy.Reject {
			w.rejection = mark
		} else {
			w.respelling, w.placed = mark, &w.n.rejected // the rest can go by the table again
		}
	}
	if w.explaining {
		w.marks = append(w.marks, mark)
	}
}

func (w *work) isRejected() bool { return w.rejection.Finding != 0 }

// stopped reports that the rest of the input cannot change the result.
func (w *work) stopped() bool { return w.isRejected() && !w.explaining }

// looksFor reports whether a finding that is costly to detect matters.
func (w *work) looksFor(c policy.Component, f policy.Finding) bool {
	return w.n.listed[c].has(f) || w.explaining
}

// limited runs a step on length bytes of input, and holds both the input and
// the step's output to a limit.
func (w *work) limited(length, limit int, step func()) {
	start := len(w.out)
	if length <= limit {
		step()
	}
	if length > limit || len(w.out)-start > limit {
		w.note(policy.Target, policy.TooLong, 0, 0)
	}
}

func (w *work) hasPartForSink() bool { return w.sink != nil && len(w.out) >= sinkPartSize }

// flush empties w.out into the sink, and reports whether that still works.
func (w *work) flush() bool {
	if w.sinkErr == nil {
		_, w.sinkErr = w.sink.Write(w.out)
	}
	w.out = w.out[:0]
	return w.sinkErr == nil
}

// findings returns what a Result lists, and the rejection if there is one.
func (w *work) findings() (findings Findings, err error) {
	if w.isRejected() {
		findings.add(w.n.rules, w.rejection.Component, w.rejection.Finding)
		findings.high |= isRejection
		return findings, &Error{w.rejection.Found, w.rejection.Offset, w.disguise, w.rejection.Param}
	}
	for c, set := range &w.found {
		for f := range (set & w.n.listed[c]).all {
			findings.add(w.n.rules, policy.Component(c), f)
		}
	}
	return findings, nil
}

// finish releases w and returns its result, which is input itself if nothing
// changed.
func (w *work) finish(input string) (res Result, err error) {
	res.Findings, err = w.findings()
	if err == nil {
		res.Canonical = input
		if string(w.out) != input {
			res.Canonical = string(w.out)
		}
	}
	w.release()
	return res, err
}
