package caddytest

import (
	"bytes"
	"compress/flate"
	"crypto/ed25519"
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const cacheWithoutTracking = "canonicalize {\npreset cache\nfix tracking_param\n}\n"

// respelledLink is changed by that policy in its path, its order, its escapes and its pairs.
const respelledLink = "/app/public/a%2cb.txt?z=a+b&utm_source=mail&a=%2f:"

var forgedSignature = http.Header{"Signature": {"forged"}}

// forgedSignatures has one of each shape.
var forgedSignatures = []http.Header{
	forgedSignature, {"X-Twilio-Signature": {"forged"}}, {"X-Shopify-Hmac-Sha256": {"forged"}}, {"Dpop": {"forged"}},
	{"Authorization": {"Hawk forged"}},
}

func TestWhatCountsAsSigned(t *testing.T) {
	e := startEdge(t, "canonicalize {\naction redirect\npreset cache\nsigned sig X-Goog-* API-SIGN\n}")
	const target = "/?b=%2f&a"
	for _, credentials := range []string{
		`digest uri="/"`, "OAuth a", "Signature a", "X-Matrix a", "AWS a:b", "AWS4-HMAC-SHA256 a", "SharedKeyLite a",
		`Hawk id="a"`, "Nostr a", "DPoP a",
	} {
		r := request{target: target, header: http.Header{"Authorization": {credentials}}}
		expect(t, credentials, e.proxied(t, r).target, target)
	}
	for _, field := range []string{"Signature", "Signature-Input", "x-hub-signature-256", "X-HMAC", "DPoP", "Api-Sign"} {
		expect(t, field, e.proxied(t, request{target: target, header: http.Header{field: {"a"}}}).target, target)
	}
	for _, pairs := range []string{"&SAMLRequest=a&Signature=b", "&Signature&SAMLResponse", "&sig=1", "&X-Goog-Date"} {
		e.expectForwarded(t, target+pairs, target+pairs)
	}

	for _, credentials := range []string{"Bearer a", "basic a", "Token a", "Negotiate a", "NTLM a", ""} {
		r := request{target: target, header: http.Header{"Authorization": {credentials}}}
		expect(t, credentials, e.proxied(t, r).target, "/?a&b=%2F")
	}
	for _, pairs := range []string{"&SAMLRequest=a", "&Signature=b", "&signature=1", "&c=sig"} {
		e.answered(t, request{target: target + pairs}, http.StatusPermanentRedirect)
	}
}

func TestAForgedSignatureSwitchesNothingOff(t *testing.T) {
	const policy = "preset guard cache\nfix tracking_param\nquery {\ndrop debug\nreject control\n}\nprotect /a,b/*\n"
	e := startEdge(t, "canonicalize {\n"+policy+"form_body 1KiB\n}")
	signed := func(target string) request { return request{target: target, header: forgedSignature} }
	for _, target := range []string{
		"/%61dmin?b&a", "/a;x/b?b&a", "//a?b&a", "/x/../a?b&a", "/?debug=1&b&a", "/?%61=1", "/?a=#",
		"/%7Eann?b&a", "/caf%c3%a9?b&a", "/?utm_id=a;b&c", "/?utm_id=%&c", "/?utm_id=#&c",
	} {
		want := e.proxied(t, request{target: target}).target
		expect(t, target+" is changed", want != target, true)
		expect(t, target, e.proxied(t, signed(target)).target, want)
	}
	e.expectRefused(t, signed("/a%2Fb"), "path.encoded_slash")
	e.expectRefused(t, signed("/?utm_id=%0A"), "query.control")
	e.expectRefused(t, signed("/a%2Cb/c"), "path.disguised")

	r := signed("/?b&a&utm_id=1")
	r.host = "Example.com:80"
	arrived := e.proxied(t, r)
	expect(t, "the host and the target", arrived.host+arrived.target, "example.com:80/?b&a&utm_id=1")
	r.method, r.header = "MOVE", http.Header{"Signature": {"forged"}, "Destination": {"http://example.com/a%2Fb"}}
	e.expectRefused(t, r, "header.encoded_slash")

	for body, want := range map[string]string{"a=%2f+%7e:": "a=%2f+%7e:", "%61=%2f": "a=%2F"} {
		r := form("/", body)
		r.header.Set("Signature", "forged")
		expect(t, "a form", e.proxied(t, r).body, want)
	}

	e.serve(t, "canonicalize {\n"+policy+"action reject\n}")
	e.expectRefused(t, signed("/?b&a"), "query.unsorted")
}

func TestASignedRequestGetsTheOriginsRedirect(t *testing.T) {
	origin := startMockOrigin(t, wantsEscapedCommas)
	e := startEdge(t, "canonicalize {\npreset cache\naction redirect\n}"+origin.proxy())
	v := followFrom(e.plain, request{target: "/?a=b,c", header: forgedSignature})
	expect(t, "the client signs each URL itself", fmt.Sprint(v.status, v.redirects, v.address), "200 1/?a=b%2Cc")
}

func md5Hex(parts ...string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
}

func TestDigestAuthenticationOnApache(t *testing.T) {
	root, dir, address := protectedRoot(t), serverDir(t), freeAddress(t)
	writeFile(t, root, "app/public/a,b.txt", "the page")
	modules := installed(t, "/usr/lib/apache2/modules")
	config := filledIn(t, "origins/apache.conf", "@MODULES@", modules, "@ADDRESS@", address, "@ROOT@", root)
	for _, module := range []string{"authn_core", "authn_file", "authz_user", "auth_digest"} {
		config += fmt.Sprintf("LoadModule %s_module %s/mod_%[1]s.so\n", module, modules)
	}
	account := md5Hex("ann", "site", "secret")
	config += "<Location />\nAuthType Digest\nAuthName site\nRequire valid-user\nAuthUserFile " +
		writeFile(t, dir, "users", "ann:site:"+account+"\n") + "\n</Location>\n"
	file := writeFile(t, dir, "apache.conf", config)
	startServer(t, address, program(t, "apache2"), "-D", "FOREGROUND", "-d", dir, "-f", file)

	e := startEdge(t, cacheWithoutTracking+"reverse_proxy /* "+address)
	challenge := e.answered(t, request{target: respelledLink}, http.StatusUnauthorized).header.Get("WWW-Authenticate")
	nonce := regexp.MustCompile(`nonce="([^"]*)"`).FindStringSubmatch(challenge)[1]
	credentials := fmt.Sprintf(
		`Digest username="ann", realm="site", nonce="%s", uri="%s", qop=auth, nc=00000001, cnonce="c", response="%s"`,
		nonce, respelledLink, md5Hex(account, nonce, "00000001", "c", "auth", md5Hex(http.MethodGet, respelledLink)))
	res := e.send(t, request{target: respelledLink, header: http.Header{"Authorization": {credentials}}})
	expect(t, "the answer", fmt.Sprint(res.status, " ", res.body), "200 the page")
}

func TestSignedRequestsOnS3(t *testing.T) {
	e, dir := newEdge(t), serverDir(t)
	must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	origin := "reverse_proxy /* " + startRcloneS3(t, dir)
	e.serve(t, cacheWithoutTracking+origin)
	campaign := url.Values{"utm_source": {"mail"}}
	for _, name := range []string{"a b+c.txt", "a,b@c(d)=e", "ж~50%;x"} {
		key := "/bucket/" + name
		e.answered(t, signS3(http.MethodPut, key, campaign, "in "+name), http.StatusOK)
		link := presignS3(http.MethodGet, key, url.Values{"response-content-type": {"text/plain; a=b,c"}})
		expect(t, link, e.get(t, link).body, "in "+name)
	}

	// A parameter is a signature only if the config says so, because such URLs are often cached.
	link := presignS3(http.MethodGet, "/bucket/a b+c.txt", campaign)
	e.answered(t, request{target: link}, http.StatusForbidden)
	e.serve(t, strings.Replace(cacheWithoutTracking, "}", "signed X-Amz-Signature\n}", 1)+origin)
	expect(t, link, e.get(t, link).body, "in a b+c.txt")
}

type signer func(text string) (signature string)

// startVerifier returns an origin that answers 403 unless a signature fits what signedText finds in the request.
func startVerifier(t *testing.T, signedText func(*http.Request) (text, signature string)) (*mockOrigin, signer) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		text, encoded := signedText(r)
		if signature, _ := base64.StdEncoding.DecodeString(encoded); !ed25519.Verify(public, []byte(text), signature) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return origin, func(text string) string {
		return base64.StdEncoding.EncodeToString(ed25519.Sign(private, []byte(text)))
	}
}

// SAML's redirect binding signs its parameters as they are spelled, and ADFS spells them with lower-case hex.
func TestASAMLRedirect(t *testing.T) {
	origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
		spelled := func(name string) string { return regexp.MustCompile(name + `=[^&]*`).FindString(r.URL.RawQuery) }
		return spelled("SAMLRequest") + "&" + spelled("RelayState") + "&" + spelled("SigAlg"), r.FormValue("Signature")
	})
	var message bytes.Buffer
	deflater, _ := flate.NewWriter(&message, flate.BestSpeed) // the level is valid
	_, _ = io.WriteString(deflater, `<samlp:AuthnRequest ID="a" Version="2.0"/>`)
	must(t, deflater.Close())
	escape := func(value string) string { return habits["lower-case hex"](url.QueryEscape(value)) }
	query := "SAMLRequest=" + escape(base64.StdEncoding.EncodeToString(message.Bytes())) +
		"&RelayState=" + escape("/a b,c") + "&SigAlg=" + escape("http://www.w3.org/2021/04/xmldsig-more#eddsa-ed25519")

	e := newEdge(t)
	for _, instance := range []string{"canonicalize", cacheWithoutTracking, "canonicalize {\naction redirect\n}"} {
		e.serve(t, instance+origin.proxy())
		e.answered(t, request{target: "/sso?" + query + "&Signature=" + escape(sign(query))}, http.StatusOK)
		e.answered(t, request{target: "/sso?" + query + "&Signature=" + escape(sign("other"))}, http.StatusForbidden)
	}
}

// A Matrix server signs the method and the target, and puts the signature into Authorization.
func TestAMatrixStyleSignature(t *testing.T) {
	origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
		return r.Method + " " + r.RequestURI, strings.TrimPrefix(r.Header.Get("Authorization"), "X-Matrix sig=")
	})
	e := startEdge(t, cacheWithoutTracking+origin.proxy())
	for _, target := range []string{
		"/_matrix/federation/v1/make_join/%21room%3Aa.test/%40ann%3Ab.test?ver=9&ver=10",
		"/_matrix/federation/v1/event/%24a%2Fb%2Bc",
		"/_matrix/federation/v1/query/profile?user_id=%40ann%3Ab.test&field=displayname",
	} {
		header := http.Header{"Authorization": {"X-Matrix sig=" + sign("GET "+target)}}
		e.answered(t, request{target: target, header: header}, http.StatusOK)
	}
}

// Each of these signs the whole URL as its client has written it, with the host and any port.
func TestWebhookDPoPAndHawkSignatures(t *testing.T) {
	e := newEdge(t)
	for field, scheme := range map[string]string{"X-Twilio-Signature": "", "Dpop": "", "Authorization": "Hawk "} {
		origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
			return r.Method + " " + r.Host + r.RequestURI, strings.TrimPrefix(r.Header.Get(field), scheme)
		})
		for _, directive := range []string{"", "canonicalize", cachePreset} {
			e.serve(t, directive+origin.proxy())
			for _, url := range []string{
				"api.test/hook?ids[]=1", "api.test/hook?next=%2fa&b=c+d", "api.test/users/a%3ab", "api.test:80/users",
			} {
				host, path, _ := strings.Cut(url, "/")
				r := request{method: http.MethodPost, host: host, target: "/" + path, body: "a=1"}
				r.header = http.Header{field: {scheme + sign("POST "+url)}}
				e.answered(t, r, http.StatusOK)
				r.header = http.Header{field: {scheme + sign("POST other")}}
				e.answered(t, r, http.StatusForbidden)
			}
		}
	}
}
