package audit

import (
	"cmp"
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A Split is a parameter, and how many keys it adds to those left without it.
type Split struct {
	Name string `json:"name"`
	Keys int    `json:"keys"`

	// Of the URLs that differ from another only in it: how many the log lets us
	// compare, and how many of those got the same ETag or size as another.
	Compared   int `json:"compared"`
	SameAnswer int `json:"same_answer"`
}

// changesThePage reports a name that is most likely a page's id.
func (s Split) changesThePage() bool { return 2*s.SameAnswer < s.Compared }

// splits finds how many cache keys would merge if one parameter were gone.
//
// A key's hash is the sum of a hash of its path and one for each name with its
// values, so the hash of the key without a name is one subtraction away.
type splits struct {
	whole   []sample
	without map[string]*[]sample // by name: each key that has it, less the name
	samples int
	isShort bool // a limit was reached, so the counts are lower bounds

	byName map[string]uint64 // of the current key
}

type sample struct {
	key    uint64
	answer answerPrint
}

func compareSamples(a, b sample) int {
	if a.key != b.key {
		return cmp.Compare(a.key, b.key)
	}
	return cmp.Compare(a.answer, b.answer)
}

// The limits bound memory where URLs have many parameters, or random names.
const (
	mostSamples = 8_000_000
	mostNames   = 50_000
	longestName = 64
	paramsKept  = 5
)

// rankParams returns the names that split the most keys of a view. Those that
// the log shows to change the page come last.
func (a *Audit) rankParams(v *view) (ranked []Split, isShort bool) {
	s := splits{without: map[string]*[]sample{}, byName: map[string]uint64{}}
	seen := map[uint64]bool{}
	for i := range int32(len(a.entries)) {
		if key := v.keys[i]; key == 0 || seen[key] || a.entries[i].instance == NoInstance {
			continue
		}
		seen[v.keys[i]] = true
		if _, decision := a.decide(v.deciders[a.entries[i].instance], i); decision.Forward != "" {
			s.add(cacheKey{decision.Host, decision.Forward}, a.entries[i].answer)
		}
	}
	slices.SortFunc(s.whole, compareSamples)
	ranked = []Split{}
	for name, list := range s.without {
		// A name that stands in one key is likely a value: a cache buster, or a secret.
		if len(*list) < 2 || a.redactor.HasSecret("/?"+name) {
			continue
		}
		if split := s.count(name, *list); split.Keys > 0 {
			ranked = append(ranked, split)
		}
	}
	slices.SortFunc(ranked, func(x, y Split) int {
		switch {
		case x.changesThePage() && !y.changesThePage():
			return 1
		case y.changesThePage() && !x.changesThePage():
			return -1
		}
		return cmp.Or(y.Keys-x.Keys, strings.Compare(x.Name, y.Name))
	})
	return ranked[:min(len(ranked), paramsKept)], s.isShort
}

func (s *splits) add(key cacheKey, answer answerPrint) {
	if len(s.byName) > 64 { // clearing a large map is slow
		s.byName = map[string]uint64{}
	}
	clear(s.byName)
	type chain struct {
		earlier uint64
		pair    string
	}
	path, query := rawurl.CutQuery(key.target)
	if query != "" {
		for pair := range strings.SplitSeq(query[1:], "&") {
			name, _, _ := strings.Cut(pair, "=")
			s.byName[name] = hash(chain{s.byName[name], pair})
		}
	}
	whole := hash(cacheKey{key.host, path})
	for _, part := range s.byName {
		whole += part
	}
	s.whole = append(s.whole, sample{whole, answer})
	for name, part := range s.byName {
		s.sample(name, sample{whole - part, answer})
	}
}

func (s *splits) sample(name string, rest sample) {
	list := s.without[name]
	switch {
	case name == "" || len(name) > longestName:
		return
	case s.samples == mostSamples, list == nil && len(s.without) == mostNames:
		s.isShort = true
		return
	case list == nil:
		list = new([]sample)
		s.without[strings.Clone(name)] = list
	}
	*list = append(*list, rest)
	s.samples++
}

func (s *splits) count(name string, list []sample) Split {
	split := Split{Name: logtext.Printable(name)}
	slices.SortFunc(list, compareSamples)
	var group []sample // the keys that differ only in the name, the one without it included
	for len(list) > 0 {
		size := 1
		for size < len(list) && list[size].key == list[0].key {
			size++
		}
		group = append(group[:0], list[:size]...)
		i, _ := slices.BinarySearchFunc(s.whole, sample{key: list[0].key}, compareSamples)
		if i < len(s.whole) && s.whole[i].key == list[0].key {
			at, _ := slices.BinarySearchFunc(group, s.whole[i], compareSamples)
			group = slices.Insert(group, at, s.whole[i])
		}
		split.Keys += len(group) - 1
		for j := 1; j < len(group); j++ {
			earlier, answer := group[j-1].answer, group[j].answer
			if answer != 0 && answer.kind() == earlier.kind() {
				split.Compared++
			}
			if answer != 0 && answer == earlier {
				split.SameAnswer++
			}
		}
		list = list[size:]
	}
	return split
}
