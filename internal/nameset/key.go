package nameset

import (
	"bytes"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// AppendKey appends the key of a decoded name: its root and then each subscript, each followed by
// byte 0. Names that PHP, qs or ASP.NET take for one have one key, as "a.b", " A_B" and "[a b]" do.
// A name lies inside another if its key starts with the other's, as f[size] does in f.
func AppendKey(dst, name []byte) []byte {
	name = untilNUL(name)
	for len(name) > 0 && (name[0] == ' ' || name[0] == '?' || name[0] == '[') {
		name = name[1:]
	}
	size := 0
	for ; size < len(name) && name[size] != '[' && name[size] != ']'; size++ {
		dst = append(dst, foldRoot(name[size]))
	}
	dst, name = append(dst, 0), bytes.TrimPrefix(name[size:], []byte("]"))
	for len(name) > 0 && name[0] == '[' {
		subscript, rest, isClosed := bytes.Cut(name[1:], []byte("]"))
		if !isClosed {
			break
		}
		for _, b := range subscript {
			dst = append(dst, rawurl.ToLower(b))
		}
		dst, name = append(dst, 0), rest
	}
	return dst
}

// AppendSecondKey appends the other key of a name whose [ is not closed, and for any other name
// nothing. PHP reads a[b as a_b, while other parsers find a in it.
func AppendSecondKey(dst, name []byte) []byte {
	name = untilNUL(name)
	if open := bytes.IndexByte(name, '['); open < 0 || bytes.IndexByte(name[open:], ']') >= 0 {
		return dst
	}
	for _, b := range bytes.TrimLeft(name, " ") {
		dst = append(dst, foldRoot(b))
	}
	return append(dst, 0)
}

// KeyOfEntry returns what the keys of all names that an entry stands for start with.
func KeyOfEntry(entry string) string {
	stem, isPrefix := strings.CutSuffix(entry, "*")
	if !isPrefix {
		return string(AppendKey(nil, []byte(entry)))
	}
	const more = "\xff" // stands for the rest of the name, which may be inside a subscript
	key, _, _ := strings.Cut(string(AppendKey(nil, []byte(stem+more+"]"))), more)
	return key
}

func untilNUL(name []byte) []byte {
	name, _, _ = bytes.Cut(name, []byte{0})
	return name
}

func foldRoot(b byte) byte {
	if b == '.' || b == ' ' || b == '[' {
		return '_'
	}
	return rawurl.ToLower(b)
}
