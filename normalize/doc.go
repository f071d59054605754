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
// # Differences from browsers
//
// The engine follows RFC 3986. Held against the URL cases of web-platform-tests, it
// differs from the WHATWG URL Standard in these ways, and a test fails on any other:
//
//   - Spelling. WHATWG leaves escapes, and some bytes that RFC 3986 forbids, as they are;
//     for unknown schemes also the host and an empty path. The engine normalizes them.
//   - White space. WHATWG strips it from the ends, and tabs and line breaks everywhere.
//     The engine escapes it.
//   - Backslashes. WHATWG reads them as slashes. The engine escapes them in a path, and a
//     host with one does not parse.
//   - Missing slashes. WHATWG reads http:/host as http://host. Here it is a path.
//   - Userinfo. WHATWG removes an empty user or password, and escapes ;, = and a second
//     colon. The engine keeps them.
//   - Numeric hosts and ports. WHATWG reads 0x7f.1 as an IPv4 address, and drops a port's
//     leading zeros. The engine keeps the digits.
//   - File URLs. WHATWG has rules for localhost and drive letters. The engine has none.
//   - Apostrophes. WHATWG escapes them in the query. The engine keeps them as sent.
//   - No rooted path. WHATWG accepts mailto:a@b. Here it is a bad_target.
//   - Hazards. WHATWG accepts byte 0 and ambiguous traversal in a path, and control
//     characters in some hosts. The engine rejects them.
//   - Invalid URLs. WHATWG rejects a bad host or port. The engine leaves it as it is.
//
// On the IDNA cases the two agree wherever WHATWG has an answer.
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
//  3. Each written segment is checked among its neighbours: .. takes back x.
//  4. caf%e9 is not UTF-8, which no single token shows. It is written again by
//     the slower code for whole pieces (piece.go), as caf%E9.
//  5. The rules about the whole path (wholepath.go) look at its end. Under
//     protect, the finished path is then held against the listed ones (disguise.go).
//  6. The query's parameters (query.go) are cut, filtered by name and written. Then
//     come the settings for single parameters (param.go). Duplicates are removed,
//     and the rest is sorted and joined.
//
// The result is /~ann/caf%E9?a=2&b=1. Each step notes its findings in a work,
// the state of one call, and shortcut.go decides which steps may be skipped.
package normalize
