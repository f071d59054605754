package decide

import (
	"net/url"
	"path"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Caddy keeps a copy of the URL as the client sent it. FastCGI, file_server's
// redirects and the error routes go by that original, and not by the request's URL.

// Original returns what the original URL has to be, so that PHP gets the path that the
// rules have judged. client is the target as it was sent, raw as it reached the handler,
// and forward as it goes on. A cosmetic change leaves it alone, since a signature may cover it.
func (d *Decider) Original(client, raw, forward string) string {
	canonical := forward
	if client != raw {
		canonical = d.throughRewrite(client, raw, forward)
	}
	if canonical == client || IsCosmetic(client, canonical) {
		return client
	}
	return canonical
}

// throughRewrite is for a request that an earlier handler has changed. Unless that has only
// stripped a prefix, no rule has judged any other form of the client's path, and so it stays.
func (d *Decider) throughRewrite(client, raw, forward string) string {
	clientPath, clientQuery := rawurl.CutQuery(client)
	rawPath, rawQuery := rawurl.CutQuery(raw)
	path, query := rawurl.CutQuery(forward)
	// handle_path also merges the // of /app/u/https://a.test. PHP loses it only if the policy changes the path.
	prefix, isStripped := StrippedPrefix(client, raw)
	if isStripped && (prefix+rawPath == clientPath || IsNewPath(raw, forward) || d.changesPath(clientPath)) {
		path = prefix + path
	} else {
		path = clientPath
	}
	if clientQuery != rawQuery {
		res, _ := d.Engine.Target("/" + clientQuery) // one that the policy refuses is left out
		_, query = rawurl.CutQuery(res.Canonical)
	}
	if query == clientQuery && path == clientPath {
		return client
	}
	return path + query
}

func (d *Decider) changesPath(path string) bool {
	res, err := d.Engine.Target(path)
	return err != nil || IsNewPath(path, res.Canonical)
}

// StrippedPrefix returns what an earlier handler, such as handle_path, has cut off the
// client's target to make raw. isStripped is false if it has changed the path in another way.
func StrippedPrefix(client, raw string) (prefix string, isStripped bool) {
	clientPath, _ := rawurl.CutQuery(client)
	rawPath, _ := rawurl.CutQuery(raw)
	if prefix, ok := strings.CutSuffix(clientPath, rawPath); ok && prefix == plainFolders(prefix+"/") {
		return prefix, true
	}
	// handle_path cleans the path first, so it takes /app/admin/../x for /x under /app.
	decoded := rawurl.Decode(clientPath)
	cleaned := path.Clean(decoded)
	if strings.HasSuffix(decoded, "/") && cleaned != "/" {
		cleaned += "/"
	}
	if prefix, ok := strings.CutSuffix(cleaned, rawurl.Decode(rawPath)); ok {
		return (&url.URL{Path: prefix}).EscapedPath(), true
	}
	return "", false
}

// StandIn returns the target that the error routes get for a refused one. It may keep the
// leading folders, so that a matcher such as /api/* still chooses among them. An upstream
// must not get those: its router may answer for any name in a protected folder.
func StandIn(refused string, keepsFolders bool) string {
	const nothing = "/refused-by-canonicalize/url" // with a folder, so that {dir} names nothing either
	if !keepsFolders {
		return nothing
	}
	return plainFolders(refused) + nothing
}

// plainFolders returns the folders at the start of a path that all servers read
// alike, without a final slash. That is /api/v1 for /api/v1/a%00/b.
func plainFolders(path string) string {
	end := 0
	for i := 1; i < len(path) && path[0] == '/'; i++ {
		b := path[i]
		switch {
		case b == '/' && strings.Trim(path[end+1:i], ".") != "":
			end = i
		case !isUnreserved(b):
			return path[:end]
		}
	}
	return path[:end]
}

func isUnreserved(b byte) bool {
	letter := rawurl.ToLower(b)
	return ('a' <= letter && letter <= 'z') || ('0' <= b && b <= '9') || strings.IndexByte("-._~", b) >= 0
}
