package canonicalize

import (
	"sync"
	"weak"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/check"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// surveyed holds the server that Caddy is provisioning, so that only the first of its instances checks it.
var surveyed struct {
	sync.Mutex
	server weak.Pointer[caddyhttp.Server]
}

// surveySite warns, once for each server, of the problems in its routes.
func surveySite(server *caddyhttp.Server, logger *zap.Logger) {
	surveyed.Lock()
	defer surveyed.Unlock()
	if surveyed.server.Value() == server {
		return
	}
	surveyed.server = weak.Make(server)
	problems, err := check.AtLoad(func() *routes.Server { return routes.FromLoading(server) })
	if err != nil {
		logger.Warn("the config is loaded, but could not be checked", zap.Error(err))
	}
	for _, p := range problems {
		message := "caddy canonicalize check finds a problem in this config"
		fields := []zap.Field{
			zap.String("kind", string(p.Kind)), zap.String("site", p.Site),
			zap.String("detail", p.Detail), zap.String("hint", p.Hint),
		}
		if p.Kind == check.Unreachable {
			message = "a canonicalize instance can never run, because an earlier one takes all its requests"
			fields = append(fields, zap.String("instance", p.Instance), zap.String("earlier", p.Earlier))
		}
		logger.Warn(message, fields...)
	}
}
