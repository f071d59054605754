package normalize_test

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// reference is the rules of docs/findings.md written the slow, obvious way. It
// shares no code with the engine, and it goes on past a rejection.
type reference struct {
	rules  *policy.Rules
	raised []raised

	// The engine's own, which has a reference of its own in reference_readings_test.go.
	isDisguised func(path string) bool
}

// raised is a finding, and the piece of the input that holds it.
type raised struct {
	component policy.Component
	finding   policy.Finding
	treatment policy.Treatment
	span
}

type span struct{ start, end int }

// char is a decoded byte, and its text in the input; none if it was made anew.
type char struct {
	b    byte
	text string
}

var (
	charPattern      = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	traversalPattern = regexp.MustCompile(`(^|[/\\])\.\.($|[/\\;])`)
	unclearName      = regexp.MustCompile(`^[ ?\[]|\x00|\[[^\]]*$`)
)

func chars(s string) (all []char) {
	for s != "" {
		c := char{s[0], s[:1]}
		if len(s) >= 3 && charPattern.MatchString(s[:3]) {
			b, _ := strconv.ParseUint(s[1:3], 16, 8)
			c = char{byte(b), s[:3]}
		}
		all, s = append(all, c), s[len(c.text):]
	}
	return all
}

func anew(s string) (all []char) {
	for _, b := range []byte(s) {
		all = append(all, char{b: b})
	}
	return all
}

func bytesOf(all []char) string {
	var s []byte
	for _, c := range all {
		s = append(s, c.b)
	}
	return string(s)
}

func decode(s string) string     { return bytesOf(chars(s)) }
func formDecode(s string) string { return decode(strings.ReplaceAll(s, "+", " ")) }
func in(set string, b byte) bool { return strings.IndexByte(set, b) >= 0 }

func lower(s string) string {
	small := []byte(s)
	for i, b := range small {
		if 'A' <= b && b <= 'Z' {
			small[i] = b - 'A' + 'a'
		}
	}
	return string(small)
}

func isUnreserved(b byte) bool {
	return 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || in("-._~", b)
}

// raise records a finding if the component has it, and reports whether to repair it.
func (r *reference) raise(c policy.Component, f policy.Finding, at span) bool {
	t := r.rules.Treatment(c, f)
	if t != 0 {
		r.raised = append(r.raised, raised{c, f, t, at})
	}
	return t == policy.Fix || t == policy.Replace
}

func (r *reference) target(s string) string {
	if len(s) > r.rules.MaxLength() {
		r.raise(policy.Target, policy.TooLong, span{})
		return ""
	}
	if !strings.HasPrefix(s, "/") {
		r.raise(policy.Target, policy.BadTarget, span{})
		return ""
	}
	path, query, hasQuery := strings.Cut(s, "?")
	out := r.path(path)
	if r.isDisguised != nil && r.isDisguised(out) {
		r.raise(policy.Path, policy.Disguised, span{0, len(path)})
	}
	if hasQuery {
		if pairs := r.query(query, len(path)+1); len(pairs) > 0 {
			out += "?" + strings.Join(pairs, "&")
		}
	}
	if len(out) > r.rules.MaxLength() {
		r.raise(policy.Target, policy.TooLong, span{})
	}
	return out
}

func (r *reference) path(path string) string {
	var spans []span
	at := 0
	for _, c := range chars(path) {
		made := map[byte]policy.Finding{'/': policy.EncodedSlash, '\\': policy.Backslash}[c.b]
		isMade := c.text != "/" && made != 0 && r.rules.Treatment(policy.Path, made) == policy.Fix
		at += len(c.text)
		if c.text == "/" || isMade && r.raise(policy.Path, made, span{}) {
			spans = append(spans, span{at, at})
		} else {
			spans[len(spans)-1].end = at
		}
	}

	var kept, resolved []string
	var isDisputed []bool // for each resolved segment
	for i, at := range spans {
		isLast := i == len(spans)-1
		text, param, hasParam := strings.Cut(path[at.start:at.end], ";")
		if hasParam && r.raise(policy.Path, policy.PathParam, at) {
			if traversalPattern.MatchString(decode(text + ";" + param)) {
				r.raise(policy.Path, policy.AmbiguousTraversal, at)
			}
		} else {
			text, param = path[at.start:at.end], ""
		}
		segment := r.piece(policy.Path, false, text, at)
		if segment == "" && !isLast && r.raise(policy.Path, policy.RepeatedSlash, at) {
			continue
		}
		kept = append(kept, segment)
		decoded := decode(segment)
		if decoded != "." && decoded != ".." {
			if traversalPattern.MatchString(decoded) {
				r.raise(policy.Path, policy.AmbiguousTraversal, at)
			}
			resolved = append(resolved, segment)
			isDisputed = append(isDisputed, segment == "" || strings.ContainsAny(decoded+decode(param), `/\`))
			continue
		}
		r.raise(policy.Path, policy.DotSegment, at)
		if decoded == ".." && len(resolved) > 0 {
			if isDisputed[len(resolved)-1] {
				r.raise(policy.Path, policy.AmbiguousTraversal, at)
			}
			resolved, isDisputed = resolved[:len(resolved)-1], isDisputed[:len(resolved)-1]
		}
		if isLast {
			resolved = append(resolved, "")
		}
	}
	if r.rules.Treatment(policy.Path, policy.DotSegment) == policy.Fix {
		kept = resolved
	}
	if path != "/" && strings.HasSuffix(path, "/") {
		r.raise(policy.Path, policy.TrailingSlash, span{0, len(path)})
	}
	return r.pathEnd("/"+strings.Join(kept, "/"), span{0, len(path)})
}

func (r *reference) pathEnd(path string, at span) string {
	last := path[strings.LastIndex(path, "/")+1:]
	isIndex := decode(last) == "index.html" || decode(last) == "index.htm"
	switch {
	case last == "" && path != "/" && r.raise(policy.Path, policy.TrailingSlash, at):
		return r.pathEnd(strings.TrimSuffix(path, "/"), at)
	case isIndex && r.raise(policy.Path, policy.IndexFile, at):
		return r.pathEnd(strings.TrimSuffix(path, last), at)
	}
	return path
}

func (r *reference) piece(c policy.Component, isName bool, text string, at span) string {
	all, isMalformed := r.repair(c, chars(text), at)
	decoded := bytesOf(all)
	if charPattern.MatchString(decoded) {
		r.raise(c, policy.DoubleEncoding, at)
	}
	isKeptDot := c == policy.Path && (decoded == "." || decoded == "..") && r.rules.Treatment(c, policy.DotSegment) != policy.Fix
	formatOnly := isMalformed || isKeptDot
	if !formatOnly {
		all = r.compose(c, all, at)
	}
	var out strings.Builder
	for _, ch := range all {
		if small := lower(string([]byte{ch.b}))[0]; small != ch.b && !formatOnly && r.raise(c, policy.PathCase, at) {
			ch = char{small, strings.NewReplacer("%4", "%6", "%5", "%7").Replace(ch.text)}
			if len(ch.text) == 1 {
				ch.text = string([]byte{small})
			}
		}
		spelled := r.spell(c, isName, formatOnly, ch, at)
		for f, isFound := range map[policy.Finding]bool{
			policy.NUL:          ch.b == 0,
			policy.Control:      1 <= ch.b && ch.b <= 31 || ch.b == 127,
			policy.Semicolon:    ch.text == ";" || spelled == ";",
			policy.EncodedSlash: ch.b == '/',
			policy.Backslash:    ch.b == '\\',
		} {
			if isFound {
				r.raise(c, f, at)
			}
		}
		out.WriteString(spelled)
	}
	return out.String()
}

func (r *reference) repair(c policy.Component, all []char, at span) (repaired []char, isMalformed bool) {
	var escaped []char
	for _, ch := range all {
		switch {
		case ch.text != "%":
			escaped = append(escaped, ch)
		case !r.raise(c, policy.BadEscape, at):
			escaped, isMalformed = append(escaped, ch), true
		case r.rules.Treatment(c, policy.BadEscape) == policy.Fix:
			escaped = append(escaped, anew("%")...)
		default:
			escaped = append(escaped, anew("\uFFFD")...)
		}
	}
	for len(escaped) > 0 {
		size, isValid := nextSequence(bytesOf(escaped[:min(4, len(escaped))]))
		if !isValid && r.raise(c, policy.BadUTF8, at) {
			repaired = append(repaired, anew("\uFFFD")...)
		} else {
			repaired, isMalformed = append(repaired, escaped[:size]...), isMalformed || !isValid
		}
		escaped = escaped[size:]
	}
	return repaired, isMalformed
}

// nextSequence returns the size of the next character, or else of the longest
// prefix that some continuation would make one.
func nextSequence(s string) (size int, isValid bool) {
	if r, size := utf8.DecodeRuneInString(s); r != utf8.RuneError || size > 1 {
		return size, true
	}
	for size = min(3, len(s)); size > 1; size-- {
		if _, whole := utf8.DecodeRuneInString(s[:size] + "\x80\x80"); whole > size {
			break
		}
	}
	return size, false
}

func (r *reference) compose(c policy.Component, all []char, at span) (composed []char) {
	for len(all) > 0 {
		end := slices.IndexFunc(all, func(ch char) bool { return ch.b < 0x80 && !isUnreserved(ch.b) })
		if end < 0 {
			end = len(all)
		}
		run := all[:max(end, 1)]
		all = all[len(run):]
		nfc := norm.NFC.String(bytesOf(run))
		isChanged, final := nfc != bytesOf(run), nfc
		if r.rules.Treatment(c, policy.PathCase) == policy.Fix {
			final = norm.NFC.String(lower(nfc))
			isChanged = isChanged || final != lower(nfc)
		}
		if isChanged && r.raise(c, policy.NotNFC, at) {
			run = anew(final)
			if lower(nfc) != nfc {
				r.raise(c, policy.PathCase, at)
			}
		}
		composed = append(composed, run...)
	}
	return composed
}

func (r *reference) spell(c policy.Component, isName, formatOnly bool, ch char, at span) string {
	decodeList, encodeList := r.rules.Chars(c)
	format := map[policy.Hex]string{policy.Upper: "%%%02X", policy.Lower: "%%%02x"}[r.rules.HexIn(c)]
	escaped, raw := fmt.Sprintf(format, ch.b), string([]byte{ch.b})
	isAllowed := isUnreserved(ch.b) || in("!$&'()*+,;=:@/?"+decodeList, ch.b)
	isAllowed = isAllowed && (c != policy.Userinfo || ch.b != '@')
	mustEscape := in(encodeList, ch.b) && !isName && !formatOnly
	isNeedless := (isUnreserved(ch.b) || in(decodeList, ch.b)) && !mustEscape && !formatOnly
	switch {
	case ch.text == "" && isNeedless, ch.text == "%":
		return raw
	case ch.text == "":
		return escaped
	case len(ch.text) == 3 && isNeedless && r.raise(c, policy.NeedlessEscape, at):
		return raw
	case len(ch.text) == 3 && ch.text != escaped && r.raise(c, policy.HexCase, at):
		return escaped
	case len(ch.text) == 1 && (!isAllowed || mustEscape):
		r.raise(c, policy.Unescaped, at)
		return escaped
	case ch.text == "+" && !isName && !formatOnly && r.raise(c, policy.PlusSpace, at):
		return "%20"
	}
	return ch.text
}
