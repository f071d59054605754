package signature_test

import (
	"net/http"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/signature"
)

func TestIsHeader(t *testing.T) {
	for name, want := range map[string]bool{
		"signature": true, "Signature-Input": true, "X-TWILIO-SIGNATURE": true, "X-HubSignature": true, "DPoP": true,
		"X-Shopify-Hmac-Sha256": true, "X-ApiHMAC": true, "DPoP-Nonce": false, "Cookie": false, "X-Design": false,
	} {
		if got := signature.IsHeader(http.CanonicalHeaderKey(name)); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestIsInQuery(t *testing.T) {
	for url, want := range map[string]bool{
		"/a?md5=1": true, "/a?b;sig=1": true, "/a?X-Amz-Signature=1": true, "/a?%73ig=1": true, "/a?url_hmac=1": true,
		"/sig?design=1": false, "/a?q=sig": false, "/a#?sig=1": false,
	} {
		if got := signature.IsInQuery(url); got != want {
			t.Errorf("%s: got %t", url, got)
		}
	}
}
