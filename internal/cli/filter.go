package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// filter writes one line for each input, an empty one for a rejected or blank
// input, so that the two stay aligned.
func filter(cmd *cobra.Command, h *handlers, args []string) error {
	f := &lineFilter{handlers: h, out: bufio.NewWriter(cmd.OutOrStdout()), messages: cmd.ErrOrStderr()}
	f.isForTerminal = terminal(cmd.OutOrStdout()) != nil
	var err error
	if len(args) == 0 {
		longest := 0
		for _, directive := range h.directives {
			// Room for a whole URL's other parts, so that the engine gives the verdict.
			longest = max(longest, 2*directive.Engine.Rules().MaxLength()+64<<10)
		}
		err = lines.Each(flushingReader{cmd.InOrStdin(), f.out}, longest, f.write)
	}
	for i := 0; i < len(args) && err == nil; i++ {
		err = f.write(lines.Line{Number: i + 1, Text: args[i]})
	}
	if err := errors.Join(err, f.out.Flush()); err != nil || !f.hasRejected {
		return err
	}
	cmd.SilenceErrors = true // each rejection has had its message
	return errors.New("some input was rejected")
}

type lineFilter struct {
	handlers      *handlers
	isForTerminal bool
	out           *bufio.Writer
	messages      io.Writer
	hasRejected   bool
}

func (f *lineFilter) write(line lines.Line) error {
	trimmed := strings.Trim(line.Text, " \t")
	if trimmed != "" && (trimmed != line.Text || strings.Contains(trimmed, "\r")) {
		f.tell(line, "warning: white space at its start or end, or a CR without LF, is taken as part of the URL")
	}
	var decision decide.Decision
	if line.IsTooLong {
		decision.Rejection = decide.TooLong(policy.Target)
	} else if trimmed != "" {
		d, routed, err := f.handlers.forInput(line.Text)
		if err != nil {
			return fmt.Errorf("line %d: %w", line.Number, err)
		}
		if d != nil {
			decision = d.Reference(routed)
		} else {
			decision.Forward = asCaddyForwards(routed)
		}
	}
	if decision.Rejection != nil {
		f.hasRejected = true
		f.tell(line, refusalText(decision.Rejection))
	}
	_, err := f.out.WriteString(f.asText(decision.Forward) + "\n")
	return err
}

// asCaddyForwards returns what the upstream gets for an input that reaches no directive.
func asCaddyForwards(input string) string {
	if parts, ok := rawurl.Split(input); ok {
		parts.Target = asCaddyForwards(parts.RequestTarget())
		return parts.String()
	}
	if u, err := url.ParseRequestURI(input); err == nil {
		return u.RequestURI()
	}
	return escapeUnprintable(input)
}

// asText escapes what could steer a terminal, in the parts of a URL that go on as
// they were sent. The target is a cache key, so it stays byte for byte unless
// the output is a terminal; it never holds an ASCII control byte.
func (f *lineFilter) asText(output string) string {
	parts, isURL := rawurl.Split(output)
	if f.isForTerminal {
		return escapeUnprintable(output)
	}
	if !isURL {
		return output
	}
	for _, part := range []*string{&parts.Userinfo, &parts.Host, &parts.Fragment} {
		*part = escapeUnprintable(*part)
	}
	return parts.String()
}

func escapeUnprintable(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		isPrintable := unicode.IsPrint(r) && (r != utf8.RuneError || size > 1)
		out.WriteString(rawurl.Escape(s[:size], rawurl.UpperHex, func(byte) bool { return !isPrintable }))
		s = s[size:]
	}
	return out.String()
}

// tell flushes first, so that on a terminal a message stands by its line.
func (f *lineFilter) tell(line lines.Line, message string) {
	_ = f.out.Flush() // the next write reports the error
	fmt.Fprintf(f.messages, "line %d: %s\n", line.Number, message)
}

func refusalText(r *decide.Rejection) string {
	return fmt.Sprintf("%v; to allow: %s", &r.Cause, r.Hint)
}

// flushingReader flushes the output before it waits for input, so that a
// program can write a line and read its answer.
type flushingReader struct {
	in  io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.in.Read(p)
}
