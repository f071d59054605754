package caddytest

import (
	"bufio"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

const formType = "application/x-www-form-urlencoded"

func form(target, body string) request {
	return request{method: http.MethodPost, target: target, body: body, header: http.Header{"Content-Type": {formType}}}
}

// eachFraming returns a request over each protocol, with and without a length.
func eachFraming(r request) (all []request) {
	for _, r.over = range protocols {
		for _, r.isChunked = range []bool{false, true} {
			all = append(all, r)
		}
	}
	return all
}

func TestFormBodyIsNormalized(t *testing.T) {
	e := startEdge(t, "canonicalize {\npreset cache\nfix tracking_param\nform_body 1KiB\n}")
	const sent, want = "z=%7e+é&&utm_id=%2c&a", "z=~%20%C3%A9&&utm_id=,&a"
	for _, contentType := range []string{formType, "Application/X-WWW-Form-URLEncoded; charset=UTF-8", formType + ";charset", formType + ",x"} {
		for _, r := range eachFraming(form("/", sent)) {
			r.header.Set("Content-Type", contentType)
			arrived := e.proxied(t, r)
			expect(t, contentType, arrived.body, want)
			expect(t, "length", arrived.header.Get("Content-Length"), strconv.Itoa(len(want)))
			entry := e.oneEntry(t, handlerLogger)
			expect(t, "outcome", entry.Outcome, "rewritten")
			expectEqual(t, "findings", entry.Findings, []string{"form.needless_escape", "form.unescaped", "form.plus_space"})
		}
	}
	latin1 := form("/", "n=caf%e9%41")
	latin1.header.Set("Content-Type", formType+"; charset=ISO-8859-1")
	expect(t, "Latin-1", e.proxied(t, latin1).body, "n=caf%E9%41")

	empty := form("/", "")
	empty.isChunked = true
	expect(t, "an empty body", e.proxied(t, empty).body, "")
}

func TestOtherBodiesAreLeftAlone(t *testing.T) {
	e := startEdge(t, "canonicalize strict {\nform_body 4\n}")
	for _, header := range []http.Header{
		{"Content-Type": {"application/json"}},
		{"Content-Type": {formType + "-not"}},
		{"Content-Type": {formType}, "Content-Encoding": {"gzip"}},
		nil,
	} {
		expect(t, "body", e.proxied(t, request{method: http.MethodPost, target: "/", header: header, body: "a=%zz%61"}).body, "a=%zz%61")
	}
	e.serve(t, "canonicalize strict")
	expect(t, "without form_body", e.proxied(t, form("/", "a=%zz%61")).body, "a=%zz%61")
}

func TestARefusedFormSendsTheUpstreamNothing(t *testing.T) {
	e := newEdge(t)
	for _, action := range []string{"rewrite", "pass"} {
		e.serve(t, "canonicalize strict {\nform_body 10000\naction "+action+"\n}")
		fits := strings.Repeat("a=1&", 2499) + "b=%61"[:4]
		for _, r := range eachFraming(form("/", fits)) {
			res := e.expectRefused(t, r, "form.bad_escape")
			expect(t, "header", res.header.Get("Canonicalize-Error"), "form.bad_escape; offset=9998")
			r.body = fits + "1"
			e.expectRefused(t, r, "form.too_long")
			r.body = r.body[1:]
			if arrived := e.proxied(t, r); action == "pass" {
				expect(t, "passed body", arrived.body, r.body)
			} else {
				expect(t, "rewritten body", arrived.body, strings.Replace(r.body, "%61", "a", 1))
			}
		}
	}
}

func TestACutOffFormIsNeverPassedOffAsWhole(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: " + formType + "\r\n"
	e := newEdge(t)
	for _, setting := range []string{"", "dry_run"} {
		e.serve(t, "canonicalize {\nform_body 1KiB\n"+setting+"\n}")
		for _, rest := range []string{"Content-Length: 9\r\n\r\na=1", "Transfer-Encoding: chunked\r\n\r\n3\r\na=1\r\n"} {
			conn, err := dial(e.plain, head+rest)
			must(t, err)
			must(t, conn.CloseWrite())
			res, err := http.ReadResponse(bufio.NewReader(conn), nil)
			must(t, err)
			res.Body.Close()
			conn.Close()
			if setting == "" {
				expect(t, "status", res.StatusCode, http.StatusBadRequest)
			}
			entry := e.oneEntry(t, handlerLogger)
			expect(t, "log", entry.Level+" "+entry.Outcome+": "+entry.Error, "warn rejected: unexpected EOF")
			for _, arrived := range e.upstream.take() {
				expect(t, "only a dry run forwards it, and then cut off", setting == "dry_run" && arrived.isCutOff, true)
			}
		}
	}
}

func TestTheCanonicalFormBodyHasTheLimitToo(t *testing.T) {
	growing := form("/", "a="+strings.Repeat("%", 1000))
	e := startEdge(t, "canonicalize lossy {\nform_body 1KiB\n}")
	for _, r := range eachFraming(growing) {
		e.expectRefused(t, r, "form.too_long")
	}
	expect(t, "the longest", len(e.proxied(t, form("/", "a"+strings.Repeat("|", 341))).body), 1024)
	e.serve(t, "canonicalize lossy {\nform_body 1KiB\naction pass\n}")
	expect(t, "a body that goes on as it was sent", e.proxied(t, growing).body, growing.body)
}

// The client never sends the rest, so only an early refusal ends this.
func TestAFormIsRefusedAsSoonAsThatIsKnown(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\nContent-Type: " + formType + "\r\nContent-Length: 9000\r\n\r\n"
	e := startEdge(t, "canonicalize strict {\nform_body 9000\n}")
	for start, status := range map[string]int{
		"a=1&b=%zz&":                    http.StatusBadRequest,
		strings.Repeat("|", 3001) + "&": http.StatusRequestEntityTooLarge,
	} {
		conn, err := dial(e.plain, head+start)
		must(t, err)
		res, err := http.ReadResponse(bufio.NewReader(conn), nil)
		must(t, err)
		res.Body.Close()
		conn.Close()
		expect(t, "status", res.StatusCode, status)
	}
}

func TestAFormBodyTakesLittleMemory(t *testing.T) {
	const size = 1 << 20
	e := newEdge(t)
	for _, mode := range []string{"strict", "tolerant", "lossy"} {
		e.serve(t, "canonicalize "+mode+" {\nform_body 1MiB\n}\nrespond 204")
		for _, filler := range []string{"%", "\xff", "a", "&"} {
			wire := fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Type: %s\r\nContent-Length: %d\r\n\r\n%s",
				formType, size, strings.Repeat(filler, size))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			conn, _ := dial(e.plain, wire) // an early refusal may cut the writing short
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
	e := newEdge(t)
	for _, c := range []struct{ setting, body, want string }{
		{"", "a=%61", ""}, {"", "a=a", "old"}, {"action pass", "a=%61", "old"}, {"dry_run", "a=%61", "old"},
	} {
		e.serve(t, "canonicalize {\nform_body 1KiB\n"+c.setting+"\n}")
		for _, name := range []string{"Content-Digest", "Repr-Digest", "Digest", "Content-MD5"} {
			r := form("/%61", c.body)
			r.header.Set(name, "old")
			expect(t, fmt.Sprint(name, c), e.proxied(t, r).header.Get(name), c.want)
		}
	}
}
