// Package cachecontrol reads and changes what a response's header tells shared caches.
package cachecontrol

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A directive is one entry of a Cache-Control field, such as max-age=60.
type directive string

func (d directive) name() string {
	name, _, _ := strings.Cut(string(d), "=")
	return strings.ToLower(strings.TrimSpace(name))
}

func (d directive) value() string {
	_, value, _ := strings.Cut(string(d), "=")
	return strings.Trim(value, ` "`)
}

// split cuts field values at the commas that are not in quotes, as in no-cache="A, B".
func split(values []string) (entries []directive) {
	for _, value := range values {
		isQuoted := false
		isComma := func(r rune) bool {
			isQuoted = isQuoted != (r == '"')
			return r == ',' && !isQuoted
		}
		for entry := range strings.FieldsFuncSeq(value, isComma) {
			if entry = strings.TrimSpace(entry); entry != "" {
				entries = append(entries, directive(entry))
			}
		}
	}
	return entries
}

// isForSharedCaches reports a field that some shared caches obey instead of Cache-Control.
func isForSharedCaches(field string) bool {
	return field == "Surrogate-Control" || field == "X-Accel-Expires" || strings.HasSuffix(field, "-Cache-Control")
}

// IsPrivate reports a response that tells a shared cache not to give it to another visitor unasked.
func IsPrivate(header http.Header) bool {
	forbids := func(d directive) bool {
		return slices.Contains([]string{"private", "no-store", "no-cache"}, d.name()) && d.value() == ""
	}
	for field, values := range header {
		if (field == "Cache-Control" || isForSharedCaches(field)) && slices.ContainsFunc(split(values), forbids) {
			return true
		}
	}
	return false
}

// Lifetime returns how long a shared cache may use a response, and whether the header says.
// Of two values the first counts, and one that is malformed means none: RFC 9111 section 4.2.1.
func Lifetime(header http.Header) (lifetime time.Duration, isStated bool) {
	directives := split(header["Cache-Control"])
	for _, name := range []string{"s-maxage", "max-age"} {
		if i := slices.IndexFunc(directives, func(d directive) bool { return d.name() == name }); i >= 0 {
			seconds, _ := strconv.ParseUint(directives[i].value(), 10, 31) // too large a one gives the largest
			return time.Duration(seconds) * time.Second, true
		}
	}
	if len(header["Expires"]) == 0 {
		return 0, false
	}
	expires, _ := http.ParseTime(header.Get("Expires")) // one that is not a date lies in the past
	date, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		date = time.Now()
	}
	return max(expires.Sub(date), 0), true
}

// MakePrivate keeps a response out of shared caches. A browser may keep it as long as before.
func MakePrivate(header http.Header) {
	kept := []string{"private"}
	for _, d := range split(header["Cache-Control"]) {
		if !slices.Contains([]string{"private", "public", "s-maxage"}, d.name()) {
			kept = append(kept, string(d))
		}
	}
	for field := range header {
		if isForSharedCaches(field) {
			delete(header, field)
		}
	}
	header.Set("Cache-Control", strings.Join(kept, ", "))
}

// MakePrivateUnlessShared is MakePrivate for a response that says neither public nor s-maxage.
func MakePrivateUnlessShared(header http.Header) {
	isShared := func(d directive) bool { return d.name() == "public" || d.name() == "s-maxage" }
	if !slices.ContainsFunc(split(header["Cache-Control"]), isShared) {
		MakePrivate(header)
	}
}

// HasCredentials reports a request whose response may be one visitor's own.
func HasCredentials(request http.Header) bool {
	return len(request["Cookie"])+len(request["Authorization"]) > 0
}

// AddVary adds the entries of Vary values to a response's, where it lacks them.
func AddVary(header http.Header, values []string) {
	for _, field := range split(values) {
		isSame := func(present directive) bool { return present.name() == field.name() }
		if !slices.ContainsFunc(split(header["Vary"]), isSame) {
			header["Vary"] = append(slices.Clip(header["Vary"]), string(field))
		}
	}
}
