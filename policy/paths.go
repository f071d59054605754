package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// Paths lists URL paths. Each entry is a pattern of Caddy's path matcher: an exact path,
// a prefix such as /admin/*, or one with other wildcards, such as *.css or /t/*/admin/*.
type Paths []string

const mostSegments = 24

var unfinishedEscape = regexp.MustCompile(`%(25)*[0-9A-Fa-f]?$`)

func (p Paths) validate() error {
	for _, entry := range p {
		if err := checkPath(entry); err != nil {
			return fmt.Errorf("%q %w", entry, err)
		}
	}
	return nil
}

func checkPath(entry string) error {
	stem, isPrefix := strings.CutSuffix(entry, "*")
	switch {
	case strings.ContainsAny(stem, "{}"):
		return errors.New("holds a placeholder, which is not expanded here; for an environment variable write {$NAME}")
	case strings.ContainsAny(stem, "?["):
		return errors.New("has a ? or a [, which are wildcards to Caddy's matcher that protect does not support; " +
			"use *, give a path without a query, or write %3F or %5B for the character itself")
	case protect.IsPattern(entry):
		return protect.CheckPattern(entry)
	case !strings.HasPrefix(stem, "/"):
		return errors.New("does not start with / or *; give a path such as /metrics, or a pattern such as /admin/* or *.css")
	case isPrefix && unfinishedEscape.MatchString(stem):
		return errors.New("ends inside an escape; end the prefix before its %")
	case strings.Count(rawurl.Decode(stem), "/") > mostSegments:
		return fmt.Errorf("has more than %d segments; list a folder above it", mostSegments)
	}
	return nil
}

// settleProtected puts the listed paths into their canonical form.
func (r *Rules) settleProtected() error {
	for i, entry := range r.protected {
		if protect.IsPattern(entry) {
			r.protected[i] = rawurl.Lower(entry)
			continue
		}
		stem, isPrefix := strings.CutSuffix(entry, "*")
		speller := pathSpeller{rules: r}
		canonical := speller.path(stem, isPrefix)
		switch {
		case speller.needsRepair:
			return fmt.Errorf("%q is malformed; write it in UTF-8, and with %%25 for a percent sign", entry)
		case speller.rejected != 0:
			return fmt.Errorf("%q is a path that the policy rejects, for %s (%s); change the path, or that treatment",
				entry, speller.rejected, speller.rejected.Meaning())
		case max(len(stem), len(canonical)) > r.maxLength:
			return fmt.Errorf("%q is a path that the policy rejects, for %s; raise max_length", entry, TooLong)
		case strings.Contains(canonical, "*"):
			return fmt.Errorf("%q has a percent-encoded *, which the policy decodes; end a prefix before it", entry)
		}
		r.protected[i] = canonical + entry[len(stem):]
	}
	slices.Sort(r.protected)
	r.protected = slices.Compact(r.protected)
	return nil
}
