package canonicalize

import (
	"sync"
	"weak"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/routes"
)

// site is what an instance needs to know of the config around it.
type site struct {
	headerLimit int

	// The placeholders, beside the root, that tell the error routes where files are.
	fileLocators []string
}

// surveyed holds the routes of the server that Caddy is provisioning. Only its
// first instance can still read them all, so it leaves them here for the others.
var surveyed struct {
	sync.Mutex
	server       weak.Pointer[caddyhttp.Server]
	fileLocators [][]string // by route
}

// surveySite also warns, once for each server, of instances that can never run.
func surveySite(ctx caddy.Context, logger *zap.Logger) site {
	server, ok := ctx.Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
	if !ok {
		return site{}
	}
	surveyed.Lock()
	defer surveyed.Unlock()
	if surveyed.server.Value() != server {
		surveyed.server, surveyed.fileLocators = weak.Make(server), surveyServer(server, logger)
	}
	s := site{headerLimit: server.MaxHeaderBytes}
	if i := routes.Loading(server.Routes); i >= 0 {
		s.fileLocators = surveyed.fileLocators[i]
		return s
	}
	for _, locators := range surveyed.fileLocators { // any site may invoke a named route
		s.fileLocators = append(s.fileLocators, locators...)
	}
	return s
}

func surveyServer(server *caddyhttp.Server, logger *zap.Logger) (fileLocators [][]string) {
	primary := routes.NotYetLoaded(server.Routes)
	var errorRoutes []*routes.Route
	if server.Errors != nil {
		errorRoutes = routes.NotYetLoaded(server.Errors.Routes)
	}
	for _, u := range append(routes.FindUnreachable(primary), routes.FindUnreachable(errorRoutes)...) {
		logger.Warn("a canonicalize instance can never run, because an earlier one takes all its requests",
			zap.String("instance", u.For), zap.String("earlier", u.TakenBy), zap.String("hint", u.Hint))
	}
	fileLocators = make([][]string, len(primary))
	named := map[string]*routes.Route{}
	for name, route := range server.NamedRoutes {
		named[name] = routes.NotYetLoaded(caddyhttp.RouteList{*route})[0]
	}
	roots := routes.ErrorRoots(errorRoutes, named)
	for i := 0; i < len(primary) && len(errorRoutes) > 0; i++ {
		fileLocators[i] = routes.FileLocators(primary[i:], named, roots)
	}
	return fileLocators
}
