package logtext

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Redacted stands in for a secret.
const Redacted = "REDACTED"

// A Redactor hides the secrets in URLs. The zero value knows the built-in ones.
type Redactor struct {
	extra *nameset.Set // folded; nil if there are none
}

// NewRedactor returns a Redactor that also hides the values of these parameters.
func NewRedactor(extra ...policy.Names) Redactor {
	var folded []string
	for _, name := range slices.Concat(extra...) {
		folded = append(folded, string(fold([]byte(name))))
	}
	if folded == nil {
		return Redactor{}
	}
	return Redactor{nameset.New(folded)}
}

// URL returns a target or a whole URL as it may be shown: printable, cut to
// MaxShown bytes, without userinfo, and with REDACTED for each secret value.
func (r Redactor) URL(s string) string {
	head := r.hideInHead(s)
	return show(head.text, head.isCut)
}

// Pair returns a target and its canonical form as they may be shown.
//
// A policy can move a secret to where it is no longer recognized: fix
// encoded_slash turns //bob:a%2Fb@host into //bob:a/b@host. So if the target
// holds a secret, the form shown is that of the redacted target.
func (r Redactor) Pair(raw, canonical string, engine *normalize.Normalizer) (shownRaw, shownCanonical string) {
	head := r.hideInHead(raw)
	shownRaw = show(head.text, head.isCut)
	switch {
	case canonical == raw:
		return shownRaw, shownRaw
	case !head.mayHaveSecret && strings.HasPrefix(head.text, canonical): // as when only tracking parameters go
		return shownRaw, Short(canonical)
	case canonical == "" || !head.mayHaveSecret:
		return shownRaw, r.URL(canonical)
	}
	res, err := engine.Target(head.text)
	if err != nil { // as under reject path_case
		res.Canonical = Redacted
	}
	safe := r.hideInHead(res.Canonical)
	return shownRaw, show(safe.text, safe.isCut || head.isCut)
}

// HasSecret reports whether there is a secret anywhere in s, however long it is.
func (r Redactor) HasSecret(s string) bool { return r.hide(s, false, false) != s }

// A head is the start of a URL, with its secrets hidden.
type head struct {
	text          string
	isCut         bool
	mayHaveSecret bool // there was one, or userinfo may follow after the cut
}

// hideInHead cuts first, so that a client cannot choose how much work this is.
// The cut is safe, because a secret's name comes before it. Userinfo and e-mail
// addresses are known only by their @, and so get a look at the rest.
func (r Redactor) hideInHead(s string) head {
	s = withoutUserinfo(s)
	kept := headLength(s)
	rest := s[max(kept-len("%252540"), 0):]
	atFollows := kept < len(s) && mayHaveAt(rest)
	text := r.hide(s[:kept], atFollows, kept < len(s) && mayHaveAt(s))
	return head{text: text, isCut: kept < len(s), mayHaveSecret: atFollows || text != s[:kept]}
}

func (r Redactor) hide(s string, atFollows, mayEndInEmail bool) string {
	s = hideNestedUserinfo(withoutUserinfo(s), atFollows)
	return hideEmails(hideShapes(r.hideValues(s)), mayEndInEmail)
}

// hideValues takes any name before an =, raw or escaped, so secrets are also
// found in ;parameters, in fragments and in a URL that is another parameter's
// value. After a { it also takes a name before a colon, as JSON has it. A secret
// may hold any delimiter, so all is hidden up to the next raw &, or to the end
// of the path.
func (r Redactor) hideValues(s string) string {
	var (
		out          strings.Builder
		copied, next int
		nameStart    int
		pairStart    = -1 // set from the start of a parameter until its own =
		valueEnd     = "?"
		isInJSON     bool
	)
	for i := 0; i < len(s); i = next {
		next = i + 1
		if !mayDelimit[s[i]] {
			continue
		}
		b, width := innermostAt(s, i)
		next = i + width
		isRaw := width == 1
		switch {
		case b == '=', b == ':' && isInJSON:
			isSecret := r.isSecret(s[nameStart:i])
			if b == '=' && isRaw && pairStart >= 0 {
				// A configured name may hold a delimiter.
				isSecret = isSecret || (pairStart != nameStart && r.isSecret(s[pairStart:i]))
				pairStart = -1
			}
			if isSecret {
				out.WriteString(s[copied:next])
				out.WriteString(Redacted)
				value, _ := rawurl.CutBefore(s[next:], valueEnd)
				next += len(value)
				copied = next
			}
		case isRaw && (b == '?' || b == '#') && valueEnd != "&":
			pairStart, valueEnd = next, "&"
		case isRaw && b == '&':
			pairStart = next
		case b == '{':
			isInJSON = true
		case strings.IndexByte("/;?#&", b) < 0 && (b != ',' || !isInJSON):
			continue // it is part of a name
		}
		nameStart = next
	}
	if copied == 0 {
		return s
	}
	return out.String() + s[copied:]
}

// mayDelimit lets the scan pass over most bytes at once.
var mayDelimit = func() (table [256]bool) {
	for _, b := range []byte("%=:/;?#&{,") {
		table[b] = true
	}
	return table
}()

// innermostAt is rawurl.At for a byte that may have been escaped many times.
// The width tells how many: %2F has 3, and %252F has 5.
func innermostAt(s string, i int) (b byte, width int) {
	b, width = rawurl.At(s, i)
	for b == '%' && width > 1 && i+width+2 <= len(s) {
		inner, innerWidth := rawurl.At([]byte{'%', s[i+width], s[i+width+1]}, 0)
		if innerWidth == 1 {
			break
		}
		b, width = inner, width+2
	}
	return b, width
}
