package cachecontrol

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A Storage is how long a shared cache may reuse a response.
type Storage time.Duration

// These are no durations.
const (
	NotStorable Storage = 0
	Unstated    Storage = -1 // the cache chooses
)

func (s Storage) String() string {
	switch s {
	case NotStorable:
		return "not cacheable"
	case Unstated:
		return "no stated lifetime"
	}
	return fmt.Sprintf("cacheable for %d s", int(time.Duration(s).Seconds()))
}

// storedByDefault may be stored with no stated lifetime (RFC 9110 section 15.1).
// A 304 stands for the page that it confirms.
var storedByDefault = []int{200, 203, 204, 206, 300, 301, 304, 308, 404, 405, 410, 414, 501}

// StorageOf is the rule by which the audit and the replay check a response. Like
// Varnish and nginx, it stores nothing that sets a cookie or would be stale at once.
func StorageOf(status int, header http.Header) Storage {
	if IsPrivate(header) || len(header["Set-Cookie"]) > 0 || slices.Contains(split(header["Vary"]), "*") {
		return NotStorable
	}
	lifetime, isStated := Lifetime(header)
	if !isStated && slices.Contains(storedByDefault, status) {
		return Unstated
	}
	return Storage(lifetime)
}
