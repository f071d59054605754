package audit

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Section is a host and the first segment of a path. On many sites it is one application.
type Section struct {
	Host        string `json:"host"`
	Prefix      string `json:"prefix"`
	Requests    int    `json:"requests"`
	Changed     int    `json:"changed"`
	Harmed      int    `json:"harmed"` // those that fare worse, for a rejection or a hazard
	Differences int    `json:"differences"`

	// Cache keys: those that the policy saves, those that are left, and those of them that never worked.
	KeysSaved  int `json:"keys_saved"`
	Keys       int `json:"keys"`
	FailedKeys int `json:"failed_keys"`

	Example *Example `json:"example,omitempty"` // of the harm, or of a difference
}

// Name is the host and the prefix.
func (s Section) Name() string { return s.Host + s.Prefix }

// mostSections bounds memory. Those with harm get a place first, and then those with a page.
const mostSections = 1000

type sectionKey struct{ host, prefix string }

type sections struct {
	keys       []sectionKey // the first stands for all that have no place
	of         []uint16     // by entry
	areTooMany bool
}

// prefixOf returns the section of a target as Caddy's path matcher sees it, so that a matcher takes just those requests.
func prefixOf(target string) string {
	path, _ := rawurl.CutQuery(target)
	if strings.Contains(path, "%") || strings.Contains(path, "/.") || strings.HasPrefix(path, "//") {
		path = caddyhttp.CleanPath(rawurl.Decode(path), true)
	}
	if slash := strings.IndexByte(path[min(1, len(path)):], '/'); slash >= 0 {
		return strings.ToLower(path[:slash+2])
	}
	return "/"
}

func (a *Audit) findSections(v *view) {
	s := sections{keys: make([]sectionKey, 1), of: make([]uint16, len(a.entries))}
	ids, hosts := map[sectionKey]uint16{}, make([]string, len(a.heads))
	for i, h := range a.heads {
		hosts[i] = strings.TrimSuffix(strings.ToLower(h.host), ".")
	}
	for _, isDue := range []func(i int32) bool{
		func(i int32) bool { return a.harmIn(i, v.effects[i]) != 0 }, func(i int32) bool { return a.entries[i].isPage() }, everyEntry,
	} {
		for i := range int32(len(a.entries)) {
			if s.of[i] != 0 || !isDue(i) {
				continue
			}
			key := sectionKey{hosts[a.entries[i].head], prefixOf(a.logged(i))}
			if s.of[i] = ids[key]; s.of[i] == 0 && len(s.keys) <= mostSections {
				ids[key], s.of[i], s.keys = uint16(len(s.keys)), uint16(len(s.keys)), append(s.keys, key)
			}
		}
	}
	s.areTooMany = slices.Contains(s.of, 0)
	a.sections = s
}

// countBySection returns how many distinct keys each section has. A key of 0 is none.
func (a *Audit) countBySection(key func(i int32) uint64) []int {
	const sectionBits = 10 // they hold mostSections
	tagged := make([]uint64, 0, len(a.entries))
	for i := range int32(len(a.entries)) {
		if key := key(i); key != 0 {
			tagged = append(tagged, key<<sectionBits|uint64(a.sections.of[i]))
		}
	}
	counts := make([]int, len(a.sections.keys))
	for _, key := range distinct(tagged) {
		counts[key%(1<<sectionBits)]++
	}
	return counts
}

func (a *Audit) pagesBySection(v *view) []int {
	return a.countBySection(func(i int32) uint64 {
		if !a.entries[i].isPage() {
			return 0
		}
		return v.keys[i]
	})
}

// reportSections puts those with most harm first.
func (a *Audit) reportSections(v *view) []Section {
	before := a.countBySection(func(i int32) uint64 { return min(v.keys[i], 1) * a.loggedKey(i) })
	after, pages := a.countBySection(func(i int32) uint64 { return v.keys[i] }), a.pagesBySection(v)
	all, examples := make([]Section, len(a.sections.keys)), map[uint16]int32{}
	for i := range int32(len(a.entries)) {
		e, id := &a.entries[i], a.sections.of[i]
		s, harmed := &all[id], a.requestsThatGot(i, a.harmIn(i, v.effects[i]&^differsInReplay))
		s.Requests, s.Harmed = s.Requests+int(e.requests), s.Harmed+harmed
		if a.classes[e.class].isChange() {
			s.Changed += int(e.requests)
		}
		if a.differs[i] {
			s.Differences++
		}
		if shortest, ok := examples[id]; (harmed > 0 || a.differs[i]) && (!ok || len(a.logged(i)) < len(a.logged(shortest))) {
			examples[id] = i
		}
	}
	for id, key := range a.sections.keys {
		s := &all[id]
		s.Host, s.Prefix = logtext.Short(key.host), a.redactor.URL((&url.URL{Path: key.prefix}).EscapedPath())
		s.KeysSaved, s.Keys, s.FailedKeys = before[id]-after[id], after[id], after[id]-pages[id]
		if i, ok := examples[uint16(id)]; ok {
			s.Example = new(a.exampleOf(i, append(slices.Clip(a.classes[a.entries[i].class].found), noFinding)[0]))
		}
	}
	all = all[1:]
	slices.SortFunc(all, func(x, y Section) int {
		return cmp.Or(y.Harmed+y.Differences-x.Harmed-x.Differences, y.Requests-x.Requests, strings.Compare(x.Name(), y.Name()))
	})
	return all
}
