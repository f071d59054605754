package canonicalize

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli"
)

func init() {
	caddycmd.RegisterCommand(cli.Canonicalize)
}
