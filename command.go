package canonicalize

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/command"
)

func init() {
	caddycmd.RegisterCommand(command.Canonicalize)
}
