package policy

import "strconv"

// A Component is the part of a request in which a finding stands.
type Component uint8

// The components.
const (
	Target Component = iota // the input as a whole
	Path
	Query
	Host
	Userinfo
	Fragment
	Form   // a form body, which follows the query's settings
	Header // a URL in a request header, whose parts follow their own settings
)

var componentNames = [...]string{"target", "path", "query", "host", "userinfo", "fragment", "form", "header"}

// String returns the name that errors, logs and metrics use.
func (c Component) String() string {
	if int(c) >= len(componentNames) {
		return strconv.Itoa(int(c))
	}
	return componentNames[c]
}
