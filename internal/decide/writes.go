package decide

import (
	"net/http"
	"strings"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/config"
	"github.com/caddycanonicalize/caddy-canonicalize/internal/rawurl"
	"github.com/caddycanonicalize/caddy-canonicalize/normalize"
	"github.com/caddycanonicalize/caddy-canonicalize/policy"
)

// A write never loses a part of its name. A read that is sent to the wrong name
// gets the wrong page, but DELETE /report;v2.txt would delete the file report.

// IsWrite reports a method that may change what its URL names.
func IsWrite(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, "PROPFIND", "PURGE", "BAN":
		return false
	}
	return true
}

// namesFile reports a write for which /docs/index.html is a file, and not the page of /docs/.
func namesFile(method string) bool { return IsWrite(method) && method != http.MethodPost }

// newFileDecider returns the Decider for names of files, which is d unless that removes index files.
func (d *Decider) newFileDecider() (*Decider, error) {
	if d.Engine.Rules().Treatment(policy.Path, policy.IndexFile) != policy.Fix {
		return d, nil
	}
	return d.With(config.Treat(policy.Path, policy.IndexFile, policy.Keep))
}

// refuseCutName returns a refusal if fix path_param has removed more than a session id from the target.
func refuseCutName(target string, findings normalize.Findings) *Refusal {
	if !hasFixed(findings, policy.PathParam) {
		return nil
	}
	offset := FirstCutOfName(target)
	if offset < 0 {
		return nil
	}
	found := normalize.Found{Component: policy.Path, Finding: policy.PathParam, Treatment: policy.Reject}
	return Refuse(normalize.Error{Found: found, Offset: offset})
}

// FirstCutOfName returns the offset of the first path parameter that is not a Java session id, or -1.
func FirstCutOfName(target string) int {
	const sessionID = ";jsessionid="
	path, _ := rawurl.CutQuery(target)
	for i := range len(path) {
		if path[i] == ';' && !strings.EqualFold(path[i:min(i+len(sessionID), len(path))], sessionID) {
			return i
		}
	}
	return -1
}

func hasFixed(findings normalize.Findings, finding policy.Finding) bool {
	for f := range findings.All() {
		if f.Finding == finding && f.Treatment == policy.Fix {
			return true
		}
	}
	return false
}
