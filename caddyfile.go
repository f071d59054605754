package canonicalize

import (
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
)

func init() {
	httpcaddyfile.RegisterHandlerDirective("canonicalize", parseCaddyfile)
	// Before map, vars and header, so that they can use the placeholders.
	httpcaddyfile.RegisterDirectiveOrder("canonicalize", httpcaddyfile.Before, "map")
}

func parseCaddyfile(helper httpcaddyfile.Helper) (caddyhttp.MiddlewareHandler, error) {
	h := new(Handler)
	return h, h.UnmarshalCaddyfile(helper.Dispenser)
}

// UnmarshalCaddyfile sets up the handler from Caddyfile tokens. Syntax:
//
//	canonicalize [<matcher>] [strict|tolerant|lossy] {
//		base [strict|tolerant|lossy] {
//			<the lines from base to query>
//		}
//		preset     cache|guard|wordpress|mediawiki...
//		version    1|2
//		hex        upper|lower
//		max_length <size>
//		protect    <path>...
//		keep|fix|replace|reject <finding>...
//		path {
//			keep|fix|replace|reject <finding>...
//			hex    upper|lower
//			decode <chars>
//			encode <chars>
//		}
//		query {
//			keep|fix|replace|reject <finding>...
//			hex      upper|lower
//			decode   <chars>
//			encode   <chars>
//			drop     <name>...
//			only     <name>...
//			tracking add|remove <name>...
//			param <name>... {
//				any_case
//				repeats first|last|reject
//				lower
//				list    [<separator>]
//				default <value>
//			}
//		}
//
//		action           rewrite|redirect [<status>]|reject|pass
//		dry_run
//		form_body        <size>
//		log              all|changes|rejections|off
//		redact           <name>...
//		name             <label>
//		headers          <field>...
//		signed           <name>...
//		origin_redirects mend|keep
//	}
//
// Line order does not matter. Treatments and lists add up; any other
// setting may stand once. A param with one setting may have it on its own line,
// as in "param page default 1".
func (h *Handler) UnmarshalCaddyfile(d *caddyfile.Dispenser) (err error) {
	h.Settings, err = config.Parse(d)
	return err
}

// Interface guard
var _ caddyfile.Unmarshaler = (*Handler)(nil)
