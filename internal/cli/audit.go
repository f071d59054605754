package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/accesslog"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/replay"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
)

type auditOptions struct {
	asJSON   bool
	page     string
	replayAt string
	sample   int
	rate     float64
	header   []string
}

func (o *auditOptions) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&o.asJSON, "json", false, "Print the report as JSON")
	flags.StringVar(&o.page, "html", "", "Also write the report to this file, as one web page")
	flags.StringVar(&o.replayAt, "replay", "", "The site or upstream to ask for changed URLs, such as https://example.com")
	flags.IntVar(&o.sample, "sample", 200, "How many URLs to replay")
	flags.Float64Var(&o.rate, "rate", 10, "The most requests a second for --replay")
	flags.StringArrayVar(&o.header, "header", nil, "A field for --replay to send, as 'Name: value', or @FILE of them")
}

// newReplayer checks the flags before any log is read. It returns nil without --replay.
func (o *auditOptions) newReplayer(cmd *cobra.Command) (*replay.Replayer, error) {
	isGiven := cmd.Flags().Changed
	switch {
	case !isGiven("replay") && (isGiven("sample") || isGiven("rate") || isGiven("header")):
		return nil, errors.New("--sample, --rate and --header need --replay")
	case !isGiven("replay"):
		return nil, nil
	case o.sample < 1:
		return nil, fmt.Errorf("--sample %d is out of range; give 1 or more", o.sample)
	}
	header, err := replay.ParseHeader(o.header)
	if err != nil {
		return nil, err
	}
	return replay.New(o.replayAt, o.rate, header)
}

func (o *auditOptions) run(cmd *cobra.Command, h *handlers, files []string) error {
	replayer, err := o.newReplayer(cmd)
	if err != nil {
		return err
	}
	logs := &logReader{
		audit:    audit.New(h.directives, h.route, h.redactor),
		handlers: h,
		progress: newProgress(cmd.ErrOrStderr()),
	}
	if err = logs.readAll(files, cmd.InOrStdin()); err == nil {
		err = logs.audit.Finish()
	}
	logs.progress.clear()
	if err != nil {
		return err
	}
	report := logs.audit.Report(logs.reader.Formats(), append(logs.reader.Warnings(), logs.warnings...))

	var replayErr error
	if replayer != nil {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
		defer stop()
		replayErr = logs.audit.Replay(ctx, report, replayer, o.sample, func(done, of int) {
			logs.progress.show(fmt.Sprintf("%d of %d URLs replayed", done, of))
		})
		logs.progress.clear()
	}
	if err := cmp.Or(printReport(cmd.OutOrStdout(), report, o.asJSON), o.writePage(report), replayErr); err != nil {
		return err
	}
	if report.Replay != nil && (len(report.Replay.Differences) > 0 || report.Replay.ComparedTooFew()) {
		cmd.SilenceErrors = true // the report has said it
		return errors.New("the replay found differences, or compared too little")
	}
	return nil
}

func (o *auditOptions) writePage(report *audit.Report) error {
	if o.page == "" {
		return nil
	}
	var page bytes.Buffer
	if err := report.WriteHTML(&page); err != nil {
		return err
	}
	return os.WriteFile(o.page, page.Bytes(), 0o644)
}

// A logReader feeds files to an audit.
type logReader struct {
	audit    *audit.Audit
	handlers *handlers
	reader   accesslog.Reader
	progress *progress
	requests int64
	warnings []string
}

// readAll passes over an empty file, which a log rotation leaves, unless all are empty.
func (l *logReader) readAll(files []string, stdin io.Reader) error {
	if len(files) == 0 {
		files = []string{"-"}
	}
	var empty []string
	for _, name := range files {
		shown := logtext.Printable(name)
		if name == "-" {
			shown = "stdin"
		}
		err := l.read(name, shown, stdin)
		if junk, ok := errors.AsType[*accesslog.UnreadableError](err); ok && junk.Text != "" {
			err = fmt.Errorf("%w\nline %d: %s", err, junk.Line, l.handlers.redactor.Line(junk.Text))
		}
		if errors.Is(err, accesslog.ErrEmpty) {
			empty = append(empty, shown)
		} else if err != nil {
			return fmt.Errorf("%s: %w", shown, err)
		}
	}
	if len(empty) == len(files) {
		return fmt.Errorf("%s: %w", strings.Join(empty, ", "), accesslog.ErrEmpty)
	}
	if len(empty) > 0 {
		l.warnings = append(l.warnings, "There is no request in "+strings.Join(empty, ", ")+".")
	}
	return nil
}

func (l *logReader) read(name, shown string, in io.Reader) error {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return errors.Unwrap(err) // the caller names the file
		}
		defer file.Close()
		in = file
	}
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	err := l.reader.Read(stoppableReader{in, ctx}, func(r accesslog.Request) {
		if ctx.Err() != nil {
			return
		}
		r.Host = cmp.Or(r.Host, l.handlers.host)
		if err := l.audit.Add(r); err != nil {
			stop(err)
		}
		if l.requests++; l.requests%16384 == 0 {
			tuneCollector(l.audit.Distinct())
			l.progress.show(humanize.Comma(l.requests) + " requests read, now in " + filepath.Base(shown))
		}
	}, func(line int) { l.audit.Skip(shown, line) })
	return cmp.Or(context.Cause(ctx), err)
}

// tuneCollector lets a small heap grow freely, since every line is garbage. A large
// one is collected early, which costs little because it has hardly any pointers.
func tuneCollector(distinctRequests int) {
	const headroom, bytesPerRequest = 64 << 20, 200
	debug.SetGCPercent(max(30, min(800, 100*headroom/(bytesPerRequest*(distinctRequests+1)))))
}

// A stoppableReader ends the reading of a long log once the audit has failed.
type stoppableReader struct {
	io.Reader
	ctx context.Context
}

func (r stoppableReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
