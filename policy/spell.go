package policy

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// A pathSpeller gives a listed path its canonical form, which the policy id holds. The
// engine cannot do that, because it is built from the finished rules. A property test
// in package normalize holds the two to the same results.
type pathSpeller struct {
	rules       *Rules
	rejected    Finding // the first finding that the policy rejects
	needsRepair bool    // it is malformed, and the policy does not keep that
}

// fixes notes a finding if it is there, and reports whether to repair it.
func (s *pathSpeller) fixes(f Finding, isFound bool) bool {
	t := s.rules.treatments[Path][f]
	if isFound && t == Reject {
		s.rejected = cmp.Or(s.rejected, f)
	}
	return isFound && (t == Fix || t == Replace)
}

const unreserved = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"

var (
	// A run of unreserved and non-ASCII characters, raw or escaped, or else any one byte.
	runOrByte = regexp.MustCompile(
		`(?s)([\w.~-]|[^\x00-\x7F]|%(?i:[89A-F].|2[DE]|3\d|[46][1-9A-F]|[57][\dA]|5F|7E))+|%..|.`)

	encodedSlash = regexp.MustCompile(`%2[Ff]`)
	backslash    = regexp.MustCompile(`\\|%5[Cc]`)
	anyEscape    = regexp.MustCompile(`%[0-9A-Fa-f]{2}`)
	hiddenDots   = regexp.MustCompile(`(^|[/\\])\.\.($|[/\\;])`)
)

// path normalizes a rooted path. The end of a prefix is no whole segment, so /.* keeps its dot, and /admin/* its slash.
func (s *pathSpeller) path(path string, isPrefix bool) string {
	s.fixes(TrailingSlash, !isPrefix && path != "/" && strings.HasSuffix(path, "/"))
	if s.rules.treatments[Path][EncodedSlash] == Fix {
		path = encodedSlash.ReplaceAllString(path, "/")
	}
	if s.rules.treatments[Path][Backslash] == Fix {
		path = backslash.ReplaceAllString(path, "/")
	}
	var kept []string
	var isDisputed []bool // for each segment that a ".." could take back
	segments := strings.Split(path[1:], "/")
	for i, segment := range segments {
		isLast, whole := i == len(segments)-1, rawurl.Decode(segment)
		s.fixes(AmbiguousTraversal, whole != ".." && hiddenDots.MatchString(whole))
		if name, _, hasParam := strings.Cut(segment, ";"); s.fixes(PathParam, hasParam) {
			segment = name
		}
		if s.fixes(RepeatedSlash, segment == "" && !isLast) {
			continue
		}
		decoded := rawurl.Decode(segment)
		isDots := (decoded == "." || decoded == "..") && (!isLast || !isPrefix)
		spelled := s.segment(segment, isDots && s.rules.treatments[Path][DotSegment] != Fix)
		if last := len(isDisputed) - 1; !isDots {
			s.fixes(AmbiguousTraversal, decoded != ".." && hiddenDots.MatchString(rawurl.Decode(spelled)))
			isDisputed = append(isDisputed, segment == "" || strings.ContainsAny(whole, `/\`))
		} else if decoded == ".." && last >= 0 {
			s.fixes(AmbiguousTraversal, isDisputed[last])
			isDisputed = isDisputed[:last]
		}
		if !s.fixes(DotSegment, isDots) {
			kept = append(kept, spelled)
		} else if kept = kept[:len(isDisputed)]; isLast {
			kept = append(kept, "")
		}
	}
	if path = "/" + strings.Join(kept, "/"); isPrefix {
		return path
	}
	return s.pathEnd(path)
}

func (s *pathSpeller) pathEnd(path string) string {
	nameStart := strings.LastIndexByte(path, '/') + 1
	switch name := rawurl.Decode(path[nameStart:]); {
	case s.fixes(TrailingSlash, name == "" && path != "/"):
		return s.pathEnd(path[:len(path)-1])
	case s.fixes(IndexFile, name == "index.html" || name == "index.htm"):
		return s.pathEnd(path[:nameStart])
	}
	return path
}

func (s *pathSpeller) segment(text string, isKeptDots bool) string {
	decoded := rawurl.Decode(text)
	s.fixes(DoubleEncoding, anyEscape.MatchString(decoded))
	hasBadEscape, hasBadUTF8 := strings.Contains(anyEscape.ReplaceAllString(text, ""), "%"), !utf8.ValidString(decoded)
	if s.fixes(BadEscape, hasBadEscape) || s.fixes(BadUTF8, hasBadUTF8) {
		s.needsRepair = true
	}
	if hasBadEscape || hasBadUTF8 || isKeptDots {
		return s.units(text, true)
	}
	return runOrByte.ReplaceAllStringFunc(text, s.run)
}

// run normalizes text in which characters may compose.
func (s *pathSpeller) run(text string) string {
	decoded := rawurl.Decode(text)
	composed := norm.NFC.String(decoded)
	isChanged := composed != decoded
	if s.rules.treatments[Path][PathCase] == Fix {
		small := rawurl.Lower(composed)
		composed = norm.NFC.String(small)
		isChanged = isChanged || composed != small
	}
	if !s.fixes(NotNFC, isChanged) {
		return s.units(text, false)
	}
	s.fixes(PathCase, rawurl.Lower(composed) != composed)
	spelled := rawurl.Escape(composed, s.digits(), func(b byte) bool { return !s.isNeedless(b) })
	s.fixes(Semicolon, strings.Contains(spelled, ";")) // which the Greek question mark composes to
	return spelled
}

func (s *pathSpeller) units(text string, formatOnly bool) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		b, width := rawurl.At(text, i)
		out.WriteString(s.unit(b, text[i:i+width], formatOnly))
		i += width
	}
	return out.String()
}

// unit encodes the byte b, which the path has as sent.
func (s *pathSpeller) unit(b byte, sent string, formatOnly bool) string {
	if small := rawurl.ToLower(b); s.fixes(PathCase, small != b && !formatOnly) {
		b, sent = small, strings.NewReplacer("%4", "%6", "%5", "%7").Replace(sent)
	}
	lists, isEscaped := s.rules.lists[Path], len(sent) > 1
	raw, escaped := string([]byte{b}), string([]byte{'%', s.digits()[b>>4], s.digits()[b&15]})
	mayStandRaw := strings.Contains(unreserved+"!$&'()*+,;=:@%"+lists.decode, raw)
	spelled := raw
	switch {
	case !isEscaped:
		if s.fixes(Unescaped, !mayStandRaw || strings.Contains(lists.encode, raw) && !formatOnly) {
			spelled = escaped
		}
	case s.fixes(NeedlessEscape, s.isNeedless(b) && !formatOnly):
	case s.fixes(HexCase, sent != escaped):
		spelled = escaped
	default:
		spelled = sent
	}
	s.fixes(EncodedSlash, b == '/')
	s.fixes(Backslash, b == '\\')
	s.fixes(NUL, b == 0)
	s.fixes(Control, b > 0 && b < ' ' || b == 0x7f)
	s.fixes(Semicolon, sent == ";" || spelled == ";")
	return spelled
}

func (s *pathSpeller) isNeedless(b byte) bool {
	lists := s.rules.lists[Path]
	return strings.IndexByte(unreserved+lists.decode, b) >= 0 && strings.IndexByte(lists.encode, b) < 0
}

func (s *pathSpeller) digits() string {
	if s.rules.hex[Path] == Lower {
		return rawurl.LowerHex
	}
	return rawurl.UpperHex
}
