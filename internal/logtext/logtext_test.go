package logtext_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/logtext"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

func TestPrintableCanBeUndone(t *testing.T) {
	printable := regexp.MustCompile(`^[ -~]*$`)
	testkit.Check(t, 500, func(t *rapid.T) {
		raw := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + `\x41`
		if shown := logtext.Printable(raw); !printable.MatchString(shown) || rawurl.DecodeByteEscapes(shown) != raw {
			t.Fatalf("%q is shown as %q", raw, shown)
		}
	})
}

func TestRedaction(t *testing.T) {
	r := logtext.NewRedactor(policy.Names{"Iban", "x-*", "a;b"})
	// A secret value stands between << and >>.
	for _, marked := range []string{
		"/?token=<<s>>&a=1&token=<<s>>",
		"/?%54o%6Ben=<<s>>&+key=<<s>>&ke%79%00x=<<s>>&to%E2%84%AAen=<<s>>",
		"/?Access-Token=<<s>>&api.key=<<s>>&X-Amz-Signature=<<s>>&client_secret=<<s>>&code=<<s>>",
		"/?user[password]=<<s>>&user%5Bpassword%5D=<<s>>&token[]=<<s>>",
		"/?password=<<a;b/c?d=e#f%26g>>&b=2",
		"/?a=1;token=<<s>>&b",
		"/?next=/cb?code=<<s>>&next=%2Fcb%3Fa%3D1%26code%3D<<s>>",
		"/a;jsessionid=<<s/t>>?c",
		"/?password2=<<s>>&password_confirmation=<<s>>&user_pass=<<s>>&authCode=<<s>>&clientKey=<<s>>&appkey=<<s>>&KEY=<<s>>",
		"/?n=%2Fin%3Fn%3D%252Fcb%253Ftoken%253D<<s>>",
		"/web/http://<<ann:s>>@h/?u=https://<<ann:s@t>>@h/@a&v=ftp%3A%2F%2F<<ann%3As>>%40h&w=http://h&to=a@b",
		"/?clientkey=<<s>>&SSHKey=<<s>>&userpwd=<<s>>&newpass=<<s>>&pass1=<<s>>&otp_code=<<s>>&x-auth=<<s>>&author=a",
		"/fetch/https:/<<bob:s>>@h?u=//<<bob:s>>@h/&v=https%3A%2F%2F<<bob%3As%252Fx>>%40h&db=bob:<<s>>@h",
		`/?variables={"id":1,"token":<<"s"}>>&v=%7B%22pw%22%20%3A<<%22s%22%7D>>&q={a(password:<<"s")}>>&w={"id":"pw"}`,
		`/?v={"a":"x&y","token":<<"s"}>>`,
		"/?iban=<<s>>&X_1=<<s>>&a;b=<<s>>&a%3Bb=<<s>>",
		"/?sign=<<s>>&api_sign=<<s>>&apiSign=<<s>>&new_pw=<<s>>&pwd_new=<<s>>&pass_confirm=<<s>>&file_md5=<<s>>",
		"/?confirmation_code=<<s>>&sms_code=<<s>>&2fa_code=<<s>>&user.verifyCode=<<s>>&one-time-code=<<s>>",
		"/?apisign=<<s>>&newpw=<<s>>&phone_code=<<s>>&pin_code=<<s>>",
		"/?connect.sid=<<s>>&user_session=<<s>>&login_ticket=<<s>>&SAMLart=<<s>>&_wpnonce=<<s>>",
		"/in/<<eyJhbGciOiJub25lIn0.eyJhIjoxfQ.c2ln>>/a?t=<<eyJhbGciOiJub25lIn0%2EeyJhIjoxfQ.>>&page=eyJwYWdlIjoyfQ",
		"/bot123456:<<AA-b_c>>/getMe", "/bot123456%3A<<AA>>", "/(S(<<abc123))>>/a.aspx", "/%28X%28<<1%29S%28a%29%29>>/a",
		"/robots.txt/bot1/(a)/?country_code=de&zip_code=1&design=a&inside=b&passenger=c&signal=d&session_length=1",
		"/?pin=<<s>>&userPin=<<s>>&SSN=<<s>>&ssn4=<<s>>&invite=<<s>>&invite_id=<<s>>&shipping=a&pinned=b",
		"/u/<<ann.lee+x@mail.example>>/a?to=<<o'neil%40a.test>>,<<bob@163.com>>&n=%2F%3Fe%3D<<ann%252Bx%2540a%252Etest>>",
		"/?<<ann@a.test>>&q=%22<<%C3%A9va@%C3%A9.test>>%22",
		"/logo@2x.png/lodash@4.17.21/a.js/@ann.lee/@scope/b@latest/c@1.5x.png",
		"http://h/#access_token=<<s/t>>&state=1",
		"/?keyword=a&monkey=b&MONKEY=b&compass=b&token&zipcode=1&q=token&b=a@b",
	} {
		value := regexp.MustCompile(`<<.*?>>`)
		input := strings.NewReplacer("<<", "", ">>", "").Replace(marked)
		if got, want := r.URL(input), value.ReplaceAllString(marked, "REDACTED"); got != want {
			t.Errorf("%q is shown as %q, want %q", input, got, want)
		}
	}
	for input, want := range map[string]string{
		"https://ann:s@h/@a": "https://h/@a",
		"http:ann:s@h?a@b":   "h?a@b",
		"/@ann\x1b":          `/@ann\x1B`,
	} {
		if got := r.URL(input); got != want {
			t.Errorf("%q is shown as %q, want %q", input, got, want)
		}
	}
}

func TestASecretIsHiddenAmongAnyNeighboursAndAfterAnyPolicy(t *testing.T) {
	testkit.Check(t, 1000, func(t *rapid.T) {
		name := rapid.StringMatching(`(p|P|%70|%50)(a|%61)ss(w|%57)ord(\[\]|%5b0%5d)?`).Draw(t, "name")
		value := strings.ReplaceAll(testkit.Queries().Draw(t, "value"), "&", "")
		target := testkit.Targets().Draw(t, "before") + "?&" + name + "=" + value + "hunter&" + testkit.Queries().Draw(t, "after")
		n, err := normalize.New(testkit.Policies().Draw(t, "policy"))
		if err != nil {
			t.Fatal(err)
		}
		res, _ := n.Target(target)
		if raw, canonical := (logtext.Redactor{}).Pair(target, res.Canonical, n); strings.Contains(raw+canonical, "hunter") {
			t.Fatalf("%q is shown as %q and %q", target, raw, canonical)
		}
	})
}

// A secret of x's shows wherever one x is left, so no cut may fall between it and its sign.
func TestTheCutShowsNoPartOfASecret(t *testing.T) {
	n, _ := normalize.New(policy.Policy{Preset: policy.Cache})
	secret := strings.Repeat("x", 30)
	for _, place := range testkit.SecretPlaces {
		for filler := logtext.MaxShown - 100; filler < logtext.MaxShown; filler++ {
			target := "/" + strings.Repeat("a", filler) + strings.ReplaceAll(place, "SECRET", secret) + strings.Repeat("/b", 60)
			res, _ := n.Target(target)
			raw, canonical := (logtext.Redactor{}).Pair(target, res.Canonical, n)
			for _, shown := range []string{raw, canonical} {
				showsSecret := strings.Contains(strings.NewReplacer(`\x`, "", "?x", "").Replace(shown), "x")
				if showsSecret || len(shown) > logtext.MaxShown || !strings.HasSuffix(shown, logtext.CutMark) {
					t.Fatalf("%s after %d bytes: %d bytes that end in %q", place, filler, len(shown), shown[max(len(shown)-120, 0):])
				}
			}
		}
	}
}

func TestLine(t *testing.T) {
	for line, want := range map[string]string{
		"10.0.0.1|GET|/a?token=s&b=2|200":      "10.0.0.1|GET|/a?token=REDACTED",
		`<req cookie="sid=s"/>`:                "<req cookie REDACTED",
		"ann@host fetched https://ann:s@h/ ok": "ann@host fetched https://REDACTED",
		"\x1b[2Jjunk":                          `\x1B[2Jjunk`,
	} {
		if got := (logtext.Redactor{}).Line(line); got != want {
			t.Errorf("%q is shown as %q, want %q", line, got, want)
		}
	}
}

func TestTheCutShowsNoPartOfAnEmailAddress(t *testing.T) {
	for filler := logtext.MaxShown - 40; filler < logtext.MaxShown; filler++ {
		shown := (logtext.Redactor{}).URL("/" + strings.Repeat("a", filler) + "/xx.xx%40xxxx%2Exxx/" + strings.Repeat("b", 60))
		if strings.Contains(shown, "x") {
			t.Fatalf("after %d bytes: %s", filler, shown[filler-5:])
		}
	}
}
