// Package cli is "caddy canonicalize": the filter, explain, audit and check.
package cli

import (
	"io"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

// Canonicalize is the command, for Caddy to register.
var Canonicalize = caddycmd.Command{
	Name:  "canonicalize",
	Usage: "[--config <path> [--handler <n>] | --mode <mode> --preset <name>] [--form | URL...]",
	Short: "Prints the canonical form of URLs, explains one, audits a log, or checks a config",
	Long: `
Prints one line for each URL given, or for each line of standard input: what
the canonicalize handler would send upstream, and so the key of a cache there.

An input that starts with / is a request target, one with a scheme is a whole
URL, and any other is a relative path. A rejected or blank input gives an empty
line. A rejection also goes to standard error, and makes the exit status 1.`,
	CobraFunc: configure,
}

type runFunc func(cmd *cobra.Command, handlers *handlers, args []string) error

func configure(cmd *cobra.Command) {
	source := new(source)
	source.addFlags(cmd)
	withHandlers := func(run runFunc) func(*cobra.Command, []string) error {
		return func(cmd *cobra.Command, args []string) error {
			handlers, err := source.load(cmd)
			if err != nil {
				return err
			}
			return run(cmd, handlers, args)
		}
	}

	isForm := cmd.Flags().Bool("form", false, "Normalize a form body from standard input")
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = withHandlers(func(cmd *cobra.Command, h *handlers, args []string) error {
		if *isForm {
			return filterForm(cmd, h, args)
		}
		return filter(cmd, h, args)
	})

	explain := &cobra.Command{
		Use:   "explain URL",
		Short: "Shows each finding in a URL, what is done, and the setting that changes that",
		Args:  cobra.ExactArgs(1),
		RunE: withHandlers(func(cmd *cobra.Command, h *handlers, args []string) error {
			text, err := explain(h, args[0])
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		}),
	}

	audit := &cobra.Command{
		Use:   "audit [--json] [--html FILE] [--replay URL] [FILE...]",
		Short: "Shows what a policy would break, change and gain on logged traffic",
		Long: `Reads access logs, the handler's own log or lists of URLs, from files or standard
input. Reports whether the policy is safe to enforce, what it would reject and
change, how many cache keys it would merge, and which settings to use.

No URL is requested, unless --replay names a site. That site is then asked for
a sample of the URLs that the policy changes, in both forms.`,
	}
	var options auditOptions
	options.addFlags(audit)
	audit.RunE = withHandlers(options.run)

	cmd.AddCommand(explain, audit, checkCommand(source))
}
