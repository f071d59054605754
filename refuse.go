package canonicalize

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, refusal *decide.Refusal, isForForm bool) error {
	w.Header().Set("Cache-Control", "no-store")
	if isForForm && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or net/http would wait for the rest of the body first
	}
	status := http.StatusBadRequest
	if err := refusal.ReadErr; err != nil {
		if earlier, ok := errors.AsType[caddyhttp.HandlerError](err); ok { // such as request_body's 413
			return h.fail(r, earlier.StatusCode, earlier)
		}
		return h.fail(r, status, fmt.Errorf("reading the form body: %w", err))
	}
	cause := &refusal.Cause
	w.Header().Set("Canonicalize-Error", fmt.Sprintf("%s; offset=%d", cause.Found, cause.Offset))
	switch {
	case cause.Finding == policy.TooLong && cause.Component == policy.Form:
		status = http.StatusRequestEntityTooLarge
	case cause.Finding == policy.TooLong && cause.Component == policy.Target:
		status = http.StatusRequestURITooLong
	}
	return h.fail(r, status, cause)
}

// nowhere is a folder that cannot exist, and names no file system.
const nowhere = os.DevNull + "/not-set-before-canonicalize"

// fail hands the request to the error routes.
//
// By default the handler runs before root, fs, vars and map, so their values are
// not set yet. To file_server an unset root means the working directory, and
// "try_files {path}" in handle_errors would serve any file in it. So they are
// set to a place that has no files. An error route can still set its own.
func (h *Handler) fail(r *http.Request, status int, err error) error {
	ctx := r.Context()
	repl, _ := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	for _, placeholder := range append([]string{"http.vars.root"}, h.site.fileLocators...) {
		if name, isVar := strings.CutPrefix(placeholder, "http.vars."); isVar {
			if caddyhttp.GetVar(ctx, name) == nil {
				caddyhttp.SetVar(ctx, name, nowhere)
			}
		} else if _, isSet := repl.Get(placeholder); !isSet {
			repl.Set(placeholder, nowhere)
		}
	}
	// Unwrapped: handle_errors does not look inside a wrapped error for its status.
	return caddyhttp.Error(status, err)
}
