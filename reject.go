package canonicalize

import (
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/reroute"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

const (
	// standIn is what handle_errors gets for a rejected URL. It has a folder, so that {dir} names nothing either.
	standIn = "/refused-by-canonicalize/url"

	// noRoot is a folder that cannot exist.
	noRoot = os.DevNull + "/not-set-before-canonicalize"
)

// reject hands the request to handle_errors. Those routes run without the
// site's access rules, so they get a URL that names nothing in place of the client's.
func (h *Handler) reject(w http.ResponseWriter, r *http.Request, res *result, hasReadForm bool) error {
	w.Header().Set("Cache-Control", "no-store")
	if hasReadForm && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or net/http would wait for the rest of the body first
	}
	if cause := &res.Rejection.Cause; res.Rejection.ReadErr == nil {
		w.Header().Set("Canonicalize-Error", fmt.Sprintf("%s; offset=%d", cause.Found, cause.Offset))
	}
	failure := errorFor(res.Rejection)

	// The leading folders let a matcher such as /api/* choose a page. An upstream
	// must not get them, because its router may answer for any name in a protected folder.
	target := standIn
	switch {
	case h.position.HasHarmlessErrorRoutes(r):
		target = decide.PlainFolders(res.sent) + standIn
	case h.position.CanDisarm():
		reroute.Disarm(r)
	default:
		w.WriteHeader(failure.StatusCode)
		return nil
	}
	reroute.SetOriginal(r, "", target)
	reroute.SetTarget(r, "", target)

	// The handler runs before root does, and to file_server an unset root means the working directory.
	if caddyhttp.GetVar(r.Context(), "root") == nil {
		caddyhttp.SetVar(r.Context(), "root", noRoot)
	}
	return failure // unwrapped, because handle_errors does not look inside an error for its status
}

func errorFor(rejection *decide.Rejection) caddyhttp.HandlerError {
	if earlier, ok := errors.AsType[caddyhttp.HandlerError](rejection.ReadErr); ok { // such as request_body's 413
		return caddyhttp.Error(earlier.StatusCode, earlier)
	}
	switch cause := &rejection.Cause; {
	case rejection.ReadErr != nil:
		return caddyhttp.Error(http.StatusBadRequest, fmt.Errorf("reading the form body: %w", rejection.ReadErr))
	case cause.Finding == policy.TooLong && cause.Component == policy.Form:
		return caddyhttp.Error(http.StatusRequestEntityTooLarge, cause)
	case cause.Finding == policy.TooLong && cause.Component == policy.Target:
		return caddyhttp.Error(http.StatusRequestURITooLong, cause)
	default:
		return caddyhttp.Error(http.StatusBadRequest, cause)
	}
}
