package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

var tenPaths = policy.Paths{
	"/admin", "/admin/*", "/wp-admin/*", "/wp-login.php", "/metrics", "/actuator/*", "/api/admin/*", "/.git/*",
	"/app/admin/*", "/public/*",
}

var tenPatterns = policy.Paths{
	"/wp-content/uploads/*.php", "*.env", "*.sql", "*/.git/*", "/t/*/admin/*", "*.css", "*.js", "*.png", "*.inc", "/api/*/actuator/*",
}

// thousandPaths adds paths in the folders that sites really have, so that real targets follow them for a while.
func thousandPaths() policy.Paths {
	folders := strings.Fields("/ /static/ /assets/ /images/ /api/ /api/v1/ /js/ /content/ /wp-content/ /en/")
	names := strings.Fields("admin billing console debug export internal manage private reports staff users")
	paths := append(policy.Paths{}, tenPaths...)
	for i := 0; len(paths) < 1000; i++ {
		paths = append(paths, fmt.Sprintf("%s%s%d%s", folders[i%10], names[i%11], i/110, []string{"/*", ""}[i%7/6]))
	}
	return paths
}

// Each start is followed by its unit. The starts keep one or several interpretations alive to the end of the path.
var hostilePaths = [][2]string{
	{"/", "/"}, {"/", ";/"}, {"/", "%2F"}, {"/;", `\a`}, {"/;", "%2Fapp"},
	{"/;%2Fapp;%2Fapi;%2F.git;%2Factuator;", `\a`},
	{"/;", `\app\api`}, {"/", ".php"}, {"/", ".php/"}, {"/;%2Fapp;%2Fapi;%2Fx", ".phpa"}, {"/%", "25"}, {"/app", "."},
	{"/app", "%20"}, {"/", "é"}, {"/", "中"}, {"/", "\xff"}, {"/", "\xff/"}, {"/", "a../"}, {"/admin/", "a/"},
	{"/app/api/%252e%252e/", "a/"}, {"/app/api/%252e%252e/", "|/"}, {"/app/api/%252e%252e/", "app/"},
	{"/%252e%252e/", "%2F"}, {"//|", "/"}, {"/", ";\xff/"}, {"/|.php/", ";/"},
}

// These hold the text of every pattern, so that none can be ruled out at a glance.
var hostileToPatterns = func() (paths [][2]string) {
	const start = "/wp-content.uploads.php.env.sql.git.t.admin.css.js.png.inc.api.actuator"
	for unit := range strings.FieldsSeq(`a /a ;a %2Fa %252F %25 . é %C4%B1 .php %5Ca`) {
		paths = append(paths, [2]string{start + ";", unit}, [2]string{"/;", unit})
	}
	return append(paths, hostilePaths...)
}()

func measureProtect(t table) error {
	targets, err := loadTargets(*corpus)
	if err != nil {
		return err
	}
	ten, thousand := compile(policy.Policy{Protect: tenPaths}), compile(policy.Policy{Protect: thousandPaths()})
	compareEngines(t, "the engine with 10 listed paths, compared with none", byDefault, ten, targets, 1.5)
	compareEngines(t, "the engine with 1,000 listed paths, compared with 10", ten, thousand, targets, 1.3)
	return measureList(t, tenPaths, hostilePaths, targets)
}

func measureWildcards(t table) error {
	targets, err := loadTargets(*corpus)
	if err != nil {
		return err
	}
	ten := compile(policy.Policy{Protect: tenPatterns})
	compareEngines(t, "the engine with 10 wildcard patterns, compared with none", byDefault, ten, targets, 2)
	return measureList(t, tenPatterns, hostileToPatterns, targets)
}

func measureList(t table, list policy.Paths, hostile [][2]string, targets []string) error {
	n := compile(policy.Policy{Protect: list})
	var allocations float64
	for _, target := range targets {
		if res, err := n.Target(target); err == nil {
			allocations = max(allocations, testing.AllocsPerRun(3, func() { sink += ours(n)(res.Canonical) }))
		}
	}
	t.atMost("allocations for a canonical target under protect", allocations, 0, "the most for any target")
	measureHostileGrowth(t, n, hostile)
	return withWorkshop(func(w *workshop) error { return w.measureHostilePaths(t, list, hostile) })
}

func compareEngines(t table, measure string, base, other *normalize.Normalizer, targets []string, most float64) {
	ratio, baseTime, otherTime := race(
		func() float64 { return timePerTarget(ours(base), targets) },
		func() float64 { return timePerTarget(ours(other), targets) },
	)
	t.atMost(measure, ratio, most, fmt.Sprintf("%.0f ns against %.0f ns", otherTime, baseTime))
}

func measureHostileGrowth(t table, n *normalize.Normalizer, hostile [][2]string) {
	var worst float64
	var detail string
	for _, parts := range hostile {
		build := repeated(parts[0], parts[1])
		if ratio, _, long := raceOn(n, build(1600), build(16000)); ratio > worst {
			worst, detail = ratio, fmt.Sprintf("%.0f µs; %q then %q", long/1e3, parts[0], parts[1])
		}
	}
	t.atMost("time for a hostile path of ten times the length, at worst", worst, 12, detail)
}

func (w *workshop) measureHostilePaths(t table, list policy.Paths, hostile [][2]string) error {
	s, err := w.start("", "canonicalize {\nprotect "+strings.Join(list, " ")+"\n}")
	if err != nil {
		return err
	}
	defer s.stop()
	var worst float64
	var worstDetail string
	for _, parts := range hostile {
		target := repeated(parts[0], parts[1])(16000)
		times, err := s.cpuTimes([]load{{0, target}, {1, target}}, 8)
		if err != nil {
			return err
		}
		if ratio, detail := ratioOf(times[1], times[0]); ratio > worst {
			worst, worstDetail = ratio, fmt.Sprintf("%s; %q then %q", detail, parts[0], parts[1])
		}
	}
	t.atMost("CPU, the worst 16 KB target under protect", worst, 3, worstDetail)
	return nil
}
