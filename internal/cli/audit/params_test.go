package audit_test

import (
	"strings"
	"testing"
)

func TestAdviceTakesBackAHarmfulParamSettingUnlessARuleMayRestOnIt(t *testing.T) {
	report := auditLines(t, "tolerant | query param v repeats last | query param c lower",
		"GET /a?v=1&v=2 200 | GET /a?v=2 404 times=9 | GET /b?c=X 200 | GET /b?c=x 404 times=9")
	if got := report.Next.Caddyfile; !strings.Contains(got, "param v repeats last") || strings.Contains(got, "lower") {
		t.Errorf("the advice is %s", got)
	}
}
