package canonicalize

import (
	"maps"
	"net/http"
	"reflect"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// The access log, the error routes and the earlier handlers know only the first request, so
// they must be told what the last one did. A cache may still be using the first one in the
// background, so it is touched only where Caddy is about to read or change it anyway.

const aboutUpstream = "http.reverse_proxy."

// handBackPlaceholders describes the final answer. Placeholders are safe to set from any goroutine.
func handBackPlaceholders(first, last *http.Request, answer http.Header) {
	names := []string{"http.auth.user.id"}
	for name := range strings.FieldsSeq(`status_code status_text duration duration_ms retries upstream.address
		upstream.hostport upstream.host upstream.port upstream.latency upstream.latency_ms upstream.duration
		upstream.duration_ms`) {
		names = append(names, aboutUpstream+name)
	}
	for field := range answer {
		names = append(names, aboutUpstream+"header."+field)
	}
	replacerOf(first).DeleteByPrefix(aboutUpstream)
	copyPlaceholders(replacerOf(first), replacerOf(last), names)
}

// handBackLogSettings lets the last request's log_skip and log_name decide.
func handBackLogSettings(first, last *http.Request) {
	if server := serverOf(first); server == nil || server.Logs == nil {
		return
	}
	for _, name := range []string{
		caddyhttp.LogSkipVar, caddyhttp.LogLevelVar, caddyhttp.AccessLoggerNameVarKey, "unhandled",
	} {
		value := caddyhttp.GetVar(last.Context(), name)
		if !reflect.DeepEqual(value, caddyhttp.GetVar(first.Context(), name)) {
			caddyhttp.SetVar(first.Context(), name, value)
		}
	}
}

// handBackToErrorRoutes gives them the URL that has failed, and its vars, such as the root of an error page.
func handBackToErrorRoutes(first, last *http.Request, j *judgement) error {
	vars, _ := routing(first.Context())
	lastVars, _ := routing(last.Context())
	state := vars[stateVar]
	maps.DeleteFunc(vars, func(name string, _ any) bool { return name != "uuid" })
	maps.Copy(vars, lastVars)
	vars[stateVar] = state
	replacerOf(first).Map(replacerOf(last).Get) // for its regexp captures and maps
	j.Forward = stateOf(last).judgement.Forward
	return moveOriginal(first, j, rawurl.TargetOf(originalRequest(first).URL), originalRequest(last).RequestURI)
}
