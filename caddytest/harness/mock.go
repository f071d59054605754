package harness

import (
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Habits holds the forms on which some upstream insists. Applying one twice changes no more than once.
var Habits = map[string]func(target string) string{
	"lower-case hex": func(target string) string {
		return regexp.MustCompile(`%[0-9a-fA-F]{2}`).ReplaceAllStringFunc(target, strings.ToLower)
	},
	"plus for a space": func(target string) string {
		path, query := rawurl.CutQuery(target)
		return path + strings.ReplaceAll(query, "%20", "+")
	},
	"its own order": func(target string) string {
		path, query, hasQuery := strings.Cut(target, "?")
		if !hasQuery {
			return target
		}
		pairs := strings.Split(query, "&")
		slices.SortStableFunc(pairs, func(a, b string) int { return strings.Compare(rawurl.PairName(b), rawurl.PairName(a)) })
		return path + "?" + strings.Join(pairs, "&")
	},
	"a tracking parameter": func(target string) string {
		switch {
		case strings.Contains(target, "utm_term="):
			return target
		case strings.Contains(target, "?"):
			return target + "&utm_term=" + rand.Text()
		}
		return target + "?utm_term=" + rand.Text()
	},
	"a trailing slash": func(target string) string {
		path, query := rawurl.CutQuery(target)
		return strings.TrimSuffix(path, "/") + "/" + query
	},
}

// WantsEscapedCommas redirects with a chunked body, and with fields that must not reach the client.
func WantsEscapedCommas(w http.ResponseWriter, r *http.Request) {
	if !strings.Contains(r.URL.RawQuery, ",") {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, r.RequestURI, " ", r.Header["X-Added"], strings.Repeat(" ", 1000))
		return
	}
	w.Header().Set("X-Dropped", "1")
	w.Header().Set("Trailer", "X-Dropped-Trailer")
	RedirectTo(w, "?"+strings.ReplaceAll(r.URL.RawQuery, ",", "%2C"))
	for range 3 {
		fmt.Fprint(w, strings.Repeat("DROPPED", 200))
		w.(http.Flusher).Flush()
	}
	w.Header().Set("X-Dropped-Trailer", "1")
}

const CachePreset = "canonicalize {\npreset cache\n}\n"

// StartSigner returns an nginx that checks a signature over $request_uri up to
// the parameter that holds it, and a function that signs a target.
func StartSigner(t *testing.T, param, upstream string) (address string, sign func(string) string) {
	address, _ = StartNginx(t, `
		if ($request_uri ~ "^(?<signed>.*)&`+param+`=") {}
		secure_link $arg_`+param+`;
		secure_link_md5 "$signed secret";
		if ($secure_link = "") { return 403; }
		proxy_pass http://`+upstream+";")
	return address, func(target string) string {
		sum := md5.Sum([]byte(target + " secret"))
		return target + "&" + param + "=" + base64.RawURLEncoding.EncodeToString(sum[:])
	}
}
