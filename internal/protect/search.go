package protect

import (
	"bytes"
	"cmp"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A search follows a text through the decoded trie, one segment at a time.
//
// A place is a node at which a segment can start. Take /app;v%2Fx/admin/y and the
// listed /app/admin/*. The first segment is "app;v", and leads from the root to the
// place "app/". Its ; may cut up to the soft slash or up to the real one, so both "x"
// and "admin" start from that place. Only "admin" leads on, to the listed prefix.
type search struct {
	text      []byte
	character [utf8.UTFMax]byte

	nodes     [mostPlaces]*node // of the places that have been reached so far
	count     int
	byInitial [64]places // those with a child for a byte, by its low bits
	prefixes  places     // those of listed prefixes that count
	ends      places     // those of exact paths
	scripts   places     // those among them of a PHP script
	eventful  places     // those at which something happens even in an empty segment

	next     places // at which the next segment starts
	skipping places // at which each segment starts, up to the one after the next real slash

	covered  []*node // listed paths that do not count
	hit      *node   // the listed path that an interpretation matches
	steps    Steps   // those that have led anywhere so far
	segments int     // the real segments that have been read
}

// places is a set, with one bit for each of search.nodes.
type places uint32

// Only a hostile path comes near this many places, and is rejected for it. That
// keeps the time for a segment from growing with the list.
const mostPlaces = 32

// A path that climbs keeps all its places to its end, and is rejected if it has more segments than this.
const mostClimbingSegments = 100

const (
	atRoot places = 1 << iota
	atRootEnd

	// The same two after an empty segment, where the next one can be a host.
	beforeHostAtRoot
	beforeHostAtRootEnd

	hostShift = 2
	atTop     = atRoot | atRootEnd
)

func (s *search) release() {
	const largestPooled = 256 << 10
	s.nodes, s.covered, s.hit = [mostPlaces]*node{}, nil, nil // or the pool would keep a Set alive
	if cap(s.text) <= largestPooled {
		searches.Put(s)
	}
}

// run sets s.hit if an interpretation of text matches a listed path that is not covered.
// If the text climbs, any of its segments may be taken back.
func (s *search) run(set *Set, text []byte, covered []*node, climbs bool) {
	*s = search{text: s.text, covered: covered, segments: 1}
	now := s.placeOf(&set.root)
	if set.rootEnd.exact != "" && !slices.Contains(covered, &set.rootEnd) {
		now |= s.placeOf(&set.rootEnd)
	}
	s.count = 2 * hostShift
	s.arrive(now&s.prefixes, 0)
	var beforeScript places // at which the name of a script may have started
	for count := 0; s.hit == nil && now|beforeScript != 0; count++ {
		size, isPlain := 0, true
		for ; size < len(text) && !isSeparator(text[size]); size++ {
			isPlain = isPlain && text[size] != '.' && text[size] != ';' && !endsPath(text[size])
		}
		if climbs {
			if s.skipping |= now; count == mostClimbingSegments {
				s.arrive(atRoot, tooTangled)
			}
		}
		beforeScript |= now &^ (atRootEnd | beforeHostAtRootEnd)
		isLast := size == len(text)
		isRealEnd := isLast || text[size] == '/'
		if size == 0 && now&s.eventful == 0 { // all that readName would do, and the cheapest segment to send
			s.next = afterEmpty(now)
			s.noteMerge(now)
		} else {
			s.readName(now, text[:size])
		}
		if hosts := now >> hostShift & atTop; hosts != 0 && size > 0 {
			s.skipping, s.steps = s.skipping|hosts, s.steps|dropsHost
		}
		if !isPlain {
			s.readInside(beforeScript, text[:size], isRealEnd)
		}
		now, s.next = s.next|s.skipping, 0
		if isLast {
			s.arrive(now&s.ends, 0)
			return
		}
		if now&(s.prefixes|s.ends) != 0 && s.hit == nil {
			s.passSlash(now)
		}
		if text = text[size+1:]; isRealEnd && s.hit == nil {
			s.skipping, beforeScript = 0, 0
			s.segments++
		}
	}
}

// passSlash looks for the listed paths that are complete once a slash is read.
func (s *search) passSlash(now places) {
	s.arrive(now&s.prefixes, 0)
	if s.arrive(now&s.scripts, takesPathInfo); s.hit == nil && now&s.ends&^atRootEnd != 0 {
		s.steps |= dropsFinalSlash
	}
}

// readInside looks for the places inside a segment at which a script's name, or the whole path, can end.
func (s *search) readInside(beforeScript places, segment []byte, isRealEnd bool) {
	var pathEnd Steps
	for i, b := range segment {
		if b == ';' {
			pathEnd = cmp.Or(pathEnd, endsAtSemicolon)
		} else if endsPath(b) {
			pathEnd = cmp.Or(pathEnd, endsEarly)
		}
		if b != '.' || !bytes.HasPrefix(segment[i:], []byte(scriptSuffix)) || beforeScript == 0 || s.hit != nil {
			continue
		}
		s.steps |= dropsScript
		if rest := segment[i+len(scriptSuffix):]; len(rest) > 0 || !isRealEnd {
			s.readName(beforeScript, rest)
		} else { // the script's slash goes with it, and leaves no empty segment
			s.next |= beforeScript
			s.walkFrom(beforeScript&s.eventful, rest)
		}
	}
	if pathEnd != 0 {
		s.arrive(s.skipping&s.ends, pathEnd)
	}
}

func afterEmpty(from places) places { return from | from&atTop<<hostShift }

func (s *search) noteMerge(from places) {
	if from&^s.ends != 0 {
		s.steps |= mergesSlashes
	}
}

// readName follows a segment, or what a script has left of one, from some places.
func (s *search) readName(from places, name []byte) {
	if (len(name) == 0 || !isOrdinary[name[0]]) && s.endName(name, afterEmpty(from), from&s.ends) {
		s.noteMerge(from)
	}
	leadingOn := s.eventful
	if len(name) > 0 {
		initial := name[0]
		if initial >= utf8.RuneSelf {
			folded, _ := appendFolded(s.character[:0], name)
			initial = folded[0]
		}
		leadingOn |= s.byInitial[initial%64]
	}
	s.walkFrom(from&leadingOn, name)
}

func (s *search) walkFrom(from places, name []byte) {
	for ; from != 0 && s.hit == nil; from &= from - 1 {
		s.walk(s.nodes[bits.TrailingZeros32(uint32(from))], name)
	}
}

// walk follows a name as far as the trie has it, and ends it wherever a listed segment does.
func (s *search) walk(at *node, name []byte) {
	var pending []byte // the rest of a folded character
	for at != nil {
		if at.prefix != "" && !slices.Contains(s.covered, at) {
			s.hit = at
			return
		}
		if len(pending) > 0 {
			at, pending = at.child(pending[0]), pending[1:]
			continue
		}
		if (at.slash != nil || at.end != nil) && (len(name) == 0 || !isOrdinary[name[0]]) {
			var end places
			if !slices.Contains(s.covered, at.end) {
				end = s.placeOf(at.end)
			}
			s.endName(name, s.placeOf(at.slash)|end, end)
		}
		switch {
		case len(name) == 0:
			return
		case name[0] < utf8.RuneSelf:
			at, name = at.child(name[0]), name[1:]
		default:
			var size int
			pending, size = appendFolded(s.character[:0], name)
			name = name[size:]
		}
	}
}

// endName goes on to some places if the rest of a segment can be dropped, and reports whether
// it can. For those of them that are ends, the rest may also be a suffix, or end the whole path.
func (s *search) endName(rest []byte, to, ends places) bool {
	e := endingOf(rest)
	isDropped := e&(onlyBlanks|thenParameter) != 0
	if e&thenPathEnd != 0 {
		s.arrive(ends, endsEarly)
	}
	if e&thenParameter != 0 && ends != 0 {
		s.arrive(ends, endsAtSemicolon)
		return false
	}
	if ends &^= atRootEnd; e&thenSuffix != 0 && ends != 0 {
		if s.skipping |= ends; !isDropped {
			s.steps |= dropsSuffix
		}
	}
	switch {
	case to == 0 || !isDropped:
		return false
	case e&onlyBlanks != 0:
		s.next |= to
	default:
		s.skipping, s.steps = s.skipping|to, s.steps|cutsParameters
	}
	if e&hasBlanks != 0 {
		s.steps |= trimsSegments
	}
	return true
}

// arrive makes a hit of one of these places, if there are any.
func (s *search) arrive(at places, step Steps) {
	if at != 0 && s.hit == nil {
		s.hit = s.nodes[bits.TrailingZeros32(uint32(at))]
		s.steps |= step
	}
}

// placeOf returns the place of a node, or none for nil.
func (s *search) placeOf(n *node) places {
	if n == nil {
		return 0
	}
	if i := slices.Index(s.nodes[:s.count], n); i >= 0 {
		return 1 << i
	}
	if s.count == mostPlaces {
		s.hit, s.steps = n, s.steps|tooTangled
		return 0
	}
	place := places(1) << s.count
	s.nodes[s.count] = n
	s.count++
	for _, b := range []byte(n.labels) {
		s.byInitial[b%64] |= place
	}
	if n.isScript {
		s.scripts |= place
	}
	switch {
	case n.exact != "":
		s.ends |= place
	case n.prefix != "" && !slices.Contains(s.covered, n):
		s.prefixes |= place
	case n.slash != nil, n.end != nil && !slices.Contains(s.covered, n.end):
		s.eventful |= place
	}
	return place
}

func (s *search) hitPath() string { return cmp.Or(s.hit.prefix, s.hit.exact, s.hit.example) }
