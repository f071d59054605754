package logtext

import (
	"bytes"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/nameset"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
)

// The built-in secrets. A name is compared in lower case, without separators
// and without digits at its end.
var (
	secretNames = nameset.New(strings.Fields(
		"authorization code otp* samlart samlrequest samlresponse sid"))

	secretEndings = strings.Fields("auth hmac jwt key nonce otp pass pw pwd session sig sign ticket")
	ordinaryWords = strings.Fields(`assign bypass callsign compass design donkey hockey hotkey jockey monkey resign
		turkey whiskey`)

	// Each is written as a prefix, and tried at every position of a name.
	secretParts = nameset.New(strings.Fields(`accesscode* accesskey* apikey* appkey* assertion* authcode* authkey*
		authorization* bearer* credential* devicecode* mfacode* oobcode* otpcode* passcode* passphrase* passwd*
		password* privatekey* resetcode* secret* sessid* sessionid* signature* token* verificationcode* verifier*`))

	// These count as any word of a name, as in new_pw, connect.sid or passConfirm.
	secretWords = nameset.NewIgnoringCase(strings.Fields("hmac invite otp pass pin pw pwd sid sig sign ssn"))

	// A name that ends in code is secret if one of its words starts so. zip_code is not.
	secretCodes = nameset.New(strings.Fields(`2fa* activat* backup* confirm* email* invit* login* magic* mobile*
		onetime* phone* pin* recovery* security* signin* signup* sms* totp* twofa* unlock* validat* verif*`))
)

const shortestSecretPart = len("token")

// secretPartStarts has a bit for the first two letters of each part. It rules out
// nearly every position of an ordinary name without a walk through the set.
var secretPartStarts = func() (starts [32]uint32) {
	for _, part := range secretParts.Entries() {
		starts[part[0]%32] |= 1 << (part[1] % 32)
	}
	return starts
}()

func mayStartSecretPart(text []byte) bool { return secretPartStarts[text[0]%32]&(1<<(text[1]%32)) != 0 }

// ordinaryNames holds hashes of names that the built-in rules have passed. A site's URLs use
// the same few names again and again, and checking them would be a sixth of the cost of a log entry.
var (
	ordinaryNames [512]atomic.Uint64
	nameSeed      = maphash.MakeSeed()
)

func (r Redactor) isSecret(escapedName string) bool {
	if r.extra != nil {
		return r.checkName(escapedName)
	}
	if len(escapedName) < len("pw") {
		return false
	}
	hash := maphash.String(nameSeed, escapedName)
	slot := &ordinaryNames[hash%uint64(len(ordinaryNames))]
	if slot.Load() == hash {
		return false
	}
	isSecret := r.checkName(escapedName)
	if !isSecret {
		slot.Store(hash)
	}
	return isSecret
}

// checkName reads a name decoded, and also tries each part of one such as
// user[password] or "token".
func (r Redactor) checkName(escapedName string) bool {
	var buffer [64]byte
	name := buffer[:0]
	for i := 0; i < len(escapedName); {
		b, width := escapedName[i], 1
		switch b {
		case '%':
			b, width = innermostAt(escapedName, i)
		case '+':
			b = ' '
		}
		name, i = append(name, b), i+width
	}
	if hasSecretWord(name) {
		return true
	}
	name = fold(bytes.TrimSpace(name))
	if r.extra != nil && nameset.Matches(r.extra, name) {
		return true
	}
	for start, i := 0, 0; i <= len(name); i++ {
		if i < len(name) && !endsPart[name[i]] {
			continue
		}
		part := name[start:i]
		if len(part) > 0 && ((r.extra != nil && nameset.Matches(r.extra, part)) || isBuiltInSecret(part)) {
			return true
		}
		start = i + 1
	}
	return false
}

// hasSecretWord cuts a name at each byte that is no letter, and before a capital that follows a small one.
func hasSecretWord(name []byte) bool {
	isSmall := func(b byte) bool { return 'a' <= b && b <= 'z' }
	start := 0
	for i := 0; i <= len(name); i++ {
		isLetter := i < len(name) && isSmall(rawurl.ToLower(name[i]))
		if isLetter && (i == start || isSmall(name[i]) || !isSmall(name[i-1])) {
			continue
		}
		if nameset.Matches(secretWords, name[start:i]) {
			return true
		}
		if start = i; !isLetter {
			start++
		}
	}
	return false
}

var endsPart = [256]bool{0: true, '[': true, ']': true, '"': true, '\'': true, '\\': true, '(': true}

// fold makes names equal if frameworks read them as one. It changes its argument.
func fold(name []byte) []byte {
	isASCII := true
	for i, b := range name {
		if b == '-' || b == '.' || b == ' ' {
			b = '_'
		}
		name[i], isASCII = rawurl.ToLower(b), isASCII && b < utf8.RuneSelf
	}
	if !isASCII && utf8.Valid(name) {
		return append(name[:0], strings.ToLower(string(name))...) // the Kelvin sign becomes k
	}
	return name
}

func isBuiltInSecret(folded []byte) bool {
	var buffer [64]byte
	joined := buffer[:0]
	for _, b := range folded {
		if b != '_' {
			joined = append(joined, b)
		}
	}
	if nameset.Matches(secretNames, joined) || bytes.HasSuffix(joined, []byte("md5")) {
		return true
	}
	for i := 0; i+shortestSecretPart <= len(joined); i++ {
		if mayStartSecretPart(joined[i:]) && nameset.Matches(secretParts, joined[i:]) {
			return true
		}
	}
	end := len(joined)
	for end > 0 && '0' <= joined[end-1] && joined[end-1] <= '9' {
		end--
	}
	if end < len(joined) && nameset.Matches(secretNames, joined[:end]) {
		return true
	}
	if bytes.HasSuffix(joined[:end], []byte("code")) && hasSecretCodeWord(folded, joined) {
		return true
	}
	return endsWithAny(joined[:end], secretEndings) && !endsWithAny(folded, ordinaryWords)
}

func hasSecretCodeWord(folded, joined []byte) bool {
	for word := range bytes.SplitSeq(folded, []byte("_")) {
		if nameset.Matches(secretCodes, word) {
			return true
		}
	}
	return nameset.Matches(secretCodes, joined)
}

func endsWithAny(name []byte, endings []string) bool {
	for _, ending := range endings {
		start := len(name) - len(ending)
		if start >= 0 && name[start] == ending[0] && string(name[start:]) == ending {
			return true
		}
	}
	return false
}
