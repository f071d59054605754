package caddytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestReplayFindsADifferenceAndItsRemedy(t *testing.T) {
	upstream := startUpstream(t)
	signer, sign := startSigner(t, "st", upstream.address) // a name that is not known as a secret
	smallBuffers, _ := startNginx(t, "return 200;")        // nginx takes a request line of 8 KiB
	router := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.RequestURI, ":cancel") {
			fmt.Fprint(w, "The job is cancelled.")
		} else {
			fmt.Fprint(w, "The job is running.")
		}
	})
	for name, c := range map[string]struct{ origin, target, want string }{
		"signature": {signer, sign("/files/%7eann?name=q1+report"), "status 200, then 403"},
		"growth":    {smallBuffers, "/?a=" + strings.Repeat(":", 4000), "status 200, then 414"},
		"route":     {router.address, "/v1/job%3acancel", "body 19 bytes, then 21 with other text"},
	} {
		t.Run(name, func(t *testing.T) {
			report := auditOf(t, c.target, append(replayFlags(c.origin), "--preset", "cache")...)
			expect(t, "differences and status", fmt.Sprint(len(report.Replay.Differences), report.status), "1 1")
			found := report.Replay.Differences[0]
			expect(t, "the difference", found.Kind+" "+found.Detail, c.want)
			t.Log(found.Findings, found.Hint)

			remedied := withHint(cachePreset, found.Hint)
			report = auditOf(t, c.target, append(replayFlags(c.origin), configFlag(t, remedied)...)...)
			expect(t, "with the hint", fmt.Sprint(len(report.Replay.Differences), report.status), "0 0")
			e := startEdge(t, remedied+"\nreverse_proxy /* "+c.origin)
			direct, err := sendHTTP1(c.origin, request{method: http.MethodGet, host: "example.com", target: c.target})
			must(t, err)
			expect(t, "the page", e.expectPage(t, c.target).body, direct.body)
		})
	}

	// A URL that holds a secret is never sent, so there the log has to show it.
	_, sign = startSigner(t, "md5", upstream.address)
	report := auditOf(t, sign("/files/%7eann?a"), replayFlags(signer)...)
	expect(t, "the report", fmt.Sprint(report.hazardKinds(), report.Replay.Sampled, report.Replay.Skipped),
		"[signature] 0 1")
	expectEqual(t, "with the hint", auditOf(t, sign("/files/%7eann?a"),
		configFlag(t, withHint("canonicalize {\n}", report.Hazards[0].Hint))...).hazardKinds(), nil)
}

func combinedLine(method, target string) string {
	return fmt.Sprintf("192.0.2.1 - - [25/Dec/2026:10:00:00 +0000] \"%s %s HTTP/1.1\" 200 5\n", method, target)
}

func manyChangedURLs(count int) string {
	var log strings.Builder
	for i := range count {
		log.WriteString(combinedLine("GET", fmt.Sprintf("/%%61%d", i)))
	}
	return log.String()
}

func TestReplaySendsOnlyWhatItMay(t *testing.T) {
	elsewhere := startMockOrigin(t, func(http.ResponseWriter, *http.Request) {})
	origin := startMockOrigin(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		redirectTo(w, "http://"+elsewhere.address+"/")
	})
	for _, variable := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		t.Setenv(variable, "http://"+elsewhere.address)
	}
	log := manyChangedURLs(30) + combinedLine("POST", "/%70ost") + combinedLine("PURGE", "/%70urge") +
		combinedLine("HEAD", "/%68ead?%2f") + combinedLine("GET", "http://"+elsewhere.address+"/%2f") +
		combinedLine("GET", "/%61?token=hunter2") + combinedLine("GET", "/%61/https://ann:hunter2@h/") +
		combinedLine("GET", `/%61\x0D\x0AX-Injected:1`) + combinedLine("GET", "/unchanged")

	log = strings.ReplaceAll(log, `" 200 `, `" 301 `)

	const rate = 50
	args := []string{"--replay", "http://" + origin.address, "--rate", fmt.Sprint(rate), "--sample", "8", "--host",
		"site.test"}
	start := time.Now()
	report := auditOf(t, log, args...)
	elapsed, requests := time.Since(start), origin.take()
	expect(t, "the result", fmt.Sprint(report.Replay.Sampled, report.Replay.Same, report.Replay.Skipped), "8 8 3")
	expect(t, "requests", len(requests), 24)
	expect(t, "no faster than the rate", elapsed >= 23*time.Second/rate, true)
	expect(t, "requests elsewhere", len(elsewhere.take()), 0)
	var targets []string
	for _, r := range requests {
		targets = append(targets, r.Host+r.RequestURI)
		expect(t, "method and credentials", r.Method+r.Header.Get("Cookie")+r.Header.Get("Authorization"),
			http.MethodGet)
	}
	for _, rare := range []string{"site.test/%68ead?%2f", elsewhere.address + "/%2f"} {
		expect(t, "each combination of findings is sampled", slices.Contains(targets, rare), true)
	}
	for _, forbidden := range []string{"hunter2", "ost", "urge", "unchanged"} {
		expect(t, forbidden, strings.Contains(strings.Join(targets, " "), forbidden), false)
	}

	reversed := slices.Collect(strings.Lines(log))
	slices.Reverse(reversed)
	auditOf(t, strings.Join(reversed, ""), args...)
	for i, r := range origin.take() {
		expect(t, "the sample of another run", r.Host+r.RequestURI, targets[i])
	}
}

func TestCtrlCEndsAReplayWithWhatItFound(t *testing.T) {
	origin := startMockOrigin(t, nil)
	hangs, arrived := make(chan struct{}), 0
	var mu sync.Mutex
	origin.setAnswer(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if arrived++; arrived == 13 { // a difference takes six requests
			close(hangs)
			<-r.Context().Done()
		} else if !strings.Contains(r.RequestURI, "%") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	cmd := canonicalizeCommand(t, append([]string{"audit", "--json"}, replayFlags(origin.address)...)...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manyChangedURLs(50)), &stdout, &stderr
	must(t, cmd.Start())
	<-hangs
	must(t, cmd.Process.Signal(os.Interrupt))
	expect(t, "it fails", cmd.Wait() != nil, true)

	var report auditReport
	must(t, json.Unmarshal([]byte(stdout.String()), &report))
	expect(t, "the result", fmt.Sprint(len(report.Replay.Differences), report.Replay.Incomplete), "2 true")
	expect(t, "the message", strings.Contains(stderr.String(), "after 2 of 50 URLs: it was interrupted"), true)
	expect(t, "requests", len(origin.take()), 13)
}

func TestReplayStopsForAFailingOrigin(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		origin := startMockOrigin(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		report := auditOf(t, manyChangedURLs(50), replayFlags(origin.address)...)
		expectFailure(t, report.commandResult, "keeps answering 429 or 5xx")
		expect(t, "verdict and requests", fmt.Sprint(report.Verdict, len(origin.take())), "unproven9")
	}
	expectFailure(t, auditOf(t, manyChangedURLs(1), replayFlags(freeAddress(t))...).commandResult,
		"cannot connect to the origin")
	for cause, args := range map[string][]string{
		"takes a scheme, a host and a port": {"--replay", "127.0.0.1:8081"},
		"with no path":                      {"--replay", "http://127.0.0.1:8081/app"},
		"--header need --replay":            {"--header", "A: b"},
		"'Name: value'":                     {"--replay", "http://" + freeAddress(t), "--header", "A"},
		"need --replay":                     {"--rate", "5"},
		"--rate 0 is out of range":          {"--replay", "http://" + freeAddress(t), "--rate", "0"},
		"--sample 0 is out of range":        {"--replay", "http://" + freeAddress(t), "--sample", "0"},
	} {
		expectFailure(t, runCommand(t, "/a", append([]string{"audit"}, args...)...), cause)
	}
}

func TestReplayIsNotSafeWithoutEvidence(t *testing.T) {
	answer := func(status int, location string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", location+r.RequestURI)
			w.WriteHeader(status)
		}
	}
	for cause, origin := range map[string]http.HandlerFunc{
		"a stripped prefix":   http.NotFound,
		"need a login":        answer(http.StatusForbidden, ""),
		"pages need a login":  answer(http.StatusFound, "/login?next="),
		"redirects to HTTPS":  answer(http.StatusPermanentRedirect, "https://site.test"),
		"serves another host": answer(http.StatusMovedPermanently, "http://www.site.test"),
		"only 1 of 20 URLs (the answers vary by themselves)": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/a0" {
				fmt.Fprint(w, rand.Text())
			}
		},
	} {
		flags := append(replayFlags(startMockOrigin(t, origin).address), "--host", "site.test")
		report := auditOf(t, manyChangedURLs(20), flags...)
		expect(t, cause+": verdict and status", fmt.Sprint(report.Verdict, report.status), "unproven1")
		expect(t, cause+" is in "+report.Reasons[0], strings.Contains(report.Reasons[0], cause), true)
	}

	scanned := manyChangedURLs(2) + strings.ReplaceAll(strings.ReplaceAll(manyChangedURLs(30), "%61", "%62"), " 200 ",
		" 404 ")
	expect(t, "with the 404s of scanners",
		auditOf(t, scanned, replayFlags(startMockOrigin(t, http.NotFound).address)...).Verdict, "unproven")

	// Caddy answers 200 with no body for a host that it does not serve.
	e := newEdge(t)
	e.load(t, adapt(t, "http://other.test:"+port(e.plain)+" {\nrespond page\n}"))
	report := auditOf(t, manyChangedURLs(20), replayFlags(e.plain)...)
	expect(t, "for the wrong host", report.Verdict+" "+report.Replay.Mismatches[0].Cause, "unproven host")
}

// Next.js minds a raw @ in the path of a chunk, and no other character.
func TestEachKindOfChangeNeedsItsOwnEvidence(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI, "@") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	var commas string
	for i := range 50 {
		commas += combinedLine("GET", fmt.Sprintf("/a%%2C%d", i))
	}
	flags := append(replayFlags(origin.address), "--preset", "cache", "--sample", "2")
	for want, log := range map[string]string{
		"safe":     commas,
		"review":   commas + combinedLine("GET", "/%40panel"),
		"unproven": commas + combinedLine("POST", "/%40panel"),
	} {
		expect(t, "verdict", auditOf(t, log, flags...).Verdict, want)
	}
}

func TestPagesBehindALoginLeaveTheirChangesUnproven(t *testing.T) {
	origin := startMockOrigin(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.RequestURI, "/admin") && r.Header.Get("Cookie") == "" {
			redirectTo(w, "/login")
		}
	})
	log := combinedLine("GET", "/a?z&b") + combinedLine("GET", "/b?z&b") + combinedLine("GET", "/admin?z&b")
	flags := append(replayFlags(origin.address), "--preset", "cache")
	expect(t, "without a session", auditOf(t, log, flags...).Verdict, "unproven")
	expect(t, "with one", auditOf(t, log, append(flags, "--header", "Cookie: id=1")...).Verdict, "safe")
}
