package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
)

// Names lists query parameters. Each entry is a decoded name, or a prefix that
// ends in *.
type Names []string

// Validate reports a * that is not last.
func (n Names) Validate() error {
	for _, entry := range n {
		if strings.Contains(strings.TrimSuffix(entry, "*"), "*") {
			return fmt.Errorf("%q has a * that is not last; give a name, or a prefix that ends in *", entry)
		}
	}
	return nil
}

// simplified returns a copy in the one form that all lists for the same names have.
func (n Names) simplified() Names {
	if len(n) < 2 {
		return slices.Clone(n)
	}
	return nameset.New(n).Entries()
}

// A trackingList matches what names matches and spared does not.
type trackingList struct {
	names, spared Names
	ignoresCase   bool
}
