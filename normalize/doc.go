// Package normalize gives URLs a canonical form under a policy.
//
// A URL is cut into pieces (path segments, query names and query values)
// before anything is decoded, so an escaped separator never becomes a real one
// unless the policy asks for it. Under every policy the result is idempotent,
// is decoded at most once, and has only printable ASCII in its path and query.
//
// Input that is already canonical comes back as the same string. That takes no
// allocation, unless Unicode composition or an unusual host has to be checked.
//
// # How it works
//
// The source uses four words:
//
//   - A piece is one path segment, query name or query value.
//   - A unit is one decoded byte of a piece, together with how the input
//     spelled it. The piece a%2fb has three units.
//   - A token is a number for one way to spell a byte, so that it can index a
//     table. The spellings /, %2F and %2f are three tokens.
//   - A speller holds the policy's rules for one kind of piece. Its method spell
//     is the only place that says how a unit is written, and the token tables and
//     the scanner are derived from it when a policy is compiled.
//
// Take /%7eann/x/../caf%e9?b=1&a=2 under preset cache:
//
//  1. The scanner (scan.go) checks whether the whole target is canonical, which
//     is where most targets end. This one is not.
//  2. The path (path.go) is written one piece at a time, with one table lookup
//     for each token (table.go). %7eann becomes ~ann.
//  3. Each written segment is judged among its neighbours: .. takes back x.
//  4. caf%e9 is not UTF-8, which no single token shows. It is written again by
//     the slower code for whole pieces (piece.go), as caf%E9.
//  5. The rules about the whole path (wholepath.go) look at its end.
//  6. The query's pairs (query.go) are cut, filtered by name and written. Then
//     repeats are removed, and the rest is sorted and joined.
//
// The result is /~ann/caf%E9?a=2&b=1. Each step notes its findings in a work,
// the state of one call, and shortcut.go decides which steps may be skipped.
package normalize
