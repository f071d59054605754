package audit

import (
	"cmp"
	"regexp"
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

// A Timestamp is a parameter whose values are times, as a cache buster's are.
type Timestamp struct {
	Name            string `json:"name"`
	KeysSaved       int    `json:"keys_saved"`
	RequestsChanged int    `json:"requests_changed"`
}

// isTimestamp knows Unix times from 2001 to 2033, in seconds, milliseconds or microseconds, and ISO 8601.
func isTimestamp(value string) bool {
	mayBeOne := len(value) >= 10 && (value[0] == '1' || value[0] == '2') // which saves time
	return mayBeOne && timestampPattern.MatchString(value)
}

var timestampPattern = regexp.MustCompile(`^(1\d{9}(\d{3}|\d{6}|\.\d+)?$|20\d\d-\d\d-\d\dT\d\d)`)

// changesThePage reports a name that is most likely a page's id.
func (s Split) changesThePage() bool { return 2*s.SameAnswer < s.Compared }

// splits finds how many cache keys would merge if one parameter were gone.
//
// A key's hash is the sum of a hash of its path and one for each name with its
// values, so the hash of the key without a name is one subtraction away.
type splits struct {
	whole   []sample
	without map[string]*param // by name
	samples int
	isShort bool // a limit was reached, so the counts are lower bounds

	byName map[string]part // of the current key
}

// A param holds each key that has one name, less that name.
type param struct {
	rests      [][]sample // in blocks, since millions in one growing slice would leave much garbage
	keys       int
	requests   int
	timestamps int // how many of the keys have one as its value
}

func (p *param) add(rest sample) {
	const blockSize = 4096
	if p.keys%blockSize == 0 {
		p.rests = append(p.rests, make([]sample, 0, min(p.keys, blockSize)))
	}
	last := &p.rests[len(p.rests)-1]
	*last, p.keys = append(*last, rest), p.keys+1
}

// A part is one name of a key, with its values.
type part struct {
	hash        uint64
	isTimestamp bool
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

// rankParams returns the names that split the most keys of a view, and those that
// hold timestamps. Names that the log shows to change the page come last.
func (a *Audit) rankParams(v *view) (ranked []Split, timestamps []Timestamp, isShort bool) {
	s := splits{whole: make([]sample, 0, len(a.entries)), without: map[string]*param{}, byName: map[string]part{}}
	requests := make([]uint32, len(a.entries)) // of a key, at its first entry
	for entries := range v.groups(func(i int32) bool { return a.headAt(i).directive != NoDirective }) {
		for _, i := range entries {
			requests[entries[0]] += a.entries[i].requests
		}
	}
	for i := range int32(len(a.entries)) {
		if requests[i] == 0 {
			continue
		}
		if _, decision := a.decide(v.deciders[a.headAt(i).directive], i); decision.Forward != "" {
			s.add(a.keyOf(i, decision), a.entries[i].page.print(), int(requests[i]))
		}
	}
	slices.SortFunc(s.whole, compareSamples)
	ranked, timestamps = []Split{}, []Timestamp{}
	for name, p := range s.without {
		// A name that stands in one key is likely a value: a cache buster, or a secret.
		if p.keys < 2 || a.redactor.HasSecret("/?"+name) {
			continue
		}
		split := s.count(name, slices.Concat(p.rests...))
		if split.Keys == 0 {
			continue
		}
		ranked = append(ranked, split)
		if 10*p.timestamps >= 9*p.keys {
			timestamps = append(timestamps, Timestamp{split.Name, split.Keys, p.requests})
		}
	}
	slices.SortFunc(timestamps, func(x, y Timestamp) int {
		return cmp.Or(y.KeysSaved-x.KeysSaved, strings.Compare(x.Name, y.Name))
	})
	slices.SortFunc(ranked, func(x, y Split) int {
		switch {
		case x.changesThePage() && !y.changesThePage():
			return 1
		case y.changesThePage() && !x.changesThePage():
			return -1
		}
		return cmp.Or(y.Keys-x.Keys, strings.Compare(x.Name, y.Name))
	})
	return ranked[:min(len(ranked), paramsKept)], timestamps[:min(len(timestamps), paramsKept)], s.isShort
}

func (s *splits) add(key cacheKey, answer answerPrint, requests int) {
	if len(s.byName) > 64 { // clearing a large map is slow
		s.byName = map[string]part{}
	}
	clear(s.byName)
	type chain struct {
		earlier uint64
		pair    string
	}
	path, query := rawurl.CutQuery(key.target)
	if query != "" {
		for pair := range strings.SplitSeq(query[1:], "&") {
			name, value, _ := strings.Cut(pair, "=")
			s.byName[name] = part{hash(chain{s.byName[name].hash, pair}), isTimestamp(value)}
		}
	}
	whole := hash(cacheKey{key.host, key.prefix, path})
	for _, part := range s.byName {
		whole += part.hash
	}
	s.whole = append(s.whole, sample{whole, answer})
	for name, part := range s.byName {
		if p := s.paramFor(name); p != nil {
			p.add(sample{whole - part.hash, answer})
			p.requests += requests
			s.samples++
			if part.isTimestamp {
				p.timestamps++
			}
		}
	}
}

// paramFor returns nil for a name that is past a limit.
func (s *splits) paramFor(name string) *param {
	p := s.without[name]
	switch {
	case name == "" || len(name) > longestName:
		return nil
	case s.samples == mostSamples, p == nil && len(s.without) == mostNames:
		s.isShort = true
		return nil
	case p == nil:
		p = new(param)
		s.without[strings.Clone(name)] = p
	}
	return p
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
