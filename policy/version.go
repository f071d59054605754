package policy

import "slices"

// Cache keys rest on this file, on the findings' defaults and on the presets.
// A change to a released value needs a new version.

const (
	defaultMaxLength = 64 << 10
	largestMaxLength = 16 << 20
)

// Versions lists the rules versions, oldest first.
func Versions() []int { return []int{1, 2} }

// The versions differ only in their tracking lists.
var trackingByVersion = map[int]trackingList{
	1: {names: trackingNames1},
	2: {names: slices.Concat(trackingNames1, trackingNames2), ignoresCase: true},
}

// The lists leave out generic names (ref, si, upstream, mc_*) and mkt_tok,
// because applications and unsubscribe pages read them.
var (
	trackingNames1 = Names{
		"utm_*", "gclid", "gclsrc", "dclid", "gbraid", "wbraid", "gad_source", "gad_campaignid", "srsltid", "_ga",
		"_gl", "fbclid", "igshid", "msclkid", "ttclid", "twclid", "yclid", "ScCid", "epik", "li_fat_id", "mc_cid",
		"mc_eid", "_ke", "_kx", "_hsenc", "_hsmi", "hsa_*", "mtm_*", "pk_campaign", "pk_kwd", "ef_id", "s_kwcid",
		"dm_i",
	}
	trackingNames2 = Names{
		"gad_*", "pk_source", "pk_medium", "pk_keyword", "pk_content", "pk_cid", "piwik_*", "matomo_*", "__hstc",
		"__hssc", "__hsfp", "hsCtaTracking", "_branch_match_id", "irclickid", "vgo_ee", "ysclid", "igsh", "mibextid",
		"_bta_*", "trk_contact", "trk_msg", "trk_module", "trk_sid", "fb_action_ids", "fb_action_types", "fb_source",
		"mkwid", "pcrid", "vero_id", "oly_anon_id", "oly_enc_id",
	}
)

// defaultTreatment is zero where the component lacks the finding.
func defaultTreatment(c Component, f Finding) Treatment {
	switch {
	case !f.occursIn(c):
		return 0
	case c == Path && f == NUL:
		return Reject
	}
	return f.row().treatments[0]
}
