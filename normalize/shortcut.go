package normalize

import "github.com/caddycanonicalize/caddy-canonicalize/policy"

// shortcuts says which input the engine may pass without a full look.
//
// The token tables come from speller.spell, so they know every finding about one
// byte. Of the other findings, a shortcut knows only those that are named here.
// Any other one turns the shortcut off as soon as a policy acts on it, so a new
// finding is at worst slow, and never missed.
type shortcuts struct {
	scansPath  bool // the scanner may declare a path canonical
	scansQuery bool // the same for a query; if not, every parameter is visited

	// By component: what in a piece's tokens sends it to wholePiece.
	needsWholePiece findingSets
}

var (
	// The scanner stops at a dot or a slash that follows a slash, escaped or not.
	// Under protect it also stops at whatever could be read as "..", and canonicalEnd checks the rest.
	knownToScanner = bit(policy.RepeatedSlash) | bit(policy.DotSegment) | bit(policy.AmbiguousTraversal) |
		bit(policy.Disguised)

	aboutPieces, aboutComponents = inScope(policy.ScopePiece), inScope(policy.ScopeComponent)

	drivenByLists = findingsWhere(func(f policy.Finding) bool { return f.Setting() != "" })

	// The token table raises these itself, or leaves a clue.
	knownToTable = bit(policy.BadEscape) | bit(policy.BadUTF8) | bit(policy.DoubleEncoding) | bit(policy.NotNFC)
)

func inScope(scope policy.Scope) findingSet {
	return findingsWhere(func(f policy.Finding) bool { return f.Scope() == scope })
}

func newShortcuts(listed findingSets, params *paramRules) shortcuts {
	listed[policy.Query] &^= drivenByLists &^ params.raises // their treatment is always fix, even with no list
	var s shortcuts
	unknown := aboutPieces &^ knownToTable
	for c := range listed {
		s.needsWholePiece[c] = bit(policy.BadEscape) | clueEscapedDot
		if listed[c].has(policy.DoubleEncoding) {
			s.needsWholePiece[c] |= cluePercent
		}
		if listed[c].has(policy.NotNFC) {
			s.needsWholePiece[c] |= clueNonASCII
		}
		if listed[c]&unknown != 0 {
			s.needsWholePiece[c] |= anyToken
		}
	}
	unknown |= aboutComponents &^ knownToScanner
	s.scansPath, s.scansQuery = listed[policy.Path]&unknown == 0, listed[policy.Query]&unknown == 0
	return s
}

// passes reports whether the scanner may pass a token: it is written as it is,
// lists nothing, and gives no reason to look at its whole piece.
func (n *Normalizer) passes(sp *speller, t token) bool {
	entry := sp.table[t]
	matters := n.listed[sp.component] | n.shortcuts.needsWholePiece[sp.component] | clueNonASCII
	return !entry.endsPiece() && entry.found&matters == 0
}

// tableSuffices reports whether the token table alone has checked a piece, given
// all that its tokens raised. A rejection needs a place, which the table lacks.
func (w *work) tableSuffices(sp *speller, piece string, found findingSet) bool {
	if found&(w.n.shortcuts.needsWholePiece[sp.component]|w.placed[sp.component]) != 0 {
		return false
	}
	return found&clueNonASCII == 0 || isUTF8(piece)
}

// formattingSuffices reports a piece whose only trouble is a bad escape that is
// kept. A client can send thousands of those, as in ?%&%&%.
func (w *work) formattingSuffices(sp *speller, found findingSet) bool {
	trouble := found & (w.n.shortcuts.needsWholePiece[sp.component] | clueNonASCII)
	return trouble == bit(policy.BadEscape) && !sp.repairs.has(policy.BadEscape)
}
