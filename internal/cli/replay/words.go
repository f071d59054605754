package replay

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// A word is a run of letters and digits, or a run of other signs, and where it starts in its text.
type word struct {
	text  string
	start int
}

func wordsOf(text string) (words []word) {
	isSpace, isSign, start := true, false, 0
	for i, r := range text + " " {
		wasSpace, wasSign := isSpace, isSign
		isSpace, isSign = unicode.IsSpace(r), !unicode.IsLetter(r) && !unicode.IsDigit(r)
		if isSpace == wasSpace && isSign == wasSign {
			continue
		}
		if !wasSpace {
			words = append(words, word{text[start:i], start})
		}
		start = i
	}
	return words
}

// A side is the responses to one form, each as its words.
type side [][]word

func sideOf(texts []string) (s side) {
	for _, text := range texts {
		s = append(s, wordsOf(text))
	}
	return s
}

// noteVarying adds the words that do not stand equally often in every response.
func (s side) noteVarying(varies map[string]bool) {
	count := func(words []word) map[string]int {
		counts := map[string]int{}
		for _, w := range words {
			counts[w.text]++
		}
		return counts
	}
	first := count(s[0])
	for _, words := range s[1:] {
		other := count(words)
		for _, counts := range []map[string]int{first, other} {
			for text := range maps.Keys(counts) {
				if first[text] != other[text] {
					varies[text] = true
				}
			}
		}
	}
}

func (s side) remove(varies map[string]bool) {
	for i := range s {
		s[i] = slices.DeleteFunc(s[i], func(w word) bool { return varies[w.text] })
	}
}

// isShuffled reports answers that have their words in several orders, as with a random list of links.
func (s side) isShuffled(isPartial bool) bool {
	return slices.ContainsFunc(s[1:], func(words []word) bool { return firstDifference(s[0], words, isPartial) >= 0 })
}

// firstDifference returns an index, or -1. Of two bodies that were cut off at
// the limit, one may end earlier in the page, so their last words do not count.
func firstDifference(a, b []word, isPartial bool) int {
	shorter := min(len(a), len(b))
	if isPartial {
		shorter -= shorter/20 + 1
	}
	for i := range shorter {
		if a[i].text != b[i].text {
			return i
		}
	}
	if len(a) != len(b) && !isPartial {
		return shorter
	}
	return -1
}

// compareTexts leaves out the words that vary between the responses to one form,
// such as a clock or a nonce. It returns same, unstable, or Body and where the
// first response of each side differs.
func compareTexts(rawTexts, canonicalTexts []string, isPartial bool) (kind Kind, rawAt, canonicalAt int) {
	raw, canonical := sideOf(rawTexts), sideOf(canonicalTexts)
	varies, rawCount, canonicalCount := map[string]bool{}, len(raw[0]), len(canonical[0])
	raw.noteVarying(varies)
	canonical.noteVarying(varies)
	raw.remove(varies)
	canonical.remove(varies)
	if raw.isShuffled(isPartial) || canonical.isShuffled(isPartial) {
		for _, words := range [][]word{raw[0], canonical[0]} {
			slices.SortStableFunc(words, func(a, b word) int { return strings.Compare(a.text, b.text) })
		}
	}
	i := firstDifference(raw[0], canonical[0], isPartial)
	switch {
	case 2*len(raw[0]) < rawCount, 2*len(canonical[0]) < canonicalCount:
		return unstable, 0, 0
	case i < 0:
		return same, 0, 0
	}
	startOf := func(words []word, text string) int {
		if i < len(words) {
			return words[i].start
		}
		return len(text)
	}
	return Body, startOf(raw[0], rawTexts[0]), startOf(canonical[0], canonicalTexts[0])
}
