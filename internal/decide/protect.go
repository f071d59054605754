package decide

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// protect checks the path that is forwarded. The engine has checked the canonical one, so this is for any other.

// rejectDisguise returns a rejection if a target or a whole URL could bypass the rule of a protected path.
func (d *Decider) rejectDisguise(input string) *Rejection {
	if parts, isURL := rawurl.Split(input); isURL {
		input = parts.RequestTarget()
	}
	path, _ := rawurl.CutQuery(input)
	disguise, isDisguised := d.Engine.Disguise(path)
	if !isDisguised {
		return nil
	}
	found := normalize.Found{Component: policy.Path, Finding: policy.Disguised, Treatment: policy.Reject}
	return Reject(normalize.Error{Found: found, Disguise: disguise})
}

func (d *Decider) checkForwardedPath(decision *Decision) {
	if decision.Rejection == nil && decision.Forward != decision.Canonical {
		if rejection := d.rejectDisguise(decision.Forward); rejection != nil {
			decision.reject(rejection)
		}
	}
}

// rejectDisguisedDestination checks a Destination as it is forwarded. A relative one is never
// plainly inside a protected path, and servers take it to start at the request's folder or at the root.
func (d *Decider) rejectDisguisedDestination(destination, target string) *Rejection {
	if strings.HasPrefix(destination, "/") {
		return d.rejectDisguise(destination)
	}
	path, _ := rawurl.CutQuery(target)
	folder := path[:strings.LastIndexByte(path, '/')+1]
	if rejection := d.rejectDisguise("/." + folder + destination); rejection != nil {
		return rejection
	}
	return d.rejectDisguise("/./" + destination)
}
