package cli

import (
	"cmp"
	"errors"
	"fmt"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

func checkCommand(s *source) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [--config <path>] [--json]",
		Short: "Finds URLs that get past a config's access rules",
		Long: `Reads a config, by default ./Caddyfile, and starts nothing. For each site it
shows requests that get past an access rule, and canonicalize directives that
cannot do what their settings say. Each problem comes with the lines to paste.

For a config with no canonicalize yet, it prints the block that each site needs.

The exit status is 1 if there is a problem, and 2 if the config cannot be read.`,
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
			// Caddy exports no other way to set an exit status.
			fail := func(caddycmd.Flags) (int, error) { return 2, nil }
			cmd.PrintErrf("Error: config %s: %v\n", s.config, err)
			cmd.SilenceErrors = true
			return caddycmd.WrapCommandFuncForCobra(fail)(cmd, nil)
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
	err = eachDirective(model, func(_ *routes.Server, step *routes.Step, settings config.Settings) error {
		for _, warning := range settings.Warnings() {
			cmd.PrintErrf("warning: the directive for %s: %s\n", step.Describe(), warning)
		}
		return settings.Check()
	})
	if err != nil {
		return nil, err
	}
	return check.Config(model), nil
}
