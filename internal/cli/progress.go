package cli

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// terminal returns nil unless w is a terminal.
func terminal(w io.Writer) *os.File {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return file
	}
	return nil
}

// progress keeps one line up to date on a terminal, once a run has lasted a second.
type progress struct {
	terminal *os.File // nil if standard error is not one
	due      time.Time
	isShown  bool
}

const eraseLine = "\r\x1b[K"

func newProgress(w io.Writer) *progress {
	return &progress{terminal: terminal(w), due: time.Now().Add(time.Second)}
}

func (p *progress) show(text string) {
	if p.terminal == nil || time.Now().Before(p.due) {
		return
	}
	p.due, p.isShown = time.Now().Add(200*time.Millisecond), true
	fmt.Fprint(p.terminal, eraseLine+text)
}

func (p *progress) clear() {
	if p.isShown {
		fmt.Fprint(p.terminal, eraseLine)
	}
}
