package canonicalize

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Caddy keeps a copy of the URL as the client sent it. FastCGI's REQUEST_URI,
// file_server's redirects and the error routes go by that original, and so do
// the {orig_uri} placeholders. The first three must get what the rules have
// judged, and the placeholders must stay as they are.

// originalRequest returns Caddy's copy of the request as it arrived, or r if there is none.
func originalRequest(r *http.Request) http.Request {
	if original, ok := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); ok {
		return original
	}
	return *r
}

func replacerOf(r *http.Request) *caddy.Replacer {
	repl, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	return repl
}

const origURI = "http.request.orig_uri"

var (
	origPathPlaceholders = []string{
		origURI + ".path", origURI + ".path.file", origURI + ".path.file_escaped", origURI + ".path.dir",
	}
	origQueryPlaceholders = []string{origURI + ".query", origURI + ".prefixed_query"}
)

// moveOriginal changes the original URL from current to target.
func moveOriginal(r *http.Request, j *judgement, current, target string) error {
	if j.RemovesFinalSlash() { // php_fastcgi adds a slash to the placeholder's path, which would then have two
		return applyOriginalAndPlaceholders(r, target)
	}
	return applyOriginal(r, current, target)
}

// applyOriginal changes the original URL from client to target, and leaves the placeholders as they are.
func applyOriginal(r *http.Request, client, target string) error {
	repl := replacerOf(r)
	clientPath, clientQuery := rawurl.CutQuery(client)
	path, query := rawurl.CutQuery(target)
	if path != clientPath {
		copyPlaceholders(repl, repl, origPathPlaceholders)
		// Asking Caddy for {orig_path.0} and the others would split the whole path for each.
		rest := strings.TrimPrefix(originalRequest(r).URL.Path, "/")
		for _, name := range numbered(origURI+".path.", strings.Count(clientPath, "/")+strings.Count(path, "/")) {
			var segment string
			segment, rest, _ = strings.Cut(rest, "/")
			repl.Set(name, segment)
		}
	}
	if query != clientQuery {
		copyPlaceholders(repl, repl, origQueryPlaceholders)
	}
	return setTarget(originalRequest(r).URL, client, target)
}

// applyOriginalAndPlaceholders is applyOriginal for a URL that the placeholders must not give either.
// The URL is changed in place, which reaches the error routes even if an earlier handler has copied r.
func applyOriginalAndPlaceholders(r *http.Request, target string) error {
	replacerOf(r).Set(origURI, target) // it alone does not read the URL
	return setTarget(originalRequest(r).URL, "", target)
}

// copyPlaceholders gives placeholders fixed values, which win over Caddy's own.
func copyPlaceholders(to, from *caddy.Replacer, names []string) {
	for _, name := range names {
		if value, ok := from.Get(name); ok {
			to.Set(name, value)
		}
	}
}

// numbered returns the first placeholders of a series, such as {labels.0} and {labels.1}.
func numbered(prefix string, count int) (names []string) {
	const most = 16 // a client chooses the count, and no config counts further
	for i := range min(count, most) {
		names = append(names, prefix+strconv.Itoa(i))
	}
	return names
}
