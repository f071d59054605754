package policy

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
)

// computeID hashes only what departs from the version's defaults, by name, so
// that a finding or setting added later leaves existing ids alone.
func (r *Rules) computeID() string {
	var lines []string
	for _, c := range []Component{Path, Query, Host, Userinfo, Fragment} {
		for _, f := range findingsIn[c] {
			if t := r.treatments[c][f]; t != defaultRules.treatments[c][f] {
				lines = append(lines, fmt.Sprintf("%s %s %s", c, t, f))
			}
		}
		if l := r.lists[c]; l != (charLists{}) {
			lines = append(lines, fmt.Sprintf("%s decode %x encode %x", c, l.decode, l.encode))
		}
		if r.hex[c] != r.Hex() {
			lines = append(lines, fmt.Sprintf("%s hex %s", c, r.hex[c]))
		}
	}
	if r.Hex() != Upper {
		lines = append(lines, fmt.Sprintf("hex %s", r.Hex()))
	}
	if r.maxLength != defaultMaxLength {
		lines = append(lines, fmt.Sprintf("max_length %d", r.maxLength))
	}
	lines = slices.Concat(lines, nameLines("drop", r.drop), nameLines("only", r.only),
		nameLines("protect", r.protected), r.paramIDLines())
	lines = append(lines, r.trackingLines()...)
	slices.Sort(lines)
	sum := sha256.Sum256(fmt.Appendf(nil, "version %d\n%s", r.version, strings.Join(lines, "\n")))
	return fmt.Sprintf("v%d-%x", r.version, sum[:4])
}

func (r *Rules) trackingLines() []string {
	builtIn := trackingByVersion[r.version]
	if len(r.tracking.names) == len(builtIn.names) && len(r.tracking.spared) == 0 {
		return nil // as on most sites, and comparing the lists takes longer than all the rest
	}
	if edited := r.tracking.idLines(); !slices.Equal(edited, builtIn.idLines()) {
		return append(edited, "tracking edited")
	}
	return nil
}

func nameLines(setting string, names []string) (lines []string) {
	for _, name := range names {
		lines = append(lines, fmt.Sprintf("%s %x", setting, name))
	}
	return lines
}

// idLines is the same for all lists that match the same names. For example,
// adding gclid changes nothing, and neither does removing a name that is not listed.
func (l trackingList) idLines() []string {
	newSet := nameset.New
	if l.ignoresCase {
		newSet = nameset.NewIgnoringCase
	}
	spared := newSet(l.spared)
	listed := slices.DeleteFunc(newSet(l.names).Entries(), spared.Covers)
	stillListed := newSet(listed)
	exceptions := slices.DeleteFunc(spared.Entries(), func(entry string) bool { return !stillListed.Covers(entry) })
	return append(nameLines("tracking", listed), nameLines("not tracking", exceptions)...)
}
