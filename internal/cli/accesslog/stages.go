package accesslog

import (
	"io"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
)

// parsed is what some lines have turned out to be.
type parsed struct {
	requests []Request
	skipped  []int // These are line numbers.
}

// readLines lets reading, parsing and the caller's work each have a core.
func (f *file) readLines(text io.Reader) (err error) {
	batches, results := make(chan []lines.Line, 2), make(chan parsed, 2)
	go func() {
		defer close(batches)
		err = sendLines(text, batches)
	}()
	go func() {
		defer close(results)
		for batch := range batches {
			results <- f.parseAll(batch)
		}
	}()
	for result := range results {
		f.passOn(result)
	}
	return err
}

func sendLines(text io.Reader, batches chan<- []lines.Line) error {
	const mostLines, mostBytes = 512, 256 << 10
	var batch []lines.Line
	size := 0
	err := lines.Each(text, MaxLine, func(line lines.Line) error {
		if batch, size = append(batch, line), size+len(line.Text); len(batch) == mostLines || size > mostBytes {
			batches <- batch
			batch, size = make([]lines.Line, 0, mostLines), 0
		}
		return nil
	})
	batches <- batch
	return err
}

func (f *file) parseAll(batch []lines.Line) parsed {
	f.pending = parsed{requests: make([]Request, 0, len(batch))}
	for _, f.line = range batch {
		if f.line.IsTooLong {
			f.count(0, unknown)
		} else {
			f.count(f.parse(f.line.Text))
		}
	}
	return f.pending
}

func (f *file) passOn(p parsed) {
	for _, r := range p.requests {
		f.request(r)
	}
	for _, line := range p.skipped {
		f.skip(line)
	}
}
