package protect

import "bytes"

// A scan follows the interpretations of a text through an automaton. It looks for one that is
// inside the pattern, or else for one that is outside. It may find a few that no server has.
type scan struct {
	*automaton
	wantsOutside bool
	found        Steps // of an interpretation that it wants
	work         int

	live       states // after all the bytes so far
	trimmed    states // before each of the dots and spaces that have come last
	blank      states // at the start of a segment that has held only those
	cut        states // before a semicolon; they go on with a separator
	skipping   states // at the start of a segment that is dropped whole; they go on after a separator
	nameStarts states // at the start of each segment since the last raw slash, where a script's name may begin
}

// mostWork bounds the steps for one path. A path comes near it only if it is long, has several
// interpretations, and holds the text of a pattern. It is rejected for that.
const mostWork = 8000

// states is a set. To find a match, all can be merged into one.
type states struct {
	all   [8]interpretation
	count int
}

type interpretation struct {
	state
	steps Steps // that have led to it, for the message
}

func (s *scan) add(to *states, in interpretation) {
	for i := range to.count {
		switch other := &to.all[i]; {
		case other.state == in.state:
			return
		case !s.wantsOutside && (to.count == len(to.all) || other.steps == in.steps):
			other.state = state{other.matched.or(in.matched), other.flags | in.flags}
			other.steps |= in.steps
			return
		}
	}
	if to.count == len(to.all) {
		s.found |= tooTangled
		return
	}
	to.all[to.count], to.count = in, to.count+1
}

func (s *scan) addAll(to, from *states, step Steps) {
	for _, in := range from.all[:from.count] {
		s.add(to, interpretation{in.state, in.steps | step})
	}
	s.work += from.count
}

func (s *scan) advance(set *states, b byte) {
	count := set.count
	if s.work += count; count == 1 {
		set.all[0].state = s.step(set.all[0].state, b)
		return
	}
	set.count = 0
	for _, in := range set.all[:count] {
		s.add(set, interpretation{s.step(in.state, b), in.steps})
	}
}

// matches takes a text as it is.
func (s *scan) matches(a *automaton, t text) bool {
	at := a.root()
	for _, b := range t.bytes {
		if at = a.step(at, b); at.matched == (bits128{}) {
			return false
		}
	}
	return a.accepts(at)
}

// findOpposite returns the steps to an interpretation that is not on the given side of a pattern, or none.
func (s *scan) findOpposite(a *automaton, t text, isInside bool) Steps {
	s.automaton, s.wantsOutside, s.found = a, isInside, 0
	s.live.count, s.trimmed.count, s.blank.count, s.cut.count, s.skipping.count, s.nameStarts.count = 0, 0, 0, 0, 0, 0
	s.add(&s.live, interpretation{a.root(), asItIs})
	s.startSegment()
	endsScript := false // but for dots and spaces
	for i := 0; i < len(t.bytes) && s.found == 0; i++ {
		b, isExcused := t.bytes[i], i < t.excused
		switch size := blankSize(t.bytes[i:]); {
		case s.work > mostWork:
			s.found = tooTangled
		case isExcused && b == '/':
			s.advance(&s.live, b)
			s.nameStarts.count = 0
			s.startSegment()
		case isExcused:
			s.readOrdinary(b)
		case b == '/' || b == decodedSlash || b == '\\':
			if s.endName(); endsScript {
				s.endPath(takesPathInfo)
			}
			s.readSeparator(b)
		case b == ';':
			s.endName()
			s.endPath(endsAtSemicolon)
			s.addAll(&s.cut, &s.live, cutsParameters)
			s.addAll(&s.skipping, &s.blank, cutsParameters)
			s.readOrdinary(b)
		case b == '?' || b == '#':
			s.endName()
			s.endPath(endsEarly)
			s.readOrdinary(b)
		case size > 0:
			if b == 0 {
				s.endName()
				s.endPath(endsEarly)
			}
			if startsClimb(t.bytes, i) {
				s.found = resolvesDots
			}
			s.addAll(&s.trimmed, &s.live, trimsSegments)
			for _, b := range t.bytes[i : i+size] {
				s.advance(&s.live, b)
			}
			i += size - 1
			continue
		default:
			s.readOrdinary(b)
		}
		if endsScript = b == 'p' && bytes.HasSuffix(t.bytes[:i+1], []byte(scriptSuffix)); endsScript && !isExcused {
			s.dropScript()
		}
	}
	s.endName()
	s.endPath(0)
	if s.found != 0 && isInside {
		return s.found | leavesPattern
	}
	return s.found
}

// blankSize returns the size of the dot or white space that a text starts with, or 0.
func blankSize(text []byte) int {
	switch b := text[0]; {
	case b == '.' || b <= ' ':
		return 1
	case b == 0x85 || b == 0xA0 || b == 0xC2 || b >= 0xE1:
		return wideSpaceSize(text)
	}
	return 0
}

func (s *scan) readOrdinary(b byte) {
	s.advance(&s.live, b)
	s.trimmed.count, s.blank.count = 0, 0
}

// endName drops the dots and spaces that have come last.
func (s *scan) endName() {
	s.addAll(&s.live, &s.trimmed, 0)
}

func (s *scan) readSeparator(b byte) {
	var step Steps
	literal := states{}
	if b == '\\' {
		literal, step = s.live, takesBackslash
		s.advance(&literal, b)
	}
	s.addAll(&s.live, &s.cut, 0)
	s.advance(&s.live, '/')
	for i := range s.live.count {
		s.live.all[i].steps |= step
	}
	s.addAll(&s.live, &s.blank, mergesSlashes)
	s.addAll(&s.live, &s.skipping, 0)
	if b == '/' {
		s.cut.count, s.skipping.count, s.nameStarts.count = 0, 0, 0
	}
	s.startSegment()
	s.addAll(&s.live, &literal, 0)
}

func (s *scan) startSegment() {
	s.trimmed.count, s.blank = 0, s.live
	s.addAll(&s.nameStarts, &s.live, 0)
	for _, in := range s.live.all[:s.live.count] {
		if in.flags&isBeforeHost != 0 {
			s.add(&s.skipping, interpretation{s.root(), in.steps | dropsHost})
		}
	}
}

// dropScript can take a path into a pattern, but not out of one.
func (s *scan) dropScript() {
	if !s.wantsOutside {
		s.addAll(&s.live, &s.nameStarts, dropsScript)
		s.addAll(&s.blank, &s.nameStarts, dropsScript)
	}
}

// endPath takes the interpretations that end here.
func (s *scan) endPath(step Steps) {
	for _, set := range [...]*states{&s.live, &s.skipping} {
		for _, in := range set.all[:set.count] {
			switch {
			case s.found != 0:
			case s.accepts(in.state) != s.wantsOutside:
				s.found = in.steps | step
			case !s.wantsOutside && in.flags&matchesBeforeSlash != 0:
				s.found = in.steps | step | dropsFinalSlash
			}
		}
	}
}

// startsClimb reports a ".." that some server takes for a whole segment. That could take any other segment away.
func startsClimb(text []byte, i int) bool {
	if !bytes.HasPrefix(text[i:], []byte("..")) {
		return false
	}
	isSeparator := func(b byte) bool { return b == '/' || b == decodedSlash || b == '\\' }
	if i > 0 && !isSeparator(text[i-1]) && !bytes.HasSuffix(text[:i], []byte(scriptSuffix)) {
		return false
	}
	for i < len(text) && text[i] != 0 && blankSize(text[i:]) > 0 {
		i += blankSize(text[i:])
	}
	return i == len(text) || isSeparator(text[i]) || text[i] == ';' || endsPath(text[i])
}
