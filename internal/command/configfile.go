package command

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/caddyserver/caddy/v2/caddyconfig"

	"github.com/caddycanonicalize/caddy-canonicalize/internal/lines"
)

func readText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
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
	return config, err
}

type foundHandler struct {
	json     json.RawMessage
	matchers []string // of the routes around it, to tell handlers apart
}

func isNarrowerThanASite(matcher string) bool {
	var sets []map[string]json.RawMessage
	isNarrower := func(set map[string]json.RawMessage) bool { return len(set) > 1 || set["host"] == nil }
	return json.Unmarshal([]byte(matcher), &sets) == nil && slices.ContainsFunc(sets, isNarrower)
}

// findHandlers searches the whole config, since any module may nest routes.
func findHandlers(value json.RawMessage, matchers []string) (found []foundHandler) {
	var (
		children []json.RawMessage
		object   map[string]json.RawMessage
	)
	if json.Unmarshal(value, &children) != nil && json.Unmarshal(value, &object) != nil {
		return nil
	}
	if string(object["handler"]) == `"canonicalize"` {
		delete(object, "handler")
		return []foundHandler{{compact(object), slices.Clone(matchers)}}
	}
	for _, key := range []string{"listen", "match"} {
		if object[key] != nil {
			matchers = append(slices.Clip(matchers), string(compact(object[key])))
		}
	}
	// A server's error routes come after its routes, as they do for a request.
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if key != "errors" {
			children = append(children, object[key])
		}
	}
	for _, child := range append(children, object["errors"]) {
		found = append(found, findHandlers(child, matchers)...)
	}
	return found
}

func compact[T json.RawMessage | map[string]json.RawMessage](value T) json.RawMessage {
	text, _ := json.Marshal(value) // it was valid JSON a moment ago
	return text
}
