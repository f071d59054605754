package handler

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// eachFraming returns a request over each protocol, with and without a length.
func eachFraming(r Request) (all []Request) {
	for _, r.Over = range Protocols {
		for _, r.IsChunked = range []bool{false, true} {
			all = append(all, r)
		}
	}
	return all
}

func TestFormBodyIsNormalized(t *testing.T) {
	e := StartEdge(t, "canonicalize {\npreset cache\nfix tracking_param\nform_body 1KiB\n}")
	const sent, want = "z=%7e+é&&utm_id=%2c&a", "z=~%20%C3%A9&&utm_id=,&a"
	for _, contentType := range []string{FormType, "Application/X-WWW-Form-URLEncoded; charset=UTF-8", FormType + ";charset", FormType + ",x"} {
		for _, r := range eachFraming(Form("/", sent)) {
			r.Header.Set("Content-Type", contentType)
			arrived := e.Proxied(t, r)
			Expect(t, contentType, arrived.Body, want)
			Expect(t, "length", arrived.Header.Get("Content-Length"), strconv.Itoa(len(want)))
			entry := e.OneEntry(t, HandlerLogger)
			Expect(t, "outcome", entry.Outcome, "rewritten")
			ExpectEqual(t, "findings", entry.Findings, []string{"form.needless_escape", "form.unescaped", "form.plus_space"})
		}
	}
	latin1 := Form("/", "n=caf%e9%41")
	latin1.Header.Set("Content-Type", FormType+"; charset=ISO-8859-1")
	Expect(t, "Latin-1", e.Proxied(t, latin1).Body, "n=caf%E9%41")

	empty := Form("/", "")
	empty.IsChunked = true
	Expect(t, "an empty body", e.Proxied(t, empty).Body, "")
}

func TestOtherBodiesAreLeftAlone(t *testing.T) {
	e := StartEdge(t, "canonicalize strict {\nform_body 4\n}")
	for _, header := range []http.Header{
		{"Content-Type": {"application/json"}},
		{"Content-Type": {FormType + "-not"}},
		{"Content-Type": {FormType}, "Content-Encoding": {"gzip"}},
		nil,
	} {
		Expect(t, "body", e.Proxied(t, Request{Method: http.MethodPost, Target: "/", Header: header, Body: "a=%zz%61"}).Body, "a=%zz%61")
	}
	e.Serve(t, "canonicalize strict")
	Expect(t, "without form_body", e.Proxied(t, Form("/", "a=%zz%61")).Body, "a=%zz%61")
}

func TestARejectedFormSendsTheUpstreamNothing(t *testing.T) {
	e := NewEdge(t)
	for _, action := range []string{"rewrite", "pass"} {
		e.Serve(t, "canonicalize strict {\nform_body 10000\naction "+action+"\n}")
		fits := strings.Repeat("a=1&", 2499) + "b=%61"[:4]
		for _, r := range eachFraming(Form("/", fits)) {
			res := e.ExpectRejected(t, r, "form.bad_escape")
			Expect(t, "header", res.Header.Get("Canonicalize-Error"), "form.bad_escape; offset=9998")
			r.Body = fits + "1"
			e.ExpectRejected(t, r, "form.too_long")
			r.Body = r.Body[1:]
			if arrived := e.Proxied(t, r); action == "pass" {
				Expect(t, "passed body", arrived.Body, r.Body)
			} else {
				Expect(t, "rewritten body", arrived.Body, strings.Replace(r.Body, "%61", "a", 1))
			}
		}
	}
}

func TestACutOffFormIsNeverPassedOffAsWhole(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: " + FormType + "\r\n"
	e := NewEdge(t)
	for _, setting := range []string{"", "dry_run"} {
		e.Serve(t, "canonicalize {\nform_body 1KiB\n"+setting+"\n}")
		for _, rest := range []string{"Content-Length: 9\r\n\r\na=1", "Transfer-Encoding: chunked\r\n\r\n3\r\na=1\r\n"} {
			conn, err := Dial(e.Plain, head+rest)
			Must(t, err)
			Must(t, conn.CloseWrite())
			res, err := http.ReadResponse(bufio.NewReader(conn), nil)
			Must(t, err)
			res.Body.Close()
			conn.Close()
			if setting == "" {
				Expect(t, "status", res.StatusCode, http.StatusBadRequest)
			}
			entry := e.OneEntry(t, HandlerLogger)
			Expect(t, "log", entry.Level+" "+entry.Outcome+": "+entry.Error, "warn rejected: unexpected EOF")
			for _, arrived := range e.Upstream.Take() {
				Expect(t, "only a dry run forwards it, and then cut off", setting == "dry_run" && arrived.IsCutOff, true)
			}
		}
	}
}

func TestTheCanonicalFormBodyHasTheLimitToo(t *testing.T) {
	growing := Form("/", "a="+strings.Repeat("%", 1000))
	e := StartEdge(t, "canonicalize lossy {\nform_body 1KiB\n}")
	for _, r := range eachFraming(growing) {
		e.ExpectRejected(t, r, "form.too_long")
	}
	Expect(t, "the longest", len(e.Proxied(t, Form("/", "a"+strings.Repeat("|", 341))).Body), 1024)
	e.Serve(t, "canonicalize lossy {\nform_body 1KiB\naction pass\n}")
	Expect(t, "a body that goes on as it was sent", e.Proxied(t, growing).Body, growing.Body)
}

// The client never sends the rest, so only an early rejection ends this.
func TestAFormIsRejectedAsSoonAsThatIsKnown(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: " + FormType + "\r\nContent-Length: 9000\r\n\r\n"
	e := StartEdge(t, "canonicalize strict {\nform_body 9000\n}")
	for start, status := range map[string]int{
		"a=1&b=%zz&":                    http.StatusBadRequest,
		strings.Repeat("|", 3001) + "&": http.StatusRequestEntityTooLarge,
	} {
		conn, err := Dial(e.Plain, head+start)
		Must(t, err)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Must(t, err)
		res.Body.Close()
		conn.Close()
		Expect(t, "status", res.StatusCode, status)
	}
}

func TestAFormBodyTakesLittleMemory(t *testing.T) {
	const size = 1 << 20
	e := NewEdge(t)
	for _, mode := range []string{"strict", "tolerant", "lossy"} {
		e.Serve(t, "canonicalize "+mode+" {\nform_body 1MiB\n}\nrespond 204")
		for _, filler := range []string{"%", "\xff", "a", "&"} {
			wire := fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
				FormType, size, strings.Repeat(filler, size))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			conn, _ := Dial(e.Plain, wire) // an early rejection may cut the writing short
			_, _ = conn.Read(make([]byte, 1))
			conn.Close()
			runtime.ReadMemStats(&after)
			if allocated := after.TotalAlloc - before.TotalAlloc - size; allocated > 5*size { // dial copies the body
				t.Errorf("%s, a body of %q: %d KiB were allocated", mode, filler, allocated>>10)
			}
		}
	}
}

func TestAChangedFormLosesItsDigests(t *testing.T) {
	e := NewEdge(t)
	for _, c := range []struct{ setting, body, want string }{
		{"", "a=%61", ""}, {"", "a=a", "old"}, {"action pass", "a=%61", "old"}, {"dry_run", "a=%61", "old"},
	} {
		e.Serve(t, "canonicalize {\nform_body 1KiB\n"+c.setting+"\n}")
		for _, name := range []string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5"} {
			r := Form("/%61", c.body)
			r.Header.Set(name, "old")
			Expect(t, fmt.Sprint(name, c), e.Proxied(t, r).Header.Get(name), c.want)
		}
	}
}
