package normalize_test

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// This file is docs/directive.md, written the slow way. Each step takes and returns written parameters.

// ruleFor returns the most specific rule with a finding for a decoded name.
func (r *reference) ruleFor(f policy.Finding, name string) (best policy.ParamRule, ok bool) {
	rank := func(rule policy.ParamRule) int { return len(rule.Name) + 2*btoi(!strings.HasSuffix(rule.Name, "*")) }
	for _, rule := range r.rules.ParamRules() {
		if rule.Finding != f {
			continue
		}
		matches := f == policy.NameCase && listed(policy.Names{lower(rule.Name)}, lower(name)) ||
			f != policy.NameCase && r.lists(policy.Names{rule.Name}, name)
		if matches && (!ok || rank(rule) >= rank(best)) {
			best, ok = rule, true
		}
	}
	return best, ok
}

func (r *reference) isAnyCase(name string) bool {
	_, ok := r.ruleFor(policy.NameCase, name)
	return ok
}

func (r *reference) lists(names policy.Names, name string) bool {
	return slices.ContainsFunc(names, func(entry string) bool {
		return listed(policy.Names{entry}, name) || listed(policy.Names{lower(entry)}, lower(name)) && r.isAnyCase(name)
	})
}

func isMalformed(piece string) bool {
	return strings.Contains(charPattern.ReplaceAllString(piece, ""), "%") || !utf8.ValidString(decode(piece))
}

// withCaseOf spells a piece so that it decodes to wanted, from which it differs in case at most.
func withCaseOf(piece, wanted string) (out string) {
	for i, c := range chars(piece) {
		switch {
		case c.b == wanted[i] || c.b == '+':
			out += c.text
		case len(c.text) == 1:
			out += wanted[i : i+1]
		default:
			out += "%" + string('0'+wanted[i]>>4) + c.text[2:]
		}
	}
	return out
}

// staysAsEdited reports that the policy would find no bad separator in a parameter, and nothing to compose.
func (r *reference) staysAsEdited(pair string) bool {
	hasBadSeparator := r.separate(sentPair{text: pair})[0].text != pair
	if hasBadSeparator && r.rules.Treatment(policy.Query, policy.BadSeparator) != policy.Keep {
		return false
	}
	scratch := &reference{rules: r.rules}
	scratch.pair(policy.Query, pair, span{})
	return norm.NFC.IsNormalString(decode(pair)) || !slices.ContainsFunc(scratch.raised, func(found raised) bool {
		return found.finding == policy.NotNFC && found.treatment != policy.Keep
	})
}

func (r *reference) nameCases(pairs []string, at span) []string {
	for i, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		rule, ok := r.ruleFor(policy.NameCase, nameOf(pair))
		if !ok || isMalformed(name) {
			continue
		}
		if strings.HasSuffix(rule.Name, "*") {
			rule.Name = lower(nameOf(pair))
		}
		if edited := withCaseOf(name, rule.Name) + pair[len(name):]; edited != pair && r.staysAsEdited(edited) {
			r.raise(policy.Query, policy.NameCase, at)
			pairs[i] = edited
		}
	}
	return pairs
}

var (
	nameParts  = regexp.MustCompile(`^[ ?\[]*([^\[\]]*)\]?((?:\[[^\]]*\])*)`)
	subscript  = regexp.MustCompile(`\[([^\]]*)\]`)
	isUnclosed = regexp.MustCompile(`^[^\[]*\[[^\]]*$`)
	likeInPHP  = strings.NewReplacer(".", "_", " ", "_", "[", "_")
)

// readingsOfName returns what parsers make of a decoded name, each as "root\nsubscript\n...".
func readingsOfName(name string) []string {
	name = strings.ReplaceAll(lower(strings.Split(name, "\x00")[0]), "\n", "\x00")
	parts := nameParts.FindStringSubmatch(name)
	all := []string{likeInPHP.Replace(parts[1]) + "\n" + subscript.ReplaceAllString(parts[2], "$1\n")}
	if isUnclosed.MatchString(name) {
		all = append(all, likeInPHP.Replace(strings.TrimLeft(name, " "))+"\n")
	}
	return all
}

// A claim is one interpretation of one parameter's name, with the repeats rule for it.
type claim struct {
	pair    int
	reading string
	rule    policy.ParamRule
	reach   int // how much of the reading the rule names
}

func (r *reference) claims(pairs []string) (all []claim) {
	for i, pair := range pairs {
		for _, reading := range readingsOfName(nameOf(pair)) {
			best := claim{pair: i, reading: reading, reach: -1}
			for _, rule := range r.rules.ParamRules() {
				stem, isPrefix := strings.CutSuffix(rule.Name, "*")
				start := readingsOfName(stem)[0]
				if isPrefix && !strings.HasSuffix(stem, "[") {
					start = strings.TrimSuffix(start, "\n")
				}
				wins := len(start) > best.reach || len(start) == best.reach && !isPrefix
				if rule.Finding == policy.RepeatedName && strings.HasPrefix(reading, start) && wins {
					if best = (claim{i, start, rule, len(start)}); isPrefix {
						best.reading = reading
					}
				}
			}
			if pair != "" {
				all = append(all, best)
			}
		}
	}
	return all
}

func (r *reference) repeats(pairs []string, at span) []string {
	claims := r.claims(pairs)
	// A head is an interpretation that allows nothing else at or inside it.
	var heads []string
	for _, c := range claims {
		mayRepeat := strings.Contains(c.reading, "\n\n") && strings.HasSuffix(c.rule.Name, "*")
		isRuledInside := func(in claim) bool { return in.reach >= 0 && strings.HasPrefix(in.reading, c.reading) }
		if !mayRepeat && slices.ContainsFunc(claims, isRuledInside) {
			heads = append(heads, c.reading)
		}
	}
	isGone := map[int]bool{}
	for _, head := range heads {
		isOuter := func(other string) bool { return other != head && strings.HasPrefix(head, other) }
		if slices.ContainsFunc(heads, isOuter) {
			continue
		}
		var members []int
		best, isRejected := claim{reach: -1}, false
		for _, c := range claims {
			if strings.HasPrefix(c.reading, head) && (c.reach >= 0 || slices.Contains(heads, c.reading)) {
				members, isRejected = append(members, c.pair), isRejected || c.rule.Value == "reject"
				if c.reach > best.reach {
					best = c
				}
			}
		}
		if len(members) > 1 && r.raise(policy.Query, policy.RepeatedName, at) && isRejected {
			r.raised[len(r.raised)-1].treatment = policy.Reject
		}
		if best.rule.Value == "last" {
			slices.Reverse(members)
		}
		for _, i := range members[1:] {
			isGone[i] = true
		}
	}
	return without(pairs, isGone)
}

func without(pairs []string, isGone map[int]bool) (kept []string) {
	for i, pair := range pairs {
		if !isGone[i] {
			kept = append(kept, pair)
		}
	}
	return kept
}

func byDecoded(a, b string) int { return strings.Compare(formDecode(a), formDecode(b)) }

func sortedSet(items []string) []string {
	slices.SortStableFunc(items, byDecoded)
	return slices.CompactFunc(items, func(a, b string) bool { return byDecoded(a, b) == 0 })
}

func (r *reference) sortedList(value, separator string) string {
	items := []string{""}
	for _, c := range chars(value) {
		if formDecode(c.text) == separator {
			items = append(items, "")
		} else {
			items[len(items)-1] += c.text
		}
	}
	scratch := &reference{rules: r.rules}
	between := scratch.piece(policy.Query, false, separator, span{})
	if separator == ";" && r.rules.Treatment(policy.Query, policy.Semicolon) == policy.Reject {
		between = map[policy.Hex]string{policy.Upper: "%3B", policy.Lower: "%3b"}[r.rules.HexIn(policy.Query)]
	}
	return strings.Join(sortedSet(slices.DeleteFunc(items, func(item string) bool { return item == "" })), between)
}

func (r *reference) values(pairs []string, at span) []string {
	isGone := map[int]bool{}
	for i, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		small := value
		if _, ok := r.ruleFor(policy.ValueCase, nameOf(pair)); ok {
			small = withCaseOf(value, lower(decode(value)))
		}
		sorted := small
		if rule, _ := r.ruleFor(policy.UnsortedList, nameOf(pair)); rule.Value != "" {
			sorted = r.sortedList(small, rule.Value)
		}
		if sorted == value || isMalformed(value) || !r.staysAsEdited(name+"="+sorted) {
			continue
		}
		if pairs[i] = name + "=" + sorted; small != value {
			r.raise(policy.Query, policy.ValueCase, at)
		}
		if sorted != small {
			r.raise(policy.Query, policy.UnsortedList, at)
		}
		isGone[i] = sorted == "" && r.raise(policy.Query, policy.EmptyValue, at)
	}
	return without(pairs, isGone)
}

func valueOf(pair string) string {
	_, value, _ := strings.Cut(pair, "=")
	return value
}

func (r *reference) pairLists(pairs []string, at span) []string {
	placesByName := map[string][]int{}
	for i, pair := range pairs {
		if rule, ok := r.ruleFor(policy.UnsortedList, nameOf(pair)); ok && rule.Value == "" && pair != "" {
			placesByName[nameOf(pair)] = append(placesByName[nameOf(pair)], i)
		}
	}
	isGone := map[int]bool{}
	for _, places := range placesByName {
		var sent []string
		for _, i := range places {
			sent = append(sent, pairs[i])
		}
		if slices.ContainsFunc(sent, func(pair string) bool { return isMalformed(valueOf(pair)) }) {
			continue
		}
		isEmpty := func(pair string) bool { return valueOf(pair) == "" && strings.Contains(pair, "=") }
		sorted := slices.DeleteFunc(slices.Clone(sent), isEmpty)
		byValue := func(a, b string) int { return byDecoded(valueOf(a), valueOf(b)) }
		slices.SortStableFunc(sorted, byValue)
		sorted = slices.CompactFunc(sorted, func(a, b string) bool { return byValue(a, b) == 0 })
		if !slices.Equal(sorted, sent) {
			r.raise(policy.Query, policy.UnsortedList, at)
		}
		for n, i := range places {
			if isGone[i] = n >= len(sorted); !isGone[i] {
				pairs[i] = sorted[n]
			}
		}
	}
	return without(pairs, isGone)
}

func (r *reference) defaults(pairs []string, at span) []string {
	meet := func(a, b string) bool {
		if r.rules.Treatment(policy.Query, policy.DuplicatePair) != policy.Keep {
			return strings.Split(a, "\n")[0] == strings.Split(b, "\n")[0]
		}
		return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
	}
	isGone := map[int]bool{}
	for i, pair := range pairs {
		rule, ok := r.ruleFor(policy.DefaultValue, nameOf(pair))
		if !ok || !strings.Contains(pair, "=") || formDecode(valueOf(pair)) != rule.Value ||
			isMalformed(valueOf(pair)) || unclearName.MatchString(nameOf(pair)) {
			continue
		}
		hasCompany := slices.ContainsFunc(without(pairs, map[int]bool{i: true}), func(other string) bool {
			return other != "" && slices.ContainsFunc(readingsOfName(nameOf(other)), func(reading string) bool {
				return meet(reading, readingsOfName(nameOf(pair))[0])
			})
		})
		isGone[i] = !hasCompany && r.raise(policy.Query, policy.DefaultValue, at)
	}
	return without(pairs, isGone)
}
