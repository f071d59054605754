package canonicalize

import (
	"sync"
	"weak"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// surveyed holds the server that Caddy is provisioning. Only its first
// instance can still read all its routes.
var surveyed struct {
	sync.Mutex
	server weak.Pointer[caddyhttp.Server]
}

// surveySite warns, once for each server, of instances that can never run.
func surveySite(server *caddyhttp.Server, logger *zap.Logger) {
	surveyed.Lock()
	defer surveyed.Unlock()
	if surveyed.server.Value() == server {
		return
	}
	surveyed.server = weak.Make(server)
	var errorRoutes []*routes.Route
	if server.Errors != nil {
		errorRoutes = routes.NotYetLoaded(server.Errors.Routes)
	}
	for _, u := range append(routes.FindUnreachable(routes.NotYetLoaded(server.Routes)), routes.FindUnreachable(errorRoutes)...) {
		logger.Warn("a canonicalize instance can never run, because an earlier one takes all its requests",
			zap.String("instance", u.For), zap.String("earlier", u.TakenBy), zap.String("hint", u.Hint))
	}
}
