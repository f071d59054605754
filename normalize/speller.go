package normalize

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// The character sets of RFC 3986, sections 2.2, 2.3 and 3.3.
const (
	unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
	subDelims  = "!$&'()*+,;="
	pchar      = unreserved + subDelims + ":@"
)

var unreservedSet = setOf(unreserved)

// A syntax describes one kind of piece. It lists what may stand raw, so that
// an omission escapes too much rather than too little.
type syntax struct {
	raw        string
	separators string

	// A query need not be form data, so encode and plus_space pass names by.
	isName bool
}

var (
	segmentSyntax  = syntax{raw: pchar, separators: "/"}
	nameSyntax     = syntax{raw: pchar + "/?", separators: "&=", isName: true}
	valueSyntax    = syntax{raw: pchar + "/?", separators: "&"}
	userinfoSyntax = syntax{raw: unreserved + subDelims + ":"}
	fragmentSyntax = syntax{raw: pchar + "/?"}
)

type byteSet [4]uint64

func setOf(chars string) (s byteSet) {
	for _, b := range []byte(chars) {
		s[b/64] |= 1 << (b % 64)
	}
	return s
}

func (s *byteSet) has(b byte) bool { return s[b/64]&(1<<(b%64)) != 0 }

// A speller holds a policy's rules for one kind of piece.
type speller struct {
	component         policy.Component
	digits            string
	has               findingSet // the findings that this kind of piece can have
	repairs           findingSet // those that are fixed or replaced
	replacesBadEscape bool
	replacement       string // U+FFFD, escaped

	mayStandRaw, decodes, encodes byteSet
	endsRaw, endsEscaped          byteSet

	table, formatOnlyTable *tokenTable
}

func newSpeller(rules *policy.Rules, c policy.Component, syn syntax) speller {
	decode, encode := rules.Chars(c)
	sp := speller{
		component:         c,
		digits:            rawurl.UpperHex,
		has:               treatedAs(rules, c, policy.Keep, policy.Fix, policy.Replace, policy.Reject),
		repairs:           treatedAs(rules, c, policy.Fix, policy.Replace),
		replacesBadEscape: rules.Treatment(c, policy.BadEscape) == policy.Replace,
	}
	if rules.HexIn(c) == policy.Lower {
		sp.digits = rawurl.LowerHex
	}
	sp.replacement = rawurl.Escape(replacementChar, sp.digits, func(byte) bool { return true })
	if syn.isName {
		encode = ""
		sp.has &^= bit(policy.PlusSpace)
	}
	sp.mayStandRaw, sp.decodes, sp.encodes = setOf(syn.raw+decode), setOf(unreserved+decode), setOf(encode)
	if strings.Contains(encode, "~") {
		sp.decodes = setOf(strings.TrimSuffix(unreserved, "~") + decode)
	}
	var made string // the separators that the policy makes
	if sp.repairs.has(policy.EncodedSlash) {
		made += "/"
	}
	if sp.repairs.has(policy.Backslash) {
		made += `\`
	}
	sp.endsRaw, sp.endsEscaped = setOf(syn.separators+made), setOf(made)
	if sp.repairs.has(policy.PathParam) {
		sp.endsRaw = setOf(syn.separators + made + ";")
	}
	sp.table, sp.formatOnlyTable = newTokenTable(&sp, false), newTokenTable(&sp, true)
	return sp
}

// endsAt reports whether u separates this piece from the next.
func (sp *speller) endsAt(u unit) bool {
	if u.origin == sentEscaped {
		return sp.endsEscaped.has(u.b)
	}
	return sp.endsRaw.has(u.b)
}

// spell is the one rule for writing a byte. The token table and the scanner
// are derived from it. With formatOnly nothing is decoded, and nothing that
// may stand raw is escaped.
func (sp *speller) spell(u unit, formatOnly bool) spelling {
	var s spelling
	isCapital := rawurl.ToLower(u.b) != u.b && !formatOnly
	if isCapital && sp.repairs.has(policy.PathCase) {
		u = u.toLower()
	}
	switch {
	case u.origin == sentRaw:
		s = sp.spellRaw(u.b, formatOnly)
	case u.origin == sentEscaped:
		s = sp.spellEscaped(u, formatOnly)
	case sp.decodes.has(u.b):
		s = raw(u.b)
	default:
		s = sp.escape(u.b)
	}
	switch {
	case u.b == 0:
		s.found |= bit(policy.NUL)
	case u.b < ' ' || u.b == 0x7f:
		s.found |= bit(policy.Control)
	case isCapital:
		s.found |= bit(policy.PathCase)
	case u.b == ';' && u.origin == sentRaw:
		s.found |= bit(policy.Semicolon) | bit(policy.PathParam)
	case u.b == ';' && s.size() == 1:
		s.found |= bit(policy.Semicolon)
	case u.b == '/':
		s.found |= bit(policy.EncodedSlash)
	case u.b == '\\':
		s.found |= bit(policy.Backslash)
	}
	s.found &= sp.has
	return s
}

func (sp *speller) spellRaw(b byte, formatOnly bool) spelling {
	switch {
	case b == '%' && sp.repairs.has(policy.BadEscape):
		return sp.escape(b).with(policy.BadEscape)
	case b == '%':
		return raw(b).with(policy.BadEscape)
	case !sp.mayStandRaw.has(b), sp.encodes.has(b) && !formatOnly:
		return sp.escape(b).with(policy.Unescaped)
	case b != '+' || formatOnly || !sp.has.has(policy.PlusSpace):
		return raw(b)
	case sp.repairs.has(policy.PlusSpace):
		return sp.escape(' ').with(policy.PlusSpace)
	}
	return raw(b).with(policy.PlusSpace)
}

func (sp *speller) spellEscaped(u unit, formatOnly bool) spelling {
	s := sp.escape(u.b)
	if sp.decodes.has(u.b) && !formatOnly {
		if sp.repairs.has(policy.NeedlessEscape) {
			return raw(u.b).with(policy.NeedlessEscape)
		}
		s = s.with(policy.NeedlessEscape)
	}
	if asSent := escapeWith(u.digits); asSent.text != s.text {
		s = s.with(policy.HexCase)
		if !sp.repairs.has(policy.HexCase) {
			s.text = asSent.text
		}
	}
	return s
}

func (sp *speller) escape(b byte) spelling { return escapeWith(digitsOf(sp.digits, b)) }
