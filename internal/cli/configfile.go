package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/cli/lines"
)

// readText takes "-" for standard input, as caddy run does.
func readText(name string) (_ []byte, err error) {
	file := os.Stdin
	if name != "-" {
		if file, err = os.Open(name); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	text, err := io.ReadAll(lines.Text(file))
	if bytes.Count(text, []byte("\r")) > 1 && !bytes.Contains(text, []byte("\n")) && !json.Valid(text) {
		return nil, errors.New("its lines end in CR alone; save it with LF or CRLF")
	}
	return text, err
}

// readConfig returns a config as JSON. caddycmd.LoadConfig would log to
// standard error, which here is for rejections.
func readConfig(name, adapterName string) (json.RawMessage, error) {
	text, err := readText(name)
	if err != nil {
		return nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	if adapterName == "" && (filepath.Ext(name) == ".json" || json.Valid(text)) {
		var config json.RawMessage
		err := json.Unmarshal(text, &config)
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("%w, at byte %d", err, syntax.Offset)
		}
		return config, err
	}
	adapter := caddyconfig.GetAdapter(cmp.Or(adapterName, "caddyfile"))
	if adapter == nil {
		return nil, fmt.Errorf("this Caddy has no config adapter %q", adapterName)
	}
	config, _, err := adapter.Adapt(text, map[string]any{"filename": name})
	return config, withUnsetVariables(err, text)
}

var variableWithoutDefault = regexp.MustCompile(`\{\$(\w+)\}`)

// withUnsetVariables names a likely cause of an error in a Caddyfile, since Caddy's own message is about the effect.
func withUnsetVariables(err error, caddyfile []byte) error {
	var unset []string
	for _, match := range variableWithoutDefault.FindAllSubmatch(caddyfile, -1) {
		if os.Getenv(string(match[1])) == "" && !slices.Contains(unset, string(match[0])) {
			unset = append(unset, string(match[0]))
		}
	}
	if err == nil || unset == nil {
		return err
	}
	return fmt.Errorf("%w\nThese variables are not set: %s. Set them, or give --envfile", err, strings.Join(unset, " "))
}
