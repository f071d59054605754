package logtext

import (
	"regexp"
	"strings"
)

// A shape is a secret that can be told by its look, under any name or in a path.
type shape struct {
	clue    string         // a URL without this needs no search
	pattern *regexp.Regexp // its first group stays, and the rest is hidden
}

var shapes = []shape{
	// A JSON Web Token starts with {" in base64. A logged URL may be cut within one.
	{"eyJ", regexp.MustCompile(`()eyJ[\w-]{8,}(?:(?:\.|%(?:25)*2[eE])[\w%=-]*)+`)},
	// Telegram's bot API: /bot123456:TOKEN/
	{"bot", regexp.MustCompile(`(bot\d+(?::|%(?:25)*3[aA]))[^/?&#]+`)},
	// ASP.NET's session without cookies: /(S(id))/ or /(X(1)S(id))/
	{"/(", aspSession},
	{"/%28", aspSession},
}

var aspSession = regexp.MustCompile(`(/(?:\(|%28)[A-Za-z](?:\(|%28))[^/?&#]+`)

func hideShapes(s string) string {
	for _, shape := range shapes {
		if strings.Contains(s, shape.clue) {
			s = shape.pattern.ReplaceAllString(s, "${1}"+Redacted)
		}
	}
	return s
}
