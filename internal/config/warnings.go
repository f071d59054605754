package config

import (
	"fmt"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// Warnings describes the parameter names that are valid, but probably not what
// was meant. Such a name matches nothing, so "only page, q" removes page.
// It also describes the param settings that can do nothing.
func (s Settings) Warnings() (warnings []string) {
	check := func(setting string, names policy.Names) {
		for _, name := range names {
			if doubt := doubtAbout(name); doubt != "" {
				warnings = append(warnings, fmt.Sprintf("%s %q is taken as one literal name: %s", setting, name, doubt))
			}
		}
	}
	check("redact", s.Redact)
	check("signed", s.Signed)
	for p := &s.Policy; p != nil; p = p.Base {
		for _, path := range p.Protect {
			if strings.HasSuffix(path, ",") || strings.Contains(path, ",/") || strings.Contains(path, "|/") {
				warnings = append(warnings,
					fmt.Sprintf("protect %q is taken as one literal path: separate paths with spaces", path))
			}
		}
		check("drop", p.Query.Drop)
		check("only", p.Query.Only)
		check("tracking add", p.Query.Tracking.Add)
		check("tracking remove", p.Query.Tracking.Remove)
		for _, param := range p.Query.Params {
			check(paramName, param.Names)
		}
	}
	return append(warnings, s.paramWarnings()...)
}

func doubtAbout(name string) string {
	switch decoded := rawurl.Decode(name); {
	case strings.HasPrefix(name, "{env.") || strings.HasPrefix(name, "{http.") || strings.HasPrefix(name, "{file."):
		return "placeholders are not expanded here; for an environment variable write {$NAME}"
	case strings.ContainsAny(name, ",|;"):
		return "separate names with spaces"
	case decoded != name:
		return fmt.Sprintf("names are compared decoded, so write %q", decoded)
	case strings.ContainsAny(name, "=&") || strings.HasPrefix(name, "?"):
		return "give the name alone, without ?, & or ="
	}
	return ""
}
