package commands

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/testkit"

	. "github.com/caddycanonicalize/caddy-canonicalize/caddytest/harness"
)

// releasedIDs lists the policy id of each handler in each released example.
var releasedIDs = map[string][]string{
	"dry-run":     {"v1-c257d8d7", "v1-3a79bf37"},
	"native":      {"v1-e3299a08"},
	"nginx-cache": {"v1-ef339d9a"},
	"php":         {"v1-fb7d4b08"},
	"quickstart":  {"v1-3a79bf37"},
	"redirect":    {"v1-b849e351"},
	"signed-urls": {"v1-2791967b", "v1-2791967b", "v1-c257d8d7"},
	"strict-api":  {"v1-d37f3658"},
	"varnish":     {"v1-fb7d4b08"},

	"70d9b40/access-control": {"v1-700f965a"},
	"70d9b40/mediawiki":      {"v1-36cf16f4", "v1-63ce113e"},
	"70d9b40/native":         {"v1-e3299a08"},
	"70d9b40/purge-listener": {"v1-fb7d4b08", "v1-fb7d4b08"},
	"70d9b40/services":       {"v1-ba5cdedf", "v1-372e72b3", "v1-d49b75b7", "v1-f3a324a5"},
	"70d9b40/signed-urls":    {"v1-3a79bf37", "v1-0d33564a", "v1-f750db47"},
	"70d9b40/wordpress":      {"v1-a07c4928"},

	"21aafbe/access-control": {"v1-a785c11e"},
	"21aafbe/params":         {"v1-5517e8db"},
	"21aafbe/php":            {"v1-fb7d4b08"},
	"21aafbe/quickstart":     {"v1-970e8752"},
	"21aafbe/wordpress":      {"v1-a07c4928"},
}

func TestReleasedConfigs(t *testing.T) {
	t.Setenv("ADMIN_PASSWORD_HASH", "hash")
	for name, ids := range releasedIDs {
		t.Run(name, func(t *testing.T) {
			saved := ReleaseDir + name + ".json"
			if !strings.HasSuffix(name, "native") {
				adapted := Adapt(t, testkit.Read(t, ReleaseDir+name+".Caddyfile"))
				Expect(t, "adapted JSON", string(adapted), strings.TrimSpace(testkit.Read(t, saved)))
			}
			for i, id := range ids {
				got := RunCommand(t, "", "explain", "--config", testkit.Path(t, saved), "--handler", strconv.Itoa(i+1), "/")
				Expect(t, "policy id", regexp.MustCompile(`v\d+-[0-9a-f]{8}`).FindString(got.Stdout), id)
			}
		})
	}
}

// shapeOf lists each member of a JSON value with its type, as in ".next.params[].keys float64".
func shapeOf(path string, value any) (members []string) {
	switch value := value.(type) {
	case Object:
		for name, member := range value {
			members = append(members, shapeOf(path+"."+name, member)...)
		}
	case []any:
		for _, element := range value {
			members = append(members, shapeOf(path+"[]", element)...)
		}
	default:
		members = []string{fmt.Sprintf("%s %T", path, value)}
	}
	return members
}

func expectShape(t *testing.T, gotJSON, releasedJSON string) {
	t.Helper()
	var got, released any
	Must(t, json.Unmarshal([]byte(gotJSON), &got))
	Must(t, json.Unmarshal([]byte(releasedJSON), &released))
	for _, member := range shapeOf("", released) {
		if !slices.Contains(shapeOf("", got), member) {
			t.Errorf("%s is missing from %s", member, gotJSON)
		}
	}
}

func TestReleasedAuditFields(t *testing.T) {
	const log = "/~ann\n/%7eann\n/a%00\nnot a request\n/s?p=1\n/s?p=2\n/s?p=3\n/s?p=4\n/s?p=5\n/s?p=6\n/s?p=7\n/s?p=8\n"
	got := RunCommand(t, log, "audit", "--json", "--mode", "tolerant", "--preset", "cache")
	expectShape(t, got.Stdout, testkit.Read(t, ReleaseDir+"audit-report.json"))

	got = RunCommand(t, testkit.Read(t, ReleaseDir+"70d9b40/audit.log"), "audit", "--json")
	expectShape(t, got.Stdout, testkit.Read(t, ReleaseDir+"70d9b40/audit-report.json"))
	expectShape(t, got.Stdout, testkit.Read(t, ReleaseDir+"21aafbe/audit-report.json"))
}

func TestReleasedCheckFields(t *testing.T) {
	got := RunCommand(t, testkit.Read(t, ReleaseDir+"21aafbe/check.Caddyfile"), "check", "--json", "--config", "-")
	expectShape(t, got.Stdout, testkit.Read(t, ReleaseDir+"21aafbe/check-report.json"))
}

func TestReleasedPlaceholders(t *testing.T) {
	e := NewEdge(t)
	for name, want := range map[string]string{
		"uri": "/a?b", "path": "/a", "query": "b", "raw": "/%61?b&gclid", "outcome": "rewritten",
		"findings": "path.needless_escape,query.tracking_param", "dropped": "gclid", "policy": "v1-dd18e5d6", "finding": "",
	} {
		e.Serve(t, "canonicalize {\nfix tracking_param\n}\nrespond <{http.canonicalize."+name+"}>")
		Expect(t, name, e.Get(t, "/%61?b&gclid").Body, "<"+want+">")
	}
}

func TestReleasedLogFields(t *testing.T) {
	e := StartEdge(t, "log\ncanonicalize")
	e.Get(t, "/%00")
	WaitForLines(t, e.LogFile(), AccessLogger, 1)
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	const shared = `"outcome": "", "canonical": "", "findings": [""], "dry_run": false`
	for logger, released := range map[string]string{
		AccessLogger: `{"canonicalize": {` + shared + `}}`,
		HandlerLogger: `{` + shared + `, "raw": "", "policy": "", "method": "", "host": "", "client_ip": "",
			"finding": "", "offset": 0, "hint": ""}`,
	} {
		expectShape(t, regexp.MustCompile(`.*"logger":"`+logger+`.*`).FindString(string(log)), released)
	}
}

func TestReleasedMetrics(t *testing.T) {
	e := StartEdge(t, MetricsRoute+"canonicalize @counted")
	before := e.Counters(t)
	e.Get(t, "/%61")
	ExpectEqual(t, "series", slices.Sorted(maps.Keys(e.CountedSince(t, before))), []string{
		"findings_total{component=path,finding=needless_escape,treatment=fix}",
		"requests_total{dry_run=false,outcome=rewritten}",
	})
}

func TestReleasedReportsOfAFollowedRedirect(t *testing.T) {
	origin := StartMockUpstream(t, WantsEscapedCommas)
	e := StartEdge(t, MetricsRoute+"canonicalize @counted {\npreset cache\nname site\n}"+origin.Proxy())
	before := e.Counters(t)
	e.Get(t, "/?a=b%2C")
	Expect(t, "followed", e.CountedSince(t, before)["origin_redirects_total{action=followed,name=site}"], 1)
	log, err := os.ReadFile(e.LogFile())
	Must(t, err)
	expectShape(t, regexp.MustCompile(`.*"location".*`).FindString(string(log)),
		`{"name": "", "canonical": "", "location": "", "policy": "", "host": "", "hint": ""}`)
}

func TestReleasedFlags(t *testing.T) {
	for command, flags := range map[string]string{
		"":      "--config --adapter --envfile --handler --host --mode --preset --form",
		"audit": "--config --handler --host --json --replay --sample --rate --header",
		"check": "--config --adapter --envfile --json",
	} {
		help := RunCommand(t, "", append(strings.Fields(command), "--help")...).Stdout
		for flag := range strings.FieldsSeq(flags) {
			Expect(t, command+" "+flag, regexp.MustCompile(`(?m)^ +(-\w, )?`+flag+` `).MatchString(help), true)
		}
	}
}
