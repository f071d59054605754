package cli

import (
	"encoding/json"
	"io"
)

// A report is what check and audit print, as text or as JSON.
type report interface{ Text() string }

func printReport(out io.Writer, r report, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(out, r.Text())
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}
