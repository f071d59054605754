package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/audit"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// source holds the flags that say where the policy comes from.
type source struct {
	config, adapter    string
	envFiles           []string
	handler            int
	mode, preset, host string
}

func (s *source) addFlags(cmd *cobra.Command) {
	flags := cmd.PersistentFlags()
	flags.StringVarP(&s.config, "config", "c", "", "Take the policy from this Caddyfile or JSON config")
	flags.StringVarP(&s.adapter, "adapter", "a", "", "The config adapter to use, as for caddy run")
	flags.StringSliceVar(&s.envFiles, "envfile", nil, "Environment file(s) to load before the config")
	flags.IntVar(&s.handler, "handler", 0, "Use this one of the config's handlers for every input, from 1")
	flags.StringVar(&s.mode, "mode", "", "The mode: "+config.List(policy.Choices[policy.Mode]()))
	presets := config.List(policy.Choices[policy.Preset]())
	flags.StringVar(&s.preset, "preset", "", "Presets, separated by commas: "+presets)
	flags.StringVar(&s.host, "host", "", "The host of inputs that have none")
}

func (s *source) load(cmd *cobra.Command) (h *handlers, err error) {
	isGiven := cmd.Flags().Changed
	switch {
	case !httpguts.ValidHostHeader(s.host):
		return nil, fmt.Errorf("--host %q is not a host; give one such as example.com", s.host)
	case isGiven("config") && (isGiven("mode") || isGiven("preset")):
		return nil, errors.New("give either --config, or --mode and --preset")
	case isGiven("config"):
		if h, err = s.fromConfig(isGiven("handler")); err != nil {
			return nil, fmt.Errorf("config %s: %w", s.config, err)
		}
	default:
		for _, flag := range []string{"handler", "adapter", "envfile"} {
			if isGiven(flag) {
				return nil, fmt.Errorf("--%s needs --config", flag)
			}
		}
		if h, err = s.fromFlags(); err != nil {
			return nil, err
		}
	}
	h.host = s.host
	for _, warning := range h.warnings {
		cmd.PrintErrln("warning:", warning)
	}
	return h, nil
}

func (s *source) fromFlags() (*handlers, error) {
	settings := config.Settings{Policy: policy.Policy{Mode: policy.Mode(s.mode)}}
	for preset := range strings.FieldsSeq(strings.ReplaceAll(s.preset, ",", " ")) {
		settings = settings.With(config.AddPreset(settings.Policy, policy.Preset(preset)))
	}
	d, err := decide.New(settings)
	return &handlers{directives: []audit.Directive{{Decider: d}}}, err
}

func (s *source) readModel() (*routes.Config, error) {
	for _, name := range s.envFiles {
		if err := loadEnvFile(name); err != nil {
			return nil, fmt.Errorf("--envfile %s: %w", name, err)
		}
	}
	text, err := readConfig(s.config, s.adapter)
	if err != nil {
		return nil, err
	}
	return routes.Parse(text)
}

func (s *source) fromConfig(isPicked bool) (*handlers, error) {
	model, err := s.readModel()
	if err != nil {
		return nil, err
	}
	h, err := newHandlers(model)
	switch {
	case err != nil:
		return nil, err
	case len(h.directives) == 0:
		return nil, errors.New("it has no canonicalize handler")
	case isPicked && (s.handler < 1 || s.handler > len(h.directives)):
		return nil, fmt.Errorf("it has no handler %d; valid choices:%s", s.handler, h.listing())
	case isPicked:
		h.directives = h.directives[s.handler-1 : s.handler]
		return h, nil
	}
	return h, h.follow(model)
}
