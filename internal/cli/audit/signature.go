package audit

import (
	"slices"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/decide"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// breaksSignature is about a request whose target the handler changes.
func (a *Audit) breaksSignature(d *decide.Decider, i int32, r decide.Request, decision decide.Decision) bool {
	isSigned := a.entries[i].hasSignature || d.IsSigned(&r)
	return isSigned && !isUndoneBySigV4(r, decision)
}

// isUndoneBySigV4 reports a presigned S3 URL that still works. Its signature is
// of the decoded path and the sorted query parameters, which the server encodes again.
func isUndoneBySigV4(r decide.Request, decision decide.Decision) bool {
	if !slices.Contains(signatureNames(r.Target), "X-Amz-Signature") {
		return false
	}
	undone := []policy.Finding{
		policy.HexCase, policy.NeedlessEscape, policy.Unescaped, policy.PlusSpace, policy.EmptyPair, policy.Unsorted,
	}
	for f := range decision.TargetFindings.All() {
		if decide.IsChange(f) && !slices.Contains(undone, f.Finding) {
			return false
		}
	}
	path, _ := rawurl.CutQuery(r.Target)
	canonicalPath, _ := rawurl.CutQuery(decision.Forward)
	return strings.Count(path, "+") == strings.Count(canonicalPath, "+") // Amazon reads a raw one as a space
}

// signatureNames returns the names of a target's parameters that look like a signature.
func signatureNames(target string) (names []string) {
	_, query, _ := strings.Cut(target, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, _, _ := strings.Cut(pair, "="); signature.IsInQuery("?" + name) {
			names = append(names, rawurl.PairName(pair))
		}
	}
	return names
}

// nameToSign returns the name that a signed line must list to spare an entry, or
// false if the handler would change the request all the same.
func (a *Audit) nameToSign(d *decide.Decider, i int32, trials map[string]*decide.Decider) (name string, ok bool) {
	names := signatureNames(a.request(i).Target)
	if len(names) == 0 || !isPlainName(names[0]) {
		return "", false
	}
	name = names[0]
	trial, isKnown := trials[name]
	if !isKnown {
		trial, _ = d.With(signedLine(name)) // a plain name is valid
		trials[name] = trial
	}
	_, decision := a.decide(trial, i)
	return name, decision.IsSpared && decision.Rejection == nil
}

func signedLine(names ...string) config.Line {
	return config.Line{Block: config.TopLevel, Name: "signed", Args: names}
}

// isPlainName keeps a client's text from meaning anything else in a Caddyfile or a terminal.
func isPlainName(name string) bool {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."
	return len(name) <= longestName && strings.Trim(name, letters) == ""
}
