package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

func checkCommand(s *source) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [--config <path>] [--json]",
		Short: "Says what a config gets wrong, and gives the lines that mend it",
		Long: `Reads a config, by default ./Caddyfile, and starts nothing. For each site it
reports access rules that another spelling can get past, and instances that
cannot do what their settings say. Any problem makes the exit status 1.

For a config with no canonicalize yet, it prints the block that each site needs.`,
		Args: cobra.NoArgs,
	}
	asJSON := cmd.Flags().Bool("json", false, "Print the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		for _, flag := range []string{"handler", "mode", "preset", "host"} {
			if cmd.Flags().Changed(flag) {
				return fmt.Errorf("check reads a whole config, and takes no --%s", flag)
			}
		}
		s.config = cmp.Or(s.config, "Caddyfile")
		report, err := checkConfig(cmd, s)
		if err != nil {
			return fmt.Errorf("config %s: %w", s.config, err)
		}
		if err := printReport(cmd.OutOrStdout(), report, *asJSON); err != nil || len(report.Problems) == 0 {
			return err
		}
		cmd.SilenceErrors = true // the report has said it
		return errors.New("the config has problems")
	}
	return cmd
}

func checkConfig(cmd *cobra.Command, s *source) (*check.Report, error) {
	model, err := s.readModel()
	if err != nil {
		return nil, err
	}
	if len(model.Servers) == 0 {
		return nil, errors.New("it has no HTTP server")
	}
	err = eachInstance(model, func(_ *routes.Server, step *routes.Step, settings config.Settings) error {
		for _, warning := range settings.Warnings() {
			cmd.PrintErrf("warning: the instance for %s: %s\n", step.Describe(), warning)
		}
		return settings.Check()
	})
	if err != nil {
		return nil, err
	}
	return check.Config(model), nil
}
