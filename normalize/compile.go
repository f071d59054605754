package normalize

import (
	"encoding/binary"
	"reflect"
	"strconv"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/protect"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/shared"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A server may have thousands of sites, whose policies are equal or differ in a list of names.
// The token tables take 170 KB, so each part of a Normalizer is shared by all that need the same.
var (
	sharedNormalizers shared.Cache[string, Normalizer] // by policy id
	sharedSpellers    shared.Cache[spellersKey, spellers]
	sharedScanners    shared.Cache[scannerKey, scanner]
	sharedNameSets    shared.Cache[string, nameset.Set]
)

func sharedNormalizer(rules *policy.Rules) *Normalizer {
	n := sharedNormalizers.Get(rules.ID(), func() *Normalizer { return newNormalizer(rules) })
	if n.rules != rules && !reflect.DeepEqual(n.rules, rules) { // an id is only 32 bits
		return newNormalizer(rules)
	}
	return n
}

func newNormalizer(rules *policy.Rules) *Normalizer {
	key := spellersKeyOf(rules)
	n := &Normalizer{
		rules:     rules,
		maxLength: rules.MaxLength(),
		spellers:  sharedSpellers.Get(key, func() *spellers { return newSpellers(rules) }),
		params:    newParamRules(rules),
		protected: protect.New(rules.Protected()),
	}
	n.shortcuts = newShortcuts(n.listed, &n.params)
	n.scanner = sharedScanners.Get(scannerKey{key, n.shortcuts, n.protected != nil},
		func() *scanner { return newScanner(n) })
	return n
}

// spellers is the part of a Normalizer that no list of names or paths changes.
type spellers struct {
	listed              findingSets // the findings that a Result lists
	rejected            findingSets
	rejectedOrRespelled findingSets // those that FirstRespelling looks for

	segment, name, value, formName, formValue, userinfo, fragment speller
}

// A spellersKey holds all that newSpellers reads of the rules.
type spellersKey [componentCount]struct {
	treatments     [mostFindings]policy.Treatment
	hex            policy.Hex
	decode, encode string
}

func spellersKeyOf(rules *policy.Rules) (key spellersKey) {
	for _, place := range places {
		key[place.Component].treatments[place.Finding] = rules.Treatment(place.Component, place.Finding)
	}
	for c := range policy.Component(componentCount) {
		key[c].hex = rules.HexIn(c)
		key[c].decode, key[c].encode = rules.Chars(c)
	}
	return key
}

// A scannerKey holds all that newScanner reads of a Normalizer.
type scannerKey struct {
	spellers  spellersKey
	shortcuts shortcuts
	protects  bool
}

func newSpellers(rules *policy.Rules) *spellers {
	s := &spellers{
		segment:   newSpeller(rules, policy.Path, segmentSyntax),
		name:      newSpeller(rules, policy.Query, nameSyntax),
		value:     newSpeller(rules, policy.Query, valueSyntax),
		formName:  newSpeller(rules, policy.Form, nameSyntax),
		formValue: newSpeller(rules, policy.Form, valueSyntax),
		userinfo:  newSpeller(rules, policy.Userinfo, userinfoSyntax),
		fragment:  newSpeller(rules, policy.Fragment, fragmentSyntax),
	}
	for c := range policy.Component(componentCount) {
		s.rejected[c] = treatedAs(rules, c, policy.Reject)
		repaired := treatedAs(rules, c, policy.Fix, policy.Replace)
		s.listed[c] = s.rejected[c] | repaired | bit(policy.BadEscape) | bit(policy.BadUTF8)
		s.rejectedOrRespelled[c] = s.rejected[c]
		if c == policy.Path || c == policy.Query {
			s.rejectedOrRespelled[c] |= repaired &^ findingsWhere(policy.Finding.RidesAlong)
		}
	}
	return s
}

// sharedTrackingSet is for the tracking list, which is long, and the same on most sites.
func sharedTrackingSet(names []string, ignoresCase bool) *nameset.Set {
	key := strconv.AppendBool(nil, ignoresCase)
	for _, name := range names {
		key = append(binary.AppendUvarint(key, uint64(len(name))), name...)
	}
	return sharedNameSets.Get(string(key), func() *nameset.Set { return nameSetFor(names, ignoresCase) })
}

func nameSetFor(names []string, ignoresCase bool) *nameset.Set {
	if ignoresCase {
		return nameset.NewIgnoringCase(names)
	}
	return nameset.New(names)
}
