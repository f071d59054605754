package commands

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

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

func TestReplayFindsADifferenceAndItsRemedy(t *testing.T) {
	upstream := StartUpstream(t)
	signer, sign := StartSigner(t, "st", upstream.Address) // a name that is not known as a secret
	smallBuffers, _ := StartNginx(t, "return 200;")        // nginx takes a request line of 8 KiB
	router := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.RequestURI, ":cancel") {
			fmt.Fprint(w, "The job is cancelled.")
		} else {
			fmt.Fprint(w, "The job is running.")
		}
	})
	for name, c := range map[string]struct{ origin, target, want string }{
		"signature": {signer, sign("/files/%7eann?name=q1+report"), "status 200, then 403"},
		"growth":    {smallBuffers, "/?a=" + strings.Repeat(":", 4000), "status 200, then 414"},
		"route":     {router.Address, "/v1/job%3acancel", "body 19 bytes, then 21 with other text"},
	} {
		t.Run(name, func(t *testing.T) {
			report := AuditOf(t, c.target, append(ReplayFlags(c.origin), "--preset", "cache")...)
			Expect(t, "differences and status", fmt.Sprint(len(report.Replay.Differences), report.Status), "1 1")
			found := report.Replay.Differences[0]
			Expect(t, "the difference", found.Kind+" "+found.Detail, c.want)
			t.Log(found.Findings, found.Hint)

			remedied := WithHint(CachePreset, found.Hint)
			report = AuditOf(t, c.target, append(ReplayFlags(c.origin), ConfigFlag(t, remedied)...)...)
			Expect(t, "with the hint", fmt.Sprint(len(report.Replay.Differences), report.Status), "0 0")
			e := StartEdge(t, remedied+"\nreverse_proxy /* "+c.origin)
			direct, err := SendHTTP1(c.origin, Request{Method: http.MethodGet, Host: "example.com", Target: c.target})
			Must(t, err)
			Expect(t, "the page", e.ExpectPage(t, c.target).Body, direct.Body)
		})
	}

	// A URL that holds a secret is never sent, so there the log has to show it.
	_, sign = StartSigner(t, "md5", upstream.Address)
	report := AuditOf(t, sign("/files/%7eann?a"), ReplayFlags(signer)...)
	Expect(t, "the report", fmt.Sprint(report.HazardKinds(), report.Replay.Sampled, report.Replay.Skipped),
		"[signature] 0 1")
	ExpectEqual(t, "with the hint", AuditOf(t, sign("/files/%7eann?a"),
		ConfigFlag(t, WithHint("canonicalize {\n}", report.Hazards[0].Hint))...).HazardKinds(), nil)
}

func manyChangedURLs(count int) string {
	var log strings.Builder
	for i := range count {
		log.WriteString(CombinedLine("GET", fmt.Sprintf("/%%61%d", i)))
	}
	return log.String()
}

func TestReplaySendsOnlyWhatItMay(t *testing.T) {
	elsewhere := StartMockUpstream(t, func(http.ResponseWriter, *http.Request) {})
	origin := StartMockUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		RedirectTo(w, "http://"+elsewhere.Address+"/")
	})
	for _, variable := range []string{"HTTP_PROXY", "http_proxy", "ALL_PROXY"} {
		t.Setenv(variable, "http://"+elsewhere.Address)
	}
	log := manyChangedURLs(30) + CombinedLine("POST", "/%70ost") + CombinedLine("PURGE", "/%70urge") +
		CombinedLine("HEAD", "/%68ead?%2f") + CombinedLine("GET", "http://"+elsewhere.Address+"/%2f") +
		CombinedLine("GET", "/%61?token=hunter2") + CombinedLine("GET", "/%61/https://ann:hunter2@h/") +
		CombinedLine("GET", `/%61\x0D\x0AX-Injected:1`) + CombinedLine("GET", "/unchanged")

	log = strings.ReplaceAll(log, `" 200 `, `" 301 `)

	const rate = 50
	args := []string{"--replay", "http://" + origin.Address, "--rate", fmt.Sprint(rate), "--sample", "8", "--host",
		"site.test"}
	start := time.Now()
	report := AuditOf(t, log, args...)
	elapsed, requests := time.Since(start), origin.Take()
	Expect(t, "the result", fmt.Sprint(report.Replay.Sampled, report.Replay.Same, report.Replay.Skipped), "8 8 3")
	Expect(t, "requests", len(requests), 24)
	Expect(t, "no faster than the rate", elapsed >= 23*time.Second/rate, true)
	Expect(t, "requests elsewhere", len(elsewhere.Take()), 0)
	var targets []string
	for _, r := range requests {
		targets = append(targets, r.Host+r.RequestURI)
		Expect(t, "method and credentials", r.Method+r.Header.Get("Cookie")+r.Header.Get("Authorization"),
			http.MethodGet)
	}
	for _, rare := range []string{"site.test/%68ead?%2f", elsewhere.Address + "/%2f"} {
		Expect(t, "each combination of findings is sampled", slices.Contains(targets, rare), true)
	}
	for _, forbidden := range []string{"hunter2", "ost", "urge", "unchanged"} {
		Expect(t, forbidden, strings.Contains(strings.Join(targets, " "), forbidden), false)
	}

	reversed := slices.Collect(strings.Lines(log))
	slices.Reverse(reversed)
	AuditOf(t, strings.Join(reversed, ""), args...)
	for i, r := range origin.Take() {
		Expect(t, "the sample of another run", r.Host+r.RequestURI, targets[i])
	}
}

func TestCtrlCEndsAReplayWithWhatItFound(t *testing.T) {
	origin := StartMockUpstream(t, nil)
	hangs, arrived := make(chan struct{}), 0
	var mu sync.Mutex
	origin.SetAnswer(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if arrived++; arrived == 13 { // a difference takes six requests
			close(hangs)
			<-r.Context().Done()
		} else if !strings.Contains(r.RequestURI, "%") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	cmd := CanonicalizeCommand(t, append([]string{"audit", "--json"}, ReplayFlags(origin.Address)...)...)
	var stdout, stderr strings.Builder
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manyChangedURLs(50)), &stdout, &stderr
	Must(t, cmd.Start())
	<-hangs
	Must(t, cmd.Process.Signal(os.Interrupt))
	Expect(t, "it fails", cmd.Wait() != nil, true)

	var report AuditReport
	Must(t, json.Unmarshal([]byte(stdout.String()), &report))
	Expect(t, "the result", fmt.Sprint(len(report.Replay.Differences), report.Replay.Incomplete), "2 true")
	Expect(t, "the message", strings.Contains(stderr.String(), "after 2 of 50 URLs: it was interrupted"), true)
	Expect(t, "requests", len(origin.Take()), 13)
}

func TestReplayStopsForAFailingUpstream(t *testing.T) {
	for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
		origin := StartMockUpstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
		report := AuditOf(t, manyChangedURLs(50), ReplayFlags(origin.Address)...)
		expectFailure(t, report.CommandResult, "keeps responding with 429 or 5xx")
		Expect(t, "verdict and requests", fmt.Sprint(report.Verdict, len(origin.Take())), "unproven9")
	}
	expectFailure(t, AuditOf(t, manyChangedURLs(1), ReplayFlags(FreeAddress(t))...).CommandResult,
		"cannot connect to the upstream")
	for cause, args := range map[string][]string{
		"takes a scheme, a host and a port": {"--replay", "127.0.0.1:8081"},
		"with no path":                      {"--replay", "http://127.0.0.1:8081/app"},
		"--header need --replay":            {"--header", "A: b"},
		"'Name: value'":                     {"--replay", "http://" + FreeAddress(t), "--header", "A"},
		"need --replay":                     {"--rate", "5"},
		"--rate 0 is out of range":          {"--replay", "http://" + FreeAddress(t), "--rate", "0"},
		"--sample 0 is out of range":        {"--replay", "http://" + FreeAddress(t), "--sample", "0"},
	} {
		expectFailure(t, RunCommand(t, "/a", append([]string{"audit"}, args...)...), cause)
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
		"only 1 of 20 URLs (the responses vary by themselves)": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/a0" {
				fmt.Fprint(w, rand.Text())
			}
		},
	} {
		flags := append(ReplayFlags(StartMockUpstream(t, origin).Address), "--host", "site.test")
		report := AuditOf(t, manyChangedURLs(20), flags...)
		Expect(t, cause+": verdict and status", fmt.Sprint(report.Verdict, report.Status), "unproven1")
		Expect(t, cause+" is in "+report.Reasons[0], strings.Contains(report.Reasons[0], cause), true)
	}

	scanned := manyChangedURLs(2) + strings.ReplaceAll(strings.ReplaceAll(manyChangedURLs(30), "%61", "%62"), " 200 ",
		" 404 ")
	Expect(t, "with the 404s of scanners",
		AuditOf(t, scanned, ReplayFlags(StartMockUpstream(t, http.NotFound).Address)...).Verdict, "unproven")

	// Caddy answers 200 with no body for a host that it does not serve.
	e := NewEdge(t)
	e.Load(t, Adapt(t, "http://other.test:"+Port(e.Plain)+" {\nrespond page\n}"))
	report := AuditOf(t, manyChangedURLs(20), ReplayFlags(e.Plain)...)
	Expect(t, "for the wrong host", report.Verdict+" "+report.Replay.Mismatches[0].Cause, "unproven host")
}

// Next.js minds a raw @ in the path of a chunk, and no other character.
func TestEachKindOfChangeNeedsItsOwnEvidence(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.RequestURI, "@") {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	var commas string
	for i := range 50 {
		commas += CombinedLine("GET", fmt.Sprintf("/a%%2C%d", i))
	}
	flags := append(ReplayFlags(origin.Address), "--preset", "cache", "--sample", "2")
	for want, log := range map[string]string{
		"safe":     commas,
		"review":   commas + CombinedLine("GET", "/%40panel"),
		"unproven": commas + CombinedLine("POST", "/%40panel"),
	} {
		Expect(t, "verdict", AuditOf(t, log, flags...).Verdict, want)
	}
}

func TestPagesBehindALoginLeaveTheirChangesUnproven(t *testing.T) {
	origin := StartMockUpstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.RequestURI, "/admin") && r.Header.Get("Cookie") == "" {
			RedirectTo(w, "/login")
		}
	})
	log := CombinedLine("GET", "/a?z&b") + CombinedLine("GET", "/b?z&b") + CombinedLine("GET", "/admin?z&b")
	flags := append(ReplayFlags(origin.Address), "--preset", "cache")
	Expect(t, "without a session", AuditOf(t, log, flags...).Verdict, "unproven")
	Expect(t, "with one", AuditOf(t, log, append(flags, "--header", "Cookie: id=1")...).Verdict, "safe")
}
