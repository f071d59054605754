package accesslog

import "github.com/caddycanonicalize/caddy-canonicalize/internal/decide"

// A tally counts what the requests of one format in one file held.
type tally struct {
	requests                                    int
	withHost, withStatus, withSize, withHeaders int
	withSpelling                                int
	redirects, redirectsWithLocation            int
	isFiltered                                  bool // Caddy's query filter has normalized the queries.
}

func (t *tally) add(e *entry) {
	t.requests++
	t.withHost += oneIf(e.Host != "")
	t.withStatus += oneIf(e.Status != 0 || (e.Fields.RejectedAs != "" && !e.IsOwn))
	t.withSize += oneIf(e.Size >= 0 || (e.Fields.RejectedAs != "" && !e.IsOwn))
	t.withHeaders += oneIf(e.hasHeaders)
	t.withSpelling += oneIf(!e.IsRespelled)
	if decide.IsRedirect(e.Status) {
		t.redirects++
		t.redirectsWithLocation += oneIf(e.Location != "")
	}
}

// lacks goes by the majority, because any log has the odd request with no Host
// header, or with no answer.
func (t *tally) lacks(gap Gap) bool {
	held, of := 0, t.requests
	switch gap {
	case GapHost:
		held = t.withHost
	case GapStatus:
		held = t.withStatus
	case GapSize:
		held = t.withSize
	case GapLocation:
		// Only a redirect proves that Location is logged. Without one, other
		// response headers are the best sign.
		held = t.withHeaders
		if t.redirects > 0 {
			held, of = t.redirectsWithLocation, t.redirects
		}
	case GapSpelling:
		if !t.isFiltered {
			held = t.withSpelling
		}
	}
	return 2*held < of
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
