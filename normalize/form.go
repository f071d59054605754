package normalize

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A FormReader normalizes an application/x-www-form-urlencoded body as it is
// read. Names and values get the query's rules; no parameter is removed or moved.
//
// It holds one parameter at a time, so its memory is bounded by the longest parameter,
// and its output does not depend on how the source is chunked.
type FormReader struct {
	source  *bufio.Reader
	maxPair int
	work    work

	offset int    // of the next parameter in the body
	unread []byte // the end of work.out
	err    error
}

// Form returns a reader of the canonical form of a body. A parameter of more than
// maxPair bytes, or of more than 256 MiB, is rejected as too_long.
func (n *Normalizer) Form(body io.Reader, maxPair int) *FormReader {
	const longestPair = 256 << 20
	return &FormReader{
		source:  bufio.NewReader(body),
		maxPair: min(maxPair, longestPair),
		work:    work{n: n, placed: &n.rejected},
	}
}

// CopyForm writes the canonical form of a body to dst, as [Normalizer.Form]
// would read it. It stops at the first rejection or error. It does not hold a
// parameter's canonical form, which can be nine times as long as the parameter, so dst
// may have got a part of a rejected parameter.
func (n *Normalizer) CopyForm(dst io.Writer, body io.Reader, maxPair int) (Findings, error) {
	r := n.Form(body, maxPair)
	r.work.sink = dst
	for {
		err := r.nextPair()
		isLast := err == io.EOF //nolint:errorlint // a wrapped EOF is not the body's end
		switch {
		case err != nil && !isLast:
			return r.Findings(), err
		case !r.work.flush() || isLast:
			return r.Findings(), r.work.sinkErr
		}
	}
}

// Read returns the parameters before a rejected one, and then an [*Error] whose
// offset counts from the start of the body.
func (r *FormReader) Read(p []byte) (int, error) {
	filled := 0
	for filled < len(p) {
		if len(r.unread) == 0 {
			// Wait on the source only while there is nothing to return.
			mustWait := filled > 0 && !r.hasBufferedPair()
			if r.err != nil || mustWait {
				break
			}
			r.err = r.nextPair()
		}
		n := copy(p[filled:], r.unread)
		filled, r.unread = filled+n, r.unread[n:]
	}
	if filled > 0 || len(r.unread) > 0 {
		return filled, nil
	}
	return 0, r.err
}

// Findings returns what was found in the parameters read so far.
func (r *FormReader) Findings() Findings {
	findings, _ := r.work.findings() // Read reports the rejection
	return findings
}

func (r *FormReader) hasBufferedPair() bool {
	buffered, _ := r.source.Peek(r.source.Buffered()) // cannot fail: it reads nothing
	return slices.Contains(buffered, '&')
}

// nextPair normalizes one parameter into r.unread. It returns io.EOF with the last.
func (r *FormReader) nextPair() error {
	w := &r.work
	w.out = w.out[:0]
	pair, readErr := r.readPair()
	switch {
	case len(pair) > r.maxPair:
		w.note(policy.Form, policy.TooLong, 0, 0)
	case readErr != nil && readErr != io.EOF: //nolint:errorlint // a wrapped EOF is not the body's end
		return readErr
	default:
		w.pair(&w.n.formName, &w.n.formValue, pair, 0)
	}
	if w.isRejected() {
		w.rejection.Offset += r.offset
		_, err := w.findings()
		return err
	}
	if readErr == nil {
		w.out = append(w.out, '&')
	}
	r.offset += len(pair) + 1
	r.unread = w.out
	return readErr
}

// readPair reads up to the next &, but not far past maxPair.
func (r *FormReader) readPair() (string, error) {
	var pair strings.Builder
	for {
		chunk, err := r.source.ReadSlice('&')
		if err == nil {
			chunk = chunk[:len(chunk)-1]
		}
		// Growing fourfold leaves less garbage behind a long parameter than append would.
		if size := pair.Len() + len(chunk); pair.Len() > 0 && size > pair.Cap() {
			sofar := pair.String()
			pair.Reset()
			pair.Grow(min(4*size, r.maxPair+r.source.Size()))
			pair.WriteString(sofar)
		}
		pair.Write(chunk)
		if !errors.Is(err, bufio.ErrBufferFull) || pair.Len() > r.maxPair {
			return pair.String(), err
		}
	}
}
