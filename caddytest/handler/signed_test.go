package handler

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

const cacheWithoutTracking = "canonicalize {\npreset cache\nfix tracking_param\n}\n"

// respelledLink is changed by that policy in its path, its order, its percent-encoding and its parameters.
const respelledLink = "/app/public/a%2cb.txt?z=a+b&utm_source=mail&a=%2f:"

func TestWhatCountsAsSigned(t *testing.T) {
	e := StartEdge(t, "canonicalize {\naction redirect\npreset cache\nsigned sig X-Goog-* API-SIGN\n}")
	const target = "/?b=%2f&a"
	for _, credentials := range []string{
		`digest uri="/"`, "OAuth a", "Signature a", "X-Matrix a", "AWS a:b", "AWS4-HMAC-SHA256 a", "SharedKeyLite a",
		`Hawk id="a"`, "Nostr a", "DPoP a",
	} {
		r := Request{Target: target, Header: http.Header{"Authorization": {credentials}}}
		Expect(t, credentials, e.Proxied(t, r).Target, target)
	}
	for _, field := range []string{"Signature", "Signature-Input", "x-hub-signature-256", "X-HMAC", "DPoP", "Api-Sign"} {
		Expect(t, field, e.Proxied(t, Request{Target: target, Header: http.Header{field: {"a"}}}).Target, target)
	}
	for _, pairs := range []string{"&SAMLRequest=a&Signature=b", "&Signature&SAMLResponse", "&sig=1", "&X-Goog-Date"} {
		e.ExpectForwarded(t, target+pairs, target+pairs)
	}

	for _, credentials := range []string{"Bearer a", "basic a", "Token a", "Negotiate a", "NTLM a", ""} {
		r := Request{Target: target, Header: http.Header{"Authorization": {credentials}}}
		Expect(t, credentials, e.Proxied(t, r).Target, "/?a&b=%2F")
	}
	for _, pairs := range []string{"&SAMLRequest=a", "&Signature=b", "&signature=1", "&c=sig"} {
		e.Answered(t, Request{Target: target + pairs}, http.StatusPermanentRedirect)
	}
}

func TestAForgedSignatureSwitchesNothingOff(t *testing.T) {
	const policy = "preset guard cache\nfix tracking_param\nquery {\ndrop debug\nreject control\n}\nprotect /a,b/*\n"
	e := StartEdge(t, "canonicalize {\n"+policy+"form_body 1KiB\n}")
	signed := func(target string) Request { return Request{Target: target, Header: ForgedSignature} }
	for _, target := range []string{
		"/%61dmin?b&a", "/a;x/b?b&a", "//a?b&a", "/x/../a?b&a", "/?debug=1&b&a", "/?%61=1", "/?a=#",
		"/%7Eann?b&a", "/caf%c3%a9?b&a", "/?utm_id=a;b&c", "/?utm_id=%&c", "/?utm_id=#&c",
	} {
		want := e.Proxied(t, Request{Target: target}).Target
		Expect(t, target+" is changed", want != target, true)
		Expect(t, target, e.Proxied(t, signed(target)).Target, want)
	}
	e.ExpectRejected(t, signed("/a%2Fb"), "path.encoded_slash")
	e.ExpectRejected(t, signed("/?utm_id=%0A"), "query.control")
	e.ExpectRejected(t, signed("/a%2Cb/c"), "path.disguised")

	r := signed("/?b&a&utm_id=1")
	r.Host = "Example.com:80"
	arrived := e.Proxied(t, r)
	Expect(t, "the host and the target", arrived.Host+arrived.Target, "example.com:80/?b&a&utm_id=1")
	r.Method, r.Header = "MOVE", http.Header{"Signature": {"forged"}, "Destination": {"http://example.com/a%2Fb"}}
	e.ExpectRejected(t, r, "header.encoded_slash")

	for body, want := range map[string]string{"a=%2f+%7e:": "a=%2f+%7e:", "%61=%2f": "a=%2F"} {
		r := Form("/", body)
		r.Header.Set("Signature", "forged")
		Expect(t, "a form", e.Proxied(t, r).Body, want)
	}

	e.Serve(t, "canonicalize {\n"+policy+"action reject\n}")
	e.ExpectRejected(t, signed("/?b&a"), "query.unsorted")
}

func TestASignedRequestGetsTheUpstreamsRedirect(t *testing.T) {
	origin := StartMockUpstream(t, WantsEscapedCommas)
	e := StartEdge(t, "canonicalize {\npreset cache\naction redirect\n}"+origin.Proxy())
	v := FollowFrom(e.Plain, Request{Target: "/?a=b,c", Header: ForgedSignature})
	Expect(t, "the client signs each URL itself", fmt.Sprint(v.Status, v.Redirects, v.Address), "200 1/?a=b%2Cc")
}

func md5Hex(parts ...string) string {
	return fmt.Sprintf("%x", md5.Sum([]byte(strings.Join(parts, ":"))))
}

func TestDigestAuthenticationOnApache(t *testing.T) {
	root, dir, address := ProtectedRoot(t), ServerDir(t), FreeAddress(t)
	WriteFile(t, root, "app/public/a,b.txt", "the page")
	modules := Installed(t, "/usr/lib/apache2/modules")
	config := FilledIn(t, "origins/apache.conf", "@MODULES@", modules, "@ADDRESS@", address, "@ROOT@", root)
	for _, module := range []string{"authn_core", "authn_file", "authz_user", "auth_digest"} {
		config += fmt.Sprintf("LoadModule %s_module %s/mod_%[1]s.so\n", module, modules)
	}
	account := md5Hex("ann", "site", "secret")
	config += "<Location />\nAuthType Digest\nAuthName site\nRequire valid-user\nAuthUserFile " +
		WriteFile(t, dir, "users", "ann:site:"+account+"\n") + "\n</Location>\n"
	file := WriteFile(t, dir, "apache.conf", config)
	StartServer(t, address, Program(t, "apache2"), "-D", "FOREGROUND", "-d", dir, "-f", file)

	e := StartEdge(t, cacheWithoutTracking+"reverse_proxy /* "+address)
	challenge := e.Answered(t, Request{Target: respelledLink}, http.StatusUnauthorized).Header.Get("WWW-Authenticate")
	nonce := regexp.MustCompile(`nonce="([^"]*)"`).FindStringSubmatch(challenge)[1]
	credentials := fmt.Sprintf(
		`Digest username="ann", realm="site", nonce="%s", uri="%s", qop=auth, nc=00000001, cnonce="c", response="%s"`,
		nonce, respelledLink, md5Hex(account, nonce, "00000001", "c", "auth", md5Hex(http.MethodGet, respelledLink)))
	res := e.Send(t, Request{Target: respelledLink, Header: http.Header{"Authorization": {credentials}}})
	Expect(t, "the answer", fmt.Sprint(res.Status, " ", res.Body), "200 the page")
}

func TestSignedRequestsOnS3(t *testing.T) {
	e, dir := NewEdge(t), ServerDir(t)
	Must(t, os.Mkdir(filepath.Join(dir, "bucket"), 0o755))
	origin := "reverse_proxy /* " + StartRcloneS3(t, dir)
	e.Serve(t, cacheWithoutTracking+origin)
	campaign := url.Values{"utm_source": {"mail"}}
	for _, name := range []string{"a b+c.txt", "a,b@c(d)=e", "ж~50%;x"} {
		key := "/bucket/" + name
		e.Answered(t, SignS3(http.MethodPut, key, campaign, "in "+name), http.StatusOK)
		link := PresignS3(http.MethodGet, key, url.Values{"response-content-type": {"text/plain; a=b,c"}})
		Expect(t, link, e.Get(t, link).Body, "in "+name)
	}

	// A parameter is a signature only if the config says so, because such URLs are often cached.
	link := PresignS3(http.MethodGet, "/bucket/a b+c.txt", campaign)
	e.Answered(t, Request{Target: link}, http.StatusForbidden)
	e.Serve(t, strings.Replace(cacheWithoutTracking, "}", "signed X-Amz-Signature\n}", 1)+origin)
	Expect(t, link, e.Get(t, link).Body, "in a b+c.txt")
}

type signer func(text string) (signature string)

// startVerifier returns an upstream that answers 403 unless a signature fits what signedText finds in the request.
func startVerifier(t *testing.T, signedText func(*http.Request) (text, signature string)) (*MockUpstream, signer) {
	public, private, err := ed25519.GenerateKey(nil)
	Must(t, err)
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		text, encoded := signedText(r)
		if signature, _ := base64.StdEncoding.DecodeString(encoded); !ed25519.Verify(public, []byte(text), signature) {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	return origin, func(text string) string {
		return base64.StdEncoding.EncodeToString(ed25519.Sign(private, []byte(text)))
	}
}

// SAML's redirect binding signs its parameters as they are written, and ADFS writes them with lower-case hex.
func TestASAMLRedirect(t *testing.T) {
	origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
		spelled := func(name string) string { return regexp.MustCompile(name + `=[^&]*`).FindString(r.URL.RawQuery) }
		return spelled("SAMLRequest") + "&" + spelled("RelayState") + "&" + spelled("SigAlg"), r.FormValue("Signature")
	})
	var message bytes.Buffer
	deflater, _ := flate.NewWriter(&message, flate.BestSpeed) // the level is valid
	_, _ = io.WriteString(deflater, `<samlp:AuthnRequest ID="a" Version="2.0"/>`)
	Must(t, deflater.Close())
	escape := func(value string) string { return Habits["lower-case hex"](url.QueryEscape(value)) }
	query := "SAMLRequest=" + escape(base64.StdEncoding.EncodeToString(message.Bytes())) +
		"&RelayState=" + escape("/a b,c") + "&SigAlg=" + escape("http://www.w3.org/2021/04/xmldsig-more#eddsa-ed25519")

	e := NewEdge(t)
	for _, directive := range []string{"canonicalize", cacheWithoutTracking, "canonicalize {\naction redirect\n}"} {
		e.Serve(t, directive+origin.Proxy())
		e.Answered(t, Request{Target: "/sso?" + query + "&Signature=" + escape(sign(query))}, http.StatusOK)
		e.Answered(t, Request{Target: "/sso?" + query + "&Signature=" + escape(sign("other"))}, http.StatusForbidden)
	}
}

// A Matrix server signs the method and the target, and puts the signature into Authorization.
func TestAMatrixStyleSignature(t *testing.T) {
	origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
		return r.Method + " " + r.RequestURI, strings.TrimPrefix(r.Header.Get("Authorization"), "X-Matrix sig=")
	})
	e := StartEdge(t, cacheWithoutTracking+origin.Proxy())
	for _, target := range []string{
		"/_matrix/federation/v1/make_join/%21room%3Aa.test/%40ann%3Ab.test?ver=9&ver=10",
		"/_matrix/federation/v1/event/%24a%2Fb%2Bc",
		"/_matrix/federation/v1/query/profile?user_id=%40ann%3Ab.test&field=displayname",
	} {
		header := http.Header{"Authorization": {"X-Matrix sig=" + sign("GET "+target)}}
		e.Answered(t, Request{Target: target, Header: header}, http.StatusOK)
	}
}

// Each of these signs the whole URL as its client has written it, with the host and any port.
func TestWebhookDPoPAndHawkSignatures(t *testing.T) {
	e := NewEdge(t)
	for field, scheme := range map[string]string{"X-Twilio-Signature": "", "Dpop": "", "Authorization": "Hawk "} {
		origin, sign := startVerifier(t, func(r *http.Request) (string, string) {
			return r.Method + " " + r.Host + r.RequestURI, strings.TrimPrefix(r.Header.Get(field), scheme)
		})
		for _, directive := range []string{"", "canonicalize", CachePreset} {
			e.Serve(t, directive+origin.Proxy())
			for _, url := range []string{
				"api.test/hook?ids[]=1", "api.test/hook?next=%2fa&b=c+d", "api.test/users/a%3ab", "api.test:80/users",
			} {
				host, path, _ := strings.Cut(url, "/")
				r := Request{Method: http.MethodPost, Host: host, Target: "/" + path, Body: "a=1"}
				r.Header = http.Header{field: {scheme + sign("POST "+url)}}
				e.Answered(t, r, http.StatusOK)
				r.Header = http.Header{field: {scheme + sign("POST other")}}
				e.Answered(t, r, http.StatusForbidden)
			}
		}
	}
}
