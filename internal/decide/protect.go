package decide

import (
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// protect judges the path that goes on. The engine has judged the canonical one, so this is for any other.

// refuseDisguise returns a refusal if a target or a whole URL could get round the rule of a protected path.
func (d *Decider) refuseDisguise(input string) *Refusal {
	if parts, isURL := rawurl.Split(input); isURL {
		input = parts.RequestTarget()
	}
	path, _ := rawurl.CutQuery(input)
	disguise, isDisguised := d.Engine.Disguise(path)
	if !isDisguised {
		return nil
	}
	found := normalize.Found{Component: policy.Path, Finding: policy.Disguised, Treatment: policy.Reject}
	return Refuse(normalize.Error{Found: found, Disguise: disguise})
}

func (d *Decider) judgeForwardedPath(decision *Decision) {
	if decision.Refusal == nil && decision.Forward != decision.Canonical {
		if refusal := d.refuseDisguise(decision.Forward); refusal != nil {
			decision.refuse(refusal)
		}
	}
}

// refuseDisguisedDestination judges a Destination as it goes on. A relative one is never
// plainly inside a protected path, and servers take it to start at the request's folder or at the root.
func (d *Decider) refuseDisguisedDestination(destination, target string) *Refusal {
	if strings.HasPrefix(destination, "/") {
		return d.refuseDisguise(destination)
	}
	path, _ := rawurl.CutQuery(target)
	folder := path[:strings.LastIndexByte(path, '/')+1]
	if refusal := d.refuseDisguise("/." + folder + destination); refusal != nil {
		return refusal
	}
	return d.refuseDisguise("/./" + destination)
}
