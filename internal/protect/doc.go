// Package protect finds the paths that could bypass an access rule, because a server
// may interpret them otherwise than the rule does. docs/findings.md lists what servers do.
//
// The interpretations of a path are too many to try one by one, so all are followed at once.
//
// # Exact paths and prefixes
//
// The path is decoded as often as it can be (text.go), and followed through a trie of the listed
// paths, in all the places at which some interpretation could be (search.go). It is rejected if
// one of them arrives at a listed path that the path does not match byte for byte.
//
// # Patterns with a wildcard
//
// A path can also be inside a pattern as sent and outside it for a server, as /account;x.css is
// for *.css. So each pattern is a small automaton (pattern.go). The path as sent gives one answer,
// and scan.go looks for an interpretation that gives the other, at each level of decoding.
//
// Take /up/a.php;v/x and the pattern /up/*.php. As sent, the path is outside. The scan reads
// "/up/a.php", and the automaton is then in its final state. At the semicolon it notes two more
// interpretations: the segment ends here and "/x" follows, or the whole path ends here. The
// second leaves the automaton in its final state, so the path is inside for that server. The
// answers differ, and the path is rejected.
//
// Most paths have one interpretation, and far.go tells that at a glance.
package protect
