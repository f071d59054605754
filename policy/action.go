package policy

import (
	"fmt"
	"strings"
)

// An Action is what the handler does with an acceptable target that is not
// canonical.
type Action string

// The actions.
const (
	ActionRewrite  Action = "rewrite"  // rewrite it in place; the default
	ActionRedirect Action = "redirect" // send the client to the canonical form
	ActionReject   Action = "reject"   // respond with an error
	ActionPass     Action = "pass"     // forward it as it was sent
)

// Validate reports an unknown action, or a redirect that would loop because
// clients undo a form that the rules ask for.
func (a Action) Validate(r *Rules) error {
	if a != ActionRedirect {
		return checkOptional("action", a, Choices[Action]())
	}
	path, query := r.lists[Path], r.lists[Query]
	var undone string
	switch {
	case r.hex[Path] == Lower || r.hex[Query] == Lower:
		undone = "hex lower (which preset wordpress sets too)"
	case strings.Contains(path.encode+query.encode, "~"):
		undone = "encode ~"
	case strings.ContainsAny(path.decode+query.decode, "[]"):
		undone = "decode of a bracket"
	case strings.Contains(query.decode, "'"):
		undone = "decode of ' in the query"
	default:
		return nil
	}
	return fmt.Errorf("action redirect would loop, because clients undo %s; "+
		"remove that, or use action rewrite, reject or pass", undone)
}
